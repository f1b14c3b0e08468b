import datetime
import json
from decimal import Decimal
from functools import partial
from unittest.mock import patch

import numpy as np
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.io.files import batches
from tests.io.json.strategies import values
from zscale.errors import (
    NotAcceptable,
    Unreadable,
)
from zscale.io import formats
from zscale.io.json.text import dumps, load_lines, loads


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
        batches(text, formats.JSON)


@pytest.mark.parametrize(
    "parse", [loads, partial(load_lines, first_line=1)], ids=["json", "ndjson"]
)
def test_running_out_of_memory_is_not_reported_as_damaged_json(parse):
    """orjson reports it as a syntax error."""
    failure = orjson.JSONDecodeError("Not enough memory to allocate buffer for parsing", "", 0)
    with (
        patch("orjson.loads", side_effect=failure),
        patch("json.JSONDecoder.decode", side_effect=MemoryError),
        pytest.raises(MemoryError),
    ):
        parse(b"[1]")
