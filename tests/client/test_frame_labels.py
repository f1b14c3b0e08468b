"""A frame's index, a series' name and unusual types mean the same in process and in the client."""

import uuid
import warnings
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import zscale

PANEL = pd.DataFrame(
    {"firm": list("aabb"), "year": [1, 2, 1, 2], "v": [1.0, 3, 10, 30], "note": list("wxyz")}
).set_index(["firm", "year"])
SCALED = PANEL.assign(v=[-1.0, 1, -1, 1])


@pytest.fixture(params=["local", "client"])
def fit(request, client):
    """Fits, and returns something with `features`, `transform`, `inverse` and `drift`."""

    def fit_remotely(data, **options):
        stored = client.fit(dataset_id := uuid.uuid4().hex, data, **options)
        names = ("transform", "inverse", "drift")
        calls = {name: partial(getattr(client, name), dataset_id) for name in names}
        return SimpleNamespace(features=stored["features"], **calls)

    return zscale.fit if request.param == "local" else fit_remotely


def test_a_level_of_the_index_gives_the_groups(fit):
    scaler = fit(PANEL, group_by="firm", unseen_group="pooled")
    assert_frame_equal(scaler.transform(PANEL), SCALED)
    assert_frame_equal(scaler.inverse(SCALED), PANEL)
    assert_frame_equal(scaler.transform(PANEL.reset_index()), SCALED.reset_index())
    assert_series_equal(scaler.transform(PANEL["v"]), SCALED["v"])
    assert_series_equal(
        scaler.inverse(SCALED["v"].rename("guess"), features="v"), PANEL["v"].rename("guess")
    )
    assert scaler.drift(PANEL)["features"]["v"]["mean_shift"] == pytest.approx(0)


def test_a_feature_that_is_added_comes_last_and_the_level_does_not(fit):
    scaler = fit(PANEL.assign(w=PANEL["v"]), group_by="firm")
    assert_frame_equal(scaler.transform(PANEL, absent="missing"), SCALED.assign(w=np.nan))


def test_a_level_may_hold_the_weights_and_is_never_a_feature(fit):
    scaler = fit(PANEL.iloc[:2], weight_column="year", with_std=False)
    assert scaler.transform({"v": 7 / 3})["v"] == pytest.approx(0)
    with pytest.raises(zscale.InvalidData, match="lacks the feature 'v'"):
        scaler.transform(PANEL.set_index("v"))


def test_an_append_finds_the_stored_level(client, dataset):
    client.fit(dataset.id, PANEL, group_by="firm")
    groups = client.fit(dataset.id, PANEL, mode="append")["groups"]
    assert {label: own["count"] for label, own in groups.items()} == {"a": [4], "b": [4]}


@pytest.mark.parametrize("series", [lambda name, cells: pd.Series(cells, name=name), pl.Series])
def test_a_series_is_the_feature_that_the_call_names(fit, series):
    scaler = fit({"area": [60, 80], "price": [200, 400]})
    prices = scaler.inverse(series("pred", [-1.0, 1.0]), features=["price"])
    assert (prices.name, prices.to_list()) == ("pred", [200, 400])
    for name, options in (("area", {"features": ["price"]}), ("pred", {})):
        with pytest.raises(zscale.InvalidData, match="lacks"):
            scaler.inverse(series(name, [-1.0, 1.0]), **options)


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.Table.from_pandas])
def test_categories_of_numbers_pass_through_unless_named(fit, convert):
    columns = {"store": pd.Categorical([101, 205]), "kind": pd.Categorical(["a", "b"]), "v": [1, 3]}
    frame = convert(pd.DataFrame(columns))
    assert fit(frame).features == ["v"]
    with warnings.catch_warnings(action="ignore", category=zscale.DataWarning):
        assert fit(frame, features=["store", "v"]).features == ["store", "v"]


def test_an_array_of_bfloat16_is_read_as_float32(fit):
    array = np.array([[1, 256], [3, 768]], ml_dtypes.bfloat16)
    scaled = fit(array).transform(array)
    assert (scaled.dtype, scaled.tolist()) == (np.float32, [[-1, -1], [1, 1]])


def test_formulas_are_escaped_in_a_file_and_nowhere_else(fit, tmp_path):
    scaler, output = fit({"v": [1, 3]}), tmp_path / "out.csv"
    (sent := tmp_path / "in.csv").write_text("note,v\n=1+1,1\n")
    assert isinstance(scaler.transform(sent, output=output, escape_formulas=True), Path)
    assert output.read_text() == "note,v\n'=1+1,-1.0\n"
    with pytest.raises(zscale.InvalidOption, match="CSV"):
        scaler.transform(PANEL, escape_formulas=True)
