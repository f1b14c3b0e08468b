"""A sample of the first rows, with each cell classed as a number, text, missing or empty."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from zscale.io.arrow.buffers import (
    Mask,
    bare_numbers,
    from_numpy,
    lengths,
    matches,
    replace_characters,
    select,
    to_numpy,
    to_texts,
)
from zscale.io.csv.tokenize import Records
from zscale.io.notation import ANY_NUMBER, MISSING, NumberStyle
from zscale.io.source import ReadHints

NUMBER: Final = "n"
TEXT: Final = "t"
MISSING_WORD: Final = "m"  # such as NA
EMPTY: Final = " "

_MAX_ROWS = 300
_MAX_CELLS = 20_000  # past this many cells, `_MIN_ROWS` rows are enough
_MIN_ROWS = 8
_MAX_COMMENTS = 10_000
_MAX_BYTES = 2**23


@dataclass(slots=True)  # not frozen, which would make each of the many rows slow to create
class SampleRow:
    """A row of the sample, which has at least one cell that is not empty."""

    line: int  # where it starts, from 0
    next_line: int
    source: str  # its text as in the file, cut short if long
    cells: list[str]
    kinds: str  # a character for each cell up to the last filled one, such as NUMBER or TEXT
    styled: tuple[int, ...]  # the columns with numbers like `5%` or `10 kg`, which may be names

    @property
    def is_comment(self) -> bool:
        return self.source.lstrip(" ").startswith("#")

    def kind(self, column: int) -> str:
        """The kind of the cell in this column; EMPTY past the end of the row."""
        return self.kinds[column : column + 1] or EMPTY

    def texts(self, kind: str) -> list[str]:
        """The trimmed cells of one kind."""
        pairs = zip(self.cells, self.kinds, strict=False)
        return [cell.strip() for cell, cell_kind in pairs if cell_kind == kind]


def sample_rows(blocks: Iterable[Records], hints: ReadHints) -> list[SampleRow]:
    """The first few hundred rows that are not empty. Comments have a higher limit of their own."""
    rows: list[SampleRow] = []
    counted = cells = size = 0
    for records in blocks:
        chosen = []
        for index in np.flatnonzero(records.filled_widths)[: _MAX_COMMENTS + _MAX_ROWS].tolist():
            chosen.append(index)
            if not records.text.startswith(b"#", records.offsets[index]):
                counted, cells = counted + 1, cells + int(records.widths[index])
            if counted >= (_MAX_ROWS if cells < _MAX_CELLS else _MIN_ROWS):
                return rows + _rows(records, chosen + _later_fuller_row(records, chosen), hints)
        rows += _rows(records, chosen, hints)
        size += len(records.text)
        if len(rows) > _MAX_COMMENTS or (size > _MAX_BYTES and len(rows) > 2):
            break
    return rows


def _later_fuller_row(records: Records, chosen: list[int]) -> list[int]:
    """The index of a later row that fills last columns which are empty in all chosen rows.

    Without it, such columns would be taken for trailing separators. The list is empty if there is
    none.
    """
    last = chosen[-1]
    filled_widths = np.where(
        records.widths[last:] == records.widths[last], records.filled_widths[last:], 0
    )
    return (
        [last + int(filled_widths.argmax())]
        if filled_widths.max() > records.filled_widths[chosen].max()
        else []
    )


def _rows(records: Records, chosen: list[int], hints: ReadHints) -> list[SampleRow]:
    if not chosen:
        return []
    indices = np.array(chosen)
    widths = records.widths[indices]
    stops = np.cumsum(widths)
    cell_indices = np.arange(stops[-1]) + np.repeat(
        records.first_cells[indices + 1] - stops, widths
    )
    cells = select(records.cells, cell_indices)
    texts, plain_kinds = to_texts(cells), _cell_kinds(cells, hints.missing_texts)
    all_kinds = plain_kinds
    if hints.number_style and TEXT in plain_kinds:
        is_text = np.frombuffer(plain_kinds.encode(), np.uint8) == ord(TEXT)
        bare = bare_cells(cells, is_text, hints.number_style)
        all_kinds = plain_kinds if bare is cells else _cell_kinds(bare, hints.missing_texts)
    spans = (stops - widths, stops, records.offsets[indices], records.offsets[indices + 1])
    lines = (records.lines[indices], records.lines[indices + 1])
    rows = []
    for start, stop, first, last, line, next_line in np.column_stack(spans + lines).tolist():
        source = records.text[first : min(last, first + 4096)].decode(errors="ignore").rstrip()
        kinds = all_kinds[start:stop].rstrip()
        styled: tuple[int, ...] = ()
        if all_kinds is not plain_kinds:
            pairs = enumerate(zip(kinds, plain_kinds[start:stop], strict=False))
            styled = tuple(column for column, pair in pairs if pair == (NUMBER, TEXT))
        rows.append(SampleRow(line, next_line, source, texts[start:stop], kinds, styled))
    return rows


def bare_cells(cells: pa.Array, chosen: Mask, style: NumberStyle) -> pa.Array:
    """The cells, with the chosen ones reduced to their number where they are like `$5`."""
    if not style.strip:
        # Most text is no number, whatever its digits. So try one cell of each shape first.
        shapes = replace_characters(select(cells, chosen), "23456789", "1" * 8).dictionary_encode()
        is_number = [style.bare(shape) is not None for shape in to_texts(shapes.dictionary)]
        chosen = chosen.copy()
        chosen[chosen] = np.array(is_number, bool)[to_numpy(shapes.indices)]
    if not chosen.any():
        return cells
    bare = bare_numbers(select(cells, chosen), style)
    return pc.replace_with_mask(cells, from_numpy(chosen), bare)


def over_same_lines(samples: list[list[SampleRow]]) -> list[list[SampleRow]]:
    """Cut samples of one text where the first of them reached the limit on cells.

    Otherwise a delimiter that finds many columns would seem to find fewer rows.
    """
    last_line = math.inf
    for rows in samples:
        totals = accumulate(len(row.cells) for row in rows)
        full = (row for row, cells in zip(rows, totals, strict=True) if cells >= _MAX_CELLS)
        if len(rows) >= _MIN_ROWS and (row := next(full, None)):
            last_line = min(last_line, max(row.line, rows[_MIN_ROWS - 1].line))
    return [[row for row in rows if row.line <= last_line] for rows in samples]


def _cell_kinds(cells: pa.Array, missing_texts: Collection[str]) -> str:
    """One character for each cell: NUMBER, TEXT, MISSING_WORD or EMPTY."""
    cells = pc.utf8_trim_whitespace(cells)
    all_kinds = np.full(len(cells), TEXT, "S1")
    all_kinds[matches(cells, ANY_NUMBER)] = NUMBER
    all_kinds[matches(cells, MISSING)] = MISSING_WORD
    if missing_texts:
        all_kinds[[cell in missing_texts for cell in to_texts(cells)]] = MISSING_WORD
    all_kinds[lengths(cells) == 0] = EMPTY
    return all_kinds.tobytes().decode()
