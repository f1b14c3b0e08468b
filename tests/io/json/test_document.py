import io
import json
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.io import files
from tests.io.files import LIMITS, answer, batches
from tests.io.json.strategies import nearly_regular, texts, values
from tests.serving import ok, refused, warning_codes
from zscale.errors import (
    InvalidData,
    InvalidInput,
    InvalidOption,
    TooLarge,
)
from zscale.io import formats
from zscale.io.json import document
from zscale.io.json.document import open_source
from zscale.io.python import open_values, to_values
from zscale.io.source import ReadHints


@given(
    st.lists(st.tuples(st.floats(-1e30, 1e30) | st.none(), st.integers(-9, 9)), min_size=1),
    st.sampled_from(["rows", "records", "columns"]),
    st.sampled_from([None, ["x1", "x0"], ["x1"]]),
    st.sampled_from(["f4", "f8"]),
)
def test_the_fast_writer_agrees_with_the_general_one(rows, layout, features, dtype):
    data = {
        "rows": rows,
        "records": [{"x0": a, "x1": b} for a, b in rows],
        "columns": dict(zip(["x0", "x1"], zip(*rows, strict=True), strict=True)),
    }[layout]
    source = open_values(data, LIMITS)
    result = files.halved(next(source.batches(ReadHints())), features, dtype)
    assert json.loads(files.written([result], source, formats.JSON))["data"] == to_values([result])


def test_fields_beside_data_are_options_and_the_answer_has_fields_too():
    content = b'{"gamma": [1, 2.0], "data": [[2, 4]], "dataset_id": "d"}'
    assert files.opened(content).source.options == {"gamma": [1, 2.0], "dataset_id": "d"}
    assert answer(content, fields={"beta": np.ones(1)}) == b'{"beta":[1.0],"data":[[1.0,2.0]]}'
    streamed = answer(files.npy(np.array([[2]])), formats.JSON, fields={"version": 1})
    assert json.loads(streamed) == {"data": [[1]], "version": 1}


def test_a_body_without_data_says_so():
    with pytest.raises(InvalidOption, match="`data` is missing"):
        files.opened(b'{"dataset_id": "d", "version": 1}')


def test_json_past_the_limit_is_refused():
    with pytest.raises(TooLarge, match="MAX_WHOLE_BYTES"):
        files.opened(b"[1, 2, 3]", max_whole_bytes=8)


def test_what_python_writes_for_special_numbers_is_read():
    [batch] = batches(b"[[NaN, -Infinity, 1e999, -1" + b"0" * 400 + b"]]")
    assert repr(batch.numbers(range(4)).values.tolist()) == "[[nan, -inf, inf, -inf]]"


@pytest.mark.parametrize("cell", [b"101", b"1.5", b"123456789012345678901234567890", b'{"k":[1]}'])
def test_a_cell_passes_through_as_it_was_written(cell):
    assert answer(b"[[2,%s]]" % cell, features=["x0"]) == b'{"data":[[1.0,%s]]}' % cell


@pytest.mark.parametrize("accept", [formats.JSON, formats.NDJSON])
@pytest.mark.parametrize("cell", [b"1e999", b'{"k": [-Infinity]}'])
def test_infinity_cannot_pass_through(accept, cell):
    with pytest.raises(InvalidData, match="'b' has infinity in row 2"):
        answer(b'[{"a": 1}, {"a": 2, "b": %s}]' % cell, accept, ["a"])


def outcome(open_it):
    try:
        source = open_it()
    except InvalidInput as error:
        return repr(error)
    [batch] = source.batches(ReadHints())
    read = batch.numbers(range(batch.shape[-1]))
    return repr((dict(source.options), read.values.tolist(), read.kinds, batch.exact().tolist()))


@settings(max_examples=300)
@given(nearly_regular(), st.none() | st.dictionaries(texts, values, max_size=2), st.booleans())
def test_the_fast_reader_agrees_with_the_general_one(data, options, escape):
    body = data if options is None else {**options, "data": data}
    text = json.dumps(body).replace('"[', '"\\u005b' if escape and options else '"[', 1)
    try:
        body = json.loads(text)
    except ValueError:  # the replacement hit a closing quote
        return
    data = body if options is None else body.pop("data")
    expected = outcome(lambda: open_values(data, LIMITS, options and body))
    assert outcome(lambda: open_source(io.BytesIO(text.encode()), LIMITS)) == expected


@settings(max_examples=1000)
@given(
    nearly_regular(), st.sampled_from(["%s", '{"a":[1],"data": %s ,"b":{"data":[2]}}']), st.data()
)
def test_the_fast_reader_takes_nothing_that_is_not_json_wherever_it_is_cut(data, frame, draws):
    text = frame % json.dumps(data, indent=draws.draw(st.sampled_from([None, 1])))
    if draws.draw(st.booleans()):
        at = draws.draw(st.integers(0, len(text)))
        text = text[:at] + draws.draw(st.text('[],"}1', max_size=2)) + text[at + 1 :]
    with patch.object(document, "_PIECE_BYTES", draws.draw(st.integers(1, 40))):
        found = document.read_numbers(text.encode(), 8)
    if found is not None:
        body = json.loads(text)
        cells = np.array(body.pop("data") if isinstance(body, dict) else body, object)
        assert set(map(type, cells.flat)) <= {int, float}
        assert found[0].tolist() == cells.astype(float).tolist()
        assert found[1] == (body if isinstance(body, dict) else {})


@pytest.mark.parametrize("shape", [(50_000,), (5000, 10), (50, 10, 100), (2, 25_000)])
def test_a_large_array_goes_there_and_back_in_pieces(shape):
    array = np.random.default_rng(0).normal(size=shape)
    text = b"".join(document._dump_in_slices(array))
    assert json.loads(text) == array.tolist()
    pytest.importorskip("simdjson", reason="pysimdjson has no wheel for this Python")
    read, options = document.read_numbers(b'{"data":%s,"beta":[1]}' % text, 8)
    assert np.array_equal(read, array)
    assert options == {"beta": [1]}


FRAME = pd.DataFrame({"a": [1, 3], "b": [2.5, 4.5]})


@pytest.mark.parametrize("orient", ["columns", "table"])
@pytest.mark.parametrize("index", [[0, 1], [7, 2], pd.date_range("2026-01-01", periods=2)])
def test_the_columns_are_fitted_and_the_index_is_not(dataset, orient, index):
    text = FRAME.set_axis(index).to_json(orient=orient, date_format="iso")
    answer = ok(dataset.upload("/fit", text)).json()
    assert (answer["features"], answer["statistics"]["mean"]) == (["a", "b"], [2, 3.5])
    scaled = ok(dataset.upload("/transform", text))
    assert pd.DataFrame(scaled.json()["data"])["a"].tolist() == [-1, 1]
    sent = json.loads(text)
    assert ok(dataset.upload("/inverse", scaled.content)).json()["data"] == sent.get("data", sent)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME.set_axis(["Oslo", "Rome"]),
        FRAME.set_axis([2019, 2020]),
        FRAME.set_axis([0.5, 1.0]),
        FRAME.set_axis([0, 1], axis=1),
    ],
)
@pytest.mark.parametrize("orient", ["columns", "index"])
def test_keys_that_could_be_rows_or_columns_need_orient(dataset, frame, orient):
    text, expected = frame.to_json(orient=orient), (frame - [2, 3.5]).to_json(orient=orient)
    refused(dataset.upload("/fit", text), 422, "invalid_data", "orient")
    refused(dataset.post("/fit", json.loads(text)), 422, "invalid_data", "orient")
    answer = ok(dataset.upload("/fit", text, orient=orient)).json()
    assert (answer["statistics"]["mean"], warning_codes(answer)) == ([2, 3.5], [])
    scaled = ok(dataset.upload("/transform", text, orient=orient)).json()["data"]
    assert scaled == json.loads(expected)


def test_a_file_in_the_table_orientation_needs_no_option(dataset):
    text = FRAME.assign(t="x").set_axis(["Oslo", "Rome"]).to_json(orient="table")
    assert ok(dataset.upload("/fit", text)).json()["features"] == ["a", "b"]


def test_a_file_of_columns_needs_no_data_field(dataset):
    ok(dataset.upload("/fit", '{"a": [1, 3], "k": ["x", "y"]}'))
    assert ok(dataset.upload("/transform", '{"a": [3, 1]}')).json()["data"] == {"a": [1, -1]}


def test_the_schema_tells_categories(dataset):
    text = FRAME.astype({"a": "category"}).to_json(orient="table")
    columns = {each["name"]: each for each in ok(dataset.upload("/fit", text)).json()["schema"]}
    assert (columns["a"]["type"], columns["a"]["role"]) == ("category", "passthrough")


def test_any_other_schema_is_an_unknown_option(dataset):
    refused(dataset.post("/fit", [1, 3], schema="v1"), 422, "invalid_option", "'schema'")
