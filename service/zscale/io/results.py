"""Combines a `Result`'s new values with the unchanged columns, as Python values or as one array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.errors import NotAcceptable, quoted
from zscale.io.array_batch import FLOAT64, ArrayBatch
from zscale.io.batch import Result


def passthrough_columns(result: Result) -> Sequence[int]:
    """The columns that got no new values, and go into the answer unchanged."""
    width = result.batch.shape[-1]
    if len(result.columns) == max(width, len(result.names)):
        return ()
    return sorted(set(range(width)).difference(result.columns))


def replaces_all_columns(result: Result) -> bool:
    """Whether `result.values` holds every column of the batch, in the batch's order."""
    everything = range(result.batch.shape[-1])
    return result.columns == everything or list(result.columns) == list(everything)


def restore_axes(result: Result, array: NDArray[Any]) -> NDArray[Any]:
    """Move the feature axis of an array that is shaped as the batch back to where it was sent."""
    return result.batch.restored(array) if isinstance(result.batch, ArrayBatch) else array


def as_float_array(result: Result) -> NDArray[np.floating[Any]] | None:
    """The new values in their output type, if that is one float type and none is padding."""
    dtypes = result.dtypes
    if result.padding is not None or not dtypes or dtypes.count(dtypes[0]) < len(dtypes):
        return None
    return result.values.astype(dtypes[0], copy=False) if dtypes[0].kind == "f" else None


def new_cells(result: Result) -> NDArray[np.object_]:
    """`result.values` as Python values: None where missing, and the original cell in padding."""
    padding = result.padding
    values = result.values if padding is None else np.where(padding, np.nan, result.values)
    missing = np.isnan(values)
    values = np.where(missing, 0, values)
    cells = np.empty(values.shape, object)
    for dtype in set(result.dtypes):
        has_dtype = [column_dtype == dtype for column_dtype in result.dtypes]
        cells[..., has_dtype] = values[..., has_dtype].astype(dtype)
    cells[missing] = None
    if padding is not None:
        for position, column in enumerate(result.columns):
            padded = padding[..., position]
            if column < result.batch.shape[-1] and padded.any():
                cells[..., position][padded] = _original_cells(result, column)[padded]
    return cells


def all_cells(result: Result) -> NDArray[np.object_]:
    """Every column as Python values, with the columns on the last axis."""
    kept = passthrough_columns(result)
    cells = np.empty((*result.batch.shape[:-1], len(kept) + len(result.columns)), object)
    cells[..., list(result.columns)] = new_cells(result)
    for column in kept:
        cells[..., column] = _original_cells(result, column)
    return cells


def to_array(result: Result) -> NDArray[Any]:
    """The answer as numbers of one type: a table's features, or unnamed data in its own shape."""
    batch = result.batch
    kept = [column for column in passthrough_columns(result) if column not in batch.index_columns]
    if kept and batch.names is not None:
        raise NotAcceptable(
            f"An array holds only the features, so column {quoted(result.names[kept[0]])} would "
            "be lost. Leave it out, or accept CSV, JSON, Arrow or Parquet."
        )
    values = _cast_to_common_type(result)
    if batch.names is not None:
        return values
    if replaces_all_columns(result):
        return restore_axes(result, values)
    array = np.empty(batch.shape, values.dtype)
    array[..., list(result.columns)] = values
    for column in passthrough_columns(result):
        array[..., column] = _cast_passthrough_column(result, column, values.dtype)
    return restore_axes(result, array)


def cast_checked(
    values: NDArray[Any], dtype: np.dtype[Any], result: Result, column: int | None = None
) -> NDArray[Any]:
    """Cast the new values of one column, or of all, to `dtype`.

    Raises `NotAcceptable` for a value that the type cannot hold, such as NaN in an integer type.
    """
    if values.dtype == dtype:
        return values
    with np.errstate(invalid="ignore", over="ignore"):
        typed = values.astype(dtype)
    if dtype.kind == "f" and result.padding is None:
        return typed
    lost = np.isinf(typed) & np.isfinite(values) if dtype.kind == "f" else typed != values
    if lost.any():
        index = tuple(np.argwhere(lost)[0])
        column = result.columns[index[-1]] if column is None else column
        raise _does_not_fit_error(result, column, values[index].item(), dtype)
    return typed


def _original_cells(result: Result, column: int) -> NDArray[np.object_]:
    cells = result.batch.cells(column)
    return np.fromiter(cells, object, len(cells)).reshape(result.batch.shape[:-1])


def _cast_to_common_type(result: Result) -> NDArray[Any]:
    """The new values in one type that holds the output types of all their columns."""
    dtypes = result.dtypes
    if dtypes and dtypes.count(dtypes[0]) == len(dtypes):
        return cast_checked(result.values, dtypes[0], result)
    values = np.empty(result.values.shape, np.result_type(*set(dtypes) or [FLOAT64]))
    for position, (column, column_dtype) in enumerate(zip(result.columns, dtypes, strict=True)):
        dtype = column_dtype if column_dtype.kind == "f" else values.dtype
        values[..., position] = cast_checked(result.values[..., position], dtype, result, column)
    return values


def _cast_passthrough_column(result: Result, column: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """An unchanged column in the answer's type. Refuses a cell that the cast would change."""
    numbers = result.batch.numbers([column])
    values = numbers.values[..., 0]
    with np.errstate(invalid="ignore", over="ignore"):
        typed = values.astype(dtype)
        doubtful = (typed != values) | (np.abs(values.astype(FLOAT64)) >= 2**53)
    if dtype.kind == "f":
        doubtful &= ~np.isnan(values)
    if numbers.kinds is not None:
        doubtful |= numbers.kinds[..., 0] != 0
    if doubtful.any():  # Python compares integers with floats exactly, which NumPy does not
        cells = _original_cells(result, column)[doubtful].tolist()
        for cell, number in zip(cells, typed[doubtful].tolist(), strict=True):
            if cell != number or isinstance(cell, bool):
                raise _does_not_fit_error(result, column, cell, dtype)
    return typed


def _does_not_fit_error(
    result: Result, column: int, cell: Any, dtype: np.dtype[Any]
) -> NotAcceptable:
    what = "a missing value" if cell is None or cell != cell else quoted(cell)
    return NotAcceptable(
        f"Column {quoted(result.names[column])} has {what}, which an array of {dtype} cannot "
        "hold exactly. Ask for another `dtype`, or accept JSON."
    )
