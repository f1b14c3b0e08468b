"""Where the table starts below its titles, and which header and width it has."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from zscale.errors import InvalidData, Notice, quoted
from zscale.formats.csv.header import (
    Verdict,
    count_fitted_rows,
    count_header_rows,
    has_units,
    judge,
)
from zscale.formats.csv.outline import EMPTY, GAP, NUMBER, TEXT, Row
from zscale.formats.csv.overrides import WHITESPACE, Overrides
from zscale.formats.source import ReadHints

_MOST_TITLES = 50  # that are as wide as the table


@dataclass(frozen=True, slots=True)
class Layout:
    start: int  # the first line of the header or, without one, of the data
    body: int  # the first line after the header
    header: list[list[str]]  # its rows, each as wide as the table
    width: int
    # How many cells a row has with its trailing separators, if another number would be suspect.
    padded_width: int | None = None
    has_index: bool = False
    notice: Notice | None = None


@dataclass(frozen=True, slots=True)
class _Size:
    """That of the usual row of data."""

    cells: int
    filled: int  # without the columns at the end that are always empty

    def fits(self, row: Row) -> bool:
        return len(row.cells) >= self.filled and len(row.shape) <= self.cells


def detect_layout(
    rows: list[Row], start: int, delimiter: str, overrides: Overrides, hints: ReadHints
) -> Layout:
    """Lay out the rows of an outline that was made from line `start` on."""
    if overrides.skip_rows is None:
        comments, rows = _split_comments(rows, delimiter, overrides, hints)
        start = comments[-1].next_line if comments else start
    if not rows:
        raise InvalidData("The file holds no table. Send at least a header or a row.")
    size = _usual_size(rows)
    rows = _with_row_names(rows, size)
    first = 0 if overrides.skip_rows is not None else _count_titles(rows, size, overrides, hints)
    titles, table = rows[:first], rows[first:]
    size = size if size.fits(table[0]) else _Size(len(table[0].cells), len(table[0].shape))

    count = overrides.header
    if count is None:
        fitting = [table[0], *filter(size.fits, table[1:])]
        count = count_header_rows(fitting, max(size.filled, len(table[0].shape)), hints)
    if count > len(table):
        raise InvalidData(f"`header` is {count:,}, but the file has fewer rows at its top.")
    header, data = table[:count], table[count:]
    notice = _check_titles(titles, table, count, delimiter)
    if overrides.skip_rows is None and overrides.header is None:
        _check_no_later_header(table[max(count - 1, 0) :], size)

    width = _width(header, data, size, hints)
    if header:
        start = header[0].line
    elif titles or width == 1:
        start = table[0].line
    # Where the last column can be empty, one more separator may be a row that has slipped.
    can_slip = any(len(row.shape) < width for row in data)
    return Layout(
        start=start,
        body=header[-1].next_line if header else start,
        header=[(row.cells + [""] * width)[:width] for row in header],
        width=width,
        padded_width=size.cells if can_slip else None,
        has_index=width > 1 and _has_index(header, data),
        notice=notice,
    )


def _split_comments(
    rows: list[Row], delimiter: str, overrides: Overrides, hints: ReadHints
) -> tuple[list[Row], list[Row]]:
    """The opening comments, and the other rows. A header or a row may start with `#` too."""
    first = next((index for index, row in enumerate(rows) if not row.is_comment), len(rows))
    if not first:
        return [], rows
    size = _usual_size(rows[first:] or rows[-1:])
    if size.cells > 1:
        is_headless = first == len(rows) or judge(rows[first:], size.filled) is not Verdict.NAMES
        while is_headless and first and _is_table_row(rows[first - 1], size, delimiter):
            first -= 1
            if NUMBER not in rows[first].shape and not has_units(rows[first]):
                break
    if first and overrides.header != 0 and first < len(rows):
        table = [_uncommented(rows[first - 1], delimiter), *rows[first:]]
        if size.fits(table[0]) and _is_commented_header(table, size, delimiter, hints):
            return rows[: first - 1], table
    return rows[:first], rows[first:]


def _is_table_row(row: Row, size: _Size, delimiter: str) -> bool:
    """Whether a line that starts with `#` is one such as `#1,5` or `#,name`."""
    is_spaced = re.match(r" *#+ +(?!of\b)", row.source) is not None
    is_prose = is_spaced and (
        delimiter == WHITESPACE or NUMBER not in row.shape or ", " in row.source
    )
    return size.fits(row) and len(row.shape) > 1 and not is_prose


def _uncommented(row: Row, delimiter: str) -> Row:
    if delimiter == WHITESPACE and not row.cells[0].strip("#"):
        return replace(row, cells=row.cells[1:] or [""], shape=row.shape[1:] or EMPTY)
    return replace(row, cells=[row.cells[0].lstrip("# "), *row.cells[1:]])


def _is_commented_header(table: list[Row], size: _Size, delimiter: str, hints: ReadHints) -> bool:
    """NumPy writes its header as a comment. Words that are parted by spaces may be any comment."""
    row = table[0]
    if count_fitted_rows(table[:1], size.filled, hints):
        return True
    are_words = len(row.shape) > 2 and not any(" " in cell for cell in row.texts(TEXT))
    is_prose = delimiter == WHITESPACE or (", " in row.source and not are_words)
    is_list = not is_prose and set(row.shape) == {TEXT}
    return is_list and len(row.shape) > 1 and judge(table[1:], size.filled) is Verdict.DATA


def _usual_size(rows: Sequence[Row]) -> _Size:
    everywhere = Counter(len(row.cells) for row in rows)
    in_data = Counter(len(row.cells) for row in rows if NUMBER in row.shape or GAP in row.shape)
    cells = max(everywhere, key=lambda count: (in_data[count], everywhere[count], count))
    return _Size(cells, max(len(row.shape) for row in rows if len(row.cells) == cells))


def _with_row_names(rows: list[Row], size: _Size) -> list[Row]:
    """R gives its row names no header cell. It shows by quoting them, and not its numbers."""
    header, data = rows[0], rows[1:]
    is_from_r = (
        len(header.cells) == size.cells - 1
        and set(header.shape) == {TEXT}
        and header.source.count('"') >= 2 * len(header.cells)
        and len({row.cells[0] for row in data}) == len(data)
        and all(row.source[0] == '"' and row.source.count('"') < 2 * size.cells for row in data)
        and (size.cells > 2 or all(row.cells[0].isdigit() for row in data))
    )
    if not is_from_r:
        return rows
    return [replace(header, cells=["", *header.cells], shape=EMPTY + header.shape), *data]


def _count_titles(rows: list[Row], size: _Size, overrides: Overrides, hints: ReadHints) -> int:
    """The rows that are not as wide as the table, and those that look like titles over a header."""
    first = next(index for index, row in enumerate(rows) if size.fits(row))
    if overrides.header == 0:
        return first
    for index in range(first, min(len(rows), first + _MOST_TITLES)):
        row, table = rows[index], list(filter(size.fits, rows[index:]))
        if not size.fits(row):
            continue
        if count_fitted_rows(table, size.filled, hints):
            return index
        if not _looks_like_title(rows[index:], size, is_stacked=(overrides.header or 0) > 1):
            is_header = index > first and judge(table, size.filled) is not Verdict.DATA
            return index if is_header else first
    return first


def _looks_like_title(rows: list[Row], size: _Size, is_stacked: bool) -> bool:
    """Whether the first row, though as wide as the table, is a title that a spreadsheet padded."""
    row = rows[0]
    if len(rows) < 2:
        return False
    is_set_off = rows[1].line > row.next_line
    if size.filled == 1:
        return is_set_off and row.shape == TEXT and rows[1].shape == TEXT
    if is_stacked and not is_set_off:
        return False
    is_sentence = all(cell.startswith(" ") for cell in row.cells[1 : len(row.shape)])
    if row.shape[0] == TEXT and is_sentence and not rows[1].cells[-1].startswith(" "):
        return True
    if row.shape.strip() == TEXT and (is_set_off or row.shape == TEXT):
        return True
    is_entry = row.shape[0] == TEXT and len(row.shape) == 2  # as in "Updated,2024-01-01"
    return is_entry and size.filled > (2 if is_set_off else 3) and EMPTY not in row.shape


def _check_titles(
    titles: list[Row], table: list[Row], header: int, delimiter: str
) -> Notice | None:
    """Refuse to skip a line that may belong to the table."""
    for row in titles:
        numbers = row.shape.count(NUMBER)
        if header:
            is_prose = delimiter == WHITESPACE and row.shape[0] == TEXT
            is_sure = is_prose or (numbers < 2 and (row.shape[0] != NUMBER or len(row.shape) == 1))
        else:
            is_set_off = table[0].line > titles[-1].next_line
            is_words = " " in row.source or len(table[0].shape) > 2
            is_foreign = is_words and table[0].shape.startswith(NUMBER * 2)
            is_alone = row.shape == TEXT or (delimiter == WHITESPACE and not numbers)
            is_sure = is_alone and (is_set_off or (is_foreign and delimiter != WHITESPACE))
        if not is_sure:
            raise InvalidData(
                f"Line {row.line + 1:,}, {quoted(row.source)}, has {len(row.cells):,} cells, but "
                f"the row in line {table[0].line + 1:,} has {len(table[0].cells):,}. Mend it or, "
                f"if the table starts there, set `skip_rows` to {table[0].line}. "
                f"If the cells are not parted by {delimiter!r}, set `delimiter`."
            )
    with_numbers = [row for row in titles if row.shape == TEXT + NUMBER]
    if len(with_numbers) < 2 or delimiter == WHITESPACE:
        return None
    return Notice(
        "lines_skipped",
        f"The lines above line {table[0].line + 1:,}, such as {quoted(with_numbers[0].source)}, "
        "were skipped as titles. If they are data, send them as a table of their own.",
    )


def _check_no_later_header(rows: list[Row], size: _Size) -> None:
    """Names below a blank line: then the rows above may be notes that are as wide as the table."""
    for index, (above, row) in enumerate(pairwise(rows[:_MOST_TITLES]), 1):
        if row.line == above.next_line or set(row.shape) != {TEXT} or not size.fits(row):
            continue
        has_data = any(NUMBER in below.shape for below in rows[index:])
        if has_data and judge(rows[index:], size.filled) is Verdict.NAMES:
            raise InvalidData(
                f"Line {row.line + 1:,}, {quoted(row.source)}, may be a row with text in it, or "
                f"the table's header. If it is the header, set `skip_rows` to {row.line}."
            )


def _width(header: list[Row], data: list[Row], size: _Size, hints: ReadHints) -> int:
    """The number of columns, to which trailing separators add none."""
    width = max(len(row.shape) for row in [*header, *data] if size.fits(row) or row in header)
    if header:
        return min(width, max(len(row.cells) for row in header))
    # A last column may just be missing in every row of this call.
    return len(hints.fitted_names) if width < len(hints.fitted_names) <= size.cells else width


def _has_index(header: list[Row], data: list[Row]) -> bool:
    if not header or any(row.cells[0].strip() not in ("", "Unnamed: 0") for row in header):
        return False
    labels = [row.cells[0].strip() for row in data if len(row.cells) > 1]
    if not all(re.fullmatch(r"-?[0-9]{1,18}", label) for label in labels):
        return False
    return all(int(before) < int(after) for before, after in pairwise(labels))
