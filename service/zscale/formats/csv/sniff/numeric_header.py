"""Signs that a row of numbers is a header, such as one of wavelengths, depths or quantiles."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise

from zscale.formats.csv.sniff.sample import EMPTY, NUMBER, TEXT, SampleRow

_LONG_SERIES = 8  # this many numbers are not in order by chance
_ROWS_FOR_A_RANGE = 5
_ROWS_FOR_A_STYLE = 3


def may_be_numeric_header(row: SampleRow, below: Sequence[SampleRow]) -> bool:
    """Whether a first row of numbers differs enough from the rows below to be column names."""
    if not below:
        return False
    if row.cells == ["0"]:  # what pandas calls a series without a name; it writes zero as 0.0
        return len(below) >= _ROWS_FOR_A_STYLE and all("." in other.source for other in below)
    if len(below) > 1 and is_over_row_numbers(row, below):
        return True
    own = _values(row.texts(NUMBER))
    if len(own) < 3 or not _is_ordered(own):
        return False
    if has_empty_corner(row, below) and below[0].kind(0) == TEXT:
        return True
    lower = (_values(_cells_under(row, [other])) for other in below)
    if len(own) >= _LONG_SERIES and _is_evenly_spaced(own) and not any(map(_is_ordered, lower)):
        return True
    return len(below) >= _ROWS_FOR_A_RANGE and _is_far_outside(
        own, _values(_cells_under(row, below))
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
    own = row.texts(NUMBER)
    series = list(dict.fromkeys(own))
    return 1 < len(series) < len(own) and own == series * (len(own) // len(series))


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


def _is_far_outside(own: list[float], others: list[float]) -> bool:
    """Whether `own` lies outside the range of `others`, by more than twice that range's width."""
    if not others:
        return False
    low, high = min(others), max(others)
    return max(min(own) - high, low - max(own)) > 2 * (high - low) > 0
