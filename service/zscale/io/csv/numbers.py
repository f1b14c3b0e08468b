"""Parses cells as numbers, once their decimal and thousands marks are known."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from zscale.io.arrow.buffers import (
    Mask,
    bitmap,
    content,
    lengths,
    matches,
    may_start_with,
    replace_characters,
    select,
    string_buffers,
    to_numpy,
)
from zscale.io.batch import CellKind
from zscale.io.notation import ANY_NUMBER, MISSING, Notation

_FIRST_BYTES = b"0123456789+-.,iInN#<?*\\"  # how an ASCII number or missing word can start
_PLAIN = rf" *(?:[+-]?[0-9]*(?:[.,][0-9]*)?(?:[eE][+-]?[0-9]+)?|{MISSING}) *"
_PROBED_CELLS = 512
_ZERO = ord("0")

ValuesAndKinds = tuple[NDArray[np.float64], NDArray[np.uint8]]  # values, and the `CellKind` of each


def to_plain_text(numbers: pa.Array, notation: Notation) -> pa.Array:
    """Rewrite numbers in this notation with a decimal point and no thousands marks."""
    present = content(numbers)
    for old, new in notation.replacements.items():
        if old.encode() in present:
            numbers = pc.replace_substring(numbers, old, new)
    return numbers


def read_numbers(cells: pa.Array, width: int, notation: Notation) -> ValuesAndKinds:
    """The value and the `CellKind` of each cell of a table, which is given row by row.

    The result is that of `read_with_patterns`, but plain numbers take Arrow's much faster cast.
    """
    values, is_cast = _cast_with_arrow(cells, _plain_columns(cells, width), notation.decimal)
    if is_cast.all():
        return values, np.zeros(len(cells), np.uint8)
    kinds = (~is_cast & (lengths(cells) > 0)) * np.uint8(CellKind.NOT_A_NUMBER)
    if len(rest := np.flatnonzero(may_start_with(cells, _FIRST_BYTES) & ~is_cast)):
        distinct = select(cells, rest).dictionary_encode()
        codes = to_numpy(distinct.indices)
        values[rest], kinds[rest] = (
            part[codes] for part in read_with_patterns(distinct.dictionary, notation)
        )
    return values, kinds


def _plain_columns(cells: pa.Array, width: int) -> Mask:
    """Which columns start with plain numbers. Others, such as dates, would fail the whole cast."""
    probe = matches(cells[: (_PROBED_CELLS // width + 1) * width], _PLAIN)
    plain: Mask = np.logical_and.reduce(probe.reshape(-1, width))
    return plain


def _cast_with_arrow(
    cells: pa.Array, columns: Mask, decimal: str | None
) -> tuple[NDArray[np.float64], Mask]:
    """Cast the cells of these columns that end in a digit. Returns values, and which were cast."""
    bounds, data = string_buffers(cells)
    starts, stops = bounds[:-1], bounds[1:]
    first, last = data.take(starts, mode="clip"), data.take(stops - 1, mode="clip")
    if (((first == ord(" ")) | (last == ord(" "))) & (stops > starts)).any():
        return _cast_with_arrow(pc.ascii_trim_whitespace(cells), columns, decimal)
    castable = (last - _ZERO < 10) & (stops > starts)
    if not columns.all():
        castable &= np.tile(columns, len(cells) // len(columns))
    zeros = np.flatnonzero(first == _ZERO)  # a cell such as 007 may be an identifier
    seconds = starts[zeros] + 1
    castable[zeros[(seconds < stops[zeros]) & (data.take(seconds, mode="clip") - _ZERO < 10)]] = (
        False
    )

    if decimal == ",":
        text = content(cells)
        if any(e in text and b"," + e in text for e in (b"e", b"E")):  # `5,e3` is no number
            castable &= ~matches(cells, "(?s:.*,[eE].*)")
    if decimal != ".":
        cells = replace_characters(cells, ".,", "x." if decimal else "xx")
    buffers = [pa.py_buffer(part) for part in string_buffers(cells)]
    try:
        cast = pa.StringArray.from_buffers(len(cells), *buffers, bitmap(castable)).cast(
            pa.float64()
        )
    except pa.ArrowInvalid:
        return np.full(len(cells), np.nan), np.zeros(len(cells), bool)
    return to_numpy(cast), castable


def read_with_patterns(cells: pa.Array, notation: Notation) -> ValuesAndKinds:
    """Read cells with regular expressions: slow, but it handles every notation and missing word."""
    cells = pc.utf8_trim_whitespace(cells)
    values = np.full(len(cells), np.nan)
    kinds = np.full(len(cells), CellKind.NOT_A_NUMBER, np.uint8)
    readable = matches(cells, f"{ANY_NUMBER}|{notation.pattern}|{MISSING}")
    if not readable.any():
        return values, kinds
    indices, cells = np.flatnonzero(readable), select(cells, readable)
    is_number = matches(cells, notation.pattern)
    numbers = to_plain_text(select(cells, is_number), notation)
    values[indices[is_number]] = to_numpy(numbers.cast(pa.float64()))
    if not notation.is_given:
        kinds[indices] = CellKind.AMBIGUOUS
    kinds[indices[is_number | matches(cells, MISSING)]] = CellKind.PLAIN
    kinds[indices[matches(cells, "0[0-9]+")]] = CellKind.ZERO_PADDED
    return values, kinds
