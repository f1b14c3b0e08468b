"""Estimating the power of Box-Cox and Yeo-Johnson."""

import numpy as np
import pytest
from scipy import stats

import zscale
from tests.exact import assert_close

RNG = np.random.default_rng(0)
KINDS = {"box_cox": stats.boxcox, "yeo_johnson": stats.yeojohnson}
SKEWED = {
    "lognormal": RNG.lognormal(2, 0.8, 50_000),
    "gamma": RNG.gamma(2, 3, 50_000),
    "few": RNG.exponential(5, 30),
    "left": 30 - RNG.gamma(3, 1.5, 2000),
}


def power_of(values, kind, **options):
    return zscale.fit(values, pre_transform=kind, **options).statistics["power"].item()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", SKEWED)
def test_the_power_is_scipys(kind, name):
    assert power_of(SKEWED[name], kind) == pytest.approx(KINDS[kind](SKEWED[name])[1], abs=0.02)


@pytest.mark.parametrize(
    "values", [SKEWED["gamma"] - 4, -SKEWED["gamma"], SKEWED["few"] * 1e6 - 1e6]
)
def test_yeo_johnson_takes_negative_values(values):
    assert power_of(values, "yeo_johnson") == pytest.approx(stats.yeojohnson(values)[1], abs=0.02)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "values",
    [1000 + RNG.gamma(1.5, 12, 500), np.array([2004, 2003, 2001, 2005, 1945, 2005, 1969.0])],
    ids=["offset", "years"],
)
def test_an_extreme_power_is_tamed_until_values_come_back(kind, values):
    scaler = zscale.fit(values, pre_transform=kind)
    scaled = scaler.transform(values)
    assert len(set(scaled)) == len(set(values))
    assert scaled.std() == pytest.approx(1)
    assert np.abs(scaler.inverse(scaled) - values).max() <= 1e-9 * values.std()
    [power] = scaler.statistics["power"]
    later = zscale.fit(values * 2, pre_transform=kind, power=power)
    assert np.isfinite((scaler + later).statistics["var"]).all()


def test_all_groups_share_the_power_and_padding_has_no_say():
    values = SKEWED["few"]
    padded, mask = np.r_[values, -1, 1e9], np.r_[np.ones(30), 0, 0]
    power = power_of(padded, "box_cox", mask=mask, groups=np.arange(32) % 2)
    assert_close(power, power_of(values, "box_cox"))


def test_an_empty_or_constant_feature_gets_the_power_1():
    table = {"a": [3, 3], "b": [None, None], "c": [1, 9], "text": ["x", "y"]}
    with pytest.warns(zscale.DataWarning) as caught:
        scaler = zscale.fit(table, pre_transform="box_cox")
    assert scaler.statistics["power"][:2].tolist() == [1, 1]
    [message] = (str(w.message) for w in caught if str(w.message).startswith("power_assumed"))
    assert "'a', 'b'." in message


def test_with_weights_the_power_must_be_given():
    with pytest.raises(zscale.InvalidOption, match="'power'"):
        zscale.fit([1, 2], weights=[1, 3], pre_transform="box_cox")
    scaler = zscale.fit([1, 3], weights=[1, 3], pre_transform="box_cox", power=2)
    assert scaler.statistics["mean"] == pytest.approx([3])


@pytest.mark.parametrize("unit", [1e-9, 1e-120, 1e-300])
def test_box_cox_keeps_values_in_a_tiny_unit_apart(unit):
    values = SKEWED["left"] * unit
    scaler = zscale.fit(values, pre_transform="box_cox")
    assert_close(scaler.inverse(scaler.transform(values)) / unit, SKEWED["left"], 1e-8)
