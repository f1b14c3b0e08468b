import pytest

from tests.io.csv.reading import read
from zscale.errors import InvalidData
from zscale.io.csv.sniff.header import column_names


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
        ("id,t,rain,eor\n1,2,3,eor\n2,2,4,eor", "id t rain eor", 2),
        ("# a, b, c\n1.5,2,3", "a b c", 1),
        ("#v p\n#m/s hPa\n1.5 2\n2.5 3", "#v/#m/s p/hPa", 2),
        (",A,A\n,0.25,0.75\n0,1.5,2\n1,2.5,3", "x0 A/0.25 A/0.75", 2),
        ("city,A,,B,\n,1,2,1,2\nKiel,5,6,7,9", "city A/1 A/2 B/1 B/2", 1),
        (",A,A\n,x,y\ncity,,\nKiel,1,2", "city A/x A/y", 1),
        (",A,A\n,x,y\nNorth,,\nKiel,1,2\nSouth,,\nUlm,1,2", "x0 A/x A/y", 4),
        ("Price,Low,High\nTicker,Z,Z\nDay,,\n1 May,1,2", "Price/Ticker/Day Low/Z High/Z", 1),
        ("k,a,b\nx,1,2\ny,,\nz,3,4", "k a b", 3),
        ("a,b,a,b\n1,2,1,2\n3,4,3,4", "a b a.1 b.1", 2),
        (",1.5,2.5,3.5\n4,5,6,7", None, 2),
        ("1,2,3,4,5,6,7,8.5\n2,1,3,4,5,6,7,8\n2,3,4,5,6,7,8,9", None, 3),
        ("0\n0.5\n1\n1.5", None, 4),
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
        ("A,A,B,B\n1,2,1,2\n5,6,7,9", "header"),
        ("city,A,A\n,3,7\nKiel,5,6", "header"),
        ("0\n1.5\n2.0\n0.25", "header"),
        (",0.25,0.75\n0,1.5,2\n1,2.5,3", "header"),
        (",1.5,2.5,5\nKiel,4,3,6", "header"),
        ("probe,400.5,402.7,410\n" + "p,0.1,0.2,0.3\n" * 5, "header"),
        ("1.5,2,2.5,3,3.5,4,4.5,5\n3,1,4,1,5,9,2,6", "header"),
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


def test_fitted_names_are_recognised_as_loosely_as_columns_are_matched():
    capital, small = "\u03aa\u0301", "\u0390"  # only the small letter has a composed form
    assert read(f"{capital},400\nb,2", names=[small, "400"])[0] == (capital, "400")


def test_the_name_of_an_index_is_no_row_under_fitted_names():
    assert len(read(",A,A\n,x,y\ncity,,\nKiel,1,2", names=["A/x", "A/y"]).rows) == 1


def test_made_up_names_never_take_a_written_one():
    assert column_names([["a", "a", "a.1", "", "x3"]], 5) == ("a", "a.2", "a.1", "x3.1", "x3")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("10 kg,20 kg\n1,2\n3,4", ("10 kg", "20 kg")),
        ("1st,2nd\n1,2\n3,4", ("1st", "2nd")),
        ("Loads,,\nsite,10 kg,20 kg\nKiel,$1,$2", ("site", "10 kg", "20 kg")),
        ("2024 Report,\nk,v\nKiel,1", ("k", "v")),
        ("Kiel,$5\nUlm,$6", None),
        ("a,b\n$5,7%\n6,8", ("a", "b")),
    ],
)
def test_a_cell_with_a_unit_is_a_name_if_the_numbers_below_lack_that_unit(text, names):
    assert read(text, formatted=True).names == names


@pytest.mark.parametrize("text", ["5K,10K\n21,44", "$5;$6\n7;8", "state,Na\nKiel,1"])
def test_a_first_row_of_cells_that_may_be_names_or_values_is_refused(text):
    with pytest.raises(InvalidData, match="`header`"):
        read(text, formatted=True)


@pytest.mark.parametrize("top", ["Gain,high\nRate,100\n\n", "Gain,5\nRate,100\n\n[Data]\n"])
def test_a_second_table_is_read_with_the_advised_skip_rows(top):
    text, lines = f"{top}time,volts\n0,1.5\n1,2.5\n", top.count("\n")
    with pytest.raises(InvalidData, match=f"`skip_rows` to {lines}"):
        read(text)
    assert read(text, skip_rows=lines)[:2] == (("time", "volts"), [[0, 1.5], [1, 2.5]])
