"""Fast operations on Arrow string arrays without nulls, mostly done on their raw bytes."""

import re
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from zscale.io.arrow.buffers import (
    Mask,
    from_texts,
    may_start_with,
    select,
    string_buffers,
    to_mask,
)
from zscale.io.notation import NumberStyle

_FEW_CELLS, _FEW_BYTES = 128, 1024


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
