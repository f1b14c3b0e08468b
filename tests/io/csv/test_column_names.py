from zscale.io.csv.sniff.header import column_names


def test_made_up_names_never_take_a_written_one():
    assert column_names([["a", "a", "a.1", "", "x3"]], 5) == ("a", "a.2", "a.1", "x3.1", "x3")
