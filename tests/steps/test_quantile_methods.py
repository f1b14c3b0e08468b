import numpy as np
import pytest

import zscale
from tests.exact import assert_close
from tests.recipes import METHODS

RNG = np.random.default_rng(0)
BOTH = ["quantile_uniform", "quantile_normal"]

pytestmark = pytest.mark.filterwarnings("ignore::zscale.DataWarning")


@pytest.mark.parametrize("repeats", [1, 50])
def test_rare_values_beside_a_common_one_keep_their_own_fractions(repeats):
    values = RNG.permutation(np.r_[np.zeros(3990), np.geomspace(1, 10_000, 10)].repeat(repeats))
    zero, one = zscale.fit(values, method="quantile_uniform").transform([0, 1])
    assert (zero, one) == (pytest.approx(0.5, abs=0.002), pytest.approx(0.9977, abs=0.001))


@pytest.mark.parametrize("method", BOTH)
@pytest.mark.parametrize("size", [1, 2, 999, 1000, 1001, 4096])
def test_the_knots_are_those_of_the_definition(method, size):
    values = np.where(RNG.random(size) < 0.5, RNG.integers(0, 4, size), RNG.normal(1, 3, size))
    new = np.r_[values, RNG.normal(1, 9, 100), np.nan]
    scaled = zscale.fit(values, method=method).transform(new)
    assert_close(scaled, METHODS[method](values, new), 1e-9)


@pytest.mark.parametrize("method", BOTH)
def test_the_unit_makes_no_difference(method):
    values = RNG.lognormal(size=2000)
    large, tiny = (zscale.fit(x, method=method).transform(x) for x in (values, values * 1e-9))
    assert_close(tiny, large, 1e-9)


def test_a_sketch_keeps_fractions_within_its_rank_error():
    values = RNG.lognormal(size=200_000)
    scaled = zscale.fit(values, method="quantile_uniform").transform(np.sort(values))
    assert np.abs(scaled - np.linspace(0, 1, len(values))).max() < 0.002


def test_beyond_the_ends_both_directions_give_the_end():
    scaler = zscale.fit([10, 20, 40], method="quantile_uniform")
    assert scaler.transform([-1e300, 30, 1e300]) == [0, 0.75, 1]
    assert scaler.inverse([-3, 7]) == [10, 40]
    assert (scaler.statistics["center"], scaler.statistics["scale"]) == (0, 1)
    with pytest.raises(zscale.InvalidData, match="infinite"):
        scaler.transform(np.array([np.inf]))
