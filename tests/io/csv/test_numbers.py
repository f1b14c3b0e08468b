from itertools import product

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zscale.io.batch import CellKind
from zscale.io.csv.numbers import read_numbers, read_with_patterns
from zscale.io.notation import COMMA, POINT, Notation

PIECES = [*"0019.,+-eExp_ \t\u00a0\u3000\u2212\u2014?ı", "inf", "INITY", "nan", "(1)", "NA", "#n/a"]
CELLS = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)
NOTATIONS = [POINT, COMMA, Notation(None), Notation(",", "", is_given=True)]


@settings(max_examples=400)
@given(st.lists(CELLS, min_size=1, max_size=3), st.sampled_from(NOTATIONS), st.booleans())
def test_a_table_is_read_as_each_of_its_cells_would_be(row, notation, is_far_down):
    cells = pa.array(["0", *["7"] * (600 * is_far_down * len(row)), *row])[1:]
    read = read_numbers(cells, len(row), notation)
    np.testing.assert_array_equal(read, read_with_patterns(cells, notation))


@given(CELLS, st.sampled_from(NOTATIONS))
def test_a_cell_is_read_alike_among_few_and_among_many(cell, notation):
    alone, many = (read_with_patterns(pa.array([cell] * count), notation) for count in (1, 200))
    np.testing.assert_array_equal(alone, np.array(many)[:, :1])


@given(st.from_regex(r"-?[0-9]{1,25}\.[0-9]{0,25}(e-?[0-9]{1,3})?", fullmatch=True))
def test_numbers_are_correctly_rounded(cell):
    assert read_numbers(pa.array([cell]), 1, POINT)[0][0] == float(cell)


@pytest.mark.parametrize(
    "cell", ["-1,234.5", "−1 234.5", "-1\u00a0234.5", "-1'234.5", "-1’234.5", " -1.2345E3 "]
)
def test_grouped_digits_are_numbers(cell):
    assert read_with_patterns(pa.array([cell]), POINT)[0][0] == -1234.5


@pytest.mark.parametrize(
    "cell",
    [
        "0x10",
        "1_0",
        "5%",
        "$5",
        "5 kg",
        "(5)",
        "5-",
        "1,23,4",
        "12 34",
        "1,234 567",
        "nan(1)",
        "true",
    ],
)
def test_what_only_resembles_a_number_is_text(cell):
    values, kinds = read_with_patterns(pa.array([cell]), POINT)
    assert np.isnan(values[0])
    assert kinds[0] == CellKind.NOT_A_NUMBER


def test_the_words_for_missing_are_missing():
    cells = pa.array(["", " ", "NA", "n/a", "null", "NaN", "?", "-", "***", "*****", "#N/A"])
    values, kinds = read_with_patterns(cells, POINT)
    assert np.isnan(values).all()
    assert not kinds.any()


@pytest.mark.parametrize("notation", NOTATIONS)
def test_every_short_cell_that_the_cast_may_take_is_read_as_the_pattern_reads_it(notation):
    # One by one, since a cell that fails the cast sends its neighbours to the pattern too.
    cells = ["".join(start) + "1" for start in product("0.,+-e ", repeat=3)]
    alone = [read_numbers(pa.array([cell]), 1, notation) for cell in cells]
    np.testing.assert_array_equal(np.hstack(alone), read_with_patterns(pa.array(cells), notation))
