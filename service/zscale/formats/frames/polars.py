"""Polars data frames and series."""

from collections.abc import Mapping

import polars as pl
import pyarrow as pa

from zscale.formats.frames.mixed_columns import from_cells


def to_table(frame: pl.DataFrame | pl.Series) -> pa.Table:
    """The columns as an Arrow table."""
    frame = frame.to_frame() if isinstance(frame, pl.Series) else frame
    return pa.Table.from_arrays(list(map(_to_arrow, frame.iter_columns())), frame.columns)


def with_columns(
    frame: pl.DataFrame | pl.Series, new: Mapping[int, pa.ChunkedArray], schema: pa.Schema
) -> pl.DataFrame | pl.Series:
    """The frame with the `new` columns, by position. `schema` gives their names."""
    columns = [pl.Series(schema.field(position).name, array) for position, array in new.items()]
    if isinstance(frame, pl.DataFrame):
        return frame.with_columns(columns)
    table = frame.to_frame().with_columns(columns)
    return table if table.width > 1 else table.to_series()


def _to_arrow(column: pl.Series) -> pa.Array:
    if column.dtype != pl.Object:
        try:  # the newer string views would be sent whole with each slice
            return column.to_arrow(compat_level=pl.CompatLevel.oldest())
        except pa.ArrowException:  # a type of Polars' own, such as Int128
            pass
    return from_cells(column.to_list())
