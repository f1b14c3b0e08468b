"""Polars data frames and series."""

from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from zscale.formats.frames.by_column import Column, ColumnSource
from zscale.formats.frames.mixed_columns import from_cells
from zscale.formats.frames.new_columns import ColumnBlock, NewColumns

_PLAIN_NUMBERS = {
    getattr(pl, name): np.dtype(name.lower())
    for name in (
        *(f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)),
        *("Float32", "Float64"),
    )
}


class PolarsSource(ColumnSource):
    """A frame, or a series as a frame of one column."""

    def __init__(self, given: pl.DataFrame | pl.Series) -> None:
        self._is_series = isinstance(given, pl.Series)
        self._frame = frame = given.to_frame() if isinstance(given, pl.Series) else given
        super().__init__(frame.columns, len(frame))
        self._columns = frame.get_columns()
        self.number_types = [_PLAIN_NUMBERS.get(type(dtype)) for dtype in frame.dtypes]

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
            for place, position in enumerate(block.positions):
                columns[position] = _to_series(new.names[position], block, place)
        if self._is_series and len(columns) == 1:
            return columns[0]
        return pl.DataFrame([columns[position] for position in range(len(columns))])


open_frame = PolarsSource


def series_like(series: pl.Series, cells: pa.Array) -> pl.Series:
    """New cells with the series' name."""
    return pl.Series(series.name, cells)


def _to_series(name: str, block: ColumnBlock, place: int) -> pl.Series:
    is_plain = block.values.dtype != np.float16 and block.is_complete
    return pl.Series(name, block.values[place] if is_plain else block.arrow(place))
