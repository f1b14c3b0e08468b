"""Finds, reads and replaces numbers in Arrow's lists and structs. A vector stays one block."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from zscale.io.array_batch import ABSENT, ArrayBatch
from zscale.io.arrow.batch import ArrowBatch, arrow_column_type
from zscale.io.arrow.buffers import from_numpy, to_mask, to_numpy
from zscale.io.batch import Batch
from zscale.io.nested import MAX_DEPTH, Nested, Sighting

_LISTS = (
    pa.ListType,
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
)


def inspect(array: pa.Array, path: tuple[str, ...]) -> Iterator[Sighting | None]:
    """Everything in a column that holds a value. None stands for what only later rows can tell."""
    kind = array.type
    if pa.types.is_struct(kind):
        for field, child in (
            zip(kind, array.flatten(), strict=True) if len(path) < MAX_DEPTH else ()
        ):
            yield from inspect(child, (*path, field.name))
    elif isinstance(kind, _LISTS):
        if arrow_column_type(kind) == "vector":
            yield _inspect_lists(array, path)
    elif len(path) > 1 and arrow_column_type(kind) in ("integer", "float"):
        yield Sighting(Nested(path))


def _inspect_lists(array: pa.Array, path: tuple[str, ...]) -> Sighting | None:
    shape: list[int] = []
    while isinstance(array.type, _LISTS):
        if isinstance(array.type, pa.FixedSizeListType):
            low = high = array.type.list_size
        else:
            low, high = pc.min_max(pc.list_value_length(array)).as_py().values()
        if low is None:
            return None
        if low != high or not low:
            return Sighting(Nested(path, (*shape, high)), is_numeric=False, is_ragged=True)
        shape.append(low)
        array = array.flatten()
    return Sighting(Nested(path, tuple(shape)), has_floats=arrow_column_type(array.type) == "float")


def read(array: pa.Array, nested: Nested) -> tuple[Batch, int | None]:
    """A column for each of the nested numbers, and the first row that has another shape, if any.

    Such a row reads as missing. Vectors without nulls are a view of Arrow's memory.
    """
    grid = (len(array), nested.size)
    for key in nested.path[1:]:
        if not pa.types.is_struct(array.type):
            return _all_missing(array, grid)
        if (index := array.type.get_field_index(key)) < 0:
            return ArrayBatch(np.full(grid, ABSENT, object)), None
        array = array.flatten()[index]
    if not nested.shape:
        return ArrowBatch(pa.RecordBatch.from_arrays([array], [nested.name])), None
    return _read_vectors(array, nested.shape, grid)


def _read_vectors(
    array: pa.Array, shape: Sequence[int], grid: tuple[int, int]
) -> tuple[Batch, int | None]:
    column, misfits, per_row = array, [], 1
    slots = None  # where each item of `array` belongs, once some have been dropped
    for length in shape:
        if not isinstance(array.type, _LISTS):
            return _all_missing(column, grid) if array.null_count < len(array) else _nulls(grid)
        lengths = to_numpy(pc.list_value_length(array))  # NaN for null
        if not (fits := lengths == length).all():
            slots = np.arange(len(array)) if slots is None else slots
            misfits += (slots[~fits & ~np.isnan(lengths)][:1] // per_row).tolist()
            array, slots = array.filter(from_numpy(fits)), slots[fits]
        array, per_row = array.flatten(), per_row * length
        slots = None if slots is None else (slots[:, None] * length + np.arange(length)).ravel()
    if arrow_column_type(array.type) not in ("integer", "float") and array.null_count < len(array):
        return _all_missing(column, grid)
    is_plain = pa.types.is_floating(array.type) or pa.types.is_integer(array.type)
    items = ArrowBatch(pa.RecordBatch.from_arrays([array], ["item"]))
    values = to_numpy(array) if is_plain else items.column_numbers(0).values
    if slots is not None:
        spread = np.full(
            grid[0] * grid[1], np.nan, values.dtype if values.dtype.kind == "f" else None
        )
        spread[slots] = values
        values = spread
    return ArrayBatch(values.reshape(grid)), min(misfits, default=None)


def _nulls(grid: tuple[int, int]) -> tuple[Batch, None]:
    return ArrayBatch(np.full(grid, np.nan)), None


def _all_missing(array: pa.Array, grid: tuple[int, int]) -> tuple[Batch, int | None]:
    """For an array of the wrong type, in which every cell but null has another shape."""
    misfits = np.flatnonzero(to_mask(array.is_valid()))[:1].tolist()
    return _nulls(grid)[0], min(misfits, default=None)


def replace(
    array: pa.Array, nested: Nested, values: NDArray[Any], missing: NDArray[np.bool_] | None
) -> pa.Array:
    """The column with these values, shaped `[rows, size]`, at the nested place."""
    flat = from_numpy(values.ravel(), None if missing is None else missing.ravel())
    is_null = np.zeros(len(values), np.bool_) if missing is None else np.asarray(missing.all(1))
    return _with_values(array, nested.path[1:], nested.shape, flat, is_null)


def _with_values(
    array: pa.Array,
    keys: Sequence[str],
    shape: Sequence[int],
    flat: pa.Array,
    is_null: NDArray[np.bool_],
) -> pa.Array:
    stays_null = is_null & ~to_mask(array.is_valid())  # unless it was filled
    if not keys:
        return _as_lists(flat, array.type, shape, stays_null)
    fields, children = {}, {}
    if pa.types.is_struct(array.type):
        fields = {field.name: field for field in array.type}
        children = dict(zip(fields, array.flatten(), strict=True))
    old = children.get(keys[0], pa.nulls(len(array)))
    children[keys[0]] = new = _with_values(old, keys[1:], shape, flat, is_null)
    fields[keys[0]] = pa.field(keys[0], new.type)
    return pa.StructArray.from_arrays(
        list(children.values()),
        fields=[field.with_nullable(True) for field in fields.values()],
        mask=from_numpy(stays_null),
    )


def _as_lists(
    flat: pa.Array, old: pa.DataType, shape: Sequence[int], is_null: NDArray[np.bool_] | None
) -> pa.Array:
    """Values as lists of this shape, which are of the same kinds as in the `old` type."""
    if not shape:
        return flat
    is_list, length = isinstance(old, _LISTS), shape[0]
    items = _as_lists(flat, old.value_type if is_list else old, shape[1:], None)
    mask = from_numpy(is_null) if is_null is not None and is_null.any() else None
    if isinstance(old, pa.FixedSizeListType):
        return pa.FixedSizeListArray.from_arrays(items, length, mask=mask)
    lengths = np.full(len(items) // length, length)
    if is_null is not None and mask is not None:  # Parquet cannot write a null list that has items
        items, lengths = items.filter(from_numpy(~is_null.repeat(length))), lengths * ~is_null
    offsets = np.append(0, lengths.cumsum())
    if isinstance(old, pa.LargeListType) or len(items) >= 2**31:
        return pa.LargeListArray.from_arrays(from_numpy(offsets), items, mask=mask)
    return pa.ListArray.from_arrays(from_numpy(offsets.astype(np.int32)), items, mask=mask)
