"""NumPy's npy: one array of numbers, read and written a batch at a time."""

import io
import math
import tokenize
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from zscale.errors import InvalidData, NotAcceptable, Unreadable, UnsupportedFormat
from zscale.io.array_batch import FLOAT64, ArrayBatch
from zscale.io.batch import Batch, Result
from zscale.io.results import to_array
from zscale.io.source import BATCH_BYTES, AnswerContext, ReadHints, Source
from zscale.limits import MIB, Limits

_MAX_HEADER_BYTES = 10_240
_FORTRAN_BLOCK_BYTES = 32 * MIB  # each block costs a pass over the file, so they are large
_MIN_SEEK_BYTES = 16_384  # shorter gaps are read through
_NOT_NUMBERS = {"b": "booleans", "c": "complex numbers", "M": "dates", "m": "durations"}


class NpyHeader(NamedTuple):
    """What the header of an npy file says about its array."""

    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]
    offset: int  # where the values start


def read_header(head: bytes, size: int, limits: Limits, subject: str = "The npy file") -> NpyHeader:
    """Parse the start of a file of `size` bytes, and check that the rest is what it declares."""
    stream = io.BytesIO(head[:_MAX_HEADER_BYTES])
    try:
        major, _ = npy_format.read_magic(stream)
        read = npy_format.read_array_header_1_0 if major == 1 else npy_format.read_array_header_2_0
        shape, fortran_order, dtype = read(stream)
        valid = major in (1, 2, 3) and all(type(n) is int and n >= 0 for n in shape)
    except (ValueError, TypeError, LookupError, SyntaxError, tokenize.TokenError):
        valid = False
    except (RecursionError, MemoryError, OverflowError):  # from a deeply nested header
        valid = False
    if not valid or not dtype.itemsize:
        raise Unreadable(f"{subject} has no valid header. Write it with numpy.save.")
    if dtype.hasobject:
        raise UnsupportedFormat(
            f"{subject} holds pickled objects, which are never loaded. Convert them with `astype`."
        )
    limits.check("max_rank", len(shape), "The rank of the array", "Use fewer axes")
    declared, actual = math.prod(shape) * dtype.itemsize, size - stream.tell()
    if declared != actual:
        remedy = "Send all of it" if actual < declared else "Send one array in a file"
        raise Unreadable(
            f"{subject} declares {declared:,} bytes of values, but has {actual:,}. {remedy}."
        )
    if not declared:  # its axes take no bytes here, but would as lists or names
        extent = 8 * math.prod(filter(None, shape))
        limits.check("max_whole_bytes", extent, "The extent in bytes of an empty array's axes")
    return NpyHeader(shape, fortran_order, dtype, stream.tell())


def check_numbers(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    """Refuse an array that is not of integers or floats, or that has no axis."""
    if dtype.kind == "V" and dtype.names is None:
        raise InvalidData(
            f"The array holds raw bytes ({dtype}), which is how NumPy saves types such as "
            "bfloat16. Convert it to float32 with `astype` before you save it."
        )
    if dtype.kind == "V":
        raise InvalidData(
            "The array is structured. Send a table as Parquet, Arrow or CSV, or convert it with "
            "numpy.lib.recfunctions.structured_to_unstructured."
        )
    if dtype.kind not in "fiu":
        raise InvalidData(
            f"The array holds {_NOT_NUMBERS.get(dtype.kind, 'text')} ({dtype}), which cannot be "
            "features. Convert it to integers or floats with `astype`."
        )
    if not shape:
        raise InvalidData("The array is a single number. Give it at least one axis.")


def native(array: NDArray[Any]) -> NDArray[Any]:
    """Numbers in C order and this machine's byte order, and no wider than float64."""
    dtype = array.dtype
    if dtype.isnative and dtype.itemsize <= 8:
        return np.ascontiguousarray(array)
    with np.errstate(over="ignore", invalid="ignore"):
        return np.ascontiguousarray(array, FLOAT64 if dtype.itemsize > 8 else dtype.newbyteorder())


class NpySource(Source):
    """An npy file, read a few MiB of rows at a time, in C or Fortran order."""

    def __init__(self, file: BinaryIO, header: NpyHeader) -> None:
        self._file, self._header = file, header

    def batches(self, hints: ReadHints) -> Iterator[Batch]:
        shape, fortran_order, dtype, _ = self._header
        if 0 in shape:
            yield ArrayBatch(native(np.empty(shape, dtype)))
            return
        width = math.prod(shape[1:])
        item_bytes = max(dtype.itemsize, 4)  # small integers become floats
        step = max(1, BATCH_BYTES // (width * item_bytes))
        if not fortran_order:
            for start in range(0, shape[0], step):
                rows = np.empty((min(step, shape[0] - start), *shape[1:]), dtype)
                yield ArrayBatch(native(self._read_into(rows, start * width)))
            return
        block_step = max(1, _FORTRAN_BLOCK_BYTES // (width * dtype.itemsize))
        for block_start in range(0, shape[0], block_step):
            block = self._fortran_rows(block_start, min(block_start + block_step, shape[0]))
            for start in range(0, len(block), step):
                yield ArrayBatch(native(block[start : start + step]))

    def _fortran_rows(self, start: int, stop: int) -> NDArray[Any]:
        """Gather some rows from a file that holds one column after another."""
        (length, *rest), _, dtype, _ = self._header
        columns = np.empty((math.prod(rest), stop - start), dtype)
        if length * dtype.itemsize >= _MIN_SEEK_BYTES:
            for number, column in enumerate(columns):
                self._read_into(column, number * length + start)
        else:
            step = BATCH_BYTES // (length * dtype.itemsize)
            for first in range(0, len(columns), step):
                part = columns[first : first + step]
                whole = self._read_into(np.empty((len(part), length), dtype), first * length)
                part[...] = whole[:, start:stop]
        return columns.reshape(*reversed(rest), stop - start).T

    def _read_into(self, array: NDArray[Any], first_value: int) -> NDArray[Any]:
        """Fill `array` from the file, starting at the value with this flat index."""
        self._file.seek(self._header.offset + first_value * array.itemsize)
        unread = _bytes_of(array)
        while unread:
            count = self._file.readinto(unread)  # type: ignore[attr-defined]
            if not count:
                raise Unreadable("The npy file shrank while it was read. Send it again.")
            unread = unread[count:]
        return array


def open_source(file: BinaryIO, limits: Limits) -> Source:
    """Read and check the header. The values are read with the batches."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    header = read_header(file.read(_MAX_HEADER_BYTES), size, limits)
    check_numbers(header.shape, header.dtype)
    sample = math.prod(header.shape[1:]) * header.dtype.itemsize
    limits.check("max_batch_bytes", sample, "The size in bytes of one sample", "Split it")
    return NpySource(file, header)


def write(results: Iterable[Result], reply: AnswerContext, out: BinaryIO) -> None:
    """Write all results as one array, and then put the final number of rows in the header."""
    arrays = map(to_array, results)
    array = next(arrays)
    shape, dtype, length = array.shape, array.dtype, len(array)
    write_array(array, out)
    for array in arrays:
        if (array.shape[1:], array.dtype) != (shape[1:], dtype):
            raise NotAcceptable("The rows differ in shape or type, unlike an array's. Accept JSON.")
        out.write(_bytes_of(array))
        length += len(array)
    if length != shape[0]:
        out.seek(0)
        _write_header((length, *shape[1:]), dtype, out)  # NumPy leaves room for axis 0 to grow
        out.seek(0, io.SEEK_END)


def write_array(array: NDArray[Any], out: BinaryIO) -> None:
    """Write a whole npy file, with no copy of an array that is in C order."""
    _write_header(array.shape, array.dtype, out)
    out.write(_bytes_of(array))


def _bytes_of(array: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _write_header(shape: tuple[int, ...], dtype: np.dtype[Any], out: BinaryIO) -> None:
    header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    npy_format.write_array_header_1_0(out, header)
