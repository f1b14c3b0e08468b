"""Detects where the table starts below comments and titles, its width, and an index column."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from zscale.errors import InvalidData, Notice, quoted
from zscale.io.csv.dialect import WHITESPACE, CsvLayout, DialectOverrides
from zscale.io.csv.sniff.header import (
    RowRole,
    classify_first_row,
    count_fitted_rows,
    count_header_rows,
    has_units,
)
from zscale.io.csv.sniff.sample import EMPTY, MISSING_WORD, NUMBER, TEXT, SampleRow
from zscale.io.source import ReadHints

_MAX_TITLE_ROWS = 50  # counting only those that are as wide as the table


@dataclass(frozen=True, slots=True)
class _RowWidth:
    """The width of a typical row of data."""

    cells: int
    filled: int  # without the columns at the end that are always empty

    def fits(self, row: SampleRow) -> bool:
        return len(row.cells) >= self.filled and len(row.kinds) <= self.cells


def detect_layout(
    rows: list[SampleRow], start: int, delimiter: str, overrides: DialectOverrides, hints: ReadHints
) -> CsvLayout:
    """Find the table in `rows`, a sample of the file from line `start` on."""
    if overrides.skip_rows is None:
        comments, rows = _split_comments(rows, delimiter, overrides, hints)
        start = comments[-1].next_line if comments else start
    if not rows:
        raise InvalidData("The file holds no table. Send at least a header or a row.")
    size = _usual_row_width(rows)
    rows = _with_row_names(_with_titles_as_text(rows) if size.filled > 1 else rows, size)
    first = 0 if overrides.skip_rows is not None else _count_titles(rows, size, overrides, hints)
    titles, table = rows[:first], rows[first:]
    size = size if size.fits(table[0]) else _RowWidth(len(table[0].cells), len(table[0].kinds))

    count = overrides.header
    if count is None:
        fitting = [table[0], *filter(size.fits, table[1:])]
        try:
            count = count_header_rows(fitting, max(size.filled, len(table[0].kinds)), hints)
        except InvalidData:
            _check_no_later_header(table, size)  # then `header` would not help
            raise
    if count > len(table):
        raise InvalidData(f"`header` is {count:,}, but the file has fewer rows at its top.")
    header, data = table[:count], table[count:]
    notice = _check_titles(titles, table, count, delimiter)
    if overrides.skip_rows is None and overrides.header is None:
        _check_no_later_header(table[max(count - 1, 0) :], size)

    width = _table_width(header, data, size, hints)
    if header:
        start = header[0].line
    elif titles or width == 1:
        start = table[0].line
    # Where the last column can be empty, an extra separator may mean that cells have shifted.
    may_be_shifted = any(len(row.kinds) < width for row in data)
    return CsvLayout(
        start=start,
        data_start=header[-1].next_line if header else start,
        header=[(row.cells + [""] * width)[:width] for row in header],
        width=width,
        padded_width=size.cells if may_be_shifted else None,
        has_index=width > 1 and _has_index(header, data),
        notice=notice,
    )


def _split_comments(
    rows: list[SampleRow], delimiter: str, overrides: DialectOverrides, hints: ReadHints
) -> tuple[list[SampleRow], list[SampleRow]]:
    """The opening comments, and the other rows. A header or a row may start with `#` too."""
    first = next((index for index, row in enumerate(rows) if not row.is_comment), len(rows))
    if not first:
        return [], rows
    size = _usual_row_width(rows[first:] or rows[-1:])
    if size.cells > 1:
        is_headless = (
            first == len(rows) or classify_first_row(rows[first:], size.filled) is not RowRole.NAMES
        )
        while is_headless and first and _is_table_row(rows[first - 1], size, delimiter):
            first -= 1
            if NUMBER not in rows[first].kinds and not has_units(rows[first]):
                break
    if first and overrides.header != 0 and first < len(rows):
        table = [_uncommented(rows[first - 1], delimiter), *rows[first:]]
        if size.fits(table[0]) and _is_commented_header(table, size, delimiter, hints):
            return rows[: first - 1], table
    return rows[:first], rows[first:]


def _is_table_row(row: SampleRow, size: _RowWidth, delimiter: str) -> bool:
    """Whether a line that starts with `#` is one such as `#1,5` or `#,name`."""
    is_spaced = re.match(r" *#+ +(?!of\b)", row.source) is not None
    is_prose = is_spaced and (
        delimiter == WHITESPACE or NUMBER not in row.kinds or ", " in row.source
    )
    return size.fits(row) and len(row.kinds) > 1 and not is_prose


def _uncommented(row: SampleRow, delimiter: str) -> SampleRow:
    """The row without its leading `#`."""
    if delimiter == WHITESPACE and not row.cells[0].strip("#"):
        styled = tuple(column - 1 for column in row.styled)
        return replace(
            row, cells=row.cells[1:] or [""], kinds=row.kinds[1:] or EMPTY, styled=styled
        )
    return replace(row, cells=[row.cells[0].lstrip("# "), *row.cells[1:]])


def _is_commented_header(
    table: list[SampleRow], size: _RowWidth, delimiter: str, hints: ReadHints
) -> bool:
    """Whether the last comment, `table[0]`, is the header, as `numpy.savetxt` writes it.

    Words that are separated by spaces could be any comment, so they count only if the fit has them.
    """
    row = table[0]
    if count_fitted_rows(table[:1], size.filled, hints):
        return True
    are_words = len(row.kinds) > 2 and not any(" " in cell for cell in row.texts(TEXT))
    is_prose = delimiter == WHITESPACE or (", " in row.source and not are_words)
    is_list = not is_prose and set(row.kinds) == {TEXT}
    return (
        is_list
        and len(row.kinds) > 1
        and classify_first_row(table[1:], size.filled) is RowRole.DATA
    )


def _usual_row_width(rows: Sequence[SampleRow]) -> _RowWidth:
    """The most common width among the rows that hold numbers, or else among all rows."""
    everywhere = Counter(len(row.cells) for row in rows)
    in_data = Counter(
        len(row.cells) for row in rows if NUMBER in row.kinds or MISSING_WORD in row.kinds
    )
    cells = max(everywhere, key=lambda count: (in_data[count], everywhere[count], count))
    return _RowWidth(cells, max(len(row.kinds) for row in rows if len(row.cells) == cells))


def _with_titles_as_text(rows: list[SampleRow]) -> list[SampleRow]:
    """Above the rows of numbers, a lone cell such as `2024 Report` is no number with a unit."""
    rows = list(rows)
    for index, row in enumerate(rows):
        if row.styled and row.kinds.strip() == NUMBER:
            rows[index] = replace(row, kinds=row.kinds.replace(NUMBER, TEXT), styled=())
        elif NUMBER in row.kinds:
            break
    return rows


def _with_row_names(rows: list[SampleRow], size: _RowWidth) -> list[SampleRow]:
    """Give the header an empty first cell if the file is from R, which omits it for row names.

    Such a file has a quoted header that is one cell short, and a unique quoted name in each row.
    """
    header, data = rows[0], rows[1:]
    is_from_r = (
        len(header.cells) == size.cells - 1
        and set(header.kinds) == {TEXT}
        and header.source.count('"') >= 2 * len(header.cells)
        and len({row.cells[0] for row in data}) == len(data)
        and all(row.source[0] == '"' and row.source.count('"') < 2 * size.cells for row in data)
        and (size.cells > 2 or all(row.cells[0].isdigit() for row in data))
    )
    if not is_from_r:
        return rows
    return [replace(header, cells=["", *header.cells], kinds=EMPTY + header.kinds), *data]


def _count_titles(
    rows: list[SampleRow], size: _RowWidth, overrides: DialectOverrides, hints: ReadHints
) -> int:
    """How many first rows are titles: of another width than the table, or padded to its width."""
    first = next(index for index, row in enumerate(rows) if size.fits(row))
    if overrides.header == 0:
        return first
    for index in range(first, min(len(rows), first + _MAX_TITLE_ROWS)):
        row, table = rows[index], list(filter(size.fits, rows[index:]))
        if not size.fits(row):
            continue
        if count_fitted_rows(table, size.filled, hints):
            return index
        if not _looks_like_title(rows[index:], size, is_stacked=(overrides.header or 0) > 1):
            is_header = index > first and classify_first_row(table, size.filled) is not RowRole.DATA
            return index if is_header else first
    return first


def _looks_like_title(rows: list[SampleRow], size: _RowWidth, is_stacked: bool) -> bool:
    """Whether the first row, though as wide as the table, is a title that a spreadsheet padded."""
    row = rows[0]
    if len(rows) < 2:
        return False
    is_separated = rows[1].line > row.next_line
    if size.filled == 1:
        return is_separated and row.kinds == TEXT and rows[1].kinds == TEXT
    if is_stacked and not is_separated:
        return False
    is_sentence = all(cell.startswith(" ") for cell in row.cells[1 : len(row.kinds)])
    if row.kinds[0] == TEXT and is_sentence and not rows[1].cells[-1].startswith(" "):
        return True
    if row.kinds.strip() == TEXT and (is_separated or row.kinds == TEXT):
        return True
    is_entry = row.kinds[0] == TEXT and len(row.kinds) == 2  # as in "Updated,2024-01-01"
    return is_entry and size.filled > (2 if is_separated else 3) and EMPTY not in row.kinds


def _check_titles(
    titles: list[SampleRow], table: list[SampleRow], header: int, delimiter: str
) -> Notice | None:
    """Refuse to skip a title that may belong to the table, and warn if several hold a number."""
    for row in titles:
        numbers = row.kinds.count(NUMBER)
        if header:
            is_prose = delimiter == WHITESPACE and row.kinds[0] == TEXT
            is_title = is_prose or (numbers < 2 and (row.kinds[0] != NUMBER or len(row.kinds) == 1))
        else:
            is_separated = table[0].line > titles[-1].next_line
            is_words = " " in row.source or len(table[0].kinds) > 2
            is_foreign = is_words and table[0].kinds.startswith(NUMBER * 2)
            is_alone = row.kinds == TEXT or (delimiter == WHITESPACE and not numbers)
            is_title = is_alone and (is_separated or (is_foreign and delimiter != WHITESPACE))
        if not is_title:
            raise InvalidData(
                f"Line {row.line + 1:,}, {quoted(row.source)}, has {len(row.cells):,} cells, but "
                f"the row in line {table[0].line + 1:,} has {len(table[0].cells):,}. Mend it or, "
                f"if the table starts there, set `skip_rows` to {table[0].line}. "
                f"If the cells are not parted by {delimiter!r}, set `delimiter`."
            )
    with_numbers = [row for row in titles if row.kinds == TEXT + NUMBER]
    if len(with_numbers) < 2 or delimiter == WHITESPACE:
        return None
    return Notice(
        "lines_skipped",
        f"The lines above line {table[0].line + 1:,} were skipped as titles. "
        "If they are data, send them as a table of their own.",
    )


def _check_no_later_header(rows: list[SampleRow], size: _RowWidth) -> None:
    """Refuse if a row below a blank line looks like a header: the rows above may be notes."""
    if size.filled > 1:  # a section's title, such as `[Data]`, counts as a blank line
        rows = [rows[0], *(row for row in rows[1:] if len(row.cells) > 1)]
    for index, (above, row) in enumerate(pairwise(rows), 1):
        if row.line == above.next_line or set(row.kinds) != {TEXT} or not size.fits(row):
            continue
        has_data = any(NUMBER in below.kinds for below in rows[index:])
        if has_data and classify_first_row(rows[index:], size.filled) is RowRole.NAMES:
            raise InvalidData(
                f"Line {row.line + 1:,}, {quoted(row.source)}, may be a row with text in it, or "
                f"the table's header. If it is the header, set `skip_rows` to {row.line}."
            )


def _table_width(
    header: list[SampleRow], data: list[SampleRow], size: _RowWidth, hints: ReadHints
) -> int:
    """The number of columns, not counting trailing separators."""
    width = max(len(row.kinds) for row in [*header, *data] if size.fits(row) or row in header)
    if header:
        return min(width, max(len(row.cells) for row in header))
    # A last column may just be missing in every row of this call.
    return len(hints.fitted_names) if width < len(hints.fitted_names) <= size.cells else width


def _has_index(header: list[SampleRow], data: list[SampleRow]) -> bool:
    """Whether the first column is an index as pandas writes it: unnamed, with whole numbers."""
    if not header or any(row.cells[0].strip() not in ("", "Unnamed: 0") for row in header):
        return False
    labels = [row.cells[0].strip() for row in data if len(row.cells) > 1]
    return all(re.fullmatch(r"-?[0-9]{1,18}", label) for label in labels)
