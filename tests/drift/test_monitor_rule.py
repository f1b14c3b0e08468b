"""The default rule of a monitor, on feeds whose faults are known."""

from dataclasses import replace

import numpy as np
import pytest

from tests.drift_cases import baseline_of
from tests.monitor_cases import HOUR, KINDS, UNSEEN, Feed, comparison_of, fit_days, hourly_verdicts
from zscale.drift.comparison import Comparer, Comparison
from zscale.drift.monitor_rule import verdicts

WEEK = 168


def flags_of(baseline, hours):
    return hourly_verdicts(baseline, [comparison_of(baseline, rows) for rows in hours])


@pytest.mark.parametrize("rate", [5, 200])
@pytest.mark.parametrize("kind", KINDS)
def test_a_healthy_feed_is_quiet(kind, rate):
    feed = Feed(kind, 20)
    baseline = replace(feed.fit()[0], partitions=None)
    flags = flags_of(baseline, (feed.rows(hour, rate) for hour in range(WEEK + 72)))
    assert flags.any(axis=1).mean() <= 0.02


@pytest.mark.parametrize("rate", [5, 200])
@pytest.mark.parametrize("kind", ["normal", "skewed"])
def test_each_fault_is_flagged_in_time_in_its_own_feature_and_clears(kind, rate):
    feed, start, end = Feed(kind, 5), WEEK, WEEK + 80
    baseline, std = feed.fit()
    hours = [feed.rows(hour, rate) for hour in range(end + 72)]
    hours[start:end] = (
        h * [10, 0.1, np.nan, 1, 1] + [0, 0, 0, std[3], 0] for h in hours[start:end]
    )
    flags = flags_of(baseline, hours)
    assert flags[start + (30 - 1) // rate : end, :3].all()
    assert flags[start : start + 72, 3].any()
    assert not flags[:start].any()
    assert not flags[end + 24 :].any()
    assert not flags[:, 4].any()


def test_thirty_faulty_rows_show_among_an_hour_of_healthy_ones():
    numbers, labels = Feed("normal", 3), Feed("categorical", 2)
    rows = numbers.rows(0, 2000)
    rows[-30:] *= [10, np.nan, 1]
    assert flags_of(numbers.fit()[0], [rows]).tolist() == [[True, True, False]]
    rows = labels.rows(0, 2000)
    rows[-30:, 0] = UNSEEN
    assert flags_of(labels.fit()[0], [rows]).tolist() == [[True, False]]


@pytest.mark.parametrize(("mean", "factor"), [(0, 10), (10, 10), (10, 0.1)])
def test_thirty_rows_in_another_unit_show_against_a_small_fit(mean, factor):
    rng = np.random.default_rng(0)
    baseline, rows = baseline_of(rng.normal(mean, 1, (2000, 2))), rng.normal(mean, 1, (600, 2))
    rows[-30:, 0] *= factor
    assert flags_of(baseline, [rows]).tolist() == [[True, False]]


def test_a_rare_event_may_become_rarer_at_night_but_not_smaller():
    rng = np.random.default_rng(0)
    hours = [1.0 * (rng.random((2000, 1)) < (0.03 if h % 24 else 0.005)) for h in range(WEEK + 2)]
    baseline = baseline_of(np.concatenate(hours))
    hours[-1] /= 10
    assert np.flatnonzero(flags_of(baseline, hours)).tolist() == [WEEK + 1]


@pytest.mark.parametrize("first_day", range(7))
def test_calendar_features_are_quiet_from_the_first_hour(first_day):
    def rows(hour):
        weekday = hour // 24 % 7
        return np.tile([hour % 24, weekday, weekday > 4, weekday < 5, weekday == 6], (50, 1)) * 1.0

    baseline = baseline_of(np.concatenate([rows(hour) for hour in range(4 * WEEK)]))
    assert not flags_of(baseline, (rows(24 * first_day + hour) for hour in range(2 * WEEK))).any()


def test_a_sensor_that_is_off_every_night_is_learned_in_a_day():
    rng = np.random.default_rng(0)

    def rows(hour):
        return rng.normal(size=(50, 1)) * (np.nan if hour % 24 < 8 else 1)

    baseline = baseline_of(np.concatenate([rows(hour) for hour in range(WEEK)]))
    assert not flags_of(baseline, map(rows, range(WEEK)))[48:].any()


def test_partitions_tell_how_much_weeks_differ():
    rng = np.random.default_rng(0)
    days = [rng.normal(1.5 * np.sin(day / 5), 1, (500, 1)) for day in range(63)]
    hours = [rng.normal(1.4, 1, (20, 1)) for _ in range(WEEK)]
    baseline = fit_days(days)
    assert not flags_of(baseline, hours).any()
    assert flags_of(replace(baseline, partitions=None), hours)[-1].all()


def test_a_shift_from_the_first_hour_is_flagged_within_three_days():
    rng = np.random.default_rng(0)
    flags = flags_of(baseline_of(rng.normal(size=(20_000, 1))), rng.normal(1, 1, (96, 100, 1)))
    assert flags[71:].all()


def test_daily_periods_get_the_same_verdicts():
    rng = np.random.default_rng(0)
    baseline = baseline_of(rng.normal(size=(20_000, 1)))
    days = [
        comparison_of(baseline, rng.normal(mean, 1, (500, 1))) for mean in [0] * 7 + [1] * 4 + [0]
    ]
    periods = [(24 * HOUR * day, 24 * HOUR * (day + 1), each) for day, each in enumerate(days)]
    flags = verdicts(baseline, periods, 0.1)[:, 0].tolist()
    assert (flags[:8], flags[9:]) == ([False] * 8, [True, True, False])


@pytest.mark.parametrize("rows_each", [3, 500])
def test_groups_may_come_in_any_mix_but_not_under_other_labels(rows_each):
    rng, labels = np.random.default_rng(0), np.arange(1, 41)

    def values(groups):
        return rng.lognormal(size=(len(groups), 1)) + 1000 * groups[:, None]

    def comparison(groups, sent_as):
        comparer = Comparer(baseline)
        comparer.add(values(groups), None, sent_as)
        return comparer.result(len(groups))

    baseline = baseline_of(values(labels.repeat(rows_each)), labels.repeat(rows_each))
    hours = [rng.integers(1, 2 + hour % 40, 200) for hour in range(WEEK)]
    comparisons = [
        *(comparison(each, each) for each in hours),
        comparison(labels.repeat(5), labels[::-1].repeat(5)),
    ]
    flags = hourly_verdicts(baseline, comparisons)
    assert flags[:-1].mean() <= 0.02
    assert flags[-1].all()


@pytest.mark.parametrize("refusals_only", [False, True])
def test_a_jump_in_refusals_is_drift_and_a_steady_trickle_is_not(refusals_only):
    rng = np.random.default_rng(0)
    baseline = baseline_of(rng.normal(size=(5000, 2)))
    refused = [*rng.poisson(20, 48), *[200] * 30, *rng.poisson(20, 26)]
    periods = [
        (
            hour * HOUR,
            (hour + 1) * HOUR,
            comparison_of(baseline, rng.normal(size=(500, 2)))
            + Comparison.of_refusal(np.array([count, 0.0])),
        )
        for hour, count in enumerate(refused)
    ]
    flags = verdicts(baseline, periods, 0.1, refusals_only=refusals_only)
    assert flags[48:78, 0].all()
    assert not flags[6:48].any()
    assert not flags[-1].any()
    assert not flags[:, 1].any()
