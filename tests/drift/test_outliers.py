import numpy as np
import pytest

from zscale.drift.outliers import outlying_measures
from zscale.stats.statistics import Statistics

DAYS, FEATURES = 60, 20
WEEKENDS = (np.arange(DAYS) % 7 > 4)[:, None, None]
HEALTHY = {
    "normal": lambda rng, shape: rng.normal(10, 2, shape),
    "centred": lambda rng, shape: rng.normal(0, 2, shape),
    "skewed": lambda rng, shape: rng.exponential(3, shape),
    "prices": lambda rng, shape: rng.lognormal(3, 1, shape),
    "weekly": lambda rng, shape: rng.normal(10, 2, shape) + 5 * WEEKENDS,
    "trend": lambda rng, shape: rng.normal(10, 1, shape) + np.arange(DAYS)[:, None, None] / 6,
    "constant": lambda _, shape: np.full(shape, 0.1),
}


def outliers(days):
    """The days that are flagged for any feature, by measure. `days` is [days, rows, features]."""
    days = np.ma.masked_invalid(days)
    missing = np.ma.count_masked(days, axis=1)
    measures = days.mean(1), days.var(1), days.min(1), days.max(1)
    arrays = days.count(1), missing, *(each.filled(np.nan) for each in measures)
    flags = outlying_measures(Statistics(*(each.astype(float) for each in arrays)))
    return {name: np.flatnonzero(each.any(axis=1)).tolist() for name, each in flags.items()}


def flagged(days):
    return sorted({day for of_measure in outliers(days).values() for day in of_measure})


@pytest.mark.parametrize("kind", HEALTHY)
@pytest.mark.parametrize("n_bad", [0, 1, 7, 20])
def test_the_days_that_are_wrong_by_100_times_are_flagged_and_no_others(kind, n_bad):
    rng = np.random.default_rng(n_bad)
    days = HEALTHY[kind](rng, (DAYS, 100, FEATURES))
    bad = sorted(rng.choice(DAYS, n_bad, replace=False))
    days[bad] *= 100
    assert flagged(days) == bad


@pytest.mark.parametrize("rate", [0.0005, 0.002, 0.01, 0.05, 0.99])
def test_a_rare_feature_is_flagged_only_on_a_day_when_it_is_not_rare(rate):
    rng = np.random.default_rng(0)
    days = (rng.random((DAYS, 200, FEATURES)) < rate).astype(float)
    assert flagged(days) == []
    days[5, :, 0] = np.arange(200) % 2
    assert flagged(days) == [5]


@pytest.mark.parametrize("rows", [100, 1000])
def test_a_tail_without_a_fourth_moment_flags_under_1_in_500_days_of_a_feature(rows):
    days = np.random.default_rng(0).standard_t(3, (DAYS, rows, 50))
    assert len(flagged(days)) < DAYS * 50 / 500


def test_each_measure_finds_its_own_fault():
    days = np.random.default_rng(0).normal(size=(DAYS, 200, 2))
    days[1] += 2
    days[2] = 0
    days[3, :120] = days[4] = np.nan
    days[5, 0] = 1000
    assert outliers(days) == {"mean": [1], "spread": [2, 5], "missing_rate": [3, 4]}


def test_a_short_day_may_vary_more_and_too_few_days_have_no_outliers():
    days = np.random.default_rng(0).normal(size=(DAYS, 2000, FEATURES))
    days[7, 4:] = np.nan
    assert outliers(days) == {"mean": [], "spread": [], "missing_rate": [7]}
    days[0] += 100
    assert flagged(days[:7]) == []
