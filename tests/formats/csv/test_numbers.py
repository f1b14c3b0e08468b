import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zscale.formats.batch import Kind
from zscale.formats.csv.numbers import COMMA, POINT, Notation, read_carefully, read_quickly

PIECES = [*"0019.,+-eExp_ ", "inf", "inity", "nan", "(1)", "NA"]


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(PIECES), max_size=5).map("".join),
    st.sampled_from([POINT, COMMA, Notation(None)]),
)
def test_the_quick_way_gives_what_the_careful_way_gives_or_nothing(cell, notation):
    cells = pa.array(["0", cell, "7"])[1:]
    careful = read_carefully(cells, notation)
    np.testing.assert_array_equal(read_quickly(cells, notation) or careful, careful)


@given(st.from_regex(r"-?[0-9]{1,25}\.[0-9]{0,25}(e-?[0-9]{1,3})?", fullmatch=True))
def test_numbers_are_correctly_rounded(cell):
    assert read_quickly(pa.array([cell]), POINT)[0][0] == float(cell)


@pytest.mark.parametrize(
    "cell", ["-1,234.5", "−1 234.5", "-1\u00a0234.5", "-1'234.5", "-1’234.5", " -1.2345E3 "]
)
def test_grouped_digits_are_numbers(cell):
    assert read_carefully(pa.array([cell]), POINT)[0][0] == -1234.5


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
    values, kinds = read_carefully(pa.array([cell]), POINT)
    assert np.isnan(values[0])
    assert kinds[0] == Kind.FOREIGN


def test_the_words_for_missing_are_missing():
    cells = pa.array(["", " ", "NA", "n/a", "null", "NaN", "?", "-", "***", "#N/A"])
    values, kinds = read_carefully(cells, POINT)
    assert np.isnan(values).all()
    assert not kinds.any()
