"""Arrow tables and record batches."""

from collections.abc import Mapping

import pyarrow as pa


def to_table(frame: pa.Table | pa.RecordBatch) -> pa.Table:
    return pa.table(frame)


def with_columns(
    frame: pa.Table | pa.RecordBatch, new: Mapping[int, pa.ChunkedArray], schema: pa.Schema
) -> pa.Table | pa.RecordBatch:
    """The table with the `new` columns, by position. `schema` gives their fields."""
    is_table = isinstance(frame, pa.Table)
    fields, columns = dict(enumerate(frame.schema)), dict(enumerate(frame.columns))
    for position, array in new.items():
        fields[position] = schema.field(position)
        columns[position] = array if is_table else array.combine_chunks()
    own_schema = pa.schema(fields.values(), schema.metadata)
    return type(frame).from_arrays(list(columns.values()), schema=own_schema)
