import pytest

from tests.io.csv.reading import first_batch, read


@pytest.mark.parametrize(
    ("text", "index"),
    [
        (",a\n0,5\n3,6", {0}),
        ('"a"\n"1",5\n"2",6', {0}),
        (",a\n3,5\n0,6", {0}),
        (",a\n3.5,5\n0,6", set()),
        ("i,a\n0,5", set()),
    ],
)
def test_an_unnamed_first_column_of_integers_is_an_index(text, index):
    assert first_batch(text).index_columns == index


@pytest.mark.parametrize("header", ["", "a,b,\n"])
def test_a_last_column_that_is_first_filled_far_down_is_a_column(header):
    assert read(header + "1,2,\n" * 1000 + "1,2,3\n").rows[-2:] == [[1, 2, None], [1, 2, 3]]
