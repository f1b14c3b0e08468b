import pytest

from tests.io.csv.reading import read
from zscale.errors import InvalidData
from zscale.io.csv.dialect import DialectOverrides
from zscale.io.csv.sniff.delimiter import detect_delimiter
from zscale.io.source import ReadHints


@pytest.mark.parametrize(
    ("text", "delimiter"),
    [
        ("1,5;2,5\n3,5;4,5\n", ";"),
        ("Kiel;1,5\nUlm;2,5\n", ";"),
        ("Prices, 2024\na;b\n1,5;2\n", ";"),
        ("1,5 2,5\n3,5 4,5\n", "whitespace"),
        ('18.0  8\t"a b"\n15.0  6\t"c"\n', "whitespace"),
        ("a\t\tb\n1\t2\n3\t\t4\n", "whitespace"),
        ("a\tb\n\t2\n3\t\n", "\t"),
        ("1, 2\n3, 4\n", ","),
        ("2020-01-01 10:00,5\n2020-01-02 10:00,6\n", ","),
        ("name,v\nRoom 5 east,NA\nRoom 6 west,NA\n", ","),
        ("a|b\nx, y|2\n", "|"),
    ],
)
def test_the_delimiter_is_the_one_that_makes_a_table(text, delimiter):
    assert detect_delimiter(text.encode(), DialectOverrides(), ReadHints()) == delimiter


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("price\n1,5\n2\n", [1.5, 2]),
        ("body mass\n1 200\n950\n", [1200, 950]),
        ("price, EUR\n1\n2\n", [1, 2]),
        ("n\n1\n\n3\n\n\n", [1, None, 3]),
    ],
)
def test_one_column_is_not_parted(text, values):
    assert read(text).rows == [[value] for value in values]


@pytest.mark.parametrize(("name", "label"), [("Time Period", "{} Q2"), ("Date", "01 Jan {}")])
def test_a_wide_file_with_spaces_in_its_labels_keeps_its_delimiter(name, label):
    lines = [name + ",c" * 70, *(label.format(1700 + row) + ",1" * 70 for row in range(300))]
    assert read("\n".join(lines), formatted=True).source["delimiter"] == ","


def test_lines_of_two_integers_are_read_where_something_settles_them():
    assert read("1,5\n2,50").rows == [[1, 5], [2, 50]]
    assert read("p\n1,5\n2,5")[1::2] == ([[1.5], [2.5]], [])
    assert read("1,5\n2,5", decimal=",")[1::2] == ([[1.5], [2.5]], [])
    assert read("1,5\n2,5", names=["a", "b"])[1::2] == ([[1, 5], [2, 5]], [])
    assert read("1,5\n2,5", names=["p"], fitted={"decimal": ","}).rows == [[1.5], [2.5]]


@pytest.mark.parametrize("text", ["1,05\n2,50\n", "1,5\n2,25\n", "Prices, 2024\n1,5;2\n2,5;3\n"])
def test_commas_that_may_be_decimal_marks_are_refused(text):
    with pytest.raises(InvalidData, match="`delimiter`"):
        read(text)
