import re

import numpy as np
from playwright.sync_api import expect

from tests.serving import ok
from tests.web.steps import column, double_tap, field, names, open_tab, point, press, rows, visit


def test_a_comparison_shows_the_diff_with_the_largest_change_first(page, dataset):
    dataset.fit({"same": [0, 2], "wider": [0, 2], "moved": [0, 2], "old": [0, 2]}, quantiles=True)
    after = {"same": [0, 2], "wider": [-1, 3], "moved": [-3, -1], "new": [0, 2]}
    dataset.fit(after, quantiles=True, per_feature={"same": {"clip": 9}})
    ok(dataset.add_version(from_version=2))
    visit(page, dataset, "/compare")
    expect(page.get_by_text("The two give the same results.")).to_be_visible()

    page.get_by_label("Compare with").select_option("1")
    expect(page.get_by_text("The output columns change.")).to_be_visible()
    expect(page.get_by_label("Other changes")).to_contain_text("outputs addednewoutputs removedold")
    expect(names(page, "Changes")).to_have_text(
        ["moved", "wider", "samewas: standardnow: standard → clip to [-9, 9]"]
    )
    expect(column(page, "Changes", "Largest change")).to_have_text(["3.000", "0.490", "0.000"])
    expect(rows(page, "Changes").last.locator(".bars")).to_have_count(2)


def test_shuffled_rows_are_no_change_but_other_knots_and_swapped_groups_are(page, dataset):
    data = np.random.default_rng(0).lognormal(size=(500, 2))
    for each in (data, data[::-1]):
        dataset.fit(each, method="robust", pre_transform="box_cox")
    for values in ([0, 3, 3, 3, 7, 7, 7, 10], [0, 1, 4, 5, 5, 6, 9, 10]):
        dataset.fit(values, method="quantile_uniform")
    for groups in ("aabb", "bbaa"):
        dataset.fit([1, 3, 10, 30], groups=list(groups))
    visit(page, dataset, "/compare?version=2")
    expect(page.locator(".verdict")).to_contain_text(re.compile("same results|less than 0.001"))
    visit(page, dataset, "/compare?version=4")
    expect(page.locator(".verdict")).to_contain_text("Results move by up to 0.")
    visit(page, dataset, "/compare?version=6")
    expect(names(page, "Changes")).to_have_text(["x0most in b"])


def test_a_version_is_promoted_and_rolled_back_after_a_question(page, dataset):
    for mean in (1, 2, 3):
        dataset.fit([mean - 1, mean + 1])
    point(dataset, "prod", 1)
    visit(page, dataset, "/compare")
    expect(page.locator(".verdict")).to_have_text("From v1 to v3: Results move by up to 2.000.")
    field(page, "Note on the move").fill("Checked")
    double_tap(page, "Promote to prod")
    assert dataset.describe(version="prod")["version"] == 1
    press(page, "Yes, promote v3")
    expect(page.locator(".notice")).to_have_text("prod now points at v3.")
    press(page, "Roll back prod")
    press(page, "Yes, roll back")
    expect(page.locator(".notice")).to_have_text("prod now points at v1.")

    press(page, "Promote to prod")
    point(dataset, "prod", 2)
    press(page, "Yes, promote v3")
    expect(page.locator(".notice")).to_have_text("Nothing was changed: prod already points at v2.")
    field(page, "New alias for v3").fill("staging")
    press(page, "Create")
    expect(page.locator(".notice")).to_have_text("staging now points at v3.")
    open_tab(page, "Versions")
    expect(names(page, "History")).to_contain_text(
        ["Rolled prod back to v1", "Moved prod from v1 to v3Checked"]
    )


def test_a_version_that_the_list_does_not_offer_can_be_typed(page, dataset):
    for number in range(1, 61):
        dataset.fit([number - 1, number + 1])
    visit(page, dataset, "/compare?version=2")
    expect(column(page, "Changes", "Mean v1")).to_have_text(["1"])
    field(page, "Compare with").select_option("Other…")
    page.keyboard.type("31")
    page.keyboard.press("Enter")
    expect(column(page, "Changes", "Largest change")).to_have_text(["29.000"])
