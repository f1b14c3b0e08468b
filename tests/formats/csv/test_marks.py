import pytest

from tests.formats.csv.reading import read

OPEN = "UNSETTLED"
INTEGERS = f"{'x' * 1000};1;2\n" * 2200


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        ("a;b\n1,064;1", {}, [[OPEN, 1]]),
        ("a;b\n1.064;1", {}, [[OPEN, 1]]),
        ("a,b\n1.064,1", {}, [[1.064, 1]]),
        ('a,b\n"1,064",1', {}, [[OPEN, 1]]),
        ('a,b\n"1,064",1.5', {}, [[1064, 1.5]]),
        ("a;b\n1.064;1,5", {}, [[1064, 1.5]]),
        ('a,b\n1.064,"1,2"', {}, [[OPEN, 1.2]]),
        ("a;b;c\n1,5;1.5;1,064", {}, [[1.5, 1.5, OPEN]]),
        ("a;b\n1,5;1\n2.5;2", {}, [[OPEN, 1], [OPEN, 2]]),
        ("a;b\n1,064;v\n1;1.5", {}, [[OPEN, "FOREIGN"], [1, 1.5]]),
        ("a;b\n1,064;1.5", {"decimal": ","}, [[1.064, "FOREIGN"]]),
        ("a;b\n1,064;1", {"thousands": ","}, [[1064, 1]]),
        ("a;b\n1,064;1", {"thousands": ""}, [[1.064, 1]]),
        ("a;b\n1,064;1.064", {"fitted": {"decimal": ",", "delimiter": ";"}}, [[1.064, 1064]]),
        ("a;b\n1,064;1.5", {"fitted": {"decimal": ",", "delimiter": ";"}}, [[1064, 1.5]]),
        ("a,b\n1.064,1", {"fitted": {"decimal": ",", "delimiter": ";"}}, [[1.064, 1]]),
        ("a\tb\n1.064\t1", {"fitted": {"decimal": ",", "delimiter": ";"}}, [[OPEN, 1]]),
    ],
)
def test_a_number_is_read_only_where_its_marks_are_settled(text, options, rows):
    assert read(text, **options).rows == rows


def test_a_cell_far_down_settles_the_first_row_ahead_of_the_fit():
    table = read(f"k;a;b\nx;1,064;2\n{INTEGERS}x;1;2,5\n", fitted={"decimal": "."})
    assert (table.rows[0][1], table.source["decimal"]) == (1.064, ",")


def test_a_contradiction_far_down_is_no_number():
    assert read(f"k;a;b\nx;1,5;2\n{INTEGERS}x;1.5;2\n").rows[-1][1] == OPEN
