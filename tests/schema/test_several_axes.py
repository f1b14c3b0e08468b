"""Features along several axes, and masks and weights that are broadcast."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import zscale
from zscale.errors import Conflict, InvalidData, InvalidOption

GRID = np.random.default_rng(0).normal(size=(6, 2, 3, 4, 5))


@pytest.mark.parametrize("axes", [[1, 2], [-1, 1], [0, 3]])
def test_each_combination_is_a_feature_in_c_order(axes):
    pooled = tuple(set(range(5)) - {axis % 5 for axis in axes})
    mean, std = GRID.mean(pooled, keepdims=True), GRID.std(pooled, keepdims=True)
    scaler = zscale.Scaler.from_json(zscale.fit(GRID, feature_axis=axes).to_json())
    assert scaler.options["feature_axis"] == sorted(axis % 5 for axis in axes)
    assert_allclose(scaler.statistics["mean"], mean.ravel())
    assert_allclose(scaler.transform(GRID), (GRID - mean) / std)
    assert_allclose(scaler.inverse(scaler.transform(GRID)), GRID)
    assert scaler.refit(GRID) == scaler


def test_other_lengths_with_the_same_product_are_refused():
    scaler, swapped = zscale.fit(GRID, feature_axis=[1, 2]), GRID.swapaxes(1, 2)
    with pytest.raises(InvalidData, match=r"the shape \[2, 3\]"):
        scaler.transform(swapped)
    with pytest.raises(Conflict, match=r"the shape \[2, 3\]"):
        scaler + zscale.fit(swapped, feature_axis=[1, 2])
    with pytest.raises(InvalidOption, match="twice"):
        zscale.fit(GRID, feature_axis=[1, -4])


@pytest.mark.parametrize("shape", [(1, 1, 1, 4, 5), (1, 1, 3, 4, 1), (6, 2, 1, 1, 5)])
def test_masks_and_weights_are_broadcast(shape):
    weights = np.random.default_rng(1).integers(0, 4, shape)
    full, pooled = np.broadcast_to(weights, GRID.shape), (0, 3, 4)
    weighted = zscale.fit(GRID, feature_axis=[1, 2], weights=weights)
    assert_allclose(weighted.statistics["mean"], np.average(GRID, pooled, full).ravel())
    masked = zscale.fit(GRID, feature_axis=[1, 2], mask=weights > 0)
    assert_allclose(masked.statistics["mean"], GRID.mean(pooled, where=full > 0).ravel())
    assert np.array_equal(masked.transform(GRID, mask=weights > 0) == GRID, full == 0)


def test_a_length_that_does_not_broadcast_is_refused():
    with pytest.raises(InvalidOption, match=r"'weights' has the shape \[1, 1, 1, 2, 1\]"):
        zscale.fit(GRID, feature_axis=1, weights=np.ones((1, 1, 1, 2, 1)))
