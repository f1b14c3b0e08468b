import io
import json
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.io.files import LIMITS
from tests.io.json.strategies import nearly_regular, texts, values
from zscale.errors import (
    InvalidInput,
)
from zscale.io.json import number_arrays as json_numbers
from zscale.io.json.document import open_source
from zscale.io.json.pieces import dump_in_pieces
from zscale.io.python import open_values
from zscale.io.source import ReadHints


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
    text = b"".join(dump_in_pieces(array))
    assert json.loads(text) == array.tolist()
    pytest.importorskip("simdjson", reason="pysimdjson has no wheel for this Python")
    read, options = json_numbers.read_numbers(b'{"data":%s,"beta":[1]}' % text, 8)
    assert np.array_equal(read, array)
    assert options == {"beta": [1]}
