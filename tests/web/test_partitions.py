import numpy as np
from playwright.sync_api import expect

from tests.web.steps import (
    MARKUP,
    column,
    field,
    names,
    open_tab,
    press,
    rows,
    visit,
)


def feed(dataset, days, **options):
    rng = np.random.default_rng(0)
    for day in days:
        data = {"rain": rng.normal(5, 1, 50), MARKUP: rng.normal(10, 2, 50)}
        dataset.fit(data, partition=f"day={day}", **options)


def test_a_bad_day_stands_out_and_can_be_removed(page, dataset):
    feed(dataset, range(1, 13))
    before = dataset.describe()["statistics"]
    dataset.fit({"rain": [4, 5, 6], MARKUP: [800, 1000, 1200]}, partition="day=6+")
    visit(page, dataset)
    open_tab(page, "Partitions")
    expect(names(page, "Features")).to_have_text([f"{MARKUP}day=6+", "rain"])
    expect(column(page, "Features", "Highest mean").first).to_have_text("1,000")
    expect(names(page, "Partitions").first).to_have_text(f"day=6+stands out{MARKUP} (mean, spread)")
    expect(page.locator(".tag.alert")).to_have_count(1)

    press(page, "Remove day=6+")
    press(page, "Yes, remove")
    expect(rows(page, "Partitions")).to_have_count(12)
    expect(page.locator(".tag.alert")).to_have_count(0)
    assert dataset.describe()["statistics"] == before
    open_tab(page, "Versions")
    expect(names(page, "History").first).to_have_text("Removed a partition, making v14")


def test_a_partition_is_removed_only_from_the_version_on_show(page, dataset):
    feed(dataset, [1, 2])
    visit(page, dataset, "/partitions")
    press(page, "Remove day=1")
    feed(dataset, [3])
    press(page, "Yes, remove")
    expect(page.locator(".failure")).to_contain_text("its latest version is 3")
    visit(page, dataset, "/partitions?version=2")
    expect(rows(page, "Partitions")).to_have_count(2)
    expect(page.get_by_role("button", name="Remove")).to_have_count(0)


def test_a_wide_table_is_shown_a_set_of_features_at_a_time(page, dataset):
    dataset.fit(np.arange(120).reshape(2, 60), partition="only")
    visit(page, dataset, "/partitions")
    field(page, "Set of features").select_option("51–60, from x50")
    expect(column(page, "Features", "Lowest mean")).to_have_text([str(n) for n in range(80, 90)])
