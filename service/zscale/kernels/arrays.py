"""Describing NumPy arrays to the kernel, and the checks that make that safe."""

import math
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.kernels import library

Floats = NDArray[np.float64]

_TYPES = {
    np.dtype(name): code
    for code, name in enumerate(("f8", "f4", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"))
}
_TYPES[np.dtype(np.bool_)] = _TYPES[np.dtype(np.uint8)]
_ARRAY = struct.Struct("P7q")


class View:
    """An array shaped `[samples, ..., width]`, as the `Array` of arrays.h.

    It is read where it lies. Only an unusual type, alignment or order of axes takes a copy.
    """

    __slots__ = ("array", "packed", "rows", "width")

    def __init__(self, array: NDArray[Any]) -> None:
        if array.dtype not in _TYPES or not array.flags.aligned:
            array = array.astype(np.float64)
        if array.ndim == 2:
            (length, width), (row_stride, column_stride) = array.shape, array.strides
            samples, sample_stride = 1, 0
        else:
            array = with_three_axes(array)
            samples, length, width = array.shape
            sample_stride, row_stride, column_stride = array.strides
            if length == 1:
                samples, length, row_stride = 1, samples, sample_stride
            elif sample_stride == length * row_stride:
                samples, length = 1, samples * length
        self.array, self.rows, self.width = array, samples * length, width
        data, code = array.ctypes.data, _TYPES[array.dtype]
        self.packed = _ARRAY.pack(
            data, code, samples, length, width, sample_stride, row_stride, column_stride
        )


def with_three_axes(array: NDArray[Any]) -> NDArray[Any]:
    """The array as `[samples, values per sample, width]`."""
    samples, *middle, width = array.shape
    return array.reshape(samples, math.prod(middle), width)


def count_true(flags: NDArray[np.bool_]) -> NDArray[np.int64]:
    """The number of true values in each column of a table."""
    if flags.ndim != 2 or flags.dtype != np.bool_:
        raise ValueError("The kernel needs a table of booleans.")
    counts = np.zeros(flags.shape[1], np.int64)
    library.kernel.count_true(View(flags).packed, counts.ctypes.data)
    return counts


def address(array: Floats, shape: tuple[int, ...], *, written: bool = False) -> int:
    """The address of a float64 array in C order, which must have this shape."""
    flags = array.flags
    is_usable = flags.c_contiguous and flags.aligned and (flags.writeable or not written)
    if array.shape != shape or array.dtype != np.float64 or not is_usable:
        raise ValueError(f"The kernel needs a contiguous float64 array of the shape {shape}.")
    return array.ctypes.data


def contiguous(array: NDArray[Any]) -> Floats:
    """The array as `address` needs it. This is a copy only if it has to be."""
    array = np.asarray(array, np.float64, order="C")
    return array if array.flags.aligned else array.copy()


def checked_indices(indices: Any, count: int, limit: int) -> NDArray[np.int64]:
    """`count` indices as contiguous integers, each of which must be below `limit`."""
    checked = np.array(indices, np.int64)  # a copy, which no other thread can change
    if checked.shape != (count,) or (count and checked.view(np.uint64).max() >= limit):
        raise IndexError(f"The kernel needs {count} indices from 0 to {limit - 1}.")
    return checked
