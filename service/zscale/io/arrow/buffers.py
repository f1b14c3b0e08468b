"""Conversions to and from NumPy, and string operations, done directly on Arrow's buffers.

pyarrow's own conversions import pandas wherever it is installed, which stalls a server and stays in
its memory. They also run whenever a compute function is handed a NumPy array or a Python value.
"""

import re
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from zscale.io.notation import NumberStyle

Mask = NDArray[np.bool_]

_BLANK_INITIALS = bytes(range(33)) + b"\xc2\xe1\xe2\xe3"  # cover all of Unicode's white space

_FEW_CELLS, _FEW_BYTES = 128, 1024


def from_numpy(values: NDArray[Any], missing: Mask | None = None) -> pa.Array:
    """An Arrow array of booleans or native-endian numbers, with nulls where `missing` is true."""
    valid = bitmap(~missing) if missing is not None and missing.any() else None
    data = bitmap(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [valid, data])


def from_bytes(data: bytes, lengths: NDArray[np.integer[Any]]) -> pa.Array:
    """Cut UTF-8 text into an Arrow array of strings with these lengths in bytes."""
    if len(data) >= 2**31:
        raise pa.ArrowCapacityError("The cells of one batch take 2 GiB or more.")
    bounds = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, dtype=np.int32, out=bounds[1:])
    return pa.StringArray.from_buffers(len(lengths), pa.py_buffer(bounds), pa.py_buffer(data))


def from_texts(texts: Iterable[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    return from_bytes(b"".join(encoded), np.fromiter(map(len, encoded), np.intp, len(encoded)))


def text_scalar(text: str) -> pa.Scalar:
    return from_texts([text])[0]


def bitmap(mask: Mask) -> pa.Buffer:
    """A mask packed into bits, as Arrow stores booleans and validity."""
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def to_mask(booleans: pa.Array) -> Mask:
    """An Arrow array of booleans, without nulls, as a NumPy array."""
    return _bits(booleans, booleans.buffers()[1])


def to_numpy(numbers: pa.Array) -> NDArray[Any]:
    """Arrow integers or floats as a NumPy array, which may be read-only.

    Null becomes NaN, so integers with nulls become float64.
    """
    dtype = numpy_type(numbers.type)
    if not len(numbers):
        return np.empty(0, dtype)
    validity, data = numbers.buffers()
    values = np.frombuffer(data, dtype, len(numbers), numbers.offset * dtype.itemsize)
    return np.where(_bits(numbers, validity), values, np.nan) if numbers.null_count else values


@cache
def numpy_type(arrow_type: pa.DataType) -> np.dtype[Any]:
    """The NumPy type of an Arrow integer or float type."""
    kind = "i" if pa.types.is_signed_integer(arrow_type) else "u"
    return np.dtype(f"{'f' if pa.types.is_floating(arrow_type) else kind}{arrow_type.byte_width}")


def string_buffers(strings: pa.Array) -> tuple[NDArray[Any], NDArray[np.uint8]]:
    """The offsets and the bytes of a string array. The bytes are never empty, to allow `take`."""
    if not len(strings):
        return np.zeros(1, np.int32), np.zeros(1, np.uint8)
    _, offsets, data = strings.buffers()
    dtype = np.dtype(np.int64 if strings.type == pa.large_string() else np.int32)
    bounds = np.frombuffer(offsets, dtype, len(strings) + 1, strings.offset * dtype.itemsize)
    return bounds, np.frombuffer(data if bounds[-1] else b"\0", np.uint8)


def may_start_with(strings: pa.Array, initials: bytes) -> Mask:
    """A quick filter: which strings may start with one of these bytes, once trimmed.

    It looks only at the first byte, so it is true for all that may start with white space.
    """
    bounds, data = string_buffers(strings)
    table = np.zeros(256, bool)
    table[list(initials + _BLANK_INITIALS)] = True
    possible: Mask = table.take(data.take(bounds[:-1], mode="clip")) & (bounds[1:] > bounds[:-1])
    return possible


def select(array: pa.Array, indices: NDArray[Any]) -> pa.Array:
    """The elements at these positions, or where this mask is true."""
    return (array.filter if indices.dtype == bool else array.take)(from_numpy(indices))


def offsets(cells: pa.Array) -> NDArray[np.int32]:
    """Where each cell starts in `content`, and where the last one ends."""
    bounds, _ = string_buffers(cells)
    shifted: NDArray[np.int32] = bounds - bounds[0]
    return shifted


def lengths(cells: pa.Array) -> NDArray[np.int32]:
    """The length of each cell in bytes."""
    bounds, _ = string_buffers(cells)
    differences: NDArray[np.int32] = bounds[1:] - bounds[:-1]
    return differences


def content(cells: pa.Array) -> bytes:
    """The bytes of all cells, one after the other."""
    bounds, data = string_buffers(cells)
    return data[bounds[0] : bounds[-1]].tobytes()


def to_texts(cells: pa.Array) -> list[str]:
    """The cells as Python strings. `to_pylist` is slower, and blocks other threads meanwhile."""
    data, spans = content(cells), pairwise(offsets(cells).tolist())
    if data.isascii():  # a byte is then a character, so one decoding serves all cells
        text = data.decode()
        return [text[start:stop] for start, stop in spans]
    return [data[start:stop].decode() for start, stop in spans]


def replace_characters(cells: pa.Array, old: str, new: str) -> pa.Array:
    """Replace each ASCII character of `old` with the one at the same place in `new`."""
    data = content(cells).translate(bytes.maketrans(old.encode(), new.encode()))
    return pa.StringArray.from_buffers(len(cells), pa.py_buffer(offsets(cells)), pa.py_buffer(data))


def bare_numbers(cells: pa.Array, style: NumberStyle) -> pa.Array:
    """The cells, with those that are numbers in this style reduced to the number."""
    if not style:
        return cells
    distinct = cells.dictionary_encode()
    texts = to_texts(distinct.dictionary)
    reduced = (bare.text if (bare := style.bare(text)) else text for text in texts)
    return from_texts(reduced).take(distinct.indices)


def are_filled(cells: pa.Array) -> Mask:
    """Which cells hold more than white space."""
    filled = lengths(cells) > 0
    if (doubtful := may_start_with(cells, b"")).any():
        filled[doubtful] = lengths(pc.utf8_trim_whitespace(select(cells, doubtful))) > 0
    return filled


def matches(cells: pa.Array, pattern: str) -> Mask:
    """Which cells match this pattern in full. It must mean the same to Python and to RE2."""
    if len(cells) > _FEW_CELLS or len(content(cells)) > _FEW_BYTES:
        return to_mask(pc.match_substring_regex(cells, f"^(?:{pattern})$"))
    # Arrow compiles the pattern for each call, which takes longer than matching so few cells.
    match = re.compile(pattern, re.ASCII).fullmatch
    return np.array([match(cell) is not None for cell in to_texts(cells)], bool)


def _bits(array: pa.Array, buffer: pa.Buffer) -> Mask:
    """Unpack one of the array's bitmaps into a mask."""
    if not len(array):
        return np.zeros(0, bool)
    first, skipped = divmod(array.offset, 8)
    packed = np.frombuffer(buffer, np.uint8)[first:]
    return np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:].view(bool)
