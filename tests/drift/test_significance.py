"""Each statistical test, against SciPy or against its own level on simulated data."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cityblock

from tests.drift_cases import baseline_of
from zscale.drift import categories, significance
from zscale.drift.comparison import Comparer

TRIALS = 20_000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("degrees_of_freedom", [4, 10, 100, 10_000])
@pytest.mark.parametrize("level", [0.05, 1e-3])
def test_students_test(level, degrees_of_freedom):
    score = stats.t.isf(level / 2, degrees_of_freedom)
    found = significance.student_test(np.array([score, -score]), np.array(degrees_of_freedom))
    assert found == pytest.approx(level, rel=0.3 if degrees_of_freedom < 10 else 0.04)


@pytest.mark.parametrize("table", [[[10, 90], [60, 140]], [[0, 5000], [4, 26]], [[7, 3], [70, 30]]])
@np.errstate(all="ignore")
def test_the_test_of_proportions_is_the_g_test(table):
    sizes = np.sum(table, axis=1)
    (first, _), (second, _) = table / sizes[:, None]
    expected = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").pvalue
    assert significance.proportion_test(first, sizes[0], second, sizes[1]) == pytest.approx(
        expected
    )


def test_the_ks_test_is_an_upper_bound_that_is_tight_where_it_decides():
    distances = np.array([0.02, 0.05, 0.1, 0.15])
    expected, found = stats.kstwobign.sf(distances * 20), significance.ks_test(distances, 400)
    assert (found >= expected * (1 - 1e-12)).all()
    assert found[2:] == pytest.approx(expected[2:], rel=1e-6)


def test_stouffers_test_is_scipys_for_scores_that_scatter_no_more_than_they_should(rng):
    scores, weights = rng.normal(0.5, 0.5, (30, 1)), rng.uniform(1, 2, (30, 1))
    expected = stats.combine_pvalues(stats.norm.sf(scores), "stouffer", weights).pvalue
    found = significance.stouffer_test(scores, weights, np.array(1e12))
    assert found == pytest.approx(2 * expected)


@pytest.mark.parametrize("count", [5, 200])
def test_the_tests_across_groups_keep_their_level_and_find_a_change(rng, count):
    scores, ones = rng.normal(size=(count, TRIALS // 4)), np.ones((count, 1))
    assert np.mean(significance.chi_squared_test(scores) < 0.01) <= 0.01
    assert np.mean(significance.stouffer_test(scores, ones, np.array(1e9)) < 0.01) <= 0.013
    if count > 5:
        assert np.mean(significance.chi_squared_test(1.4 * scores) < 0.001) > 0.95


def test_the_false_discovery_cutoff_rejects_what_scipy_does(rng):
    for p_values in rng.random((200, 12)) ** 6:
        cutoff = significance.false_discovery_cutoff(p_values, 0.001)
        assert ((p_values < cutoff) == (stats.false_discovery_control(p_values) < 0.001)).all()


@pytest.mark.parametrize("correlation", [0.05, 0.5, 0.9])
def test_the_effective_count_gives_the_variance_of_a_tensors_mean(rng, correlation):
    def tensor(width):
        shared, own = rng.normal(size=(1000, 1, width)), rng.normal(size=(1000, 16, width))
        return shared * correlation**0.5 + own * (1 - correlation) ** 0.5

    comparer = Comparer(baseline_of(tensor(1)))
    comparer.add(tensor(1), None, None)
    found, _ = comparer.result(1000).scatter.correlations()
    size = significance.effective_count(np.array(16_000), np.array(16), found)
    assert size * tensor(300).mean(axis=(0, 1)).var() == pytest.approx(1, rel=0.3)


def test_the_distance_of_labels_is_their_total_variation():
    fitted = categories.FittedLabels({"a": 60, "b": 30, "c": 10})
    counts = fitted.counts_of({"c": 5, "new": 3, "a": 10, "newer": 2})
    assert counts.tolist() == [10, 0, 5, 5]
    assert fitted.distance(counts) == pytest.approx(cityblock([0.6, 0.3, 0.1, 0], counts / 20) / 2)


@pytest.mark.parametrize("n_labels", [2, 10, 5000])
@pytest.mark.parametrize("size", [30, 2000])
def test_labels_from_the_fitted_distribution_raise_no_alarm(rng, n_labels, size):
    shares = 1 / np.arange(1, n_labels + 1)
    alarms = 0
    for _ in range(100):
        old, new = (rng.multinomial(n, shares / shares.sum()) for n in (2000, size))
        fitted = categories.FittedLabels({str(i): old[i] for i in np.flatnonzero(old)})
        counts = np.append(new[old > 0], new[old == 0].sum())
        tests = categories.p_value_of_shares, categories.p_value_of_unseen
        alarms += min(test(fitted, counts, 2000, size, 0.1) for test in tests) < 0.001
    assert alarms <= 1
