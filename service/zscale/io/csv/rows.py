"""Turns the records below the header into rows of the table.

It refuses a row of the wrong width, and drops blank lines and a footer of notes.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from zscale.errors import InvalidData, quoted
from zscale.io.arrow.buffers import matches, select
from zscale.io.csv.dialect import WHITESPACE, CsvLayout
from zscale.io.csv.tokenize import Records
from zscale.io.notation import ANY_NUMBER


class RowBlock(NamedTuple):
    """Some consecutive rows, each exactly as wide as the table."""

    cells: pa.Array  # row by row
    blank: NDArray[np.bool_] | None  # which rows are only separators, such as `,,,`


class RowReader:
    """Reads the rows once. `footer_lines` is set when `blocks` has ended."""

    def __init__(self, layout: CsvLayout, delimiter: str, may_have_footer: bool) -> None:
        self._layout, self._delimiter, self._may_have_footer = layout, delimiter, may_have_footer
        self._rows = 0
        self.footer_lines = 0

    def blocks(self, chunks: Iterable[Records]) -> Iterator[RowBlock]:
        """The rows of each chunk. Refuses a row of the wrong width, unless it starts a footer."""
        chunks = iter(chunks)
        follows_blank = False
        for records in chunks:
            wrong_width = np.flatnonzero(self._have_wrong_width(records))
            stop = int(wrong_width[0]) if len(wrong_width) else len(records)
            block = self._block(records, stop)
            if stop:
                follows_blank = bool(records.blank_lines[stop - 1])
            if len(wrong_width) and not (
                follows_blank and self._ends_in_footer(records, stop, chunks)
            ):
                raise self._wrong_width_error(records, stop)
            if len(block.cells):
                yield block

    def _have_wrong_width(self, records: Records) -> NDArray[np.bool_]:
        """Which records have too few or too many cells. Records with no content never do."""
        width, padded = self._layout.width, self._layout.padded_width
        fits = (records.widths >= width) & (records.filled_widths <= width)
        if padded is not None:
            fits &= (records.widths == width) | (records.widths == padded)
        wrong_width: NDArray[np.bool_] = ~fits & (records.filled_widths > 0)
        return wrong_width

    def _block(self, records: Records, stop: int) -> RowBlock:
        """The records before `stop` as rows, without blank lines and trailing separators."""
        width = self._layout.width
        is_row = ~records.blank_lines[:stop] | (width == 1)
        rows = np.flatnonzero(is_row)
        blank = ((records.filled_widths == 0) & (records.widths > 1))[rows]
        if len(rows) == stop and (records.widths[:stop] == width).all():
            cells = records.cells[: stop * width]
        else:
            # A row of bare separators may be short, so its last cell serves for the rest.
            columns = np.minimum(np.arange(width), records.widths[rows, None] - 1)
            cells = select(records.cells, (records.first_cells[rows, None] + columns).ravel())
        self._rows += len(rows)
        return RowBlock(cells, blank if blank.any() else None)

    def _ends_in_footer(self, records: Records, start: int, rest: Iterator[Records]) -> bool:
        """Whether only notes without numbers follow from this record on. Consumes `rest`."""
        if not self._may_have_footer:
            return False
        first_line = int(records.lines[start])
        for closing, first in chain([(records, start)], ((later, 0) for later in rest)):
            filled = first + np.flatnonzero(closing.filled_widths[first:])
            widths, width = closing.widths[filled], self._layout.width
            # Split at spaces, a note has a cell for each word, so it may be wider too.
            is_note = widths != width if self._delimiter == WHITESPACE else widths < width
            cells = pc.utf8_trim_whitespace(closing.cells[closing.first_cells[first] :])
            if not is_note.all() or matches(cells, ANY_NUMBER).any():
                return False
            if len(filled):
                self.footer_lines = int(closing.lines[filled[-1] + 1]) - first_line
        return True

    def _wrong_width_error(self, records: Records, index: int) -> InvalidData:
        start, stop = records.offsets[index : index + 2]
        source = records.text[start : min(stop, start + 400)].decode(errors="ignore").rstrip("\r\n")
        cells, width = int(records.widths[index]), self._layout.width
        advice = "Fill in the missing cells" if cells < width else "Quote cells that hold it"
        return InvalidData(
            f"Row {self._rows + 1:,} (line {records.lines[index] + 1:,}), {quoted(source)}, has "
            f"the width {cells:,} where the table has {width:,} columns, with the delimiter "
            f"{self._delimiter!r}. {advice}, or set `delimiter`, `skip_rows` or `skip_footer`."
        )
