"""Reads one sheet of a workbook by writing it as CSV, so that both share all table detection."""

import io
import re
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, time
from typing import Any, BinaryIO
from xml.parsers.expat import ExpatError

import pyarrow.compute as pc
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from zscale.errors import InvalidData, InvalidInput, InvalidOption, Unreadable, listed, quoted
from zscale.io.batch import normalized_name
from zscale.io.csv.dialect import Dialect, parse_overrides
from zscale.io.csv.formulas import Unescaper
from zscale.io.csv.read import CsvSource
from zscale.io.csv.sniff import sniff_dialect
from zscale.io.csv.sniff.header import column_names
from zscale.io.csv.tokenize import Records
from zscale.io.notation import AMBIGUOUS_NUMBER
from zscale.io.source import ReadHints, Source
from zscale.io.workbook.size import XLS_MAGIC, check_size, check_workbook
from zscale.limits import Limits

# Stands for a line break inside a cell, so that line numbers are the sheet's row numbers.
_LINE_BREAK = "\uffff"  # not allowed in XML
_ANY_LINE_BREAK = re.compile(r"\r\n?|\n")
_COMMA_IN_NUMBER = re.compile(r",[0-9]")
_IS_AMBIGUOUS = re.compile(AMBIGUOUS_NUMBER).fullmatch
_HAS_POINT = re.compile(r"-?[0-9]*\.[0-9]+").fullmatch
_IS_SMALL_INTEGER = re.compile(r"[0-9]{1,3}(?:\.0)?").fullmatch
_HAS_PERCENT_FORMAT = re.compile(rb'numFmtId="(?:9|10)"|formatCode="[^"]*%').search
_LARGEST_PLAIN_INTEGER = 1e16  # from here on, `repr` writes an exponent
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
_PARSE_ERRORS = (CalamineError, ExpatError, struct.error, ValueError, LookupError, OverflowError)

Rows = list[list[Any]]


class _LineBreakRestorer(Unescaper):
    """Restores the line breaks in cells. A workbook has no escaped formulas."""

    def unescape(self, chunks: Iterable[Records]) -> Iterator[Records]:
        for records in chunks:
            if _LINE_BREAK.encode() in records.text:
                yield replace(records, cells=pc.replace_substring(records.cells, _LINE_BREAK, "\n"))
            else:
                yield records


class WorkbookSource(CsvSource):
    """An xlsx or xls file. It is parsed when the batches are first read, with their hints."""

    def __init__(self, content: bytes, limits: Limits) -> None:
        super().__init__(io.BytesIO(), limits)
        self._content = content
        self._sheet_name: str | None = None

    def _sniff(self, hints: ReadHints) -> Dialect:
        with _refusing_damage():
            if self._sheet_name is None:
                check_workbook(self._content, self._limits)
            with CalamineWorkbook.from_filelike(io.BytesIO(self._content)) as workbook:
                self._sheet_name = _choose_sheet(workbook, hints.dialect.get("sheet"))
                rows = _rows(workbook.get_sheet_by_name(self._sheet_name))
        self._file = _as_csv(rows, hints, self._limits)
        self._unescaper = _LineBreakRestorer(hints)
        hints = replace(hints, dialect={**hints.dialect, "delimiter": ",", "encoding": "utf-8"})
        dialect = sniff_dialect(self._file, hints, self._unescaper, self._limits)
        if hints.fitted_percentages and _may_show_percentages(self._content):
            _refuse_stored_percentages(rows, dialect, hints.fitted_percentages)
        return dialect

    def describe(self) -> dict[str, Any] | None:
        if (description := super().describe()) is None:
            return None
        del description["delimiter"], description["encoding"]
        name = "xls" if self._content.startswith(XLS_MAGIC) else "xlsx"
        return description | {"format": name, "sheet": self._sheet_name}


def open_source(file: BinaryIO, limits: Limits) -> Source:
    """Open a workbook. Nothing is parsed yet, because the call's options may name the sheet."""
    check_size(file.seek(0, io.SEEK_END), limits)
    file.seek(0)
    return WorkbookSource(file.read(), limits)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except InvalidInput:
        raise
    except PasswordError:
        raise Unreadable("The workbook has a password. Save it without one.") from None
    except BaseException as error:
        is_panic = type(error).__name__ == "PanicException"  # from Rust; it cannot be imported
        if not is_panic and not isinstance(error, (*_ZIP_ERRORS, *_PARSE_ERRORS)):
            raise
        raise Unreadable(
            "The workbook is damaged or cut off, or is no workbook. Save it again as xlsx or CSV."
        ) from None


def _choose_sheet(workbook: CalamineWorkbook, wanted: str | None) -> str:
    """The name of the sheet to read: `wanted`, or the only visible one that holds numbers."""
    sheets = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    if wanted is not None:
        if wanted not in (names := [sheet.name for sheet in sheets]):
            raise InvalidOption(f"`sheet` is {quoted(wanted)}, but the sheets are {listed(names)}.")
        return wanted
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if len(names) > 1:
        types = {name: _cell_types(workbook.get_sheet_by_name(name)) for name in names}
        with_numbers = [name for name in names if not types[name].isdisjoint((int, float))]
        names = with_numbers or [name for name in names if types[name]]
    if not names:
        raise InvalidData(
            "The workbook has no visible sheet with a table. Fill one, or set `sheet`."
        )
    if len(names) > 1:
        raise InvalidData(f"The sheets {listed(names)} all hold data. Set `sheet` to one of them.")
    return names[0]


def _cell_types(sheet: CalamineSheet) -> set[type]:
    return {type(cell) for row in sheet.to_python() for cell in row if cell != ""}


def _rows(sheet: CalamineSheet) -> Rows:
    """The sheet's rows from its first on, without the empty columns at its left."""
    return [[]] * (sheet.start or (0, 0))[0] + sheet.to_python()


def _as_csv(rows: Rows, hints: ReadHints, limits: Limits) -> BinaryIO:
    """The rows as CSV, with a line for each. Empty rows become blank lines."""
    decimal = parse_overrides(hints.dialect).decimal
    fitted_decimal = (hints.fitted_source or {}).get("decimal")
    texts = {cell for row in rows for cell in row if type(cell) is str}
    has_commas = fitted_decimal == "," or any(map(_COMMA_IN_NUMBER.search, texts))
    if not (decimal or fitted_decimal or has_commas) and any(map(_IS_AMBIGUOUS, texts)):
        _refuse_ambiguous_text(rows)
    # Beside decimal commas or in a lone column, 1.064 could be read as a thousand; 1.0640 cannot.
    needs_proof = not decimal and (has_commas or all(len(row) < 2 for row in rows))

    def format_cell(cell: Any) -> str:
        if type(cell) is not float:
            return _format_other(cell)
        if cell.is_integer() and abs(cell) < _LARGEST_PLAIN_INTEGER:
            return str(int(cell))
        text = repr(cell)
        if decimal == ",":
            return '"' + text.replace(".", ",") + '"'
        return text + "0" if needs_proof and _IS_AMBIGUOUS(text) else text

    footer = len(rows) if hints.dialect.get("skip_footer") is not None else _footer_start(rows)
    out = io.BytesIO()
    for number, row in enumerate(rows):
        line = ",".join(map(format_cell, row))
        out.write((line if number < footer and line.strip(",") else line.strip(",")).encode())
        out.write(b"\n")
        check_size(out.tell(), limits)
    return out


def _refuse_ambiguous_text(rows: Rows) -> None:
    """Refuse a column that has the text `1.064` beside `980`, and no text such as `2.5`."""
    for column in zip(*filter(None, rows), strict=True):
        points = [cell for cell in column if type(cell) is str and _HAS_POINT(cell)]
        has_small = any(_IS_SMALL_INTEGER(str(cell)) for cell in column)
        if points and has_small and all(map(_IS_AMBIGUOUS, points)):
            raise InvalidData(
                f"The text {quoted(points[0])} may be a fraction or a thousand. "
                "Set `decimal` to '.' for a fraction, or to ',' for a thousand."
            )


def _may_show_percentages(content: bytes) -> bool:
    """Whether the workbook has a percent format. An xls file always lists some."""
    if content.startswith(XLS_MAGIC):
        return True
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        styles = (name for name in archive.namelist() if name.lower().endswith("styles.xml"))
        return any(_HAS_PERCENT_FORMAT(archive.read(name)) for name in styles)


def _refuse_stored_percentages(rows: Rows, dialect: Dialect, features: Sequence[str]) -> None:
    """Refuse numbers for a feature that was fitted on text such as 10%. A sheet stores 0.1."""
    layout, wanted = dialect.layout, set(map(normalized_name, features))
    data = [row for row in rows[layout.data_start :] if row]
    for column, name in enumerate(column_names(layout.header, layout.width)):
        if normalized_name(name) in wanted and any(type(row[column]) is float for row in data):
            raise InvalidData(
                f"The fit read {quoted(name)} from text, in which 10% is 10, but a workbook stores "
                "10% as 0.1. Save the sheet as CSV, or fit on workbooks."
            )


def _format_other(cell: object) -> str:
    """A CSV cell for anything but a float. An error such as `#DIV/0!` arrives as empty text."""
    if isinstance(cell, str):
        text = _ANY_LINE_BREAK.sub(_LINE_BREAK, cell).replace("\0", "")
        return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text
    if isinstance(cell, date | time):
        return cell.isoformat()
    return str(cell).lower() if isinstance(cell, bool) else _format_other(str(cell))


def _footer_start(rows: Rows) -> int:
    """The index of the empty row after which each row has at most one text; else the row count.

    Such notes are written without padding, which is how the CSV reader recognizes a footer.
    """
    start = len(rows)
    for number in reversed(range(len(rows))):
        filled = [cell for cell in rows[number] if cell != ""]
        if not filled:
            start = number
        elif len(filled) > 1 or not isinstance(filled[0], str):
            return start
    return len(rows)
