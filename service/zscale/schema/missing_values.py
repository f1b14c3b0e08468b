"""`missing_values`: cells that mean "missing", compared in their column's own type.

Each such value, as -999 or "n/a", is a sentinel.
"""

import math
import re
from collections.abc import Collection, Sequence
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.io.array_batch import NUMBER_PATTERN
from zscale.io.batch import Batch, CellKind, Numbers

Sentinel = int | float | str
MissingValues = list[Sentinel] | dict[str, list[Sentinel]]

_NUMBER = re.compile(rf"{NUMBER_PATTERN}|[+-]?inf(?:inity)?", re.IGNORECASE)
_INTEGER = re.compile(r"\s*[+-]?[0-9]{1,40}\s*")
_LARGEST_EXACT = 2**53
_PRINTED_DIGITS = (17, 15, 9)  # all; those of R and spreadsheets; those that a float32 needs


def missing_texts(sentinels: MissingValues | None) -> frozenset[str]:
    """The sentinels that are text, which a CSV reader must not take for a header."""
    lists = sentinels.values() if isinstance(sentinels, dict) else [sentinels or []]
    return frozenset(item for items in lists for item in items if isinstance(item, str))


def for_columns(sentinels: MissingValues | None, columns: Collection[str]) -> MissingValues | None:
    """The sentinels that concern these columns, without the empty lists."""
    if not isinstance(sentinels, dict):
        return sentinels or None
    return {name: items for name, items in sentinels.items() if items and name in columns} or None


def are_all_real(sentinels: MissingValues | None, column: str) -> bool:
    """Whether an empty list says that a column's values are real, even if they look like codes."""
    return (sentinels.get(column) if isinstance(sentinels, dict) else sentinels) == []


def lists_nothing(sentinels: MissingValues | None) -> bool:
    """Whether the option has only empty lists, which change no result."""
    return not any(sentinels.values()) if isinstance(sentinels, dict) else not sentinels


def numbers_among(sentinels: list[Sentinel]) -> list[int | float]:
    """The sentinels that are numbers or spell one, and what each becomes by way of float32."""
    numbers = [number for number in map(_as_number, sentinels) if number is not None]
    return list(dict.fromkeys(chain(numbers, *map(_through_float32, numbers))))


@np.errstate(over="ignore")
def _through_float32(number: int | float) -> list[float]:
    """For -9.99, the float32 -9.989999771118164, also as it is printed with fewer digits.

    Nothing for 99999999, since float32 makes it another number, 1e8.
    """
    narrow = np.float32(number)
    if float(narrow) == number or float(str(narrow)) != number:
        return []
    return [float(f"{float(narrow):.{digits}g}") for digits in _PRINTED_DIGITS]


def with_missing_as_nan(
    numbers: Numbers,
    sentinels: MissingValues,
    batch: Batch,
    columns: Sequence[int],
    features: Sequence[str],
    valid_mask: NDArray[np.bool_] | None = None,
) -> Numbers:
    """`numbers`, read from these columns for these features, with each sentinel missing.

    Padding, where `valid_mask` is false, has to come back as it went, so it is spared.
    """
    is_sentinel = np.zeros(numbers.values.shape, np.bool_)
    if isinstance(sentinels, list):
        is_sentinel |= _matches(numbers, sentinels, batch, columns)
    else:
        for index, feature in enumerate(features):
            if of_feature := sentinels.get(feature):
                one = slice(index, index + 1)
                kinds = None if numbers.kinds is None else numbers.kinds[..., one]
                part = Numbers(numbers.values[..., one], kinds)
                is_sentinel[..., one] = _matches(part, of_feature, batch, columns[one])
    if valid_mask is not None:
        is_sentinel &= valid_mask
    if not is_sentinel.any():
        return numbers
    kinds = None if numbers.kinds is None else np.where(is_sentinel, np.uint8(0), numbers.kinds)
    return Numbers(np.where(is_sentinel, np.nan, numbers.values), kinds)


def _matches(
    numbers: Numbers, sentinels: list[Sentinel], batch: Batch, columns: Sequence[int]
) -> NDArray[np.bool_]:
    is_sentinel = np.zeros(numbers.values.shape, np.bool_)
    dtypes = batch.dtypes(columns)
    for number in numbers_among(sentinels):
        targets = {dtype: number_in_type(number, dtype) for dtype in set(dtypes)}
        equal = numbers.values == np.array([targets[dtype] for dtype in dtypes])
        if _LARGEST_EXACT <= abs(number) < math.inf:  # neighbours share one float64
            for index in _indices(equal):
                same = [_is_same_integer(cell, number) for cell in batch.cells(columns[index])]
                equal[..., index] &= np.reshape(same, equal.shape[:-1])
        is_sentinel |= equal
    words = {item.strip() for item in sentinels if isinstance(item, str)}
    if words and numbers.kinds is not None:
        for index in _indices(numbers.kinds != CellKind.PLAIN):
            cells = batch.cells(columns[index])
            same = [isinstance(cell, str) and cell.strip() in words for cell in cells]
            is_sentinel[..., index] |= np.reshape(same, is_sentinel.shape[:-1])
    return is_sentinel


def _as_number(sentinel: Sentinel) -> int | float | None:
    if not isinstance(sentinel, str):
        return sentinel
    if _INTEGER.fullmatch(sentinel):
        return int(sentinel)
    return float(sentinel) if _NUMBER.fullmatch(sentinel.strip()) else None


@np.errstate(over="ignore")
def number_in_type(number: int | float, dtype: np.dtype[Any]) -> float:
    """The number as a column of this type would hold it, or NaN, which equals nothing."""
    if dtype.kind != "f":
        return float(number)
    held = float(dtype.type(number))
    lost = (math.isinf(held) and not math.isinf(number)) or (held == 0 and number != 0)
    return math.nan if lost else held


def _is_same_integer(cell: Any, number: int | float) -> bool:
    """False only if the cell is an exact integer, and another one."""
    if isinstance(cell, str) and _INTEGER.fullmatch(cell):
        cell = int(cell)
    return not isinstance(cell, int | Decimal) or cell == number


def _indices(is_sentinel: NDArray[np.bool_]) -> list[int]:
    return np.flatnonzero(is_sentinel.any(axis=tuple(range(is_sentinel.ndim - 1)))).tolist()
