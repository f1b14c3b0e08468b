"""pandas data frames and series. The index is no part of the data, unless an option names it."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from zscale.io.array_batch import FLOAT64, numpy_column_type
from zscale.io.arrow.batch import arrow_column_type
from zscale.io.batch import ColumnType
from zscale.io.frames.source import (
    Column,
    ColumnBlock,
    ColumnSource,
    FrameAnswer,
    NewColumns,
    from_cells,
)

_PLAIN_NUMBERS = frozenset(map(np.dtype, "bhiqBHIQefd"))
_EXTENSION_TYPES: dict[type, ColumnType] = {
    pd.CategoricalDtype: "category",
    pd.StringDtype: "text",
    pd.BooleanDtype: "boolean",
    pd.DatetimeTZDtype: "timestamp",
}
_NULLABLE = (pd.arrays.IntegerArray, pd.arrays.FloatingArray)


class PandasSource(ColumnSource):
    """A frame, or a series as a frame of one column."""

    def __init__(self, data: pd.DataFrame | pd.Series) -> None:
        self._original = data
        self._frame = frame = data.to_frame() if isinstance(data, pd.Series) else data
        super().__init__(frame.columns.tolist(), len(frame))
        self._dtypes = frame.dtypes.tolist()
        self.number_types = [
            dtype if isinstance(dtype, np.dtype) and dtype in _PLAIN_NUMBERS else None
            for dtype in self._dtypes
        ]

    @cached_property
    def _columns(self) -> list[pd.Series]:
        return [column for _, column in self._frame.items()]

    def declared_types(self) -> Sequence[ColumnType | None]:
        # A wide frame has few dtypes, but hashing one of categories would take long.
        distinct = {id(dtype): dtype for dtype in self._dtypes}
        types = {key: _column_type(dtype) for key, dtype in distinct.items()}
        return [types[id(dtype)] for dtype in self._dtypes]

    def to_view(self, columns: Sequence[int]) -> NDArray[Any] | None:
        first = self._frame.iloc[:1]  # on which a copy, if that is what pandas makes, costs little
        if not np.may_share_memory(*(_select_columns(first, columns).to_numpy() for _ in range(2))):
            return None
        values: NDArray[Any] = _select_columns(self._frame, columns).to_numpy()
        return values

    def to_copy(self, columns: Sequence[int]) -> NDArray[Any]:
        dtypes, chosen = self.types_of(columns), _select_columns(self._frame, columns)
        with np.errstate(invalid="ignore"):  # a signalling NaN is missing like any other
            values: NDArray[Any] = chosen.to_numpy(dtypes.pop() if len(dtypes) == 1 else FLOAT64)
        return values

    def to_numpy(self, column: int) -> NDArray[Any] | None:
        return None if self.number_types[column] is None else self._columns[column].to_numpy()

    def to_arrow(self, column: int) -> Column:
        return _to_arrow(self._columns[column])

    @property
    def level_names(self) -> list[str]:
        return [str(name) for name in self._frame.index.names if name is not None]

    def with_levels(self, names: Collection[str]) -> "PandasSource":
        frame = self._frame.set_axis(list(self.names), axis=1)
        for level, name in enumerate(frame.index.names):
            if name is not None and str(name) in names:
                frame[str(name)] = frame.index.get_level_values(level)
        return PandasSource(frame)

    def with_row_labels(self, is_wanted: Callable[[object], bool]) -> "PandasSource":
        index = self._frame.index
        if not len(index) or not any(map(is_wanted, index[[0, -1]].get_level_values(0))):
            return self
        frame = self._frame.set_axis(list(self.names), axis=1)
        # Under the name that pandas gives an index in Arrow, so that it is no part of the schema.
        return PandasSource(frame.assign(__index_level_0__=index.get_level_values(0).astype(str)))

    def with_columns(self, new: NewColumns) -> pd.DataFrame | pd.Series:
        frame, width = self._frame, len(self.names)
        added = new.names[width:]
        labels = frame.columns.append(pd.Index(added)) if added else frame.columns.copy()
        order = [position for block in new.blocks for position in block.positions]
        if len(new.blocks) == 1 and order == list(range(len(labels))):
            result = self._to_frame(new.blocks[0], labels)
        else:
            parts = [
                self._to_frame(block, pd.RangeIndex(len(block.values))) for block in new.blocks
            ]
            if kept := sorted(set(range(width)).difference(order)):
                parts.append(frame.take(kept, axis=1).copy())
                parts[-1].index, parts[-1].columns = pd.RangeIndex(len(frame)), range(len(kept))
            result = pd.concat(parts, axis=1, ignore_index=True)
            result = result.take(np.argsort(order + kept), axis=1)
            result.columns = labels
        result.index = frame.index.copy()
        result = result.__finalize__(frame)
        if isinstance(self._original, pd.Series) and not added:
            return result.iloc[:, 0].rename(self._original.name)
        return result

    def with_layout(self, answer: FrameAnswer) -> pd.DataFrame | pd.Series:
        frame, width, in_blocks = self._frame, len(self.names), answer.in_blocks
        # A source past the frame's columns is a level of the index, which stays there.
        positions = [at for at, source in enumerate(answer.sources) if (source or 0) < width]

        def run_key(position: int) -> object:
            """Equal for neighbours that can be taken together, and so stay one block of memory."""
            if position in in_blocks:
                block, index = in_blocks[position]
                return id(block), position - index
            return position if position in answer.built else None

        parts, rows = [], pd.RangeIndex(len(frame))
        for key, group in groupby(positions, run_key):
            first, *_ = run = list(group)
            sources = [
                width if (at := answer.sources[position]) is None else at for position in run
            ]
            if key is None:
                parts.append(frame.take(sources, axis=1).copy())
            elif first in answer.built:
                old = self._dtypes[sources[0]] if sources[0] < width else None
                parts.append(_built_series(answer.built[first], old).to_frame())
            else:
                block, start = in_blocks[first]
                parts.append(self._to_frame(block.part(start, sources), pd.RangeIndex(len(run))))
            parts[-1].index, parts[-1].columns = rows, range(len(run))
        result = pd.concat(parts, axis=1, ignore_index=True) if parts else pd.DataFrame(index=rows)
        label_of = dict(zip(self.names, frame.columns, strict=True))  # they need not be text
        labels = [label_of.get(answer.names[at], answer.names[at]) for at in positions]
        result.columns, result.index = pd.Index(labels, tupleize_cols=False), frame.index.copy()
        result = result.__finalize__(frame)
        is_series = isinstance(self._original, pd.Series) and len(labels) == 1
        return result.iloc[:, 0] if is_series else result

    def _to_frame(self, block: ColumnBlock, labels: pd.Index) -> pd.DataFrame:
        """The block's columns, each stored like the one that it replaces. Rows are numbered."""
        old = [self._dtypes[i] if i < len(self._dtypes) else FLOAT64 for i in block.positions]
        if block.values.dtype.kind == "f" and not any(map(_has_nulls, set(old))):
            return pd.DataFrame(block.values.T, columns=labels, copy=False)
        columns = {
            index: pd.arrays.ArrowExtensionArray(block.arrow(index))
            if isinstance(dtype, pd.ArrowDtype)
            else _stored_like(dtype, block.values[index], block.missing(index))
            for index, dtype in enumerate(old)
        }
        frame = pd.DataFrame(columns, pd.RangeIndex(self.n_rows), copy=False)
        frame.columns = labels
        return frame


open_frame = PandasSource


def series_like(series: pd.Series, cells: pa.Array) -> pd.Series:
    """New cells with the series' index and name, in the same kind of array."""
    if isinstance(series.dtype, pd.ArrowDtype):
        values = pd.arrays.ArrowExtensionArray(cells)
    elif pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        numbers = cells.fill_null(0) if pa.types.is_integer(cells.type) else cells
        missing = cells.is_null().to_numpy(zero_copy_only=False)
        values = _stored_like(series.dtype, numbers.to_numpy(zero_copy_only=False), missing)
    else:
        values = cells.to_numpy(zero_copy_only=False)
    return pd.Series(values, series.index.copy(), name=series.name, copy=True).__finalize__(series)


def _built_series(cells: pa.ChunkedArray, old_dtype: object) -> pd.Series:
    """Labels, vectors or structs, in Arrow's memory if the column that they replace was."""
    if isinstance(old_dtype, pd.ArrowDtype) and not pa.types.is_dictionary(cells.type):
        return pd.Series(pd.arrays.ArrowExtensionArray(cells))
    if pa.types.is_struct(cells.type):  # pyarrow would turn integers beside a null into floats
        return pd.Series(cells.to_pylist(), dtype=object)
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    return cells.to_pandas(types_mapper=nullable.get if cells.null_count else None)


def _select_columns(frame: pd.DataFrame, columns: Sequence[int]) -> pd.DataFrame:
    every = range(frame.shape[1])
    is_everything = columns == every or list(columns) == list(every)
    return frame if is_everything else frame.take(list(columns), axis=1)


def _to_arrow(column: pd.Series) -> Column:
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


def _column_type(dtype: Any) -> ColumnType | None:
    """The column type that a pandas dtype declares; None for Python objects."""
    if isinstance(dtype, np.dtype):
        return numpy_column_type(dtype)
    if isinstance(dtype, pd.ArrowDtype):
        return arrow_column_type(dtype.pyarrow_dtype)
    if isinstance(dtype, pd.SparseDtype):
        return numpy_column_type(dtype.subtype)
    if issubclass(dtype.construct_array_type(), _NULLABLE):
        return numpy_column_type(dtype.numpy_dtype)
    return _EXTENSION_TYPES.get(type(dtype), "other")


def _has_nulls(dtype: Any) -> bool:
    """Whether columns of this type mark a missing number with a null, and not with NaN."""
    if isinstance(dtype, np.dtype):
        return False
    return isinstance(dtype, pd.ArrowDtype) or issubclass(dtype.construct_array_type(), _NULLABLE)


def _stored_like(old: Any, values: NDArray[Any], missing: NDArray[np.bool_]) -> Any:
    """Numbers as a nullable array, if the old type was nullable or integers have gaps."""
    if values.dtype.kind in "iu" and (_has_nulls(old) or missing.any()):
        return pd.arrays.IntegerArray(values, missing)
    if _has_nulls(old) and values.dtype != np.float16:
        return pd.arrays.FloatingArray(values, missing)
    return values
