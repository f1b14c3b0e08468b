import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.io import files
from tests.io.files import LIMITS, answer, batches
from zscale.errors import (
    InvalidData,
    InvalidOption,
    TooLarge,
)
from zscale.io import formats
from zscale.io.python import open_values, to_values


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
