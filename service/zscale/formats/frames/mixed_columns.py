"""Converts a column of mixed Python values to an Arrow array without changing any cell's type."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from zscale.formats.python.plain_values import portable

_TYPES = {str: pa.large_string(), float: pa.float64(), int: pa.int64(), bool: pa.bool_()}


def from_cells(cells: Sequence[Any]) -> pa.Array:
    """An Arrow array of these cells; a union array if their types differ.

    `pa.array` alone would refuse text among numbers, and read True among floats as 1.0.
    """
    if len(set(map(type, cells)) - {type(None)}) <= 1:
        with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
            return pa.array(cells)
    kinds, members = list(_TYPES), [list[Any]() for _ in _TYPES]
    codes, offsets = np.empty(len(cells), np.int8), np.empty(len(cells), np.int32)
    for row, cell in enumerate(map(_storable, cells)):
        code = kinds.index(float if cell is None else type(cell))
        codes[row], offsets[row] = code, len(members[code])
        members[code].append(cell)
    children = list(map(pa.array, members, _TYPES.values()))
    return pa.UnionArray.from_dense(pa.array(codes), pa.array(offsets), children)


def _storable(cell: Any) -> Any:
    """A cell as a value that Arrow can hold: valid Unicode, a float, a bool or an int64."""
    cell = portable(cell)
    if isinstance(cell, str):
        return cell.encode(errors="backslashreplace").decode()
    return str(cell) if isinstance(cell, int) and not -(2**63) <= cell < 2**63 else cell
