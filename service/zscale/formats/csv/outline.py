"""The first rows of a file, reduced to what detection goes by."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from zscale.formats.arrow.buffers import select
from zscale.formats.csv.numbers import ANY_NUMBER, MISSING
from zscale.formats.csv.records import Records
from zscale.formats.csv.strings import lengths, matches, to_texts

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
                return rows + _rows(records, chosen + _fuller(records, chosen), missing_texts)
        rows += _rows(records, chosen, missing_texts)
        size += len(records.text)
        if len(rows) > _COMMENTS or (size > _BYTES and len(rows) > 2):
            break
    return rows


def _fuller(records: Records, chosen: list[int]) -> list[int]:
    """A later row that fills what in the chosen ones would pass for trailing separators."""
    last = chosen[-1]
    extents = np.where(records.widths[last:] == records.widths[last], records.extents[last:], 0)
    return [last + int(extents.argmax())] if extents.max() > records.extents[chosen].max() else []


def _rows(records: Records, chosen: list[int], missing_texts: Collection[str]) -> list[Row]:
    if not chosen:
        return []
    indices = np.array(chosen)
    widths = records.widths[indices]
    stops = np.cumsum(widths)
    places = np.arange(stops[-1]) + np.repeat(records.firsts[indices + 1] - stops, widths)
    cells = select(records.cells, places)
    texts, shapes = to_texts(cells), _shapes(cells, missing_texts)
    spans = (stops - widths, stops, records.offsets[indices], records.offsets[indices + 1])
    lines = (records.lines[indices], records.lines[indices + 1])
    rows = []
    for start, stop, first, last, line, next_line in np.column_stack(spans + lines).tolist():
        source = records.text[first : min(last, first + 4096)].decode(errors="ignore").rstrip()
        rows.append(Row(line, next_line, source, texts[start:stop], shapes[start:stop].rstrip()))
    return rows


def _shapes(cells: pa.Array, missing_texts: Collection[str]) -> str:
    cells = pc.utf8_trim_whitespace(cells)
    shapes = np.full(len(cells), TEXT, "S1")
    shapes[matches(cells, ANY_NUMBER)] = NUMBER
    shapes[matches(cells, MISSING)] = GAP
    if missing_texts:
        shapes[[cell in missing_texts for cell in to_texts(cells)]] = GAP
    shapes[lengths(cells) == 0] = EMPTY
    return shapes.tobytes().decode()
