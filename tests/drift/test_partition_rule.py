import numpy as np
import pytest
from scipy import stats

from tests.drift_cases import DISTRIBUTIONS, compare
from tests.partition_cases import SERIES, baseline_of_days, flagged
from zscale.drift.significance import student_critical_value


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def exactly(mean, std, rows=100):
    return (mean + std * np.resize([-1.0, 1.0], rows))[:, None]


@pytest.mark.parametrize("degrees_of_freedom", [1, 2, 3, 7, 8, 29, 364, 5001])
@pytest.mark.parametrize("level", [1e-3, 1e-7])
def test_critical_values_are_scipys(level, degrees_of_freedom):
    expected = stats.t.isf(level / 2, degrees_of_freedom)
    assert student_critical_value(level, degrees_of_freedom) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize("width", [1, 20])
def test_the_bounds_are_students_prediction_intervals(rng, side, width):
    means, spreads = rng.normal(size=12), rng.normal(0, 0.2, 12)
    days = [exactly(*pair).repeat(width, 1) for pair in zip(means, np.exp(spreads), strict=True)]
    reach = side * stats.t.isf(0.0005 / width, 11) * np.sqrt(1 + 1 / 12)
    for share, expected in ((0.999, False), (1.001, True)):
        mean, spread = (each.mean() + share * reach * each.std(ddof=1) for each in (means, spreads))
        for day in (exactly(mean, 1), exactly(0, np.exp(spread))):
            assert flagged(days, day.repeat(width, 1)) == [expected] * width


def test_an_unusual_change_must_also_pass_the_threshold():
    days = [exactly(0, 1)] * 8
    gaps = np.where(np.arange(100)[:, None] < 6, np.nan, days[0])
    for day in (exactly(0.06, 1), exactly(0, 1.06), exactly(0, 1 / 1.06), gaps):
        assert (flagged(days, day), flagged(days, day, threshold=0.05)) == ([False], [True])


@pytest.mark.parametrize("name", ["weekly cycle", "all of these"])
def test_ordinary_days_pass_and_broken_ones_do_not(rng, name):
    ordinary, broken = [], []
    for _ in range(40):
        *days, day = SERIES[name](rng, 31, 5)
        baseline = baseline_of_days(days)
        ordinary.append(compare(baseline, day).drifted)
        broken.append(compare(baseline, day * [10, 0.1, np.nan, 1, 1]).features[:3])
    assert np.mean(ordinary) <= 0.05
    assert np.mean(broken) >= 0.97


def test_a_partition_without_values_is_left_out_of_mean_and_spread(rng):
    *days, day = SERIES["own mean and spread"](rng, 13, 2)
    days[3][:, 0] = np.nan
    assert flagged(days, day) == [False, False]
    assert flagged(days, day * [10, 1]) == [True, False]


def test_a_stuck_value_is_drift_unless_some_partition_was_constant(rng):
    days, stuck = [exactly(mean, 1) for mean in rng.normal(size=10)], exactly(0, 0)
    assert flagged(days, stuck) == [True]
    assert flagged([*days, stuck], stuck) == [False]
    assert flagged(days, stuck[:1]) == [False]


def test_one_far_value_does_not_make_a_wider_spread_but_two_do(rng):
    days, day = [exactly(mean, 1) for mean in rng.normal(size=10)], exactly(0, 1)
    day[0] = 40
    assert flagged(days, day) == [False]
    day[1] = -40
    assert flagged(days, day) == [True]


def test_a_constant_may_come_as_float32_but_not_move():
    days = [exactly(0.1, 0)] * 8
    assert (flagged(days, np.float32(days[0])), flagged(days, days[0] * 1.01)) == ([False], [True])


def test_data_much_smaller_than_the_partitions_is_allowed_its_noise(rng):
    baseline = baseline_of_days(rng.normal(size=(10, 5000, 5)))
    assert sum(compare(baseline, rng.normal(size=(30, 5))).drifted for _ in range(50)) == 0
    assert compare(baseline, rng.normal(2, 1, (30, 5))).features.all()


def test_each_group_is_judged_by_its_own_days_in_any_mix(rng):
    groups = np.repeat([1, 2], 100)

    def day():
        return (rng.normal(rng.normal(0, 0.5), 1, 200) + 20 * groups)[:, None]

    baseline = baseline_of_days([day() for _ in range(30)], groups)
    for rows in (slice(None), slice(100), slice(110)):
        assert not any(compare(baseline, day()[rows], groups[rows]).drifted for _ in range(20))
    assert compare(baseline, day(), groups[::-1]).groups.tolist() == [[True], [True]]
    one_moved = compare(baseline, day() + 5 * (groups[:, None] == 2), groups)
    assert one_moved.groups.tolist() == [[False], [True]]


@pytest.mark.parametrize("rows_each", [1, 12, 60])
@pytest.mark.parametrize("name", ["normal", "lognormal", "binary, 5%"])
def test_many_groups_raise_no_alarm_and_show_a_change_that_they_share(rng, name, rows_each):
    groups = np.arange(1, 101).repeat(rows_each)
    *days, new = DISTRIBUTIONS[name](rng, (21, len(groups), 20)) + groups[:, None] % 3
    baseline = baseline_of_days(days, groups)
    assert compare(baseline, new, groups).features.sum() <= 1
    assert compare(baseline, new + 1.5, groups).features.all()
