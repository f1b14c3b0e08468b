import numpy as np
import pytest
from playwright.sync_api import expect

from tests.serving import ok
from tests.web.steps import (
    column,
    field,
    names,
    rows,
    visit,
)


def test_a_comparison_puts_the_largest_change_first(page, dataset):
    before = {"same": [0, 2], "wider": [0, 2], "moved": [0, 2], "old": [0, 2]}
    after = {"same": [0, 2], "wider": [-1, 3], "moved": [-3, -1], "new": [0, 2]}
    dataset.fit(before, quantiles=True)
    dataset.fit(after, quantiles=True, gamma=3)
    ok(dataset.add_version(from_version=2))
    visit(page, dataset, "/compare")
    expect(page.get_by_text("The two give the same results.")).to_be_visible()

    page.get_by_label("Compare with").select_option("1")
    expected = ["newadded", "oldremoved", "moved", "wider", "same"]
    expect(names(page, "Changes")).to_contain_text(expected)
    expect(column(page, "Changes", "Mean shift")).to_have_text(["–", "–", "−3.00", "0.00", "0.00"])
    expect(column(page, "Changes", "Std ratio")).to_have_text(["–", "–", "×1.00", "×2.00", "×1.00"])
    expect(rows(page, "Changes").last.locator(".bars")).to_have_count(2)
    expect(page.get_by_label("Other changes")).to_contain_text("1 → 3")


@pytest.mark.parametrize("recipe", [{}, {"pre_transform": "box_cox"}])
def test_rounding_is_no_change(page, dataset, recipe):
    data = np.random.default_rng(0).lognormal(size=(1500, 12))
    first, second = (dataset.fit(each, **recipe) for each in (data, data[::-1]))
    assert first["statistics"] != second["statistics"]
    visit(page, dataset, "/compare")
    expect(page.get_by_text("No feature's statistics or recipe changed")).to_be_visible()


def test_a_small_change_on_a_large_offset_is_no_rounding(page, dataset):
    dataset.fit([1e9, 1e9 + 0.001])
    dataset.fit([1e9 + 0.0001, 1e9 + 0.0011])
    visit(page, dataset, "/compare")
    expect(page.get_by_text("1 of 1 feature changed.")).to_be_visible()


def test_the_groups_that_changed_are_named(page, dataset):
    data = {"moves": [1, 2, 10, 20, 5, 6], "stays": [1, 2] * 3}
    dataset.fit(data, groups=list("aabbcc"))
    dataset.fit(data, groups=list("bbaacc"))
    visit(page, dataset, "/compare")
    expect(page.get_by_text("1 of 2 features changed, in 2 groups: a, b.")).to_be_visible()
    expect(names(page, "Changes")).to_have_text(["movesin a, b", "stays"])


def test_a_group_that_the_other_version_lacks_is_announced(page, dataset):
    dataset.fit([1, 2], groups=["a", "a"])
    dataset.fit([1, 2], groups=["a", "b"])
    visit(page, dataset, "/compare?group=b")
    expect(page.get_by_role("alert")).to_have_text("v1 has no group “b”, so all rows are shown.")


def test_another_order_of_the_features_is_a_change(page, dataset):
    dataset.fit({"a": [1, 2], "b": [3, 5]})
    dataset.fit({"b": [3, 5], "a": [1, 2]})
    visit(page, dataset, "/compare")
    expect(page.get_by_label("Other changes")).to_have_text("feature ordera, b → b, a")


def test_a_row_shows_its_own_change_of_gamma_or_recipe(page, dataset):
    data = {name: [1, 2, 9] for name in ("same", "clipped", "tripled", "logged")}
    dataset.fit(data)
    own = {"clipped": {"clip": 1}, "logged": {"pre_transform": "log"}}
    dataset.fit(data, gamma={"tripled": 3}, per_feature=own)
    visit(page, dataset, "/compare")
    expect(names(page, "Changes")).to_have_text(
        [
            "loggedother unitspre_transform none → log",
            "tripledgamma 1 → 3",
            "clippedclip none → [-1,1]",
            "same",
        ]
    )
    expect(column(page, "Changes", "Mean shift").first).to_have_text("–")


def test_a_quantile_method_is_a_large_change_and_a_power_is_rounded(page, dataset):
    data = {name: [1, 2, 9] for name in ("nudged", "ranked", "bent")}
    dataset.fit(data, per_feature={"bent": {"pre_transform": "box_cox", "power": 1 / 3}})
    own = {
        "ranked": {"method": "quantile_normal"},
        "bent": {"pre_transform": "box_cox", "power": 2 / 3},
    }
    dataset.fit(data, beta={"nudged": 0.1}, per_feature=own)
    visit(page, dataset, "/compare")
    expect(names(page, "Changes")).to_have_text(
        [
            "rankedmethod standard → quantile_normal",
            "bentother unitspower 0.3333 → 0.6667",
            "nudgedbeta 0 → 0.1",
        ]
    )


def test_any_of_300_versions_can_be_compared_with_the_one_before_or_another(page, dataset):
    for number in range(1, 301):
        dataset.fit([number - 1, number + 1])
    visit(page, dataset, "/compare?version=42")
    expect(column(page, "Changes", "Mean v41")).to_have_text(["41"])
    field(page, "Compare with").select_option("Other…")
    page.keyboard.type("150")
    page.keyboard.press("Enter")
    expect(column(page, "Changes", "Mean shift")).to_have_text(["+108.00"])
