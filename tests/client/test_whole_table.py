"""Calls that change a table's columns give the same in process and through the client."""

import uuid
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import zscale
from zscale.sklearn import Standardizer

TABLE = {"note": ["p", "q"], "k": ["b", "a"], "v": [1.0, 3.0], "n": [7, 5]}
ENCODED = {"note": ["p", "q"], "k=a": [0, 1], "k=b": [1, 0], "v": [-1, 1], "n": [1, 0]}
RECIPE = {"k": {"categorical": "one_hot"}, "n": {"categorical": "ordinal"}}
KINDS = {
    "columns": (dict, dict),
    "records": (lambda t: pa.table(t).to_pylist(), lambda r: pa.Table.from_pylist(r).to_pydict()),
    "pandas": (pd.DataFrame, lambda frame: pa.Table.from_pandas(frame).to_pydict()),
    "polars": (pl.DataFrame, lambda frame: frame.to_dict(as_series=False)),
    "table": (pa.table, pa.Table.to_pydict),
    "batch": (pa.record_batch, pa.RecordBatch.to_pydict),
}


@pytest.fixture(params=["local", "client"])
def fit(request, client):
    """Fits, and returns something with `transform` and `inverse`."""

    def fit_remotely(data, **options):
        client.fit(dataset_id := uuid.uuid4().hex, data, **options)
        calls = ("transform", "inverse")
        return SimpleNamespace(**{n: partial(getattr(client, n), dataset_id) for n in calls})

    return zscale.fit if request.param == "local" else fit_remotely


@pytest.mark.parametrize("kind", KINDS)
def test_labels_are_encoded_in_their_place_and_come_back(fit, kind):
    make, as_columns = KINDS[kind]
    scaler = fit(make(TABLE), per_feature=RECIPE)
    encoded = scaler.transform(make(TABLE))
    assert list(as_columns(encoded).items()) == list(ENCODED.items())
    assert repr(as_columns(scaler.inverse(encoded))) == repr(TABLE)
    only_outputs = scaler.transform(make(dict(reversed(TABLE.items()))), passthrough=False)
    assert list(as_columns(only_outputs).items()) == list(ENCODED.items())[1:]


NESTED = {
    "action": [[1.0, 20.0], None, [3.0, 60.0]],
    "tokens": [[5, 7], [5, 9], [1, 1]],
    "temp": [
        {"high": 10.0, "sky": "clear"},
        {"high": None, "sky": "fog"},
        {"high": 30.0, "sky": "rain"},
    ],
    "v": [1.0, 2.0, 3.0],
}


@pytest.mark.parametrize("kind", KINDS)
def test_vectors_and_fields_are_scaled_where_they_are(fit, kind):
    make, as_columns = KINDS[kind]
    scaler = fit(make(NESTED), method="minmax")
    scaled = scaler.transform(make(NESTED))
    temp = [{**cell, "high": high} for cell, high in zip(NESTED["temp"], [0, None, 1], strict=True)]
    expected = NESTED | {"action": [[0, 0], None, [1, 1]], "temp": temp, "v": [0, 0.5, 1]}
    assert list(as_columns(scaled).items()) == list(expected.items())
    assert as_columns(scaler.inverse(scaled)) == NESTED
    flat = scaler.transform(make(NESTED), passthrough=False)
    assert list(as_columns(flat)) == ["action[0]", "action[1]", "temp.high", "v"]


def test_the_schema_tells_one_record_from_a_table_of_columns(fit):
    scaler = fit([{"a": [1.0, 2.0], "b": [[0.0], [0], [0]]}, {"a": [3, 6], "b": [[2], [2], [2]]}])
    assert scaler.transform({"a": [3, 2], "b": [[2], [0], [1]]}) == {
        "a": [1, -1],
        "b": [[1], [-1], [0]],
    }
    assert scaler.transform({"a": [3, 2]}, features="a") == {"a": [1, -1]}
    assert scaler.transform({"a": [[3, 2]]}, exclude="b") == {"a": [[1, -1]]}
    assert scaler.transform({"a": [3, 2]}, features="a[1]") == {"a": [3, -1]}
    scaler = fit([{"t": {"high": 1}}, {"t": {"high": 3}}])
    assert scaler.transform({"t": {"high": 3}}) == {"t": {"high": 1}}


def test_a_frame_keeps_its_index_its_labels_and_its_types(fit):
    index = pd.Index(["x", "y"], name="firm")
    frame = pd.DataFrame({"k": pd.Categorical([10, 2]), 2025: [1.0, 3.0]}, index)
    scaler = fit(frame, categorical="one_hot", group_by="firm", min_group_count=2)
    encoded = scaler.transform(frame)
    assert list(encoded) == ["k=2", "k=10", 2025]
    assert encoded.index.equals(index)
    assert_frame_equal(scaler.inverse(encoded), frame)


def test_rows_without_names_gain_columns(fit):
    rows = [["b", 1], ["a", 3]]
    scaler = fit(rows, categorical="one_hot")
    assert scaler.transform(rows) == [[0, 1, -1], [1, 0, 1]]
    assert scaler.inverse([[0.2, 0.9, -1], [0, 0, 1]]) == [["b", 1], [None, 3]]
    array = np.array([[5, 1], [7, 3]], np.float32)
    scaler = fit(array, per_feature={"x0": {"categorical": "one_hot"}})
    encoded = scaler.transform(array)
    assert encoded.dtype == np.float32
    assert encoded.tolist() == [[1, 0, -1], [0, 1, 1]]
    assert scaler.inverse(encoded).tolist() == array.tolist()


def test_exclude_leaves_the_target_out(fit):
    scaler = fit({"x": [1, 3], "price": [10, 30]})
    assert scaler.transform({"x": 3}, exclude="price") == {"x": 1}
    assert scaler.inverse({"x": 1, "price": 1}, exclude="price") == {"x": 3, "price": 1}
    with pytest.raises(zscale.errors.InvalidOption, match="'prize'"):
        scaler.transform({"x": 3}, exclude="prize")


def test_scale_as_treats_columns_as_a_feature(fit):
    scaler = fit({"x": [1, 3], "price": [10, 30]}, gamma={"price": 2}, missing_values={"price": 0})
    as_price = {"q10": "price", "q90": "price"}
    predicted = pd.DataFrame({"q10": [-2.0], "x": [1.0], "q90": [4.0]})
    assert scaler.inverse(predicted, scale_as=as_price).to_numpy().tolist() == [[10, 1, 40]]
    record, options = {"q10": 0, "q90": 40, "x": 3}, {"features": "x", "gamma": {"price": 3}}
    assert scaler.transform(record, scale_as=as_price, **options) == {"q10": None, "q90": 6, "x": 1}
    with pytest.raises(zscale.errors.InvalidData, match="'q90'"):
        scaler.inverse({"q10": 1}, scale_as=as_price)


def test_the_published_step_can_leave_the_target_out(client, service):
    client.fit(dataset_id := uuid.uuid4().hex, TABLE, per_feature=RECIPE)
    inputs = pd.DataFrame(TABLE)[["k", "n"]]
    step = Standardizer(dataset_id, url=service.url, api_key="", exclude="v").fit(inputs)
    assert step.transform(inputs).tolist() == [[0, 1, 1], [1, 0, 0]]
    assert step.get_feature_names_out().tolist() == ["k=a", "k=b", "n"]
