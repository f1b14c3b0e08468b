"""A data frame as a `Source`, and a way to tell which of its columns an answer changed."""

from collections.abc import Collection, Iterator

import pyarrow as pa

from zscale.errors import InvalidData
from zscale.formats.arrow.batch import ArrowBatch, batch_rows
from zscale.formats.batch import Batch, unique_names
from zscale.formats.source import ReadHints, Source

# A column that passes through keeps its field's metadata, and a rewritten one gets a new field.
_AS_SENT = b"zscale:as_sent"


class FrameSource(Source):
    """A frame's columns as an Arrow table, each marked so that `rewritten` can tell it apart."""

    def __init__(self, table: pa.Table) -> None:
        if not table.num_columns:
            raise InvalidData("The frame has no columns. Pass one with the features.")
        self.names = unique_names(table.schema.names)
        fields = [f.with_metadata({**(f.metadata or {}), _AS_SENT: b"1"}) for f in table.schema]
        schema = pa.schema(fields, table.schema.metadata)
        self.table = pa.Table.from_arrays(table.columns, schema=schema)

    def record_batches(self) -> list[pa.RecordBatch]:
        """The table in pieces of a few MiB; at least one."""
        table, schema = self.table, self.table.schema
        if not len(table):
            return [
                pa.RecordBatch.from_arrays([pa.nulls(0, f.type) for f in schema], schema=schema)
            ]
        pieces = table.to_batches(batch_rows(table.num_columns, table.nbytes // len(table)))
        return [piece for piece in pieces if len(piece)]

    def batches(self, hints: ReadHints) -> Iterator[Batch]:
        return map(ArrowBatch, self.record_batches())

    def with_only(self, needed: Collection[int]) -> "FrameSource":
        """A copy in which all but the `needed` columns are null, so that they take no bytes."""
        table = self.table
        columns = [c if i in needed else pa.nulls(len(table)) for i, c in enumerate(table.columns)]
        fields = [
            f if i in needed else pa.field(f.name, pa.null()) for i, f in enumerate(table.schema)
        ]
        schema = pa.schema(fields, table.schema.metadata)
        return FrameSource(pa.Table.from_arrays(columns, schema=schema))


def rewritten(answer: pa.Table) -> dict[int, pa.ChunkedArray]:
    """The new columns in the answer to a `FrameSource`, by position."""
    return {
        position: answer.column(position)
        for position, field in enumerate(answer.schema)
        if _AS_SENT not in (field.metadata or ())
    }
