import csv
import io
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.io.csv.reading import read
from zscale.errors import InvalidData, TooLarge
from zscale.io.csv import encoding
from zscale.io.csv.tokenize import read_records, tokenize_general, tokenize_simple
from zscale.limits import Limits


def rows_of(content, delimiter):
    lines = encoding.DecodedFile(io.BytesIO(content.encode()), "utf-8")
    return [
        records.cells[start:stop].to_pylist()
        for records in read_records(lines, delimiter, Limits())
        for start, stop in zip(records.first_cells[:-1], records.first_cells[1:], strict=True)
    ]


@given(
    rows=st.lists(st.lists(st.text('a1 ,;§ç"\n\r', max_size=6), min_size=1), min_size=1),
    delimiter=st.sampled_from(",;\t§"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    chunk=st.integers(4, 60),
)
def test_cells_are_those_that_were_written_however_the_file_is_cut(rows, delimiter, quoting, chunk):
    csv.writer(out := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows(rows)
    with patch.object(encoding, "CHUNK_BYTES", chunk):
        assert rows_of(out.getvalue(), delimiter) == rows


PIECES = ["a", "1", " ", "\u00a0", ",", ",", "\n", "\n", "\r\n", "\r", '"', '"x"', '""', '",y"']


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from(", "))
def test_the_plain_way_to_split_gives_what_the_general_way_gives_or_nothing(content, delimiter):
    general = tokenize_general(content.encode(), delimiter, 3)
    plain = tokenize_simple(content.encode(), delimiter, 3) or general
    assert (plain.cells, plain.stray_quote) == (general.cells, general.stray_quote)
    for field in ("first_cells", "offsets", "lines", "widths", "filled_widths"):
        np.testing.assert_array_equal(getattr(plain, field), getattr(general, field))


@pytest.mark.parametrize(
    ("content", "delimiter", "rows"),
    [
        ('5" disk,1\n3" disk,2', ",", [['5" disk', "1"], ['3" disk', "2"]]),
        ('a,  "b,c"', ",", [["a", "b,c"]]),
        ("a\r,b\r\r\nc\n\x1a", ",", [["a"], ["", "b"], ["c"]]),
        ('  1 \t 2  "x  y" \r\n3 "" 4', "whitespace", [["1", "2", "x  y"], ["3", "", "4"]]),
    ],
)
def test_cells_are_parted_as_a_reader_would(content, delimiter, rows):
    assert rows_of(content, delimiter) == rows


@pytest.mark.parametrize("content", ['a,b\n"x,1\ny,2\n', 'a,b\n"x,1\ny,2\n"z",3\n'])
def test_a_stray_quote_never_swallows_rows(content):
    with pytest.raises(InvalidData, match=r"quote.*line 2"):
        read(content)


@pytest.mark.parametrize("limit", [{"max_batch_bytes": 50}, {"max_features": 2}])
def test_a_row_past_a_limit_is_refused(limit):
    with pytest.raises(TooLarge, match=next(iter(limit)).upper()):
        read(f"a,b,c\n{'x' * 60},1,2\n", limits=Limits(**limit))
