import datetime
import io
import json
from decimal import Decimal
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.formats import files
from tests.formats.files import LIMITS, READ_RECORDS, answer, batches, lines
from zscale.errors import (
    InvalidData,
    InvalidInput,
    InvalidOption,
    NotAcceptable,
    TooLarge,
    Unreadable,
)
from zscale.formats import media
from zscale.formats.arrow import results as arrow_results
from zscale.formats.json import numbers as json_numbers
from zscale.formats.json.body import open_source
from zscale.formats.json.text import dumps, loads
from zscale.formats.python.layouts import open_values, to_values
from zscale.formats.source import ReadHints

numbers = st.integers(-(2**65), 2**65) | st.integers(-9, 9) | st.floats()
texts = st.text('ab[{":\\\x00é😀', max_size=4)
values = st.recursive(
    numbers | texts | st.none() | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)


@st.composite
def nearly_regular(draw):
    """A regular array of numbers, or one with a single cell, row or plane out of line."""
    shape = draw(st.lists(st.integers(1, 3), min_size=1, max_size=3))
    cells = [draw(st.floats(-1e9, 1e9) | st.integers(-9, 2**63)) for _ in range(np.prod(shape))]
    data = place = np.array(cells, object).reshape(shape).tolist()
    if draw(st.booleans()):
        for _ in range(draw(st.integers(0, len(shape) - 1))):
            place = draw(st.sampled_from(place))
        index = draw(st.integers(0, len(place) - 1))
        place[index] = draw(st.just([place[index]]) | values)
    return data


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
    with patch.object(json_numbers, "_PIECE_BYTES", draws.draw(st.integers(1, 40))):
        found = json_numbers.read_numbers(text.encode(), 8)
    if found is not None:
        body = json.loads(text)
        cells = np.array(body.pop("data") if isinstance(body, dict) else body, object)
        assert set(map(type, cells.flat)) <= {int, float}
        assert found[0].tolist() == cells.astype(float).tolist()
        assert found[1] == (body if isinstance(body, dict) else {})


@pytest.mark.parametrize("shape", [(50_000,), (5000, 10), (50, 10, 100), (2, 25_000)])
def test_a_large_array_goes_there_and_back_in_pieces(shape):
    array = np.random.default_rng(0).normal(size=shape)
    text = b"".join(json_numbers.dump_in_pieces(array))
    assert json.loads(text) == array.tolist()
    read, options = json_numbers.read_numbers(b'{"data":%s,"beta":[1]}' % text, 8)
    assert np.array_equal(read, array)
    assert options == {"beta": [1]}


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
    result = files.halved(source.batch, features, dtype)
    assert json.loads(files.written([result], source, media.JSON))["data"] == to_values([result])


@settings(max_examples=200)
@given(values, st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]))
def test_loads_agrees_with_the_standard_library(value, encoding):
    assert repr(loads(json.dumps(value).encode(encoding))) == repr(value)


@given(values)
def test_dumps_agrees_with_the_standard_library(value):
    expected = json.loads(json.dumps(value), parse_constant=lambda _: None)
    assert repr(json.loads(dumps(value))) == repr(expected)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.array([[1, np.nan], [3, 4]], ">f2").T, [[1, 3], [None, 4]]),
        (np.array([1, 2, 3], ">u8")[::2], [1, 3]),
        (np.array(True), True),
        (np.float32(0.1), 0.10000000149011612),
        (np.array(["a", 2**70], object), ["a", 2**70]),
        ({1: "\ud800"}, {"1": "\ud800"}),
        ([Decimal("1.10"), b"ok", datetime.date(2020, 1, 2)], [1.1, "ok", "2020-01-02"]),
    ],
)
def test_dumps_writes_what_orjson_alone_does_not(value, expected):
    assert json.loads(dumps(value)) == expected


def test_dumps_refuses_what_json_cannot_hold():
    (loop := []).append(loop)
    for value in (b"\xff", loop, np.array([1j])):
        with pytest.raises(NotAcceptable):
            dumps(value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b'{"data": [1], "data": [2]}', "'data' more than once"),
        (b'{"data": [1], "gamma": {"a": 1, "a" : 2}}', "'a' more than once"),
        (b'[{"at": "12:30", "a": 1, "\\u0061": 2}]', "'a' more than once"),
        (b'[{"a": "\\ud83d"}]', "surrogate"),
        (b'[{"a": "K\xf6ln"}]', "UTF-8 at byte 10"),
        (b"[" + b"9" * 5000 + b"]", "digits"),
        (b'{"a": 1}\n{"a": 2}', "application/x-ndjson"),
        (b"[1,\n2,,3]", "line 2, column 3"),
        (b"[1, 2, ]", "Remove the comma"),
        (b"", "the end"),
        *[(b'[{"a":' + b"[" * n + b"]" * n + b"}]", "nested") for n in (63, 500, 100_000)],
    ],
    ids=lambda value: str(value)[:30],
)
def test_unreadable_json_is_refused_with_its_cause(text, cause):
    with pytest.raises(Unreadable, match=cause):
        batches(text, media.JSON)


def test_fields_beside_data_are_options_and_the_answer_has_fields_too():
    content = b'{"gamma": [1, 2.0], "data": [[2, 4]], "dataset_id": "d"}'
    assert files.opened(content).source.options == {"gamma": [1, 2.0], "dataset_id": "d"}
    assert answer(content, fields={"beta": np.ones(1)}) == b'{"beta":[1.0],"data":[[1.0,2.0]]}'
    streamed = answer(files.npy(np.array([[2]])), media.JSON, fields={"version": 1})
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


@pytest.mark.parametrize("accept", [media.JSON, media.NDJSON])
@pytest.mark.parametrize("cell", [b"1e999", b'{"k": [-Infinity]}'])
def test_infinity_cannot_pass_through(accept, cell):
    with pytest.raises(InvalidData, match="'b' has infinity in row 2"):
        answer(b'[{"a": 1}, {"a": 2, "b": %s}]' % cell, accept, ["a"])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\n \n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_ndjson_is_read_with_any_line_end_and_encoding(end, encoding):
    content = f'{end}{{"a": 2, "t": "\u2028"}}{end}{{"a": NaN}}'.encode(encoding)
    assert answer(content, features=["a"]).decode() == '{"a":1.0,"t":"\u2028"}\n{"a":null}\n'


LONG = [{"a": 2, "note": "x" * 2**20}, {"a": 4, "note": "x" * 2**20}]  # a batch each


def test_ndjson_errors_name_the_place_in_the_whole_file():
    with pytest.raises(Unreadable, match="Line 4 "):
        batches(lines(LONG) + b'\n{"a": }\n', media.NDJSON)
    with pytest.raises(InvalidData, match="row 2 is a list of 1, but row 1 is a record"):
        batches(lines([{"a": "x" * (2**20 - 10)}, [1]]), media.NDJSON)
    with pytest.raises(TooLarge, match="line"):
        batches(lines(LONG), media.NDJSON, max_whole_bytes=1000)


@pytest.mark.parametrize("accept", [media.ARROW, media.PARQUET])
def test_records_that_change_their_keys_get_one_schema(accept):
    content = lines([{**LONG[0], "n": None}, {**LONG[1], "n": 1}, {"late": True, "a": 6, "n": 0.5}])
    records = READ_RECORDS[accept](answer(content, accept, ["a"], sent=media.NDJSON))
    assert [(r["a"], r["n"], r["late"]) for r in records] == [
        (1, None, None),
        (2, 1, None),
        (3, 0.5, True),
    ]


@pytest.mark.parametrize("cells", [(1, "one"), (2**53 + 1, 0.5), (True, 0.5)])
@pytest.mark.parametrize("record", [{"a": 2}, LONG[0]], ids=["one batch", "two batches"])
def test_cells_that_no_one_type_holds_are_not_acceptable_in_arrow(cells, record):
    with pytest.raises(NotAcceptable, match="'n'"):
        answer(lines([{**record, "n": n} for n in cells]), media.ARROW, ["a"], sent=media.NDJSON)


def test_a_key_that_appears_after_the_schema_is_settled_is_not_dropped(monkeypatch):
    monkeypatch.setattr(arrow_results, "_LOOKAHEAD_BYTES", 0)
    with pytest.raises(NotAcceptable, match="'late'"):
        answer(lines([*LONG, {"a": 6, "late": 1}]), media.PARQUET, ["a"], sent=media.NDJSON)
