"""Formats values as the text of CSV cells, so that they read back as the same values."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from zscale.errors import NotAcceptable
from zscale.formats.arrow.batch import ArrowBatch
from zscale.formats.arrow.buffers import from_numpy, from_texts, select, text_scalar, to_numpy
from zscale.formats.batch import Batch
from zscale.formats.csv.string_arrays import content, lengths, matches, offsets, replace_characters
from zscale.formats.notation import AMBIGUOUS_NUMBER

_CAST_BY_ARROW = (pa.string(), pa.large_string(), pa.bool_())
_NOTHING, _QUOTE = map(text_scalar, ("", '"'))


def format_numbers(values: NDArray[Any], dtype: np.dtype[Any], decimal: str) -> pa.Array:
    """The shortest text that reads back as each value in this type. NaN becomes an empty cell."""
    missing = np.isnan(values)
    if dtype.kind in "iu":
        is_finite = np.isfinite(values)
        integers = np.rint(np.where(is_finite, values, 0)).astype(dtype)
        return _as_text(from_numpy(integers, ~is_finite))
    with np.errstate(over="ignore"):  # only padding overflows, and its own cell is written
        floats = values.astype(dtype, copy=False)
    if dtype.itemsize == 2:  # Arrow would write the digits of a wider type
        floats = floats.astype(str).astype(np.float64)
    cells = _as_text(from_numpy(floats, missing))
    cells = _append_where_matching(cells, floats == np.trunc(floats), "-?[0-9]+", ".0")
    # 1.064 could be read as a thousand, and 1.0640 cannot.
    data = np.frombuffer(b"    " + content(cells), np.uint8)
    cells = _append_where_matching(
        cells, data[offsets(cells)[1:]] == ord("."), AMBIGUOUS_NUMBER, "0"
    )
    return cells if decimal == "." else replace_characters(cells, ".", decimal)


def _as_text(array: pa.Array) -> pa.Array:
    cells = array.cast(pa.string())
    return cells.fill_null(_NOTHING) if cells.null_count else cells


def _append_where_matching(
    cells: pa.Array, candidates: NDArray[np.bool_], pattern: str, end: str
) -> pa.Array:
    """Append `end` to the cells that are among the `candidates` and match the pattern."""
    if candidates.any():
        candidates[candidates] = matches(select(cells, candidates), pattern)
    if not candidates.any():
        return cells
    longer = pc.binary_join_element_wise(select(cells, candidates), text_scalar(end), _NOTHING)
    return pc.replace_with_mask(cells, from_numpy(candidates), longer)


def format_column(batch: Batch, column: int) -> pa.Array:
    """The text of a column that passes through unchanged from another format."""
    if isinstance(batch, ArrowBatch):
        own = batch.arrow(column)
        if pa.types.is_floating(own.type):
            values = to_numpy(own)
            return format_numbers(values, values.dtype, ".")
        if pa.types.is_integer(own.type) or own.type in _CAST_BY_ARROW:
            return _as_text(own)
    return format_cells(batch.cells(column))


def format_cells(cells: list[Any]) -> pa.Array:
    """The text of Python values. Booleans, lists and dictionaries are written as JSON."""
    try:
        return from_texts(map(_format_cell, cells))
    except UnicodeError:
        raise NotAcceptable(
            "A cell holds bytes that are not text. Accept another format."
        ) from None


def _format_cell(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    if cell is None or (isinstance(cell, float) and cell != cell):
        return ""
    if isinstance(cell, bool | list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return cell.decode() if isinstance(cell, bytes) else str(cell)


def quote(cells: pa.Array, specials: str, also_empty: bool = False) -> pa.Array:
    """Put quotes around the cells that hold a quote, a line end or one of these characters."""
    data = content(cells)
    present = [mark for mark in '"\r\n' + specials if mark.encode() in data]
    needs = (lengths(cells) == 0) & also_empty
    if present:
        marks = "".join(f"\\x{ord(mark):02x}" if mark.isascii() else mark for mark in present)
        needs |= matches(cells, f"(?s:.*[{marks}].*)")
    if not needs.any():
        return cells
    inner = pc.replace_substring(select(cells, needs), '"', '""')
    enclosed = pc.binary_join_element_wise(_QUOTE, inner, _QUOTE, _NOTHING)
    return pc.replace_with_mask(cells, from_numpy(needs), enclosed)
