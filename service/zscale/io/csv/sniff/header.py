"""Detects how many rows at the top of a table are its header, and makes column names of them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from itertools import pairwise

from zscale.errors import InvalidData, quoted
from zscale.io.batch import normalized_name
from zscale.io.csv.sniff.sample import EMPTY, MISSING_WORD, NUMBER, TEXT, SampleRow
from zscale.io.source import ReadHints

_MAX_HEADER_ROWS = 4
_MANY_WORDS = 3  # this many different words above numeric columns mean a header
_YEARS = range(1800, 2101)
_INTEGER = re.compile(r"[0-9]{1,9}")
_AMOUNT = re.compile(r"[<>~$€£¥(] ?[-+]?[0-9.,]+\)?|[-+]?[0-9.,]+ ?[%$€£¥]|#[A-Z/0]+[!?]")
_NUMBER_PARTS = re.compile(r"(?<=\d)[kKMB]\b|[\d\s.,'()+\u2212-]")
_NAME_OR_MISSING = re.compile(r"Na|ND|None")  # sodium, North Dakota, an answer in a survey
_UNIT = re.compile(
    r"[(\[].*[)\]]|[%°$€£¥].{0,2}|[kcmnµμ]?[gmsl](?:[2²3³]|/\w{1,3})?|[kM]?(?:Wh?|Hz|J)|[hkM]?Pa"
    r"|yr|mo|dy|hr?|mi?n|sec|years?|days?|K|m?[VA]|ppm|ppb|deg ?[CFT]?|ft|lbs?"
    r"|count|pcs|units?|EUR|USD|GBP|CHF",
    re.IGNORECASE,
)
_FURTHER_ROW = ("a further row of the header, or data", "`header` to the number of its rows")

_LONG_SERIES = 8  # this many numbers are not in order by chance
_ROWS_FOR_A_RANGE = 5
_ROWS_FOR_A_STYLE = 3


class RowRole(Enum):
    """What a row at the top of a table is taken to be."""

    NAMES = auto()
    DATA = auto()
    AMBIGUOUS = auto()


def count_header_rows(rows: Sequence[SampleRow], width: int, hints: ReadHints) -> int:
    """How many of a table's first rows are its header. Refuses a row that may also be data."""
    fitted_header_rows = (hints.fitted_source or {}).get("header")
    if fitted := count_fitted_rows(rows, width, hints):
        below = rows[fitted:]
        if below and NUMBER not in below[0].kinds and has_units(below[0]):  # the fit had none
            fitted += _continues_header(rows[fitted - 1], below, width)
        is_as_fitted = fitted == fitted_header_rows
        return fitted if is_as_fitted else max(fitted, _count_pandas_header_rows(rows, width))
    role = classify_first_row(rows, width)
    if role is RowRole.DATA and _may_be_names(rows[0], rows[1:]):
        role = RowRole.AMBIGUOUS
    if hints.declares_header:
        role = RowRole.NAMES
    expects_no_header = fitted_header_rows == 0 or hints.declares_header is False
    if role is RowRole.DATA or (role is RowRole.AMBIGUOUS and expects_no_header):
        return 0
    if role is RowRole.AMBIGUOUS:
        raise _ambiguous_row_error(
            rows[0], "a header or a row of data", "`header` to true or false"
        )
    if count := _count_pandas_header_rows(rows, width):
        return count
    count = 1
    while count < _MAX_HEADER_ROWS and _continues_header(rows[count - 1], rows[count:], width):
        count += 1
    return count


def count_fitted_rows(rows: Sequence[SampleRow], width: int, hints: ReadHints) -> int:
    """How many first rows make a header that has all the fit's names, or only such names; or 0."""
    fitted = {normalized_name(name) for name in hints.fitted_names}
    for count in range(1, min(len(rows), _MAX_HEADER_ROWS) + 1 if fitted else 0):
        header = [row.cells for row in rows[:count]]
        names = {normalized_name(name) for name in column_names(header, width)}
        # Names made up for empty cells, such as x0, may be those of the fit by chance.
        written = {normalized_name(cell) for cell in header[0]} if count == 1 else names
        if (fitted <= names or names <= fitted) and written & fitted:
            return count
    return 0


def has_units(row: SampleRow) -> bool:
    """Whether at least half of a row's text cells are units, such as `kg` or `(m/s)`."""
    return _are_units(row.texts(TEXT))


def classify_first_row(rows: Sequence[SampleRow], width: int) -> RowRole:
    """Whether the first of these rows is names or data, judged by the columns below it."""
    row, below = _with_styled_names(rows[0], rows[1:]), rows[1:]
    numeric = _numeric_columns(below, width)
    labels = [row.cells[column].strip() for column in numeric if row.kind(column) == TEXT]
    if NUMBER in row.kinds:
        role = _classify_row_with_numbers(row, below, has_labels=bool(labels))
        return (
            RowRole.AMBIGUOUS
            if role is RowRole.DATA and may_be_numeric_header(row, below)
            else role
        )
    if labels:
        may_be_remarks = len(set(labels)) < _MANY_WORDS and _text_recurs_in_data(
            row, below, numeric
        )
        is_doubtful = may_be_remarks or all(map(_AMOUNT.fullmatch, labels))
        return RowRole.AMBIGUOUS if is_doubtful else RowRole.NAMES
    # Text over a column of nothing but missing values is its name.
    unfilled = (
        c for c in range(width) if all(other.kind(c) in MISSING_WORD + EMPTY for other in below)
    )
    if below and any(row.kind(column) == TEXT for column in unfilled):
        return RowRole.NAMES
    return RowRole.DATA if numeric or MISSING_WORD in row.kinds else RowRole.NAMES


def may_be_numeric_header(row: SampleRow, below: Sequence[SampleRow]) -> bool:
    """Whether a first row of numbers differs enough from the rows below to be column names."""
    if not below:
        return False
    if row.cells == ["0"]:  # what pandas calls a series without a name; it writes zero as 0.0
        return len(below) >= _ROWS_FOR_A_STYLE and all("." in other.source for other in below)
    if len(below) > 1 and is_over_row_numbers(row, below):
        return True
    numbers = _values(row.texts(NUMBER))
    if len(numbers) < 3 or not _is_ordered(numbers):
        return False
    if has_empty_corner(row, below) and below[0].kind(0) == TEXT:
        return True
    lower = (_values(_cells_under(row, [other])) for other in below)
    if (
        len(numbers) >= _LONG_SERIES
        and _is_evenly_spaced(numbers)
        and not any(map(_is_ordered, lower))
    ):
        return True
    return len(below) >= _ROWS_FOR_A_RANGE and _is_far_outside(
        numbers, _values(_cells_under(row, below))
    )


def has_empty_corner(row: SampleRow, below: Sequence[SampleRow]) -> bool:
    """Whether only the row's first cell is empty, above a column that is filled in every row."""
    is_labelled = bool(below) and all(other.kind(0) != EMPTY for other in below)
    return row.kinds[0] == EMPTY and EMPTY not in row.kinds[1:] and is_labelled


def is_over_row_numbers(row: SampleRow, below: Sequence[SampleRow]) -> bool:
    """Whether the row's first cell is empty, above 0, 1, 2 and so on, as pandas writes."""
    labels = [other.cells[0].strip() for other in below]
    return row.kinds[0] == EMPTY and bool(below) and labels == list(map(str, range(len(below))))


def repeats_a_series(row: SampleRow) -> bool:
    """Whether its numbers are the same few over and over, as in `1,2,1,2`."""
    numbers = row.texts(NUMBER)
    series = list(dict.fromkeys(numbers))
    return 1 < len(series) < len(numbers) and numbers == series * (len(numbers) // len(series))


def column_names(header: Sequence[Sequence[str]], width: int) -> tuple[str, ...]:
    """A unique name for each column.

    The cells of several header rows are joined with `/`. A column without a name gets one such as
    `x2`, and a second `a` becomes `a.1`.
    """
    levels = [[cell.strip() for cell in row[:width]] + [""] * (width - len(row)) for row in header]
    for upper, lower in zip(levels[-2::-1], levels[::-1], strict=False):
        _fill_merged_cells(upper, lower)
    joined = ["/".join(filter(None, parts)) for parts in zip(*levels, strict=True)]

    names, written = [], set(joined)
    seen = {""}
    repeats: Counter[str] = Counter()
    for column, label in enumerate(joined):
        name = stem = label or f"x{column}"
        if label in seen:
            while name in written:
                repeats[stem] += 1
                name = f"{stem}.{repeats[stem]}"
            written.add(name)
        seen.add(label)
        names.append(name)
    return tuple(names)


def _count_pandas_header_rows(rows: Sequence[SampleRow], width: int) -> int:
    """How many rows a pandas header has whose last row names only the index; else 0."""
    count = next((i for i, row in enumerate(rows) if len(row.kinds) < width), 0)
    if not 2 <= count < min(_MAX_HEADER_ROWS, len(rows) - 1) or set(rows[count].kinds) != {TEXT}:
        return 0
    levels, name, data = rows[:count], rows[count], rows[count + 1 :]
    if any(row.kinds == name.kinds for row in data):  # headings of sections, or missing values
        return 0
    if all(level.kinds.startswith(EMPTY * len(name.kinds)) for level in levels):
        return count + 1
    # The first cells may name the header's levels. Then a word above dates or numbers is the
    # index's name, and not the label of a row.
    are_words = all(set(row.kinds) == {TEXT} for row in levels) and name.cells[0].isalpha()
    is_over_data = all(row.cells[0][:1].isdigit() for row in data) and NUMBER in data[0].kinds
    return count + 1 if are_words and is_over_data else 0


def _with_styled_names(row: SampleRow, below: Sequence[SampleRow]) -> SampleRow:
    """The row, with a cell such as `10 kg` as text if the numbers below it lack that unit."""
    kinds = list(row.kinds)
    for column in row.styled:
        units = {_unit(other.cells[column]) for other in below if other.kind(column) == NUMBER}
        if units and _unit(row.cells[column]) not in units:
            kinds[column] = TEXT
    return replace(row, kinds="".join(kinds))


def _unit(cell: str) -> str:
    return _NUMBER_PARTS.sub("", cell)


def _may_be_names(row: SampleRow, below: Sequence[SampleRow]) -> bool:
    """Whether a row with no plain number has a cell such as `5K` or `ND`, and none below has."""
    if row.kinds.count(NUMBER) > len(row.styled):
        return False
    if row.styled:
        return not any(column in other.styled for other in below for column in row.styled)
    words = set(filter(_NAME_OR_MISSING.fullmatch, row.texts(MISSING_WORD)))
    return bool(words) and all(words.isdisjoint(other.texts(MISSING_WORD)) for other in below)


def _are_units(labels: Sequence[str]) -> bool:
    return 2 * sum(bool(_UNIT.fullmatch(label)) for label in labels) >= len(labels)


def _numeric_columns(rows: Sequence[SampleRow], width: int) -> list[int]:
    """The columns with mostly numbers, from their first number on."""
    all_kinds = "".join(row.kinds[:width].ljust(width) for row in rows)
    columns = (
        all_kinds[column::width].lstrip(TEXT + MISSING_WORD + EMPTY) for column in range(width)
    )
    return [
        i for i, kinds in enumerate(columns) if kinds.count(NUMBER) >= max(kinds.count(TEXT), 1)
    ]


def _text_recurs_in_data(row: SampleRow, below: Sequence[SampleRow], numeric: list[int]) -> bool:
    """Whether the text columns of a row hold values that rows of data have too."""
    others = {c for c, kind in enumerate(row.kinds) if kind == TEXT} - set(numeric)
    data = [other for other in below if NUMBER in other.kinds]
    return bool(others) and all(
        any(other.cells[column : column + 1] == [row.cells[column]] for other in data)
        for column in others
    )


def _classify_row_with_numbers(
    row: SampleRow, below: Sequence[SampleRow], has_labels: bool
) -> RowRole:
    """A row with numbers is a header only if they are years or 0, 1, 2, unlike the rows below.

    `has_labels` says that the row also has text above a numeric column.
    """
    numbers = _integers(row)
    if not numbers:
        return RowRole.AMBIGUOUS if has_labels else RowRole.DATA
    columns = [column for column, kind in enumerate(row.kinds) if kind == NUMBER]
    lower = [other.cells[c].strip() for other in below for c in columns if other.kind(c) == NUMBER]
    steps = {after - before for before, after in pairwise(numbers)}
    if all(number in _YEARS for number in numbers):
        role = _classify_row_of_years(row, steps, lower, has_labels)
    elif steps <= {1} and numbers[0] == 0 and (has_labels or is_over_row_numbers(row, below)):
        role = RowRole.NAMES if len(numbers) > 1 or not has_labels else RowRole.AMBIGUOUS
    else:
        are_positions = steps == {1} and numbers[0] == 0
        is_scale = len(steps) == 1 and 0 not in steps and len(numbers) + (TEXT in row.kinds) > 3
        has_fractions = bool(lower) and sum(map(str.isdigit, lower)) < len(lower) / 2
        has_fractions = has_fractions and any("." in cell or "," in cell for cell in lower)
        is_doubtful = (are_positions or is_scale) and has_fractions
        is_doubtful |= (
            are_positions and len(numbers) > 2 and bool(below) and not _is_evenly_stepped(below[0])
        )
        role = RowRole.AMBIGUOUS if is_doubtful else RowRole.DATA
    return RowRole.AMBIGUOUS if has_labels and role is RowRole.DATA else role


def _classify_row_of_years(
    row: SampleRow, steps: set[int], lower: list[str], has_labels: bool
) -> RowRole:
    """Classify a row whose numbers could all be years.

    `steps` are the differences between neighbours, and `lower` the numbers in the rows below.
    """
    count = row.kinds.count(NUMBER)
    is_series = all(0 < step <= 10 for step in steps) or all(-10 <= step < 0 for step in steps)
    if not is_series:
        return RowRole.DATA
    if has_labels:
        return RowRole.NAMES
    # Amounts can look like years, so the cells below must be far from them.
    near = sum(bool(re.fullmatch(r"[12][0-9]{3}(?:[.,][0-9]*)?", cell)) for cell in lower)
    is_unlike = bool(lower) and near < len(lower) / 2
    is_yearly = steps in ({1}, {-1})
    if count > 2 and is_yearly and (is_unlike or count > 5):
        return RowRole.NAMES
    if is_unlike and count > 1 and row.kinds[0] != NUMBER and (is_yearly or count > 2):
        return RowRole.NAMES
    if is_unlike and (count > 1 or (count == row.kinds.strip(TEXT).count(NUMBER) and not near)):
        is_lone_column = len(row.kinds) == 1
        return RowRole.DATA if is_lone_column else RowRole.AMBIGUOUS
    return RowRole.AMBIGUOUS if is_yearly and row.kinds[0] == TEXT else RowRole.DATA


def _integers(row: SampleRow) -> list[int]:
    """The numbers of a row, if all of them are plain integers."""
    numbers = row.texts(NUMBER)
    return [int(number) for number in numbers] if all(map(_INTEGER.fullmatch, numbers)) else []


def _is_evenly_stepped(row: SampleRow) -> bool:
    """Whether the row's numbers are integers with one constant difference, as in `3,4,5`."""
    return len({after - before for before, after in pairwise(_integers(row))}) == 1


def _continues_header(above: SampleRow, rows: Sequence[SampleRow], width: int) -> bool:
    """Whether the first of `rows` is a further row of the header, such as one of units."""
    if len(rows) < 2 or len(rows[0].kinds) > width:
        return False
    row, numeric = rows[0], _numeric_columns(rows[1:], width)
    labels = [row.cells[column].strip() for column in numeric if row.kind(column) == TEXT]
    upper = [cell.strip() for cell in above.cells[1:width]]
    is_spanning = not all(upper) or len({above.cells[0].strip(), *upper}) < width
    if NUMBER in row.kinds:
        return is_spanning and _is_numeric_header_level(above, rows, width)
    if not labels or classify_first_row(rows, width) is not RowRole.NAMES:
        return False
    if is_spanning and len(labels) == len(numeric):
        return True
    if _are_units(labels):
        return True
    if width == 1:
        raise _ambiguous_row_error(
            row, "the header, under a title, or a cell", "`skip_rows` or `header`"
        )
    if len(set(labels)) == 1:
        return False  # one word, such as "unknown", where numbers belong
    if row.kinds.count(TEXT) == len(labels):  # and nothing in the text columns
        return True
    raise _ambiguous_row_error(row, *_FURTHER_ROW)


def _is_numeric_header_level(above: SampleRow, rows: Sequence[SampleRow], width: int) -> bool:
    """Whether the first of `rows` holds names such as years, under merged or repeated cells."""
    row, below = rows[0], rows[1:]
    if classify_first_row(rows, width) is RowRole.NAMES:
        return True
    is_cornered = has_empty_corner(row, [other for other in below if NUMBER in other.kinds])
    repeats = repeats_a_series(row) and not repeats_a_series(below[0])
    if is_cornered and (repeats or above.kinds[0] == EMPTY):
        return True
    if is_cornered or repeats:
        raise _ambiguous_row_error(row, *_FURTHER_ROW)
    return False


def _ambiguous_row_error(row: SampleRow, readings: str, remedy: str) -> InvalidData:
    return InvalidData(
        f"Line {row.line + 1:,}, {quoted(row.source)}, may be {readings}. Set {remedy}."
    )


def _cells_under(row: SampleRow, below: Sequence[SampleRow]) -> list[str]:
    columns = [column for column, kind in enumerate(row.kinds) if kind == NUMBER]
    return [other.cells[c] for other in below for c in columns if other.kind(c) == NUMBER]


def _values(cells: Iterable[str]) -> list[float]:
    """Rough values, for comparing before the decimal mark is known. Empty if any won't parse."""
    with suppress(ValueError):
        return [float(cell.replace(",", ".")) for cell in cells]
    return []


def _is_ordered(values: list[float]) -> bool:
    pairs = list(pairwise(values))
    return all(left < right for left, right in pairs) or all(left > right for left, right in pairs)


def _is_evenly_spaced(values: list[float]) -> bool:
    steps = [abs(right - left) for left, right in pairwise(values)]
    return max(steps) <= 2 * min(steps)


def _is_far_outside(numbers: list[float], others: list[float]) -> bool:
    """Whether `own` lies outside the range of `others`, by more than twice that range's width."""
    if not others:
        return False
    low, high = min(others), max(others)
    return max(min(numbers) - high, low - max(numbers)) > 2 * (high - low) > 0


def _fill_merged_cells(upper: list[str], lower: list[str]) -> None:
    """Repeat a merged cell over its columns: a spreadsheet saves it only in the first."""
    for column in range(1, len(upper)):
        if not upper[column] and lower[column] and lower[column - 1]:
            upper[column] = upper[column - 1]
