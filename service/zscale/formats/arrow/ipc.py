"""Arrow IPC, as a stream or as a file (Feather 2). Either is read under either media type."""

import io
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

import pyarrow as pa

from zscale.errors import InvalidInput, NotAcceptable, Unreadable, UnsupportedFormat, quoted
from zscale.formats.arrow.batch import ArrowBatch, split_record_batch
from zscale.formats.arrow.ipc_sizes import FILE_MAGIC, IpcSizeCheck
from zscale.formats.arrow.results import with_one_schema
from zscale.formats.batch import Batch, Result, unique_names
from zscale.formats.source import AnswerContext, ReadHints, Source
from zscale.limits import Limits

_READING = pa.ipc.IpcReadOptions(use_threads=False)


class RecordBatchSource(Source):
    """The record batches of an Arrow or Parquet file, each validated before it is used."""

    def __init__(
        self,
        name: str,
        schema: pa.Schema,
        read: Callable[[], Iterable[pa.RecordBatch]],
        limits: Limits,
    ) -> None:
        limits.check("max_features", len(schema), "The number of columns")
        unique_names(schema.names)
        self._name, self._schema, self._read = name, schema, read

    def batches(self, hints: ReadHints) -> Iterator[Batch]:
        is_empty = True
        with translate_read_errors(self._name):
            for record_batch in self._read():
                record_batch.validate(full=True)
                if len(record_batch):
                    is_empty = False
                    yield from split_record_batch(record_batch)
            if is_empty:
                columns = [pa.nulls(0, field.type) for field in self._schema]
                yield ArrowBatch(pa.RecordBatch.from_arrays(columns, schema=self._schema))


@contextmanager
def translate_read_errors(name: str) -> Iterator[None]:
    """Turn pyarrow's errors about the data into `Unreadable` or `UnsupportedFormat`."""
    try:
        yield
    except InvalidInput:
        raise
    except pa.ArrowNotImplementedError as error:
        raise UnsupportedFormat(
            f"The {name} data uses something that cannot be read: {quoted(str(error), 120)}. "
            "Cast the column to a common type, such as float64, or leave it out."
        ) from None
    except (pa.ArrowException, OSError, ValueError, OverflowError, struct.error) as error:
        if isinstance(error, OSError) and error.errno:  # the disk's fault, not the data's
            raise
        raise Unreadable(
            f"The data is damaged, cut off or not {name}: {quoted(str(error), 120)}. "
            "Write and send it again."
        ) from None


@contextmanager
def translate_write_errors(name: str) -> Iterator[None]:
    """Turn pyarrow's refusal of a column's type into `NotAcceptable`."""
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
        raise NotAcceptable(
            f"{name} cannot hold this table: {quoted(str(error), 120)}. Accept another format."
        ) from None


def open_source(file: BinaryIO, limits: Limits) -> Source:
    """Open an Arrow stream or file, after checking the sizes that it declares."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    is_file = file.read(len(FILE_MAGIC)) == FILE_MAGIC
    handle = pa.PythonFile(file, "r")

    def open_stream() -> pa.RecordBatchReader:
        return pa.ipc.open_stream(handle.get_stream(0, size), options=_READING)

    with translate_read_errors("Arrow"):
        if not is_file:
            IpcSizeCheck(file, limits).check_stream()
            return RecordBatchSource("Arrow", open_stream().schema, open_stream, limits)
        IpcSizeCheck(file, limits).check_file()
        reader = pa.ipc.open_file(handle, options=_READING)
        numbers = range(reader.num_record_batches)
        return RecordBatchSource(
            "Arrow", reader.schema, lambda: map(reader.get_batch, numbers), limits
        )


def write(results: Iterable[Result], reply: AnswerContext, out: BinaryIO) -> None:
    """Write an Arrow stream."""
    schema, batches = with_one_schema(results)
    with translate_write_errors("An Arrow stream"), pa.ipc.new_stream(out, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


def write_file(results: Iterable[Result], reply: AnswerContext, out: BinaryIO) -> None:
    """Write an Arrow file."""
    schema, batches = with_one_schema(results)
    options = pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True)
    with (
        translate_write_errors("An Arrow file"),
        pa.ipc.new_file(out, schema, options=options) as writer,
    ):
        for batch in _with_growing_dictionaries(schema, batches):
            writer.write_batch(batch)


def _with_growing_dictionaries(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Re-encode dictionary columns so that each batch's dictionary extends the one before.

    An Arrow file may add to a dictionary, but not replace it as streams and Parquet may.
    """
    coded = [column for column, field in enumerate(schema) if pa.types.is_dictionary(field.type)]
    previous: dict[int, pa.Array] = {}
    for batch in batches:
        for column in coded:
            new = batch.column(column)
            old = previous.get(column, new)
            if not new.dictionary.equals(old.dictionary):
                new = pa.chunked_array([old, new]).unify_dictionaries().chunk(1)
                batch = batch.set_column(column, schema.field(column), new)
            previous[column] = new
        yield batch
