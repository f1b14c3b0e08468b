"""Looks into Arrow string arrays, most of them far quicker than a regular expression."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def offsets(cells: pa.Array) -> NDArray[np.int32]:
    """Where each cell starts in `content`, and where the last one ends."""
    bounds = _bounds(cells)
    shifted: NDArray[np.int32] = bounds - bounds[0]
    return shifted


def lengths(cells: pa.Array) -> NDArray[np.int32]:
    return np.diff(_bounds(cells))


def content(cells: pa.Array) -> bytes:
    """The bytes of all cells, one after the other."""
    bounds = _bounds(cells)
    return bytes(cells.buffers()[2][bounds[0] : bounds[-1]]) if bounds[-1] else b""


def swapped(cells: pa.Array, old: str, new: str) -> pa.Array:
    """Cells, none of them null, with one ASCII character replaced by another."""
    data = content(cells).translate(bytes.maketrans(old.encode(), new.encode()))
    return pa.StringArray.from_buffers(len(cells), pa.py_buffer(offsets(cells)), pa.py_buffer(data))


def matches(cells: pa.Array, pattern: str) -> NDArray[np.bool_]:
    """Which cells consist of this pattern."""
    return as_mask(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def as_mask(booleans: pa.Array) -> NDArray[np.bool_]:
    mask: NDArray[np.bool_] = booleans.to_numpy(zero_copy_only=False)
    return mask


def _bounds(cells: pa.Array) -> NDArray[np.int32]:
    if not len(cells):
        return np.zeros(1, np.int32)
    return np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, cells.offset * 4)
