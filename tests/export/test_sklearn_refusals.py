"""`to_sklearn` refuses a scaler whose outputs are not one number for each column."""

import numpy as np
import pytest

import zscale

TABLE = {"x": [1, 3], "size": ["S", "L"]}


def test_categories_are_refused_and_the_remedy_works():
    scaler = zscale.fit(TABLE, categorical="one_hot")
    with pytest.raises(zscale.InvalidOption, match=r"derive\(features="):
        scaler.to_sklearn()
    assert scaler.derive(features="x").to_sklearn().mean_.tolist() == [2]


def test_missing_indicators_are_refused_and_the_remedy_works():
    scaler = zscale.fit(TABLE, missing_indicator=True)
    with pytest.raises(zscale.InvalidOption, match="'missing_indicator' off"):
        scaler.to_sklearn()
    assert scaler.derive(missing_indicator=False).to_sklearn().mean_.tolist() == [2]


def test_several_feature_axes_are_refused():
    with pytest.raises(zscale.InvalidOption, match="'feature_axis'"):
        zscale.fit(np.arange(8.0).reshape(2, 2, 2), feature_axis=[1, 2]).to_sklearn()
