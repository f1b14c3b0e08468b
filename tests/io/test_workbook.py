"""Excel workbooks, written by openpyxl and xlwt."""

import io
import zipfile
from datetime import date, datetime

import numpy as np
import openpyxl
import pytest
import xlwt

import zscale
from tests.serving import ok, refused
from zscale.io.formats import open_body
from zscale.io.source import ReadHints
from zscale.limits import UNLIMITED, Limits

TABLE = [["town", "rent", "flats"], ["Graz", 1.064, 980], ["Linz", 2.5, 20]]


def workbook(**sheets):
    """Each sheet is a list of rows, or a dict of values by cell reference."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, content in sheets.items():
        sheet = book.create_sheet(name)
        if isinstance(content, dict):
            for reference, value in content.items():
                sheet[reference] = value
        else:
            for row in content:
                sheet.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


def read(content, limits=None, fitted=None, **dialect):
    source = open_body(io.BytesIO(content), None, limits or Limits()).source
    [batch] = source.batches(ReadHints(dialect, fitted_source=fitted))
    return batch


def rents(batch):
    return batch.numbers([batch.names.index("rent")]).values[:, 0].tolist()


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (TABLE, {}),
        ([["Rents, 2026"], [], *TABLE, [], ["Source: census"], ["Rounded"]], {}),
        ([[], *([None, *row] for row in TABLE)], {}),
        ([[], ["two\nlines", 1, 2], *TABLE, ["a\nb", 9, 9]], {"skip_rows": 2, "skip_footer": 1}),
        (TABLE, {"decimal": ","}),
    ],
)
def test_the_table_is_found_as_in_csv(rows, options):
    batch = read(workbook(Data=rows), **options)
    assert (batch.names, rents(batch)) == (("town", "rent", "flats"), [1.064, 2.5])


def test_the_old_binary_format_is_read_like_the_new_one(dataset):
    rows = [["Rents, 2026"], [], *TABLE, ["Total", 3.564, 1000], [], ["Source: census"]]
    book = xlwt.Workbook()
    book.add_sheet("Notes").write(0, 0, "About")
    sheet = book.add_sheet("Data")
    for number, row in enumerate(rows):
        for column, cell in enumerate(row):
            sheet.write(number, column, cell)
    book.save(out := io.BytesIO())
    answer = ok(dataset.upload("/fit", out.getvalue())).json()
    assert (answer["features"], answer["n_samples"]) == (["rent", "flats"], 2)
    assert answer["statistics"]["mean"] == pytest.approx([1.782, 500])
    scaled = ok(dataset.upload("/transform", out.getvalue())).text
    assert scaled == ok(dataset.upload("/transform", workbook(Data=rows))).text
    refused(dataset.upload("/fit", out.getvalue()[:1000]), 400, "unreadable")


def test_a_number_is_never_taken_for_a_thousand():
    rows = [["rent", "share"], [1.064, "1,5"], [980, "2,5"]]
    assert read(workbook(Data=rows)).numbers([0, 1]).values.tolist() == [[1.064, 1.5], [980, 2.5]]
    plain = workbook(Data=[row[:1] for row in rows])
    for fitted in (None, {"decimal": ",", "delimiter": ","}):
        assert rents(read(plain, fitted=fitted)) == [1.064, 980]


def test_text_that_may_be_a_thousand_needs_decimal():
    content = workbook(Data=[["rent"], ["1.064"], [980], [2.125]])
    with pytest.raises(zscale.InvalidData, match="`decimal`"):
        read(content)
    assert rents(read(content, decimal=",")) == [1064, 980, 2.125]


def test_cells_keep_their_values():
    numbers = [0.1234567890123456, 1e-300, 2.0**53, 1e22]
    others = [date(2026, 1, 2), datetime.fromisoformat("2026-01-02 06:30"), True, 'a,\n"b"']
    rows = [["rent", "other"], *zip(numbers, others, strict=True), ["#DIV/0!", "'=1"]]
    batch = read(workbook(Data=rows))
    np.testing.assert_array_equal(rents(batch), [*numbers, np.nan])
    assert batch.cells(1) == ["2026-01-02", "2026-01-02T06:30:00", "true", 'a,\n"b"', "'=1"]


def test_one_of_several_sheets_with_numbers_must_be_named(dataset):
    content = workbook(Notes=[["About"]], Jan=TABLE, **{"2026": [["rent"], [4], [6]]})
    refused(dataset.upload("/fit", content), 422, "invalid_data", "sheet", "Jan", "2026")
    refused(dataset.upload("/fit", content, sheet="Feb"), 422, "invalid_option", "Jan")
    answer = ok(dataset.upload("/fit", content, sheet="2026")).json()
    assert (answer["statistics"]["mean"], answer["source"]["sheet"]) == ([5], "2026")
    scaled = ok(dataset.upload("/transform", workbook(Notes=[["About"]], Feb=[["rent"], [7]])))
    assert scaled.headers["content-type"].startswith("text/csv")
    assert scaled.text == "rent\n2.0\n"


def test_a_workbook_is_read_in_process_by_the_client_and_in_a_folder(service, dataset, tmp_path):
    (folder := tmp_path / "books").mkdir()
    (path := folder / "jan.xlsx").write_bytes(workbook(A=[["v"], [1], [3]], B=[["v"], [9]]))
    (folder / "~$jan.xlsx").write_text("Excel's lock file")
    for data in (path, folder):
        scaler = zscale.fit(data, sheet="A")
        scaler.transform(path, sheet="B", output=tmp_path / "local.csv")
        with zscale.Client(service.url, api_key="") as client:
            client.fit(dataset.id, data, sheet="A")
            client.transform(dataset.id, path, sheet="B", output=tmp_path / "remote.csv")
        assert {file.read_text() for file in tmp_path.glob("*.csv")} == {"v\n7.0\n"}


@pytest.mark.parametrize(
    "sheet",
    [{"A1": 1, "ZZ9000": 2}, [["x" * 30_000 + str(row)] for row in range(40)]],
    ids=["sparse", "compressed"],
)
def test_a_small_file_that_would_grow_past_the_limit_is_refused(sheet):
    content = workbook(Data=sheet)
    assert len(content) < 20_000
    with pytest.raises(zscale.TooLarge, match="MAX_WHOLE_BYTES"):
        read(content, Limits(max_whole_bytes=1_000_000))


def test_a_shared_string_counts_once_for_each_use():
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
        archive.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * 30_000}</t></si></sst>")
        rows = '<row><c t="s"><v>0</v></c></row>' * 40
        archive.writestr("xl/worksheets/sheet1.xml", f"<sheetData>{rows}</sheetData>")
    with pytest.raises(zscale.TooLarge, match="MAX_WHOLE_BYTES"):
        read(out.getvalue(), Limits(max_whole_bytes=1_000_000))


def test_a_cell_in_the_last_corner_is_refused_also_without_limits():
    with pytest.raises(zscale.TooLarge, match="stray cells"):
        read(workbook(Data={"A1": 1, "XFD1048576": 2}), UNLIMITED)


def test_a_damaged_workbook_or_another_office_file_is_refused():
    for content in (workbook(Data=TABLE)[:-100], b"\xd0\xcf\x11\xe0" + bytes(600)):
        with pytest.raises(zscale.Unreadable, match="damaged"):
            read(content)
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
    with pytest.raises(zscale.UnsupportedFormat, match="Save it as xlsx"):
        read(out.getvalue())


def test_percent_cells_are_refused_after_a_fit_on_their_text(dataset):
    ok(dataset.upload("/fit", "town,share\nGraz,10%\nLinz,30%\n"))
    plain = workbook(towns=[["town", "share"], ["Graz", 30]])
    assert ok(dataset.upload("/transform", plain)).text.splitlines()[1] == "Graz,1.0"
    book = openpyxl.load_workbook(io.BytesIO(plain))
    book.active["B2"].value, book.active["B2"].number_format = 0.3, "0%"
    book.save(saved := io.BytesIO())
    refused(dataset.upload("/transform", saved.getvalue()), 422, "invalid_data", "'share'", "CSV")
