"""Describing NumPy arrays to the kernel, and the checks that make that safe."""

import math
import struct
from collections.abc import Sequence
from ctypes import addressof, c_char
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from zscale.kernels import library

Floats = NDArray[np.float64]

_TYPES = {
    np.dtype(name): code
    for code, name in enumerate(("f8", "f4", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"))
}
_TYPES[np.dtype(np.bool_)] = _TYPES[np.dtype(np.uint8)]
_ARRAY = struct.Struct("P7qP")


class Columns:
    """A table whose columns lie apart, as in Arrow. The kernel reads it without joining them.

    It can be sliced by rows and asked for columns like the array that `joined` makes of it.
    """

    ndim = 2

    def __init__(self, arrays: Sequence[NDArray[Any]], rows: int) -> None:
        """`arrays` has one axis of `rows` numbers for each column."""
        self.arrays, self.shape, self.size = arrays, (rows, len(arrays)), rows * len(arrays)
        dtypes = {array.dtype for array in arrays}
        self.dtype: np.dtype[Any] = dtypes.pop() if len(dtypes) == 1 else np.dtype(np.float64)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: slice | tuple[Any, Any]) -> Any:
        """`table[rows]` is `Columns` again. `table[..., columns]` is an array."""
        if isinstance(key, slice):
            rows = len(range(len(self))[key])
            return Columns([array[key] for array in self.arrays], rows)
        rows, columns = key
        if isinstance(columns, slice):
            return self.joined[key]
        chosen = [self.arrays[column] for column in np.ravel(columns).tolist()]
        if np.ndim(columns):
            return self._join(chosen)[rows]
        return chosen[0][rows] if chosen[0].dtype == self.dtype else self._join(chosen)[rows, 0]

    @cached_property
    def joined(self) -> NDArray[Any]:
        """A copy in one array, in which each column is contiguous."""
        return self._join(self.arrays)

    @np.errstate(invalid="ignore")  # a signalling NaN is missing like any other
    def _join(self, arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
        # Columns a power of two apart would share cache lines, and transpose several times slower.
        rows = len(self)
        values = np.empty((len(arrays), rows | 8 if rows >= 64 else rows), self.dtype)[:, :rows].T
        for index, array in enumerate(arrays):
            values[:, index] = array
        return values


Values: TypeAlias = NDArray[Any] | Columns


def as_array(values: Values) -> NDArray[Any]:
    """The values in one array, which takes a copy only of `Columns`."""
    return values.joined if isinstance(values, Columns) else values


class View:
    """An array shaped `[samples, ..., width]`, as the `Array` of arrays.h.

    It is read where it lies. Only an unusual type, alignment or order of axes takes a copy.
    """

    __slots__ = ("_columns", "array", "packed", "rows", "width")

    array: Values

    def __init__(self, values: Values) -> None:
        if isinstance(values, Columns):
            self._describe_columns(values)
        else:
            self._describe_array(_readable(values))

    def _describe_columns(self, table: Columns) -> None:
        self.rows, self.width = rows, width = table.shape
        arrays = [_readable(array) for array in table.arrays]
        if any(array.shape != (rows,) for array in arrays):
            raise ValueError(f"The kernel needs {rows} values in each column.")
        # These are the structs `Column`. Every supported platform has pointers of 64 bits.
        fields = [(array.ctypes.data, _TYPES[array.dtype], *array.strides) for array in arrays]
        self.array, self._columns = Columns(arrays, rows), np.array(fields, np.int64)
        self.packed = _ARRAY.pack(0, 0, 1, rows, width, 0, 0, 0, self._columns.ctypes.data)

    def _describe_array(self, array: NDArray[Any]) -> None:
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
        data, code = pointer(array), _TYPES[array.dtype]
        self.packed = _ARRAY.pack(
            data, code, samples, length, width, sample_stride, row_stride, column_stride, 0
        )


def pointer(array: NDArray[Any]) -> int:
    """The address of an array's first value."""
    try:
        return addressof(c_char.from_buffer(array))  # type: ignore[arg-type]
    except (TypeError, ValueError):  # it is read-only, not contiguous or empty
        return array.ctypes.data  # several times as slow, which a single row would feel


def is_read_in_place(values: Values) -> bool:
    """Whether the kernel has these values' type, so that a `View` need not convert them."""
    return values.dtype in _TYPES


def _readable(array: NDArray[Any]) -> NDArray[Any]:
    return array if array.dtype in _TYPES and array.flags.aligned else array.astype(np.float64)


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
