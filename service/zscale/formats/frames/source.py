"""A data frame as a `Source`: read in process, or sent to a service as Arrow."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Any

import pyarrow as pa

from zscale.errors import InvalidData
from zscale.formats.arrow.batch import ArrowBatch, batch_rows
from zscale.formats.arrow.results import new_field, updated_metadata
from zscale.formats.batch import Batch, Result, unique_names
from zscale.formats.frames.new_columns import NewColumns
from zscale.formats.source import ReadHints, Source

# A column that passes through keeps its field's metadata, and a rewritten one gets a new field.
_AS_SENT = b"zscale:as_sent"


class FrameSource(Source):
    """One library's frame, and the means to make a new one from results."""

    def __init__(self, labels: Iterable[object], n_rows: int) -> None:
        self.names, self.n_rows = unique_names(labels), n_rows
        if not self.names:
            raise InvalidData("The frame has no columns. Pass one with the features.")

    @abstractmethod
    def to_table(self) -> pa.Table:
        """All the columns in Arrow, with their labels as text."""

    @abstractmethod
    def with_columns(self, new: NewColumns) -> Any:
        """A frame like this one, with the new columns in their positions."""

    @property
    def level_names(self) -> list[str]:
        """The names of the levels of the frame's index. Only pandas has one."""
        return []

    def with_levels(self, names: Collection[str]) -> "FrameSource":
        """A copy with these of the `level_names` as its last columns."""
        return self

    def collect(self, results: Iterable[Result]) -> NewColumns:
        """The new columns in the results for this frame's batches."""
        return NewColumns.of(results, self.n_rows)

    @cached_property
    def table(self) -> pa.Table:
        """The columns in Arrow, each marked so that `results_in` can tell it from a new one."""
        table = self.to_table()
        fields = [f.with_metadata({**(f.metadata or {}), _AS_SENT: b"1"}) for f in table.schema]
        return pa.Table.from_arrays(table.columns, schema=pa.schema(fields, table.schema.metadata))

    def record_batches(self) -> list[pa.RecordBatch]:
        """`table` in pieces of a few MiB; at least one."""
        return _pieces(self.table)

    def with_only(self, needed: Collection[int]) -> "FrameSource":
        """A copy in which all but the `needed` columns are null, so that they take no bytes."""
        table = self.table
        columns = [c if i in needed else pa.nulls(len(table)) for i, c in enumerate(table.columns)]
        fields = [
            f if i in needed else pa.field(f.name, pa.null()) for i, f in enumerate(table.schema)
        ]
        schema = pa.schema(fields, table.schema.metadata)
        return TableSource(pa.Table.from_arrays(columns, schema=schema))

    def results_in(self, answer: pa.Table) -> Iterator[Result]:
        """The new columns in a service's answer to `table`."""
        new = [i for i, field in enumerate(answer.schema) if _AS_SENT not in (field.metadata or ())]
        for batch in map(ArrowBatch, _pieces(answer)):
            yield Result(batch, batch.names, new, batch.numbers(new).values, batch.dtypes(new))


class TableSource(FrameSource):
    """An Arrow table or record batch."""

    def __init__(self, frame: pa.Table | pa.RecordBatch) -> None:
        super().__init__(frame.schema.names, len(frame))
        self._frame = frame

    def to_table(self) -> pa.Table:
        return pa.table(self._frame)

    def batches(self, hints: ReadHints) -> Iterator[Batch]:
        return map(ArrowBatch, _pieces(self.to_table()))

    def with_columns(self, new: NewColumns) -> pa.Table | pa.RecordBatch:
        frame = self._frame
        fields, columns = dict(enumerate(frame.schema)), dict(enumerate(frame.columns))
        new_types = {}
        for block in new.blocks:
            for place, position in enumerate(block.positions):
                columns[position] = array = block.arrow(place)
                fields[position] = new_field(
                    frame.schema, position, new.names[position], array.type
                )
                new_types[new.names[position]] = block.values.dtype
        order = range(len(columns))
        schema = pa.schema([fields[i] for i in order], updated_metadata(frame.schema, new_types))
        return type(frame).from_arrays([columns[i] for i in order], schema=schema)


def _pieces(table: pa.Table) -> list[pa.RecordBatch]:
    if not len(table):
        empty = [pa.nulls(0, field.type) for field in table.schema]
        return [pa.RecordBatch.from_arrays(empty, schema=table.schema)]
    pieces = table.to_batches(batch_rows(table.num_columns, table.nbytes // len(table)))
    return [piece for piece in pieces if len(piece)]
