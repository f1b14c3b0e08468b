"""Detects a CSV file's dialect. The entry point is `sniff_dialect`.

Each step builds on the one before it:

1. `delimiter` finds what separates the cells.
2. `sample` reads the first rows. From them `table_bounds` finds the comments and titles above the
   table, and its width; `header` decides which rows hold the column names.
3. `decimal_mark` finds the decimal and thousands marks.

Where a file can be read in two ways, a step refuses it, and names the option to set.
"""

from dataclasses import replace
from typing import BinaryIO

import numpy as np

from zscale.io.csv.dialect import Dialect, parse_overrides
from zscale.io.csv.encoding import DecodedFile, unicode_encoding
from zscale.io.csv.formulas import Unescaper
from zscale.io.csv.rows import RowReader
from zscale.io.csv.sniff.decimal_mark import detect_number_formats, may_have_marks
from zscale.io.csv.sniff.delimiter import declared_delimiter, detect_delimiter
from zscale.io.csv.sniff.sample import bare_cells, sample_rows
from zscale.io.csv.sniff.table_bounds import detect_layout
from zscale.io.csv.tokenize import read_records
from zscale.io.source import ReadHints
from zscale.limits import Limits


def sniff_dialect(
    file: BinaryIO, hints: ReadHints, unescaper: Unescaper, limits: Limits
) -> Dialect:
    """Detect how a file is written, apart from what the options in `hints` already say.

    Raises `InvalidOption` for a bad option, `UnsupportedFormat` or `Unreadable` for bytes that are
    not text, `InvalidData` for a file that can be read in two ways, and `TooLarge` past a limit.
    """
    overrides, fitted = parse_overrides(hints.dialect), hints.fitted_source or {}
    encoding = overrides.encoding or unicode_encoding(file)
    text = DecodedFile(file, encoding, fitted_encoding=fitted.get("encoding"))
    head = text.head()
    declared = declared_delimiter(head)
    if start := max(overrides.skip_rows or 0, 1 if declared else 0):
        text = replace(text, start=start)
    if overrides.skip_footer:
        text = replace(text, stop=max(text.count_lines() - overrides.skip_footer, 0))
    delimiter = (
        overrides.delimiter
        or declared
        or detect_delimiter(text.head() if start or text.stop else head, overrides, hints)
    )

    rows = sample_rows(unescaper.unescape(read_records(text, delimiter, limits)), hints)
    layout = detect_layout(rows, start, delimiter, overrides, hints)
    limits.check("max_features", layout.width, "The number of columns")
    text = replace(text, start=layout.data_start)
    if layout.width == 1 and text.stop is None:  # blank lines are values, but not those at the end
        text = replace(text, stop=text.count_lines())

    row_reader = RowReader(layout, delimiter, may_have_footer=overrides.skip_footer is None)
    chunks = read_records(text, delimiter, limits) if may_have_marks(text, delimiter) else ()
    blocks = row_reader.blocks(unescaper.unescape(chunks))
    # Removing units is slow, so it is done only in the columns where the sample has some.
    styled = {column for row in rows if row.line >= layout.data_start for column in row.styled}
    is_styled = np.isin(np.arange(layout.width), list(styled))
    cells = (
        bare_cells(block.cells, np.resize(is_styled, len(block.cells)), hints.number_style)
        if styled
        else block.cells
        for block in blocks
    )
    number_formats = detect_number_formats(
        cells, layout.width, delimiter, overrides, fitted, hints.missing_texts
    )
    notices = [layout.notice] if layout.notice else []
    return Dialect(text, delimiter, layout, number_formats, overrides.skip_footer, notices)
