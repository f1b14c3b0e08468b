from tests.io.csv.reading import first_batch, read


def test_cells_keep_their_text():
    batch = first_batch('k,n\n" a, b ",1.50\n,007\nNA,NA\n')
    assert batch.cells(0) == [" a, b ", None, "NA"]
    assert batch.arrow(1).to_pylist() == ["1.50", "007", "NA"]


def test_labels_are_numbers_by_the_marks_of_the_file_and_missing_only_if_empty():
    cells = ["1,0", "2,5", "NA", "", "007", "12E3", "12345678901234567891", "1,0"]
    codes, labels = first_batch("k;n\n" + "".join(f"{cell};1,5\n" for cell in cells)).labels(0)
    expected = [1, 2.5, "NA", None, "007", "12E3", 12345678901234567891, 1]
    assert [labels[code] for code in codes] == expected


def test_columns_come_in_the_order_asked_for():
    assert first_batch("a,b,c\n1,x,3\n4,y,6").numbers([2, 0]).values.tolist() == [[3, 1], [6, 4]]


def test_identifiers_and_infinity_are_kept_apart_from_plain_numbers():
    infinity = float("inf")
    assert read("a,b,c,d\n007,0.5,inf,1e999").rows == [["ZERO_PADDED", 0.5, infinity, infinity]]
