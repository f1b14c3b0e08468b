import numpy as np
from playwright.sync_api import expect

from tests.serving import ok
from tests.web.steps import (
    MARKUP,
    column,
    csv,
    drop,
    field,
    follow,
    names,
    press,
    unfold,
    visit,
)

VALUES = np.random.default_rng(0).normal(size=200)
ONE_PERIOD = {"period_seconds": 366 * 86400}


def test_the_switch_starts_a_monitor_whose_drift_is_marked_in_the_catalogue(page, dataset):
    dataset.fit({"steady": VALUES, MARKUP: VALUES})
    visit(page, dataset, "/traffic")
    unfold(page, "Settings")
    field(page, "period_seconds").fill("0")
    press(page, "Turn on")
    expect(field(page, "period_seconds")).to_be_focused()
    field(page, "period_seconds").fill("8640000")
    press(page, "Turn on")
    expect(page.get_by_text("It keeps 168 periods of 100 days")).to_be_visible()
    expect(page.get_by_text("No rows have been transformed yet.")).to_be_visible()

    dataset.transform({"steady": VALUES, MARKUP: VALUES + 2 * VALUES.std()})
    press(page, "Refresh")
    expect(names(page, "Features")).to_have_text([f"{MARKUP}drifted in 1 period", "steady"])
    expect(column(page, "Features", "Last shift")).to_have_text(["+2.00", "0.00"])
    expect(column(page, "Periods", "Samples")).to_have_text(["200"])

    page.goto(f"./#/?search={dataset.id}")
    follow(page, "v1 drifted")
    press(page, "Turn off")
    press(page, "Yes, turn off")
    expect(page.get_by_text("The monitor is off.")).to_be_visible()
    assert dataset.http.get(f"{dataset.path}/monitor").status_code == 404


def test_traffic_can_be_narrowed_to_the_version_on_show(page, dataset):
    for _ in range(2):
        dataset.fit(VALUES)
    ok(dataset.http.put(f"{dataset.path}/monitor", json=ONE_PERIOD))
    for version in (1, 2):
        dataset.transform(VALUES, version=version)
    visit(page, dataset, "/traffic?version=1")
    expect(column(page, "Periods", "Version")).to_have_count(2)
    expect(page.get_by_text("0 of 1 period drifted.")).to_be_visible()
    field(page, "Traffic of").select_option("v1")
    expect(column(page, "Periods", "Version")).to_have_text(["v1"])


def test_a_period_without_a_verdict_is_not_counted_as_steady(page, dataset):
    dataset.fit(VALUES, partition="only")
    ok(dataset.http.put(f"{dataset.path}/monitor", json={"baseline": "partitions"}))
    dataset.transform(VALUES + 9)
    visit(page, dataset, "/traffic")
    expect(page.get_by_text("1 period had too few partitions")).to_be_visible()
    expect(page.get_by_text("0 of")).to_have_count(0)


def test_all_traffic_can_be_seen_from_a_wide_version_with_other_features(page, dataset):
    dataset.fit(np.arange(120).reshape(2, 60))
    dataset.fit({"a": VALUES})
    ok(dataset.http.put(f"{dataset.path}/monitor", json={}))
    dataset.transform({"a": VALUES})
    visit(page, dataset, "/traffic?version=1")
    expect(names(page, "Features")).to_have_text(["a"])


def test_a_file_that_is_tried_out_is_no_traffic(page, dataset):
    dataset.fit({"a": VALUES})
    ok(dataset.http.put(f"{dataset.path}/monitor", json={}))
    visit(page, dataset)
    drop(page, "new.csv", csv(a=VALUES + 9))
    press(page, "Download standardized")
    expect(page.get_by_text("Standardized:")).to_be_visible()
    assert ok(dataset.http.get(f"{dataset.path}/traffic")).json()["items"] == []
