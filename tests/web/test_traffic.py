import numpy as np
import pytest
from playwright.sync_api import expect

from tests.serving import ok
from tests.system.processes import eventually
from tests.web.steps import (
    MARKUP,
    column,
    csv,
    double_tap,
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


def monitor_of(dataset):
    return ok(dataset.http.get(f"{dataset.path}/monitor")).json()


def traffic_of(dataset):
    return ok(dataset.http.get(f"{dataset.path}/traffic")).json()["items"]


def open_settings(page, dataset):
    visit(page, dataset, "/traffic")
    unfold(page, "Settings")


def test_the_switch_starts_a_monitor_whose_drift_is_marked_in_the_catalogue(page, dataset):
    dataset.fit({"steady": VALUES, MARKUP: VALUES})
    open_settings(page, dataset)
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

    dataset.fit({"steady": VALUES, MARKUP: VALUES})
    dataset.transform({"steady": VALUES, MARKUP: VALUES})
    page.goto(f"./#/?search={dataset.id}")
    follow(page, "v1 drifted")
    expect(column(page, "Periods", "Version")).to_have_text(["v1"])
    expect(column(page, "Features", "Last shift")).to_have_text(["+2.00", "0.00"])
    field(page, "Traffic of").select_option("All versions")
    expect(column(page, "Periods", "Version")).to_have_count(2)
    expect(page.get_by_text("1 of 1 period drifted.")).to_be_visible()
    expect(page.locator(".verdict")).to_contain_text("v2 has not drifted, v1 has drifted.")
    expect(column(page, "Features", "Last shift").first).to_have_text("+2.00")

    double_tap(page, "Turn off")
    assert monitor_of(dataset)
    press(page, "Yes, turn off")
    expect(page.get_by_text("The monitor is off.")).to_be_visible()
    assert dataset.http.get(f"{dataset.path}/monitor").status_code == 404


def test_saving_changes_only_the_settings_that_were_edited(page, dataset):
    dataset.fit(VALUES)
    ok(dataset.http.put(f"{dataset.path}/monitor", json={"keep_periods": 7}))
    open_settings(page, dataset)
    ok(dataset.http.put(f"{dataset.path}/monitor", json=ONE_PERIOD))
    dataset.transform(VALUES)
    field(page, "keep_periods").clear()
    expect(field(page, "keep_periods")).to_have_attribute("placeholder", "7")
    field(page, "threshold").fill("0.5")
    press(page, "Save")
    expect(page.get_by_text("with a threshold of 0.5")).to_contain_text("7 periods of 366 days")
    expect(column(page, "Periods", "Samples")).to_have_text(["200"])


def test_turning_on_in_a_stale_tab_asks_before_it_replaces_a_colleagues_settings(page, dataset):
    dataset.fit(VALUES)
    open_settings(page, dataset)
    theirs = {"threshold": 0.3, "keep_periods": 900}
    ok(dataset.http.put(f"{dataset.path}/monitor", json=theirs))
    field(page, "threshold").fill("0.5")
    press(page, "Turn on")
    expect(page.get_by_role("alert")).to_contain_text("Someone has set threshold to 0.3")
    assert monitor_of(dataset)["threshold"] == 0.3
    press(page, "Yes, replace it")
    expect(page.get_by_text("with a threshold of 0.5")).to_contain_text("900 periods")

    ok(dataset.http.delete(f"{dataset.path}/monitor"))
    press(page, "Refresh")
    expect(page.get_by_text("The monitor is off.")).to_be_visible()
    before = ok(dataset.http.put(f"{dataset.path}/monitor", json=theirs)).json()
    press(page, "Turn on")
    expect(page.get_by_text("These are their settings.")).to_be_visible()
    assert monitor_of(dataset) == before


@pytest.mark.parametrize(("option", "value"), [("period_seconds", 60), ("keep_periods", 1)])
def test_a_setting_that_deletes_traffic_is_saved_only_after_a_yes(page, dataset, option, value):
    dataset.fit(VALUES)
    settings = {"period_seconds": 1, "keep_periods": 1000}
    before = ok(dataset.http.put(f"{dataset.path}/monitor", json=settings)).json()
    eventually(lambda: dataset.transform(VALUES) and len(traffic_of(dataset)) > 1)
    stored = traffic_of(dataset)
    open_settings(page, dataset)
    field(page, option).fill(str(value))
    press(page, "Save")
    refusal = dataset.http.put(f"{dataset.path}/monitor", json={option: value})
    expect(page.locator(".failure")).to_have_text(refusal.json()["detail"])
    expect(page.get_by_role("button", name="No", exact=True)).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_count(0)

    yes = page.get_by_role("button", name="Yes, delete that traffic")
    press(page, "Save")
    expect(yes).to_be_visible()
    field(page, "threshold").fill("0.5")
    expect(yes).to_have_count(0)
    assert (monitor_of(dataset), traffic_of(dataset)) == (before, stored)

    press(page, "Save")
    yes.click()
    expect(page.get_by_text("with a threshold of 0.5")).to_be_visible()
    assert monitor_of(dataset) == before | {option: value, "threshold": 0.5}
    assert stored[-1]["start"] not in [item["start"] for item in traffic_of(dataset)]


def test_a_period_shows_its_measures_once_it_has_enough_samples(page, dataset):
    dataset.fit({"a": VALUES})
    ok(dataset.http.put(f"{dataset.path}/monitor", json=ONE_PERIOD))
    shifted = VALUES + 2 * VALUES.std()
    dataset.transform({"a": shifted[:29]})
    visit(page, dataset, "/traffic")
    expect(names(page, "Periods")).to_contain_text(["measures withheld"])
    expect(column(page, "Periods", "Samples")).to_have_text(["29"])
    expect(page.get_by_text("Measures are withheld for 1 period")).to_contain_text("enough samples")
    expect(page.get_by_text("too few partitions")).to_have_count(0)
    expect(column(page, "Features", "Last shift")).to_have_text(["–"])

    dataset.transform({"a": shifted[29:]})
    press(page, "Refresh")
    expect(column(page, "Features", "Last shift")).to_have_text(["+2.00"])
    expect(page.get_by_text("withheld")).to_have_count(0)


def test_withheld_measures_do_not_hide_those_that_are_known(page, dataset):
    for _ in range(3):
        dataset.fit({"a": VALUES})
    ok(dataset.http.put(f"{dataset.path}/monitor", json=ONE_PERIOD))
    for version, values in enumerate(([0], VALUES + 2 * VALUES.std(), [0]), start=1):
        dataset.transform({"a": values}, version=version)
    visit(page, dataset, "/traffic")
    expect(column(page, "Features", "Last shift")).to_have_text(["+2.00"])
    expect(page.get_by_text("measures withheld")).to_have_count(2)
    expect(page.locator(".verdict b")).to_have_text("v2 has drifted.")


def test_labels_refusals_and_the_newest_verdict_are_shown(page, dataset):
    dataset.fit({"kind": ["p", "q"] * 100, "a": VALUES}, categorical="one_hot")
    ok(dataset.http.put(f"{dataset.path}/monitor", json=ONE_PERIOD))
    served = {"kind": ["p", MARKUP] * 100, "a": VALUES / 1000}
    assert dataset.post("/transform", served).status_code == 422
    dataset.transform(served, unseen_category="other")
    visit(page, dataset, "/traffic")
    expect(page.locator(".verdict")).to_contain_text("v1 has drifted.")
    expect(column(page, "Periods", "Refused")).to_have_text(["1"])
    expect(column(page, "Features", "Unseen")).to_have_text(["50.0%", "–"])
    expect(column(page, "Features", "Std ratio")).to_have_text(["–", "×0.001"])
    page.locator(".timeline").first.press("ArrowLeft")
    expect(page.locator(".readout")).to_contain_text("v1: distance 0.500, 50.0% unseen")


def test_a_period_without_a_verdict_is_not_counted_as_steady(page, dataset):
    dataset.fit(VALUES, partition="only")
    ok(dataset.http.put(f"{dataset.path}/monitor", json={"baseline": "partitions"}))
    dataset.transform(VALUES + 9)
    visit(page, dataset, "/traffic")
    expect(page.get_by_text("1 period had too few partitions")).to_be_visible()
    expect(page.get_by_text("0 of").or_(page.locator(".verdict"))).to_have_count(0)


def test_a_drifted_feature_of_a_wide_table_is_listed_first(page, dataset):
    data = np.tile(VALUES[:, None], 120)
    dataset.fit(data)
    ok(dataset.http.put(f"{dataset.path}/monitor", json=ONE_PERIOD))
    data[:, 110] += 9
    dataset.transform(data)
    visit(page, dataset, "/traffic")
    expect(names(page, "Features").first).to_have_text("x110drifted in 1 period")
    page.get_by_label("Filter features").fill("x119")
    expect(names(page, "Features")).to_have_text(["x119"])


def test_a_file_that_is_tried_out_is_no_traffic(page, dataset):
    dataset.fit({"a": VALUES})
    ok(dataset.http.put(f"{dataset.path}/monitor", json={}))
    visit(page, dataset)
    drop(page, "new.csv", csv(a=VALUES + 9))
    press(page, "Download standardized")
    expect(page.get_by_text("Standardized:")).to_be_visible()
    assert traffic_of(dataset) == []
