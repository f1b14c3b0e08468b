"""The sizes that Arrow IPC data declares, checked before pyarrow allocates them.

pyarrow does not tell how large a compressed batch will be, so this reads the few fields that do.
They are numbered as in Message.fbs and File.fbs of the Arrow format.
"""

import io
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from zscale.errors import Unreadable
from zscale.limits import Limits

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
        return self._unpack(place, code) if (place := self._field_position(field)) else 0

    def table(self, field: int) -> "_FlatBufferTable | None":
        place = self._field_position(field)
        return _FlatBufferTable(self.buffer, place + self._unpack(place, "<I")) if place else None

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

    def _unpack(self, place: int, code: str) -> int:
        return int(struct.unpack_from(code, self.buffer, place)[0])


class IpcSizeCheck:
    """Checks each message of an Arrow stream or file against the limits.

    Damaged data may raise `struct.error`.
    """

    def __init__(self, file: BinaryIO, limits: Limits) -> None:
        self._file, self._limits = file, limits
        self._size, self._unpacked = file.seek(0, io.SEEK_END), 0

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
        self._unpacked += size
        subject = "The unpacked size in bytes of a record batch"
        self._limits.check("max_batch_bytes", size, subject, "Write smaller batches")
        self._limits.check("max_body_bytes", self._unpacked, "The unpacked size in bytes so far")

    def _read(self, position: int, length: int) -> bytes:
        self._require(position, length)
        self._limits.check("max_batch_bytes", length, "The size in bytes of Arrow's metadata")
        self._file.seek(position)
        return self._file.read(length)

    def _require(self, position: int, length: int) -> None:
        if not 0 <= position <= position + length <= self._size:
            raise Unreadable("The data is cut off, damaged or not Arrow. Write and send it again.")
