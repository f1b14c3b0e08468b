"""Text to records of cells.

Arrow's parser is handed one cell a line, so the cells of all columns come back as one array. Given
the table itself it would need about 10 KB for each column, could not part cells at runs of spaces,
and would not tell a blank line from a row of empty cells.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from zscale.errors import InvalidData, Unreadable
from zscale.formats.csv.overrides import WHITESPACE
from zscale.formats.csv.strings import lengths
from zscale.formats.csv.text import CR, LF, Text, line_ends
from zscale.limits import Limits

Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Positions = NDArray[np.intp]

_QUOTE, _SPACE, _TAB = b'" \t'
_COPIES_OF_A_ROW = 4  # held at once while it is parsed


@dataclass(frozen=True, slots=True)
class Records:
    """Consecutive records. `firsts`, `offsets` and `lines` have one more entry, for their end."""

    text: bytes
    cells: pa.Array
    firsts: Positions  # where each record starts in `cells`
    offsets: Positions  # where it starts in `text`
    lines: Positions  # the line of the file that it starts on, from 0
    widths: Positions  # how many cells it has
    extents: Positions  # how many without the empty ones at its end
    stray_quote: int | None  # the line of the first quote that swallowed lines by accident

    def __len__(self) -> int:
        return len(self.widths)

    @property
    def blank_lines(self) -> Mask:
        blank: Mask = (self.widths == 1) & (self.extents == 0)
        return blank


def read_records(text: Text, delimiter: str, limits: Limits) -> Iterator[Records]:
    """All the records of a text, a chunk at a time."""
    pending, line, enough = bytearray(), text.start, 0
    chunks = text.chunks()
    while (chunk := next(chunks, None)) is not None or pending:
        pending += chunk or b""
        if chunk is not None and len(pending) < enough:
            continue
        records = split(bytes(pending), delimiter, line)
        if records.stray_quote is not None:
            raise _stray_quote(records.stray_quote)
        del pending[: records.offsets[-1]]
        _check_length(int(np.diff(records.offsets).max(initial=len(pending))), line, limits)
        line = int(records.lines[-1])
        if len(records):
            yield records
        elif _QUOTE not in pending:
            cells = len(pending.split()) if delimiter == WHITESPACE else 0
            cells = cells or pending.count(delimiter.encode())
            limits.check("max_features", cells, f"The number of cells in line {line + 1:,}")
        if chunk is None and pending:
            raise _stray_quote(line)
        enough = len(pending) * 3 // 2  # a long row is not scanned again for every chunk


def _check_length(length: int, line: int, limits: Limits) -> None:
    row = f"a row in or after line {line + 1:,}"
    remedy = "Look for a quote that is not closed"
    limits.check("max_batch_bytes", length, f"The size in bytes of {row}", remedy)
    limits.check("max_whole_bytes", length * _COPIES_OF_A_ROW, f"The memory for {row}", remedy)


def _stray_quote(line: int) -> InvalidData:
    return InvalidData(
        f"A quote in the row at line {line + 1:,} is not closed at the end of its cell. "
        "Close or remove it; a quote inside a quoted cell is written twice."
    )


def split(text: bytes, delimiter: str, line: int = 0) -> Records:
    """The complete records at the start of `text`, which begins on this line of its file."""
    data = np.frombuffer(text, np.uint8)
    ends = line_ends(data)
    separators, filler = _separators(data, delimiter)
    if CR in text:
        filler |= (data == CR) & ~ends
    row_ends, stray = ends, None
    if _QUOTE in text:
        inside, indents, stray = _quoted(data, separators | filler | ends)
        outside = ~inside
        separators, row_ends = separators & outside, ends & outside
        filler = (filler | indents) & outside
    if delimiter == WHITESPACE:
        filler |= separators
        separators = _between_cells(separators, ends | (data == CR))
        filler &= ~separators

    offsets = np.concatenate(([0], np.flatnonzero(row_ends) + 1))
    size = offsets[-1]
    cell_ends = np.flatnonzero((separators | row_ends)[:size])
    firsts = np.searchsorted(cell_ends, offsets)
    listed = data[:size].copy()
    listed[cell_ends] = LF
    cells = _parse(listed[~filler[:size]] if filler.any() else listed, delimiter)

    line_starts = np.flatnonzero(ends) + 1
    lines = line + np.searchsorted(line_starts, offsets, "right")
    if stray is not None:
        stray = line + int(np.searchsorted(line_starts, stray, "right"))
    extents = _extents(cells, firsts)
    return Records(text, cells, firsts, offsets, lines, np.diff(firsts), extents, stray)


def _separators(data: Bytes, delimiter: str) -> tuple[Mask, Mask]:
    """The last byte of each delimiter, and its other bytes."""
    others = np.zeros(len(data), bool)
    if delimiter == WHITESPACE:
        return (data == _SPACE) | (data == _TAB), others
    *leading, last = delimiter.encode()
    found: Mask = data == last
    for distance, byte in enumerate(reversed(leading), 1):
        found &= np.roll(data, distance) == byte
    for distance in range(1, len(leading) + 1):
        others |= np.roll(found, -distance)
    return found, others


def _between_cells(blanks: Mask, breaks: Mask) -> Mask:
    """One byte of each run of blanks that neither starts nor ends a line."""
    starts, stops = _runs(blanks)
    breaks = np.append(breaks, True)  # also read as the byte before the first
    between = np.zeros(len(blanks), bool)
    between[starts[~breaks[starts - 1] & ~breaks[stops]]] = True
    return between


def _quoted(data: Bytes, borders: Mask) -> tuple[Mask, Mask, int | None]:
    """The bytes inside quotes, the spaces before opening quotes, and the first stray quote.

    A quote opens only at the start of a cell, so `5"` is text. A run of an even number of quotes
    changes nothing. An odd run opens or closes if it starts a cell; elsewhere it can only close.
    """
    starts, stops = _runs(data == _QUOTE)
    borders = np.append(borders, True)  # also read as the byte before the first
    spaces = np.append(data == _SPACE, False) & ~borders
    indents = starts.copy()
    if (indented := spaces[starts - 1]).any():
        space_starts, space_stops = _runs(spaces)
        indents[indented] = space_starts[np.searchsorted(space_stops, starts[indented])]
    starts_cell = borders[indents - 1]

    odd = (stops - starts) & 1 == 1
    toggles = np.cumsum(odd & starts_cell)
    is_open = (toggles - np.maximum.accumulate(toggles * (odd & ~starts_cell))) & 1 == 1
    was_open = np.concatenate(([False], is_open[:-1]))
    opens, closes = stops[is_open & ~was_open], stops[was_open & ~is_open]
    inside = _fill(opens, np.append(closes, len(data))[: len(opens)], len(data))

    stray = None
    if (early := ~(borders | spaces)[closes]).any():
        breaks = np.flatnonzero(line_ends(data))
        suspects = opens[: len(closes)][early]
        swallows = np.searchsorted(breaks, suspects) < np.searchsorted(breaks, closes[early])
        stray = int(suspects[swallows][0]) if swallows.any() else None
    indented &= starts_cell & ~was_open
    return inside, _fill(indents[indented], starts[indented], len(data)), stray


def _runs(mask: Mask) -> tuple[Positions, Positions]:
    """Where each run of True starts and stops."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def _fill(starts: Positions, stops: Positions, size: int) -> Mask:
    """The mask that has these runs."""
    edges = np.concatenate(([0], np.column_stack((starts, stops)).ravel(), [size]))
    return np.repeat(np.tile([False, True], len(starts) + 1)[:-1], np.diff(edges))


def _parse(listed: Bytes, delimiter: str) -> pa.Array:
    # The extra first line keeps Arrow from refusing an empty text or dropping a leading U+FEFF.
    source = b"\n" + listed.data
    unused = delimiter if len(delimiter.encode()) == 1 else " " if delimiter == WHITESPACE else "\1"
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(source),
            pyarrow.csv.ReadOptions(
                column_names=["cell"], use_threads=False, block_size=len(source) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=unused, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types={"cell": pa.string()}, check_utf8=False),
        )
    except pa.ArrowInvalid:
        raise Unreadable("The file holds control characters. Save it again as CSV.") from None
    column = table.column(0)
    return (column.chunk(0) if column.num_chunks == 1 else column.combine_chunks())[1:]


def _extents(cells: pa.Array, firsts: Positions) -> Positions:
    widths = np.diff(firsts)
    if lengths(pc.utf8_trim_whitespace(cells.take(firsts[1:] - 1))).all():
        return widths
    filled = lengths(pc.utf8_trim_whitespace(cells)) > 0
    reach = np.maximum.reduceat(np.arange(1, len(cells) + 1) * filled, firsts[:-1])
    extents: Positions = np.maximum(reach - firsts[:-1], 0)
    return extents
