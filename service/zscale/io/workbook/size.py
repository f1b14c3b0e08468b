"""Measures a workbook before it is parsed.

calamine expands a sheet to the full rectangle between its outermost cells, and copies a shared
string into every cell that uses it. So a file of a few kilobytes can need gigabytes, and a failed
allocation would end the process.
"""

import io
import re
import struct
import zipfile
from collections.abc import Sequence
from xml.parsers import expat

from zscale.errors import TooLarge, UnsupportedFormat
from zscale.limits import Limits

XLS_MAGIC = b"\xd0\xcf\x11\xe0"

_CELL_BYTES = 32  # in calamine's grid
_MAX_CELLS = 2**27  # also in process, where no limit is set
_REMEDY = "Delete stray cells far from the table, or save the sheet as CSV, which is streamed"
_NOT_A_WORKBOOK = (
    "The data is an Office file, but not an xlsx or xls workbook, or it has a password. "
    "Save it as xlsx without a password, or as CSV."
)
_REFERENCE = re.compile(r"([A-Za-z]{1,7})([0-9]+)")

_BEGIN_SHEET, _SEVERAL_NUMBERS = 0x809, 0xBD
_CELL_RECORDS = {0x06, 0xD6, 0xFD, 0x203, 0x204, 0x205, 0x27E, _SEVERAL_NUMBERS}
_FIRST_SPECIAL_SECTOR = 0xFFFFFFFA  # from here on, a number marks a free sector or a chain's end
_MINI_SECTOR_BYTES, _MINI_STREAM_BYTES = 64, 4096


def check_size(size: int, limits: Limits) -> None:
    """Refuse a workbook, or a form of it, that takes this many bytes."""
    limits.check("max_whole_bytes", size, "The workbook's unpacked size in bytes", _REMEDY)


def check_workbook(content: bytes, limits: Limits) -> None:
    """Refuse a workbook that would be too large once parsed, and any other Office file."""
    cells = _xls_cells(content) if content.startswith(XLS_MAGIC) else _xlsx_cells(content, limits)
    subject = f"The memory in bytes for a grid of {cells:,} cells"
    limits.check("max_whole_bytes", cells * _CELL_BYTES, subject, _REMEDY)
    if cells > _MAX_CELLS:
        raise TooLarge(f"The workbook spans {cells:,} cells, which is too many. {_REMEDY}.")


class _XmlScanner:
    """Finds the extent of a sheet's values, and the size of the shared strings that it uses."""

    def __init__(self, string_lengths: list[int]) -> None:
        self._string_lengths = string_lengths  # filled by scanning the shared strings
        self._element, self._is_shared = "", False
        self._row = self._column = 0
        self.rows = self.columns = self.text_bytes = 0

    def scan(self, content: bytes) -> None:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.CharacterDataHandler = self._start, self._text
        parser.Parse(content, True)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._element = element = name.rpartition(":")[2]
        if element == "c":
            self._column += 1
            self._is_shared = attributes.get("t") == "s"
            if "r" in attributes:
                self._row, self._column = _position(attributes["r"])
        elif element in ("v", "is"):  # a cell that has only a style takes no room
            self.rows, self.columns = max(self.rows, self._row), max(self.columns, self._column)
        elif element == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0
        elif element == "si":
            self._string_lengths.append(0)
        elif element == "sst":  # room is reserved for the declared number of strings
            self.text_bytes += _CELL_BYTES * int(attributes.get("uniqueCount", 0))

    def _text(self, text: str) -> None:
        if self._element == "v" and self._is_shared and text.strip():
            self.text_bytes += self._string_lengths[int(text)]
        elif self._element == "t" and not self._row and self._string_lengths:
            self._string_lengths[-1] += len(text)


def _position(reference: str) -> tuple[int, int]:
    """The row and column of a reference such as `B7`, from 1."""
    if (match := _REFERENCE.fullmatch(reference)) is None:
        raise ValueError(f"invalid cell reference {reference!r}")
    column = 0
    for letter in match[1].upper():
        column = 26 * column + ord(letter) - ord("A") + 1
    return int(match[2]), column


def _xlsx_cells(content: bytes, limits: Limits) -> int:
    """The cells in the grid of the largest sheet. Sheets are parsed one at a time."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        if not any(member.filename.lower() == "xl/workbook.xml" for member in members):
            raise UnsupportedFormat(_NOT_A_WORKBOOK)
        check_size(sum(member.file_size for member in members), limits)
        members.sort(key=lambda member: "sharedstrings" not in member.filename.lower())
        cells, string_lengths = 0, list[int]()
        for member in members:
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile
            with archive.open(member) as stream:
                part = stream.read(member.file_size + 1)  # to its end, which checks the CRC
            if b"sheetData" in part or "sharedstrings" in member.filename.lower():
                scanner = _XmlScanner(string_lengths)
                scanner.scan(part)
                check_size(scanner.text_bytes, limits)
                cells = max(cells, scanner.rows * scanner.columns)
    return cells


def _xls_cells(content: bytes) -> int:
    """The cells in the grids of all sheets, which are parsed together."""
    records = _workbook_stream(content)
    cells = rows = columns = position = 0
    while position + 4 <= len(records):
        kind, length = struct.unpack_from("<HH", records, position)
        if kind == _BEGIN_SHEET:
            cells, rows, columns = cells + rows * columns, 0, 0
        elif kind in _CELL_RECORDS:
            row, column = struct.unpack_from("<HH", records, position + 4)
            count = length // 6 - 1 if kind == _SEVERAL_NUMBERS else 1
            rows, columns = max(rows, row + 1), max(columns, column + count)
        position += 4 + length
    return cells + rows * columns


def _workbook_stream(content: bytes) -> bytes:
    """The records of an xls file, from the compound file (MS-CFB) that holds them."""
    size = {9: 512, 12: 4096}[content[30]]
    first_entry, _, _, first_mini, _, next_list = struct.unpack_from("<6I", content, 48)
    sectors = content[size:]
    table_sectors = _integers(content[76:512])
    while next_list < _FIRST_SPECIAL_SECTOR and len(table_sectors) * size < len(content):
        *more, next_list = _integers(sectors[next_list * size : (next_list + 1) * size])
        table_sectors += more
    used = table_sectors[: len(content) // size]
    table = _integers(b"".join(sectors[n * size : (n + 1) * size] for n in used))
    directory = _chain(sectors, size, table, first_entry)
    entries = list(struct.iter_unpack("<64sH50xII4x", directory))
    for name, name_bytes, start, length in entries:
        if name[: name_bytes - 2].decode("utf-16-le", "replace") in ("Workbook", "Book"):
            if length < _MINI_STREAM_BYTES:  # a short stream lies inside the root entry's stream
                mini_table = _integers(_chain(sectors, size, table, first_mini))
                sectors = _chain(sectors, size, table, entries[0][2])
                size, table = _MINI_SECTOR_BYTES, mini_table
            return _chain(sectors, size, table, start)[:length]
    raise UnsupportedFormat(_NOT_A_WORKBOOK)


def _chain(sectors: bytes, size: int, table: Sequence[int], sector: int) -> bytes:
    """Join the sectors of one stream. `table` gives the successor of each."""
    parts: list[bytes] = []
    while sector < _FIRST_SPECIAL_SECTOR:
        if len(parts) * size > len(sectors):
            raise ValueError("the sectors form a loop")
        parts.append(sectors[sector * size : (sector + 1) * size])
        sector = table[sector]
    return b"".join(parts)


def _integers(content: bytes) -> list[int]:
    return list(struct.unpack(f"<{len(content) // 4}I", content))
