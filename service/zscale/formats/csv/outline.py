"""The first rows of a file, reduced to what detection goes by."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Final

import numpy as np
import pyarrow.compute as pc

from zscale.formats.csv.numbers import ANY_NUMBER, MISSING
from zscale.formats.csv.records import Records
from zscale.formats.csv.strings import lengths, matches

NUMBER: Final = "n"
TEXT: Final = "t"
GAP: Final = "m"  # a word for a missing value
EMPTY: Final = " "

_ROWS = 300
_CELLS = 20_000  # reached, fewer rows have to do
_FEWEST_ROWS = 8
_COMMENTS = 10_000
_BYTES = 2**23


@dataclass(frozen=True, slots=True)
class Row:
    """A record that holds something."""

    line: int  # where it starts, from 0
    next_line: int
    source: str  # its start, as it stands in the file
    cells: list[str]
    shape: str  # for each cell up to the last filled one: NUMBER, TEXT, GAP or EMPTY

    @property
    def is_comment(self) -> bool:
        return self.source.lstrip(" ").startswith("#")

    def kind(self, column: int) -> str:
        return self.shape[column : column + 1] or EMPTY

    def texts(self, kind: str) -> list[str]:
        """The trimmed cells of one kind."""
        pairs = zip(self.cells, self.shape, strict=False)
        return [cell.strip() for cell, own in pairs if own == kind]


def outline(blocks: Iterable[Records], missing_texts: Collection[str] = ()) -> list[Row]:
    """The first few hundred rows. Comments count only if there is no end to them."""
    rows: list[Row] = []
    counted = cells = size = 0
    for records in blocks:
        chosen = []
        for index in np.flatnonzero(records.extents)[: _COMMENTS + _ROWS].tolist():
            chosen.append(index)
            if not records.text.startswith(b"#", records.offsets[index]):
                counted, cells = counted + 1, cells + int(records.widths[index])
            if counted >= (_ROWS if cells < _CELLS else _FEWEST_ROWS):
                return rows + _rows(records, chosen, missing_texts)
        rows += _rows(records, chosen, missing_texts)
        size += len(records.text)
        if len(rows) > _COMMENTS or (size > _BYTES and len(rows) > 2):
            break
    return rows


def _rows(records: Records, chosen: list[int], missing_texts: Collection[str]) -> list[Row]:
    if not chosen:
        return []
    rows = []
    places = [np.arange(records.firsts[index], records.firsts[index + 1]) for index in chosen]
    cells = records.cells.take(np.concatenate(places))
    trimmed = pc.utf8_trim_whitespace(cells)
    is_gap = matches(trimmed, MISSING)
    if missing_texts:
        is_gap = is_gap | np.array([cell in missing_texts for cell in trimmed.to_pylist()])
    tests = [lengths(trimmed) == 0, is_gap, matches(trimmed, ANY_NUMBER)]
    shapes = "".join(np.select(tests, [EMPTY, GAP, NUMBER], TEXT).tolist())
    texts, start = cells.to_pylist(), 0
    for index in chosen:
        stop = start + int(records.widths[index])
        first, last = records.offsets[index : index + 2]
        source = records.text[first : min(last, first + 4096)].decode(errors="ignore").rstrip()
        line, next_line = records.lines[index : index + 2].tolist()
        rows.append(Row(line, next_line, source, texts[start:stop], shapes[start:stop].rstrip()))
        start = stop
    return rows
