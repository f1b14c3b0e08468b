"""pandas data frames and series. The index is no part of the data."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa

from zscale.formats.frames.mixed_columns import from_cells

_NULLABLE = (pd.arrays.IntegerArray, pd.arrays.FloatingArray)


def to_table(frame: pd.DataFrame | pd.Series) -> pa.Table:
    """The columns as an Arrow table, with their labels as text."""
    frame = frame.to_frame() if isinstance(frame, pd.Series) else frame
    columns = [_to_arrow(column) for _, column in frame.items()]
    return pa.Table.from_arrays(columns, list(map(str, frame.columns)))


def with_columns(
    frame: pd.DataFrame | pd.Series, new: Mapping[int, pa.ChunkedArray], schema: pa.Schema
) -> pd.DataFrame | pd.Series:
    """A copy of the frame with the `new` columns, by position. `schema` names added ones."""
    if isinstance(frame, pd.Series):
        table = with_columns(frame.to_frame(), new, schema)
        return table if table.shape[1] > 1 else table.iloc[:, 0].rename(frame.name)
    numbered = frame.reset_index(drop=True)  # so that nothing is aligned by a repeated label
    columns = {position: column for position, (_, column) in enumerate(numbered.items())}
    for position, array in new.items():
        columns[position] = _from_arrow(array, columns.get(position))
    result = pd.DataFrame(columns, copy=True)
    added = schema.names[frame.shape[1] :]
    result.columns = frame.columns.append(pd.Index(added)) if added else frame.columns.copy()
    result.index = frame.index.copy()
    return result.__finalize__(frame)


def _to_arrow(column: pd.Series) -> pa.Array | pa.ChunkedArray:
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if column.dtype != object:
        with suppress(pa.ArrowException, TypeError, ValueError):
            array = pa.array(column, from_pandas=True)
            kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
            if not isinstance(kind, pa.ExtensionType):  # as periods are, stored as integers
                return array
    cells = column.to_numpy(object, copy=True)
    cells[column.isna().to_numpy()] = None
    return from_cells(cells.tolist())


def _from_arrow(array: pa.ChunkedArray, old: pd.Series | None) -> Any:
    """A new column stored like the one that it replaces: Arrow-backed, nullable or NumPy."""
    if old is not None and isinstance(old.dtype, pd.ArrowDtype):
        return pd.arrays.ArrowExtensionArray(array)
    was_nullable = old is not None and isinstance(old.array, _NULLABLE)
    is_integer = pa.types.is_integer(array.type)
    if is_integer and (was_nullable or array.null_count):
        return pd.arrays.IntegerArray(array.fill_null(0).to_numpy(), array.is_null().to_numpy())
    if was_nullable and array.type != pa.float16():
        return pd.arrays.FloatingArray(array.to_numpy(), array.is_null().to_numpy())
    return array.to_numpy()
