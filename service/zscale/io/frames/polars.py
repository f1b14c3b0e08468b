"""Polars data frames and series."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from zscale.io.array_batch import FLOAT64
from zscale.io.batch import ColumnType, list_column_type
from zscale.io.frames.source import (
    FEW_VALUES,
    Column,
    ColumnBlock,
    ColumnSource,
    FrameAnswer,
    NewColumns,
    from_cells,
)

_PLAIN_NUMBERS = {
    getattr(pl, name): np.dtype(name.lower())
    for name in (
        *(f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)),
        *("Float32", "Float64"),
    )
}
_COLUMN_TYPES: dict[type, ColumnType | None] = {
    pl.Boolean: "boolean",
    pl.String: "text",
    pl.Categorical: "category",
    pl.Enum: "category",
    pl.Date: "date",
    pl.Datetime: "timestamp",
    pl.Null: None,
    pl.Object: None,
}


class PolarsSource(ColumnSource):
    """A frame, or a series as a frame of one column."""

    def __init__(self, data: pl.DataFrame | pl.Series) -> None:
        self._is_series = isinstance(data, pl.Series)
        self._frame = frame = data.to_frame() if isinstance(data, pl.Series) else data
        super().__init__(frame.columns, len(frame))
        self._columns = frame.get_columns()
        self.number_types = [_PLAIN_NUMBERS.get(type(dtype)) for dtype in frame.dtypes]

    def declared_types(self) -> Sequence[ColumnType | None]:
        return list(map(_column_type, self._frame.dtypes))

    def to_view(self, columns: Sequence[int]) -> NDArray[Any] | None:
        try:
            return self._select_columns(columns).to_numpy(allow_copy=False)
        except RuntimeError:  # the columns lie apart, or have nulls
            return None

    def to_copy(self, columns: Sequence[int]) -> NDArray[Any] | None:
        # Without a float64 among them, Polars might choose another type than we do.
        return (
            self._select_columns(columns).to_numpy() if FLOAT64 in self.types_of(columns) else None
        )

    def _select_columns(self, columns: Sequence[int]) -> pl.DataFrame:
        if columns == range(len(self.names)):
            return self._frame
        return _frame_of(self._columns[column] for column in columns)

    def to_numpy(self, column: int) -> NDArray[Any] | None:
        series = self._columns[column]
        if self.number_types[column] is None or series.n_chunks() > 1 or series.null_count():
            return None
        return series.to_numpy()

    def to_arrow(self, column: int) -> Column:
        series = self._columns[column]
        if self.number_types[column] is not None and series.n_chunks() > 1:
            # Converted whole, the chunks would first be copied into one.
            return pa.chunked_array([chunk.to_arrow() for chunk in series.get_chunks()])
        if series.dtype != pl.Object:
            try:  # the newer string views would be sent whole with each slice
                return series.to_arrow(compat_level=pl.CompatLevel.oldest())
            except pa.ArrowException:  # a type of Polars' own, such as Int128
                pass
        return from_cells(series.to_list())

    def with_columns(self, new: NewColumns) -> pl.DataFrame | pl.Series:
        columns = dict(enumerate(self._columns))
        for block in new.blocks:
            names = [new.names[position] for position in block.positions]
            columns.update(zip(block.positions, _to_series(names, block), strict=True))
        if self._is_series and len(columns) == 1:
            return columns[0]
        return _frame_of(columns[position] for position in range(len(columns)))

    def with_layout(self, answer: FrameAnswer) -> pl.DataFrame | pl.Series:
        columns = {at: self._columns[s] for at, s in enumerate(answer.sources) if s is not None}
        for block in answer.blocks:
            names = [answer.names[position] for position in block.positions]
            columns.update(zip(block.positions, _to_series(names, block), strict=True))
        for position, cells in answer.built.items():
            if pa.types.is_dictionary(cells.type) and cells.type.value_type != pa.string():
                cells = cells.cast(cells.type.value_type)  # its categories can only be text
            series = cast(pl.Series, pl.from_arrow(cells, rechunk=False))
            columns[position] = series.alias(answer.names[position])
        if self._is_series and len(columns) == 1:
            return columns[0]
        return _frame_of(columns[position] for position in range(len(columns)))


open_frame = PolarsSource


def series_like(series: pl.Series, cells: pa.Array) -> pl.Series:
    """New cells with the series' name."""
    return pl.Series(series.name, cells)


def _frame_of(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """A frame of these columns. Given a list, Polars would rename one whose name is empty."""
    return pl.DataFrame({series.name: series for series in columns})


def _column_type(dtype: Any) -> ColumnType | None:
    """The column type that a Polars dtype declares; None for nulls and Python objects."""
    if dtype.is_float():
        return "float"
    if dtype.is_integer():
        return "integer"
    if isinstance(dtype, pl.Decimal):
        return "float" if dtype.scale else "integer"
    if isinstance(dtype, (pl.List, pl.Array)):
        return list_column_type(_column_type(dtype.inner))
    return _COLUMN_TYPES.get(dtype.base_type(), "other")


def _to_series(names: Sequence[str], block: ColumnBlock) -> list[pl.Series]:
    values = block.values
    if values.dtype == np.float16 or not block.is_complete:
        return [pl.Series(name, block.arrow(index)) for index, name in enumerate(names)]
    if values.size > FEW_VALUES:
        return list(map(pl.Series, names, values))
    joined, rows = pl.Series(values.ravel()), values.shape[1]  # slices take half the time to make
    return [joined.slice(index * rows, rows).alias(name) for index, name in enumerate(names)]
