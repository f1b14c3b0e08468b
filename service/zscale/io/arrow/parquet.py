"""Parquet, read a few pages and written a row group at a time.

A few stored bytes can stand for gigabytes, so two kinds of column are decoded only when they are
used. Repetitive text is read as a dictionary array. Lists and structs are not read until then.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from io import BytesIO
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from zscale.errors import Unreadable
from zscale.io.arrow.batch import ArrowBatch, ArrowFields, batch_rows, without_views
from zscale.io.arrow.ipc import (
    check_columns,
    empty_batch,
    translate_read_errors,
    translate_write_errors,
)
from zscale.io.arrow.results import with_one_schema
from zscale.io.arrow.sizes import DecodingMeter, split_by_decoded_size
from zscale.io.batch import Batch, Result
from zscale.io.source import AnswerContext, ReadHints, Source
from zscale.limits import MIB, Limits

_READ_BUFFER_BYTES = 65_536  # for each column; without one, pyarrow reads whole column chunks
_ROW_GROUP_BYTES = 32 * MIB
_STRING_TYPES = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def open_source(file: BinaryIO, limits: Limits) -> Source:
    """Open a Parquet file, after checking the sizes that its footer declares."""
    with translate_read_errors("Parquet"):
        return _ParquetSource(file, limits)


def max_decoded_bytes(content: bytes) -> int:
    """An upper bound of the data's size in memory, from its footer alone."""
    with translate_read_errors("Parquet"):
        metadata, total = pq.read_metadata(BytesIO(content)), 0
        for group in _row_groups(metadata):
            for leaf, chunk in enumerate(map(group.column, range(group.num_columns))):
                # At worst, every text is as long as all that is stored of its column.
                is_text = chunk.physical_type.endswith("BYTE_ARRAY")
                size = chunk.total_uncompressed_size
                total += size + chunk.num_values * (size if is_text else 8)
                # And every other row is a null that stands for a vector of all the chunk's values.
                if metadata.schema.column(leaf).max_repetition_level:
                    total += 8 * chunk.num_values * max(metadata.num_rows - 1, 0)
        return total


class _ParquetSource(Source):
    def __init__(self, file: BinaryIO, limits: Limits) -> None:
        open_reader = partial(
            pq.ParquetFile,
            pa.PythonFile(file, "r"),
            buffer_size=_READ_BUFFER_BYTES,
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us",  # in nanoseconds, Spark's 9999-12-31 wraps to 1816
        )
        reader = open_reader()
        self.schema, self._metadata, self._limits = reader.schema_arrow, reader.metadata, limits
        check_columns(self.schema, limits)
        self._fields = ArrowFields(self.schema)
        self.instant_columns = _int96_columns(reader)  # pyarrow reads them without a time zone
        leaves: dict[str, list[int]] = {}
        for leaf, (name, *_) in enumerate(reader.reader.column_paths):
            leaves.setdefault(name, []).append(leaf)
        # By column of the table, its leaf columns in the file.
        self._nested: dict[int, list[int]] = {}
        self._flat: dict[int, int] = {}
        groups, repetitive = _row_groups(self._metadata), []
        for column, field in enumerate(self.schema):
            if getattr(field.type, "storage_type", field.type).num_fields:
                self._nested[column] = leaves[field.name]
                continue
            self._flat[column] = leaf = leaves[field.name][0]
            if field.type in _STRING_TYPES and any(_is_coded(g.column(leaf)) for g in groups):
                repetitive.append(leaf)
        nested_leaves = [leaf for column in self._nested.values() for leaf in column]
        row_bytes = _check_sizes(groups, nested_leaves, limits)
        self._step = batch_rows(self._metadata.num_columns, row_bytes)
        self._rows = sum(group.num_rows for group in groups)
        if repetitive:
            reader = open_reader(metadata=self._metadata, read_dictionary=repetitive)
        self._reader = reader

    def batches(self, hints: ReadHints) -> Iterator[Batch]:
        meter, first_row = DecodingMeter(self._limits), 0
        positions = {column: position for position, column in enumerate(self._flat)}
        nested = {column: _LazyColumn(self, leaves) for column, leaves in self._nested.items()}
        for record_batch in self.read(list(self._flat.values())):
            for part in split_by_decoded_size(record_batch):
                if len(part):
                    yield _ParquetBatch(self._fields, part, positions, nested, first_row, meter)
                first_row += len(part)
        if not first_row:
            yield empty_batch(self.schema)

    def read(self, leaves: Sequence[int]) -> Iterator[pa.RecordBatch]:
        """These leaf columns from the first row on, validated."""
        rows, groups = 0, range(self._metadata.num_row_groups)
        with translate_read_errors("Parquet"):
            for batch in self._reader.reader.iter_batches(self._step, groups, leaves, False):
                batch.validate(full=True)
                rows += len(batch)
                yield batch
        if not rows == self._rows == self._metadata.num_rows:
            raise _wrong_row_count(rows)


class _LazyColumn:
    """A nested column that is read only as far as batches ask for it."""

    _chunk: pa.Array  # the rows that were read last
    _chunk_start: int

    def __init__(self, source: _ParquetSource, leaves: Sequence[int]) -> None:
        self._read = partial(source.read, leaves)
        self._restart()

    def rows(self, start: int, count: int) -> pa.Array:
        if start < self._chunk_start:
            self._restart()
        pieces: list[pa.Array] = []
        while count:
            offset = start - self._chunk_start
            if offset < len(self._chunk):
                pieces.append(piece := self._chunk.slice(offset, count))
                start, count = start + len(piece), count - len(piece)
            elif (batch := next(self._batches, None)) is None:
                raise _wrong_row_count(start)
            else:
                self._chunk_start += len(self._chunk)
                self._chunk = batch.column(0)
        return pieces[0] if len(pieces) == 1 else pa.concat_arrays(pieces)

    def _restart(self) -> None:
        self._batches, self._chunk, self._chunk_start = self._read(), pa.nulls(0), 0


class _ParquetBatch(ArrowBatch):
    """Rows of a Parquet file. `flat` has all but the nested columns, at their `positions`."""

    def __init__(
        self,
        fields: ArrowFields,
        flat: pa.RecordBatch,
        positions: dict[int, int],
        nested: dict[int, _LazyColumn],
        first_row: int,
        meter: DecodingMeter,
    ) -> None:
        self._set_fields(fields, len(flat))
        self._flat, self._positions, self._nested = flat, positions, nested
        self._first_row, self._meter = first_row, meter
        self._decoded: dict[int, pa.Array] = {}

    @cached_property
    def record_batch(self) -> pa.RecordBatch:
        if self._flat.schema.equals(self._schema):
            return self._flat.replace_schema_metadata(self._schema.metadata)
        columns = [self.arrow(column) for column in range(self.shape[1])]
        return pa.RecordBatch.from_arrays(columns, schema=self._schema)

    def encoded(self, column: int) -> pa.Array:
        if column in self._nested:
            return self.arrow(column)
        return self._flat.column(self._positions[column])

    def arrow(self, column: int) -> pa.Array:
        if column in self._decoded:
            return self._decoded[column]
        declared = self._schema.field(column).type
        if column in self._nested:
            array = self._nested[column].rows(self._first_row, self.shape[0])
        elif (array := self.encoded(column)).type == declared:
            return array
        assert self._meter is not None
        self._meter.add(array)
        if column not in self._nested:
            array = array.dictionary.cast(declared).take(array.indices)
        self._decoded[column] = array
        return array

    def _count_cells(self, column: int) -> None:
        if column not in self._nested:  # which `arrow` has counted
            super()._count_cells(column)


def _row_groups(metadata: pq.FileMetaData) -> list[pq.RowGroupMetaData]:
    return [metadata.row_group(number) for number in range(metadata.num_row_groups)]


def _is_coded(chunk: pq.ColumnChunkMetaData) -> bool:
    """Whether the chunk has a dictionary, and data pages so small that they may hold only codes."""
    if not chunk.has_dictionary_page:
        return False
    dictionary_bytes = chunk.data_page_offset - chunk.dictionary_page_offset
    return bool(chunk.total_compressed_size - dictionary_bytes <= 3 * chunk.num_values + 1024)


def _wrong_row_count(rows: int) -> Unreadable:
    return Unreadable(
        f"The Parquet file has {rows:,} rows, which is not what its footer declares. "
        "Write and send it again."
    )


def _int96_columns(reader: pq.ParquetFile) -> set[str]:
    """The names of the columns whose timestamps, nested ones too, are all INT96."""
    int96: set[str] = set()
    others: set[str] = set()
    for number, (name, *_) in enumerate(reader.reader.column_paths):
        leaf = reader.schema.column(number)
        if leaf.physical_type == "INT96":
            int96.add(name)
        elif leaf.physical_type == "INT64" and leaf.logical_type.type == "TIMESTAMP":
            others.add(name)
    return int96 - others


def _check_sizes(
    groups: list[pq.RowGroupMetaData], nested_leaves: list[int], limits: Limits
) -> int:
    """Check the declared sizes against the limits. Returns the largest average bytes per row."""
    total = row_bytes = 0
    for group in groups:
        # Nulls and repeats take next to no room, so each value counts as at least a byte.
        size = max(group.total_byte_size, group.num_rows * max(group.num_columns, 1), 0)
        subject = "The unpacked size in bytes of a row group"
        limits.check("max_batch_bytes", size, subject, "Write smaller row groups")
        total += size
        size += sum(8 * group.column(leaf).num_values for leaf in nested_leaves)
        if group.num_rows > 0 and size > MIB:  # in a small group, headers outweigh the rows
            row_bytes = max(row_bytes, size // group.num_rows)
    limits.check("max_body_bytes", total, "The unpacked size in bytes")
    return row_bytes


def write(results: Iterable[Result], reply: AnswerContext, out: BinaryIO) -> None:
    """Write the results in row groups of about 32 MiB."""
    sent, batches = with_one_schema(results)
    instants = reply.source.instant_columns if isinstance(reply.source, _ParquetSource) else ()
    fields = (_in_utc(field) if field.name in instants else field for field in sent)
    plain_fields = [field.with_type(without_views(field.type)) for field in fields]
    schema = pa.schema(plain_fields, sent.metadata)
    # Floats seldom repeat, and the search for repeats would take most of the time.
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with (
        translate_write_errors("Parquet"),
        pq.ParquetWriter(out, schema, use_dictionary=repeating) as writer,
    ):
        group, size = [], 0
        for batch in batches:
            group.append(batch if schema.equals(sent) else batch.cast(schema))
            if (size := size + batch.nbytes) >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group, schema))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group, schema))


def _in_utc(field: pa.Field) -> pa.Field:
    """The field with the zone UTC on its timestamps, so that Parquet marks them as instants."""
    kind = field.type
    if pa.types.is_timestamp(kind):
        kind = pa.timestamp(kind.unit, kind.tz or "UTC")
    elif pa.types.is_struct(kind):
        kind = pa.struct(map(_in_utc, kind))
    elif pa.types.is_map(kind):
        kind = pa.map_(_in_utc(kind.key_field), _in_utc(kind.item_field))
    elif pa.types.is_list(kind):
        kind = pa.list_(_in_utc(kind.value_field))
    return field.with_type(kind)
