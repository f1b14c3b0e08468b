import pytest

from tests.io.csv.reading import first_batch, read
from zscale.errors import InvalidData


@pytest.mark.parametrize(
    "rest", ["3", "3,4,5,6", "Source: x", "\nSource: x\n3,4,5", "\n3", "Smith, J,4,", "# note"]
)
def test_a_short_or_long_row_is_refused_by_its_number(rest):
    with pytest.raises(InvalidData, match=r"Row 3 \(line"):
        read(f"a,b,c\n1,2,3\n1,2,\n{rest}\n")


def test_a_short_row_after_many_batches_is_refused_by_its_number():
    with pytest.raises(InvalidData, match=r"Row 3,001 \(line 3,002\)"):
        read("a,b\n" + f"{'x' * 1000},1.5\n" * 3000 + "1\n")


def test_a_footer_is_left_out_and_counted():
    table = read("a,b\n1,2\n\nSource: x\n\nNotes\n\n")
    assert (table.rows, table.source["skip_footer"]) == ([[1, 2]], 3)


def test_bare_separators_are_blank_rows_and_blank_lines_are_none():
    assert first_batch("a;b;c\n1;2;3\n\n;\n;;;;\n4;5;6").blank.tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("total", ["Total,3,7", ",3,7", "Total,,7", "x,Total,7"])
def test_a_row_of_totals_is_an_ordinary_row(total):
    for body in (f"{total}\na,1,3\nb,2,4", f"a,1,3\nb,2,4\n\n{total}"):
        table = read(f"k,u,v\n{body}", formatted=True)
        assert (table.names, len(table.rows), table.warnings) == (("k", "u", "v"), 3, [])
