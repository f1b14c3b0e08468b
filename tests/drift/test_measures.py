"""The error rates of the rule. Each feature is one independent trial."""

import numpy as np
import pytest
from scipy import stats

from tests.drift_cases import DISTRIBUTIONS, baseline_of, compare, features_as_trials
from zscale.drift.distances import distances
from zscale.stats.sketch import Sketch

SOME = ["normal", "lognormal", "binary, 5%", "Student t, 5", "zero-inflated"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("sketched", [False, True])
@pytest.mark.parametrize("name", SOME)
@features_as_trials()
def test_alarms_are_rare_and_real_changes_are_found(rng, name, sketched):
    draw = DISTRIBUTIONS[name]
    baseline, new = baseline_of(draw(rng, (2000, 100)), sketched=sketched), draw(rng, (1000, 100))
    assert max(compare(baseline, new[:rows]).features.mean() for rows in (50, 1000)) <= 0.01
    assert min(compare(baseline, x).features.mean() for x in (new + 0.3, new * 1.5)) >= 0.95


def test_the_overall_verdict_allows_for_5000_features(rng):
    baseline, new = baseline_of(rng.normal(size=(500, 5000))), rng.normal(size=(500, 5000))
    calm = compare(baseline, new)
    assert not calm.features.any()
    new[:, 0] += 0.6
    assert np.flatnonzero(compare(baseline, new).features)[0] == 0


@pytest.mark.parametrize("name", SOME)
@features_as_trials()
def test_many_small_groups_raise_no_alarm_and_still_show_a_change(rng, name):
    draw, labels = DISTRIBUTIONS[name], np.arange(1, 301)
    baseline = baseline_of(draw(rng, (1500, 100)), labels.repeat(5))
    new, groups = draw(rng, (900, 100)), labels.repeat(3)
    assert compare(baseline, new, groups).features.mean() <= 0.02
    for shift in (0.4, (-1.0) ** groups[:, None]):
        assert compare(baseline, new + shift, groups).features.mean() >= 0.95


@pytest.mark.parametrize("name", SOME)
@features_as_trials()
def test_pixels_that_go_together_raise_no_alarm(rng, name):
    def images(count):
        brightness = DISTRIBUTIONS[name](rng, (count, 1, 200))
        return brightness + rng.normal(0, 0.3, (count, 32, 200))

    assert compare(baseline_of(images(100)), images(20)).features.mean() <= 0.01


@pytest.mark.parametrize("name", ["normal", "Poisson, 3"])
def test_distances_agree_with_scipy(rng, name):
    old, new = DISTRIBUTIONS[name](rng, 700), 1.2 * DISTRIBUTIONS[name](rng, 300)
    found = distances(Sketch().extended(old), Sketch().extended(new), 1.0)
    assert found.ks == pytest.approx(stats.ks_2samp(old, new).statistic)
    assert found.wasserstein == pytest.approx(stats.wasserstein_distance(old, new))


def test_psi_sees_a_value_that_fills_most_deciles():
    old, new = (Sketch().extended(np.repeat([0.0, 1.0], [n, 100 - n])) for n in (5, 30))
    assert distances(old, new, 1.0).psi == pytest.approx(0.25 * np.log(30 / 5 * 95 / 70))
