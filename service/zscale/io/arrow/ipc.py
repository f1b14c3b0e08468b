"""Arrow IPC, as a stream or as a file (Feather 2). Either is read under either media type.

pyarrow does not tell how large a compressed batch will be before it allocates it, so this module
reads the few fields that do. They are numbered as in Message.fbs and File.fbs of the Arrow format.
"""

import io
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

from zscale.errors import InvalidInput, NotAcceptable, Unreadable, UnsupportedFormat, quoted
from zscale.io.arrow.batch import ArrowBatch, ArrowFields, split_record_batch
from zscale.io.arrow.results import with_one_schema
from zscale.io.arrow.sizes import RUN_ROW_BYTES, DecodingMeter, may_expand
from zscale.io.batch import Batch, Result, unique_names
from zscale.io.source import AnswerContext, ReadHints, Source
from zscale.limits import UNLIMITED, Limits

_READING = pa.ipc.IpcReadOptions(use_threads=False)


class _IpcSource(Source):
    """The record batches of an Arrow stream or file, each validated before it is used."""

    def __init__(
        self,
        schema: pa.Schema,
        read: Callable[[], Iterable[pa.RecordBatch]],
        limits: Limits,
    ) -> None:
        self._schema, self._read, self._limits = schema, read, limits

    def batches(self, hints: ReadHints) -> Iterator[Batch]:
        is_empty, meter = True, DecodingMeter(self._limits)
        with translate_read_errors("Arrow"):
            fields = ArrowFields(self._schema)
            for record_batch in self._read():
                record_batch.validate(full=True)
                if len(record_batch):
                    is_empty = False
                    yield from split_record_batch(record_batch, meter, fields)
            if is_empty:
                yield empty_batch(self._schema)


def check_columns(schema: pa.Schema, limits: Limits) -> None:
    limits.check("max_features", len(schema), "The number of columns")
    unique_names(schema.names)


def empty_batch(schema: pa.Schema) -> ArrowBatch:
    columns = [pa.nulls(0, field.type) for field in schema]
    return ArrowBatch(pa.RecordBatch.from_arrays(columns, schema=schema))


@contextmanager
def translate_read_errors(name: str) -> Iterator[None]:
    """Turn pyarrow's errors about the data into `Unreadable` or `UnsupportedFormat`."""
    try:
        yield
    except (InvalidInput, MemoryError):  # pyarrow's MemoryError is an ArrowException too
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
    with translate_read_errors("Arrow"):
        schema, read, sizes = _open(file, limits)
        check_columns(schema, limits)  # a damaged name fails only when it is read
    run_columns = sum(map(pa.types.is_run_end_encoded, schema.types))
    decoded = sizes.unpacked + run_columns * sizes.rows * RUN_ROW_BYTES
    limits.check("max_body_bytes", decoded, "The size in bytes with the runs decoded")
    return _IpcSource(schema, read, limits)


def max_decoded_bytes(content: bytes) -> int:
    """An upper bound of the data's size in memory, from its metadata alone."""
    with translate_read_errors("Arrow"):
        schema, _, sizes = _open(io.BytesIO(content), UNLIMITED)
    # At worst, every row repeats one value that is as large as all the data.
    return sizes.unpacked * (max(sizes.rows, 1) if any(map(may_expand, schema.types)) else 1)


class _ArrayReader:
    """A file that pyarrow reads into NumPy's memory.

    A record batch is read whole, and NumPy asks for huge pages. Filling a `bytes` object of that
    size takes several times as long, because each small page faults.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def read(self, size: int) -> memoryview:
        buffer = np.empty(size, np.uint8).data
        return buffer[: self._file.readinto(buffer)]  # type: ignore[attr-defined]

    read_buffer = read


def _open(
    file: BinaryIO, limits: Limits
) -> tuple[pa.Schema, Callable[[], Iterable[pa.RecordBatch]], "IpcSizeCheck"]:
    """The schema, a function that reads the batches from the start, and the declared sizes."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    is_file = file.read(len(FILE_MAGIC)) == FILE_MAGIC
    handle, sizes = pa.PythonFile(_ArrayReader(file), "r"), IpcSizeCheck(file, limits)
    if is_file:
        sizes.check_file()
        reader = pa.ipc.open_file(handle, options=_READING)
        numbers = range(reader.num_record_batches)
        return reader.schema, lambda: map(reader.get_batch, numbers), sizes

    def open_stream() -> pa.RecordBatchReader:
        return pa.ipc.open_stream(handle.get_stream(0, size), options=_READING)

    sizes.check_stream()
    return open_stream().schema, open_stream, sizes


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


FILE_MAGIC = b"ARROW1"
_CONTINUATION = -1
_DICTIONARY_BATCH, _RECORD_BATCH = 2, 3


class _FlatBufferTable(NamedTuple):
    """A table in a FlatBuffer, whose fields are found by their number."""

    buffer: bytes
    start: int

    @classmethod
    def root(cls, buffer: bytes) -> "_FlatBufferTable":
        return cls(buffer, struct.unpack_from("<I", buffer)[0])

    def number(self, field: int, code: str) -> int:
        return self._unpack(index, code) if (index := self._field_position(field)) else 0

    def table(self, field: int) -> "_FlatBufferTable | None":
        index = self._field_position(field)
        return _FlatBufferTable(self.buffer, index + self._unpack(index, "<I")) if index else None

    def structs(self, field: int, code: str) -> Iterator[tuple[Any, ...]]:
        vector = self.table(field)
        if vector is None:
            return iter(())
        first, size = vector.start + 4, self._unpack(vector.start, "<I") * struct.calcsize(code)
        return struct.iter_unpack(code, self.buffer[first : first + size])

    def _field_position(self, field: int) -> int:
        directory, entry = self.start - self._unpack(self.start, "<i"), 4 + 2 * field
        offset = (
            self._unpack(directory + entry, "<H") if entry < self._unpack(directory, "<H") else 0
        )
        return offset and self.start + offset

    def _unpack(self, index: int, code: str) -> int:
        return int(struct.unpack_from(code, self.buffer, index)[0])


class IpcSizeCheck:
    """Checks each message of an Arrow stream or file against the limits.

    Damaged data may raise `struct.error`.
    """

    def __init__(self, file: BinaryIO, limits: Limits) -> None:
        self._file, self._limits = file, limits
        self._size = file.seek(0, io.SEEK_END)
        self.unpacked = self.rows = 0  # of the messages checked so far

    def check_stream(self) -> None:
        """Check every message, and that the stream ends with its end marker."""
        position, ended = 0, False
        while not ended:
            if position == self._size:  # the format allows it, but it looks just like lost rows
                raise Unreadable(
                    "The Arrow stream has no end marker, so it may be cut off. "
                    "Close its writer before you send it."
                )
            position, ended = self._message(position)
        if position != self._size:
            raise Unreadable("There are bytes after the Arrow stream's end. Send one stream.")

    def check_file(self) -> None:
        """Check every message that the file's footer lists."""
        length, magic = struct.unpack("<i6s", self._read(self._size - 10, 10))
        if magic != FILE_MAGIC:
            raise Unreadable("The Arrow file is cut off. Close its writer, and send all of it.")
        footer = _FlatBufferTable.root(self._read(self._size - 10 - length, length))
        for blocks in (2, 3):  # dictionaries, record batches
            for offset, metadata_length, body_length in footer.structs(blocks, "<qi4xq"):
                if self._message(offset)[0] != offset + metadata_length + body_length:
                    raise Unreadable("The Arrow file's footer is damaged. Write it again.")

    def _message(self, position: int) -> tuple[int, bool]:
        """Check one message. Returns where it ends, and whether it is the end marker."""
        [length] = struct.unpack("<i", self._read(position, 4))
        if length == _CONTINUATION:
            position += 4
            [length] = struct.unpack("<i", self._read(position, 4))
        body = position + 4 + length
        if not length:
            return body, True
        message = _FlatBufferTable.root(self._read(position + 4, length))
        kind, batch, body_length = message.number(1, "B"), message.table(2), message.number(3, "<q")
        self._require(body, body_length)
        if batch and kind == _RECORD_BATCH:
            self.rows += max(batch.number(0, "<q"), 0)
        if batch and kind == _DICTIONARY_BATCH:
            batch = batch.table(1)
        if batch and kind in (_DICTIONARY_BATCH, _RECORD_BATCH):
            self._check(max(body_length, self._unpacked_size(batch, body)))
        return body + body_length, False

    def _unpacked_size(self, batch: _FlatBufferTable, body: int) -> int:
        """A batch's size once unpacked. Each value, even a null, counts as at least a byte."""
        values = sum(max(length, 0) for length, _ in batch.structs(1, "<qq"))
        unpacked = 0
        if batch.table(3):  # compressed: each buffer starts with its size, or -1 if left as it is
            for offset, length in batch.structs(2, "<qq"):
                if length:
                    unpacked += max(struct.unpack("<q", self._read(body + offset, 8))[0], length)
        return max(batch.number(0, "<q"), values, unpacked)

    def _check(self, size: int) -> None:
        self.unpacked += size
        subject = "The unpacked size in bytes of a record batch"
        self._limits.check("max_batch_bytes", size, subject, "Write smaller batches")
        self._limits.check("max_body_bytes", self.unpacked, "The unpacked size in bytes so far")

    def _read(self, position: int, length: int) -> bytes:
        self._require(position, length)
        self._limits.check("max_batch_bytes", length, "The size in bytes of Arrow's metadata")
        self._file.seek(position)
        return self._file.read(length)

    def _require(self, position: int, length: int) -> None:
        if not 0 <= position <= position + length <= self._size:
            raise Unreadable("The data is cut off, damaged or not Arrow. Write and send it again.")
