import pytest

from tests.formats.csv.reading import first_batch, read
from zscale.errors import InvalidData
from zscale.formats.csv.names import column_names


@pytest.mark.parametrize(
    ("text", "names", "height"),
    [
        ("a,b", "a b", 0),
        ("1,2,3", None, 1),
        ("Kiel,NA\nUlm,3", None, 2),
        ("Kiel,,\nUlm,1,2", None, 2),
        ("Kiel,2007\nUlm,2008", None, 2),
        ("0,1,2\n3,4,5", None, 2),
        ("#1,5\n#2,6\nx,7", None, 3),
        ("# made by x, y\n1.5,2", None, 1),
        ("# a,b\n1.5,2", "a b", 1),
        ("#,name\n1,x", "# name", 1),
        ("a,b\nx,oops\ny,2", "a b", 2),
        ("a,b\nNA,NA\n1,2", "a b", 2),
        ("a,b\nx,\ny,", "a b", 2),
        ("My title\n\n1.5,2", None, 1),
        ("Title\n\nn\n1", "n", 1),
        ("Prices, by town\ncity,n\nKiel,1", "city n", 1),
        ("t,v\ns,km\n1,2", "t/s v/km", 1),
        ("city,mass\n,kg\nKiel,1", "city mass/kg", 1),
        (",A,,B\ncity,x,y,x\nKiel,1,2,3", "city A/x A/y B/x", 1),
        (",Sales,\ncity,2019,2020\nKiel,1,2", "city Sales/2019 Sales/2020", 1),
        ("city,2019,2020\nKiel,1.5,2", "city 2019 2020", 1),
        (",0,1\n0,0.5,1.5\n1,2.5,3.5", "x0 0 1", 2),
    ],
)
def test_names_are_told_from_data(text, names, height):
    table = read(text)
    assert (table.names, len(table.rows)) == (names and tuple(names.split()), height)


@pytest.mark.parametrize(
    ("text", "option"),
    [
        ("1,oops\n2,2", "header"),
        ("city,2020\nKiel,1.5", "header"),
        ("0,1,2\n0.5,1.5,2.5", "header"),
        ("Adelie,unknown\nAdelie,3", "header"),
        ("city,a,b\nKiel,low,high\nUlm,1,2", "header"),
        ("Title\nn\n1", "skip_rows"),
        ("a,b\n1,2,3\n4,5,6", "skip_rows"),
        ("1,2\n3,4,5\n6,7,8", "skip_rows"),
        ("weight\n5 kg\n6 kg", "skip_rows"),
        ("Source,Census\n\ncity,n\nKiel,1", "skip_rows"),
        ("a,b\n1,2\n3,4\n\nc,d,e\n1,2,3\n1,2,3\n1,2,3", "skip_rows"),
    ],
)
def test_a_row_that_can_be_read_two_ways_is_refused_with_the_option(text, option):
    with pytest.raises(InvalidData, match=f"`{option}`"):
        read(text)


def test_a_first_row_of_fitted_names_is_a_header():
    assert read("410,400\n1,2", names=["400", "410"])[:2] == (("410", "400"), [[1, 2]])


@pytest.mark.parametrize(
    ("text", "index"),
    [
        (",a\n0,5\n3,6", {0}),
        ('"a"\n"1",5\n"2",6', {0}),
        (",a\n3,5\n0,6", set()),
        ("i,a\n0,5", set()),
    ],
)
def test_an_unnamed_first_column_of_rising_integers_is_an_index(text, index):
    assert first_batch(text).index_columns == index


def test_made_up_names_never_take_a_written_one():
    assert column_names([["a", "a", "a.1", "", "x3"]], 5) == ("a", "a.2", "a.1", "x3.1", "x3")
