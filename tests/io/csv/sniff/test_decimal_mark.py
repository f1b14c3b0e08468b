from unittest.mock import patch

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.io.csv.reading import read
from zscale.io.csv.dialect import DialectOverrides
from zscale.io.csv.sniff import decimal_mark

AMBIGUOUS = "AMBIGUOUS"
INTEGERS = f"{'x' * 1000};1;2\n" * 2200


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        ("a;b\n1,064;1", {}, [[AMBIGUOUS, 1]]),
        ("a;b\n1.064;1", {}, [[AMBIGUOUS, 1]]),
        ("a,b\n1.064,1", {}, [[1.064, 1]]),
        ("a,b\n1.064,1\n980,1", {}, [[1.064, 1], [980, 1]]),
        ("a\tb\n1.064\t1\n980\t1", {}, [[AMBIGUOUS, 1], [980, 1]]),
        ("a\tb\n1.064\t1\n2.500\t1", {}, [[1.064, 1], [2.5, 1]]),
        ("a\tb\n1.064\t1\n980\t0.125", {}, [[1.064, 1], [980, 0.125]]),
        ("a\tb\n1.064\t1\n980\t1", {"fitted": {"decimal": "."}}, [[1.064, 1], [980, 1]]),
        ("a;b\n1.064;1,5 €", {"formatted": True}, [[1064, "NOT_A_NUMBER"]]),
        ('a,b\n"1,064",1', {}, [[AMBIGUOUS, 1]]),
        ('a,b\n"1,064",1.5', {}, [[1064, 1.5]]),
        ("a;b\n1.064;1,5", {}, [[1064, 1.5]]),
        ('a,b\n1.064,"1,2"', {}, [[AMBIGUOUS, 1.2]]),
        ("a;b;c\n1,5;1.5;1,064", {}, [[1.5, 1.5, AMBIGUOUS]]),
        ("a;b\n1,5;1\n2.5;2", {}, [[AMBIGUOUS, 1], [AMBIGUOUS, 2]]),
        ("a;b\n1,064;v\n1;1.5", {}, [[AMBIGUOUS, "NOT_A_NUMBER"], [1, 1.5]]),
        ("a;b\n1,064;1.5", {"decimal": ","}, [[1.064, "NOT_A_NUMBER"]]),
        ("a;b\n1,064;1", {"thousands": ","}, [[1064, 1]]),
        ("a;b\n1,064;1", {"thousands": ""}, [[1.064, 1]]),
        ("a;b\n1,064;1.064", {"fitted": {"decimal": ",", "delimiter": ";"}}, [[1.064, 1064]]),
        ("a;b\n1,064;1.5", {"fitted": {"decimal": ",", "delimiter": ";"}}, [[1064, 1.5]]),
        ("a,b\n1.064,1", {"fitted": {"decimal": ",", "delimiter": ";"}}, [[1.064, 1]]),
        ("a\tb\n1.064\t1", {"fitted": {"decimal": ",", "delimiter": ";"}}, [[AMBIGUOUS, 1]]),
    ],
)
def test_a_number_is_read_only_where_its_marks_are_settled(text, options, rows):
    assert read(text, **options).rows == rows


def test_a_cell_far_down_settles_the_first_row_ahead_of_the_fit():
    table = read(f"k;a;b\nx;1,064;2\n{INTEGERS}x;1;2,5\n", fitted={"decimal": "."})
    assert (table.rows[0][1], table.source["decimal"]) == (1.064, ",")


def test_a_contradiction_far_down_is_no_number():
    assert read(f"k;a;b\nx;1,5;2\n{INTEGERS}x;1.5;2\n").rows[-1][1] == AMBIGUOUS


CELLS = st.sampled_from(
    ["1", "", "x.", "1.5", "1,5", "1.064", "1,064", "1.064.000", "1,064.5", "1\u00a0064.5", "1.x"]
)


@settings(max_examples=300)
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1), st.integers(1, 3), st.sampled_from(",;"))
def test_passing_over_cells_that_agree_changes_no_notation(rows, first_cells, delimiter):
    def notations():
        cells = pa.array([cell for row in rows for cell in row])
        found = decimal_mark.detect_number_formats([cells], 2, delimiter, DialectOverrides())
        return [found.notations[choice] for choice in found.notation_indices], found.thousands

    from_all = notations()
    with patch.object(decimal_mark, "_FIRST_CELLS", first_cells):
        assert notations() == from_all
