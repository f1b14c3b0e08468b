"""Parquet, read a few pages and written a row group at a time."""

from collections.abc import Collection, Iterable, Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from zscale.errors import Unreadable
from zscale.io.arrow.batch import batch_rows, without_views
from zscale.io.arrow.ipc import RecordBatchSource, translate_read_errors, translate_write_errors
from zscale.io.arrow.results import with_one_schema
from zscale.io.batch import Result
from zscale.io.source import AnswerContext, Source
from zscale.limits import MIB, Limits

_READ_BUFFER_BYTES = 65_536  # for each column; without one, pyarrow reads whole column chunks
_ROW_GROUP_BYTES = 32 * MIB


class _ParquetSource(RecordBatchSource):
    """It knows which columns hold INT96: instants, though pyarrow reads them without a zone."""

    instant_columns: Collection[str] = ()


def open_source(file: BinaryIO, limits: Limits) -> Source:
    """Open a Parquet file, after checking the sizes that its footer declares."""
    with translate_read_errors("Parquet"):
        reader = pq.ParquetFile(
            pa.PythonFile(file, "r"),
            buffer_size=_READ_BUFFER_BYTES,
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us",  # in nanoseconds, Spark's 9999-12-31 wraps to 1816
        )
        metadata = reader.metadata
        groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
        rows = sum(group.num_rows for group in groups)
        step = batch_rows(metadata.num_columns, _check_sizes(groups, limits))

        def read() -> Iterator[pa.RecordBatch]:
            rows_read = 0
            for batch in reader.iter_batches(step, use_threads=False):
                rows_read += len(batch)
                yield batch
            if not rows_read == rows == metadata.num_rows:
                raise Unreadable(
                    f"The Parquet file has {rows_read:,} rows, which is not what its footer "
                    "declares. "
                    "Write and send it again."
                )

        source = _ParquetSource("Parquet", reader.schema_arrow, read, limits)
        source.instant_columns = _int96_columns(reader)
        return source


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


def _check_sizes(groups: list[pq.RowGroupMetaData], limits: Limits) -> int:
    """Check the declared sizes against the limits. Returns the largest average bytes per row."""
    total = row_bytes = 0
    for group in groups:
        # Nulls and repeats take next to no room, so each value counts as at least a byte.
        size = max(group.total_byte_size, group.num_rows * max(group.num_columns, 1), 0)
        subject = "The unpacked size in bytes of a row group"
        limits.check("max_batch_bytes", size, subject, "Write smaller row groups")
        total += size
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
