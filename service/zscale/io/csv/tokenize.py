"""Splits UTF-8 text into records (lines, unless a quoted cell spans several) and their cells.

The cells of all columns are kept as one array. Arrow's own parser would need about 10 KB for each
column, cannot split at runs of spaces, and takes a blank line for a row of empty cells.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from zscale.errors import InvalidData
from zscale.io.arrow.buffers import Mask, are_filled, from_bytes, select
from zscale.io.csv.dialect import WHITESPACE
from zscale.io.csv.encoding import CR, LF, DecodedFile, line_ends
from zscale.limits import Limits

Bytes = NDArray[np.uint8]
Positions = NDArray[np.intp]

_SPACE, _TAB = b" \t"
_CELL_END, _FILLER = b"\xfe", b"\xff"  # bytes that UTF-8 never has
_COPIES_OF_A_ROW = 4  # held at once while it is parsed


@dataclass(frozen=True, slots=True)
class Records:
    """Consecutive records of a file, and their cells.

    `first_cells`, `offsets` and `lines` have one more entry, for the end of the last record.
    """

    text: bytes
    cells: pa.Array
    first_cells: Positions  # where each record starts in `cells`
    offsets: Positions  # where it starts in `text`
    lines: Positions  # the line of the file that it starts on, from 0
    widths: Positions  # how many cells it has
    filled_widths: Positions  # how many without the empty ones at its end
    stray_quote: int | None  # the line of the first unclosed quote that runs over a line end

    def __len__(self) -> int:
        return len(self.widths)

    @property
    def blank_lines(self) -> Mask:
        blank: Mask = (self.widths == 1) & (self.filled_widths == 0)
        return blank


def read_records(text: DecodedFile, delimiter: str, limits: Limits) -> Iterator[Records]:
    """All the records of a text, a chunk at a time."""
    pending, line, enough = bytearray(), text.start, 0
    chunks = text.chunks()
    while (chunk := next(chunks, None)) is not None or pending:
        pending += chunk or b""
        if chunk is not None and len(pending) < enough:
            continue
        records = tokenize(bytes(pending), delimiter, line)
        if records.stray_quote is not None:
            raise _unclosed_quote_error(records.stray_quote)
        del pending[: records.offsets[-1]]
        _check_length(int(np.diff(records.offsets).max(initial=len(pending))), line, limits)
        line = int(records.lines[-1])
        if len(records):
            yield records
        elif QUOTE not in pending:
            cells = len(pending.split()) if delimiter == WHITESPACE else 0
            cells = cells or pending.count(delimiter.encode())
            limits.check("max_features", cells, f"The number of cells in line {line + 1:,}")
        if chunk is None and pending:
            raise _unclosed_quote_error(line)
        enough = len(pending) * 3 // 2  # a long row is not scanned again for every chunk


def _check_length(length: int, line: int, limits: Limits) -> None:
    row = f"a row in or after line {line + 1:,}"
    remedy = "Look for a quote that is not closed"
    limits.check("max_batch_bytes", length, f"The size in bytes of {row}", remedy)
    limits.check("max_whole_bytes", length * _COPIES_OF_A_ROW, f"The memory for {row}", remedy)


def _unclosed_quote_error(line: int) -> InvalidData:
    return InvalidData(
        f"A quote in the row at line {line + 1:,} is not closed at the end of its cell. "
        "Close or remove it; a quote inside a quoted cell is written twice."
    )


def tokenize(text: bytes, delimiter: str, line: int = 0) -> Records:
    """The complete records at the start of `text`, which begins on this line of its file."""
    records = tokenize_simple(text, delimiter, line)
    return tokenize_general(text, delimiter, line) if records is None else records


def tokenize_simple(text: bytes, delimiter: str, line: int) -> Records | None:
    """The fast path of `tokenize`, for text in which no quoted cell holds a delimiter or quote.

    Returns None for anything else, such as a line end inside quotes, or a delimiter of several
    bytes.
    """
    size = text.rfind(b"\n") + 1
    if len(delimiter.encode()) > 1 or not size:
        return None
    data = np.frombuffer(text, np.uint8, size)
    cell_ends = np.flatnonzero((data == ord(delimiter)) | (data == LF))
    lasts = np.flatnonzero(data.take(cell_ends) == LF)
    row_ends, lengths = cell_ends[lasts], _lengths_between(cell_ends)
    if CR in text:
        has_return = data[row_ends - 1] == CR
        if np.count_nonzero(has_return) != np.count_nonzero(np.frombuffer(text, np.uint8) == CR):
            return None
        lengths[lasts] -= has_return
        cell_ends[lasts] -= has_return
    if QUOTE in text:
        enclosed = (data.take(cell_ends - lengths) == QUOTE) & (data.take(cell_ends - 1) == QUOTE)
        enclosed &= lengths > 1
        if 2 * np.count_nonzero(enclosed) != np.count_nonzero(data == QUOTE):
            return None
        lengths -= enclosed * np.int32(2)
    cells = from_bytes(text[:size].translate(None, b'\r\n"' + delimiter.encode()), lengths)
    first_cells, offsets = _starts_after(lasts), _starts_after(row_ends)
    lines = np.arange(line, line + len(first_cells))
    return Records(
        text, cells, first_cells, offsets, lines, *_record_widths(cells, first_cells), None
    )


def tokenize_general(text: bytes, delimiter: str, line: int) -> Records:
    """Tokenize any text: with any quoting, line ends and delimiter, also runs of white space."""
    data = np.frombuffer(text, np.uint8)
    ends = line_ends(data)
    separators, filler = _find_delimiters(data, delimiter)
    if CR in text:
        filler |= (data == CR) & ~ends
    row_ends, syntax, stray = ends, None, None
    if QUOTE in text:
        inside, syntax, stray = find_quoting(data, separators | filler | ends)
        outside = ~inside
        separators, row_ends, filler = separators & outside, ends & outside, filler & outside
    if delimiter == WHITESPACE:
        filler |= separators
        separators = _between_cells(separators, ends | (data == CR))
        filler &= ~separators
    if syntax is not None:
        filler |= syntax

    offsets = _starts_after(np.flatnonzero(row_ends))
    size = offsets[-1]
    cell_ends = np.flatnonzero((separators | row_ends)[:size])
    first_cells = np.searchsorted(cell_ends, offsets)
    marked = data[:size] | filler[:size] * np.uint8(ord(_FILLER))
    marked[cell_ends] = ord(_CELL_END)
    listed = marked.tobytes().translate(None, _FILLER)
    lengths = _lengths_between(np.flatnonzero(np.frombuffer(listed, np.uint8) == ord(_CELL_END)))
    cells = from_bytes(listed.translate(None, _CELL_END), lengths)

    line_starts = np.flatnonzero(ends) + 1
    lines = line + np.searchsorted(line_starts, offsets, "right")
    if stray is not None:
        stray = line + int(np.searchsorted(line_starts, stray, "right"))
    return Records(
        text, cells, first_cells, offsets, lines, *_record_widths(cells, first_cells), stray
    )


def _starts_after(ends: Positions) -> Positions:
    """Where each piece of text starts, given the positions of the bytes that end the pieces."""
    return np.concatenate(([0], ends + 1))


def _lengths_between(ends: Positions) -> NDArray[np.int32]:
    """The length of each piece of text, given the positions of the bytes that end the pieces."""
    gaps = np.empty(len(ends), np.int32)
    gaps[:1] = ends[:1] + 1
    np.subtract(ends[1:], ends[:-1], out=gaps[1:], casting="unsafe")
    gaps -= 1
    return gaps


def _find_delimiters(data: Bytes, delimiter: str) -> tuple[Mask, Mask]:
    """Two masks: the last byte of each delimiter, and its other bytes, if it has several."""
    others = np.zeros(len(data), bool)
    if delimiter == WHITESPACE:
        return (data == _SPACE) | (data == _TAB), others
    *leading, last = delimiter.encode()
    last_bytes: Mask = data == last
    for distance, byte in enumerate(reversed(leading), 1):
        last_bytes &= np.roll(data, distance) == byte
    for distance in range(1, len(leading) + 1):
        others |= np.roll(last_bytes, -distance)
    return last_bytes, others


def _between_cells(blanks: Mask, breaks: Mask) -> Mask:
    """One byte of each run of blanks that neither starts nor ends a line."""
    starts, stops = find_runs(blanks)
    breaks = np.append(breaks, True)  # also read as the byte before the first
    between = np.zeros(len(blanks), bool)
    between[starts[~breaks[starts - 1] & ~breaks[stops]]] = True
    return between


def _record_widths(cells: pa.Array, first_cells: Positions) -> tuple[Positions, Positions]:
    """How many cells each record has, with and without the empty ones at its end."""
    widths = first_cells[1:] - first_cells[:-1]
    short = np.flatnonzero(~are_filled(select(cells, first_cells[1:] - 1)))
    if not len(short):
        return widths, widths
    reaches = _starts_after(np.flatnonzero(are_filled(cells)))
    reach = reaches[np.searchsorted(reaches, first_cells[short + 1], "right") - 1]
    filled_widths = widths.copy()
    filled_widths[short] = np.maximum(reach - first_cells[short], 0)
    return widths, filled_widths


QUOTE: Final = ord('"')


class Quoting(NamedTuple):
    """What the quotes in a chunk mean. The masks have an entry for each byte."""

    inside: Mask  # between an opening and a closing quote
    syntax: Mask  # no part of a cell: enclosing quotes, spaces before them, half of each `""`
    stray: int | None  # the position of the first unclosed quote that runs over a line end


def find_quoting(data: Bytes, borders: Mask) -> Quoting:
    """A quote opens only at the start of a cell, just after one of `borders`, so `5"` is text.

    A run of an even number of quotes leaves a cell as open or closed as it was. An odd run opens
    or closes if it starts a cell; elsewhere it can only close.
    """
    starts, stops = find_runs(data == QUOTE)
    borders = np.append(borders, True)  # also read as the byte before the first
    spaces = np.append(data == ord(" "), False) & ~borders
    indents = starts.copy()
    if (indented := spaces[starts - 1]).any():
        space_starts, space_stops = find_runs(spaces)
        indents[indented] = space_starts[np.searchsorted(space_stops, starts[indented])]
    starts_cell = borders[indents - 1]

    counts = stops - starts
    odd = counts & 1 == 1
    toggles = np.cumsum(odd & starts_cell)
    is_open = (toggles - np.maximum.accumulate(toggles * (odd & ~starts_cell))) & 1 == 1
    was_open = np.concatenate(([False], is_open[:-1]))
    opens, closes = stops[is_open & ~was_open], stops[was_open & ~is_open]
    inside = _mask_from_runs(opens, np.append(closes, len(data))[: len(opens)], len(data))

    stray = None
    if (early := ~(borders | spaces)[closes]).any():
        breaks = np.flatnonzero(line_ends(data))
        suspects = opens[: len(closes)][early]
        swallows = np.searchsorted(breaks, suspects) < np.searchsorted(breaks, closes[early])
        stray = int(suspects[swallows][0]) if swallows.any() else None

    opening = starts_cell & ~was_open
    kept = np.where(opening | was_open, (counts - opening) >> 1, counts)
    return Quoting(
        inside, _mask_from_runs(np.where(opening, indents, starts), stops - kept, len(data)), stray
    )


def find_runs(mask: Mask) -> tuple[Positions, Positions]:
    """Where each run of True starts and stops."""
    padded = np.concatenate(([False], mask, [False]))
    edges = np.flatnonzero(padded[1:] != padded[:-1])
    return edges[::2], edges[1::2]


def _mask_from_runs(starts: Positions, stops: Positions, size: int) -> Mask:
    """A mask of this size that is True from each start up to its stop."""
    edges = np.concatenate(([0], np.column_stack((starts, stops)).ravel(), [size]))
    return np.repeat(np.arange(len(edges) - 1) & 1 == 1, np.diff(edges))
