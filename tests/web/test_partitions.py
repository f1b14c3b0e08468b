import numpy as np
from playwright.sync_api import expect

from tests.web.steps import (
    MARKUP,
    column,
    double_tap,
    names,
    open_tab,
    point,
    press,
    rows,
    visit,
)


def feed(dataset, days):
    rng = np.random.default_rng(0)
    for day in days:
        data = {"rain": rng.normal(5, 1, 50), MARKUP: rng.normal(10, 2, 50)}
        dataset.fit(data, partition=f"day={day}")


def test_a_bad_day_is_marked_and_removed_and_the_default_alias_is_offered_the_move(page, dataset):
    feed(dataset, range(1, 13))
    before = dataset.describe()["statistics"]
    dataset.fit({"rain": [4, 5, 6], MARKUP: [800, 1000, 1200]}, partition="day=6+")
    point(dataset, "default", 13)
    visit(page, dataset)
    open_tab(page, "Partitions")
    expect(names(page, "Features")).to_have_text([f"{MARKUP}day=6+", "rain"])
    expect(column(page, "Features", "Highest mean").first).to_have_text("1,000")
    expect(names(page, "Partitions").first).to_have_text(f"day=6+outlier{MARKUP} (mean, spread)")
    expect(page.locator(".tag.alert")).to_have_count(1)

    double_tap(page, "Remove day=6+")
    assert dataset.describe(version="latest")["version"] == 13
    press(page, "Yes, remove")
    expect(rows(page, "Partitions")).to_have_count(12)
    expect(page.locator(".tag.alert")).to_have_count(0)
    expect(page.get_by_text("Callers that name no version still get v13")).to_be_visible()
    press(page, "Move default to v14")
    press(page, "Yes, move default to v14")
    expect(page.locator(".notice")).to_have_text("default now points at v14.")
    assert dataset.describe()["statistics"] == before
    open_tab(page, "Versions")
    expect(names(page, "History").nth(1)).to_have_text("Removed the partition day=6+, making v14")


def test_remove_on_a_stale_page_reloads_it_and_removes_nothing(page, dataset):
    feed(dataset, [1, 2])
    visit(page, dataset, "/partitions")
    press(page, "Remove day=1")
    feed(dataset, [3])
    press(page, "Yes, remove")
    expect(page.locator(".notice")).to_contain_text("Nothing was removed")
    expect(rows(page, "Partitions")).to_have_count(3)
    expect(page.get_by_text("expected_version")).to_have_count(0)
    visit(page, dataset, "/partitions?version=2")
    expect(rows(page, "Partitions")).to_have_count(2)
    expect(page.get_by_role("button", name="Remove")).to_have_count(0)


def test_only_the_bad_days_are_marked_and_their_feature_is_listed_first(page, dataset):
    rng, bad = np.random.default_rng(0), [59, 50, 41, 32, 23, 14, 5]
    for day in range(60):
        data = (rng.random((40, 60)) < 0.01).astype(float)  # rare 0/1 features
        data[:, 55] = rng.normal(10, 1, 40) * (100 if day in bad else 1)
        dataset.fit(data, partition=f"day{day}")
    visit(page, dataset, "/partitions")
    expect(names(page, "Features").first).to_have_text("x55day59, day50, day41 and 4 more")
    marked = names(page, "Partitions").filter(has_text="outlier")
    expect(marked).to_have_text([f"day{day}outlierx55 (mean, spread)" for day in bad])
    page.get_by_label("Filter features").fill("x59")
    expect(names(page, "Features")).to_have_text(["x59"])


def test_a_tap_on_a_timeline_shows_the_numbers_of_a_point(page, dataset):
    for day, values in enumerate(([1, 3], [100, 300])):
        dataset.fit(values, partition=f"day{day}")
    page.set_viewport_size({"width": 340, "height": 700})
    visit(page, dataset, "/partitions")
    timeline = page.locator(".timeline")
    right = timeline.evaluate("element => element.getBoundingClientRect().right")
    for event in ("pointerdown", "pointerup", "pointerleave"):
        timeline.dispatch_event(event, {"pointerType": "touch", "clientX": right})
    expect(timeline).to_have_text("day1: mean 200, std 100, 0% missing")
