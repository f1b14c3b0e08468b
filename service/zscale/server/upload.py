"""Receiving a request's body.

All of it is read before any answer starts: httpx and requests do not read while they still send,
so answering early would deadlock them.
"""

import asyncio
import re
import struct
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from io import SEEK_END, BytesIO
from typing import BinaryIO

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.types import Message, Receive

from zscale.errors import InvalidOption, Stalled, Unreadable, UnsupportedFormat, quoted
from zscale.io.formats import FORMATS, GZIP_MAGIC, JSON, NPY
from zscale.limits import MIB, Limits
from zscale.server.spool import Spool

LIGHT_BODY_BYTES = MIB  # a larger body, as sent or decoded, is parsed in a job process
# A server sets this key of the scope once it has all of a body. Reading then needs no timeout,
# which would be a fifteenth of a small request's work.
BODY_HAS_ARRIVED = "zscale.body_has_arrived"

_SMALL_BYTES = 64 * 1024  # a millisecond's work, at most
_IN_MEMORY_TYPES = frozenset(each.media_type for each in FORMATS if each.held_whole)
_QUICK_TYPES = (JSON.media_type, NPY.media_type)  # their work is in proportion to their size
_LEADING_ID = re.compile(rb'\s*\{\s*"dataset_id"\s*:\s*"([\w.-]+)"')


class Disconnected(Exception):
    """The caller has left."""


@dataclass(slots=True)
class ReceivedBody:
    """A request's complete body, in memory or in a temporary file."""

    file: BinaryIO
    size: int
    content: bytes | None  # a copy of the file, if it is within `LIGHT_BODY_BYTES`
    content_type: str | None
    gzipped: bool
    is_quick: bool = False  # so little work that the event loop can do it
    form: "FormParser | None" = None  # of a multipart body, until its `fields` are read
    fields: Sequence[tuple[str, str]] = ()
    # These are set once a light body has been sized.
    decoded_size: int = 0  # an upper bound
    unpacked: bytes = b""  # the content without its gzip

    def read_form_fields(self) -> None:
        """Load a form's `fields`, which wait in a file until the request is run."""
        if self.form is not None:
            self.fields, self.form = self.form.read_fields(), None


class BodyReceiver:
    """Reads one request's body from the connection, within the limits on size and silence."""

    def __init__(
        self,
        receive: Receive,
        headers: Mapping[bytes, bytes],
        limits: Limits,
        stall_seconds: float | None,
        *,
        in_memory: bool = False,
    ) -> None:
        """`in_memory` says that the route holds all its data at once, whatever the format."""
        self._receive, self._limits, self._stall_seconds = receive, limits, stall_seconds
        self._content_type, self._media_type = _content_type(headers.get(b"content-type", b""))
        self._gzipped = b"content-encoding" in headers and _is_gzip(headers[b"content-encoding"])
        self._in_memory = in_memory or self._media_type in _IN_MEMORY_TYPES
        length = headers.get(b"content-length", b"")
        self._declared = int(length) if length.isdigit() else 0
        self._size, self._more = 0, True

    async def read(self, spool: Spool, check_dataset: Callable[[str], None]) -> ReceivedBody:
        """Read all of the body. `check_dataset` is called as soon as it shows a dataset id."""
        self._check_size(self._declared)
        spool.check_fits(self._declared)
        first = await self._next_chunk()
        if self._media_type == "multipart/form-data":
            return await self._read_form(first, spool, check_dataset)
        if not self._more and self._size <= _SMALL_BYTES:
            is_packed = self._gzipped or first.startswith(GZIP_MAGIC)
            is_quick = self._media_type in _QUICK_TYPES and not is_packed
            return ReceivedBody(
                BytesIO(first), self._size, first, self._content_type, self._gzipped, is_quick
            )
        if self._media_type == JSON.media_type and (leading := _LEADING_ID.match(first)):
            check_dataset(leading[1].decode())
        file = spool.new_file()
        async for chunks in self._chunk_batches(first, spool):
            await asyncio.to_thread(file.writelines, chunks)
        return ReceivedBody(
            file, self._size, self._copy_if_light(file), self._content_type, self._gzipped
        )

    async def expect_no_body(self) -> None:
        """Refuse the request if it has a body."""
        while self._more and not self._declared and not self._size:
            await self._next_chunk()
        if self._declared or self._size:
            raise InvalidOption("This route takes no body. Give its options in the URL.")

    async def _read_form(
        self, first: bytes, spool: Spool, check_dataset: Callable[[str], None]
    ) -> ReceivedBody:
        if self._gzipped:
            raise UnsupportedFormat("A form cannot have a Content-Encoding. Gzip its file instead.")
        file = spool.new_file()
        form = FormParser(self._content_type, file, spool.new_file(), self._limits)
        async for chunks in self._chunk_batches(first, spool):
            await asyncio.to_thread(form.writelines, chunks)
            if form.dataset_id is not None:
                check_dataset(form.dataset_id)
        form.finish()
        content = self._copy_if_light(file)
        return ReceivedBody(file, self._size, content, form.file_type, gzipped=False, form=form)

    def _copy_if_light(self, file: BinaryIO) -> bytes | None:
        if self._size > LIGHT_BODY_BYTES:
            return None
        file.seek(0)
        return file.read()

    async def _chunk_batches(self, first: bytes, spool: Spool) -> AsyncIterator[list[bytes]]:
        """The chunks, in lists that grow to the spool's chunk size, for a thread to write."""
        chunks, due = [first], 0
        while self._more:
            if self._size > due:
                yield chunks
                chunks, due = [], self._size + min(self._size, spool.chunk_bytes())
            chunks.append(await self._next_chunk())
        yield chunks

    async def _next_chunk(self) -> bytes:
        message = await (self._receive_in_time() if self._stall_seconds else self._receive())
        if message["type"] == "http.disconnect":
            raise Disconnected
        chunk: bytes = message.get("body", b"")
        self._size, self._more = self._size + len(chunk), message.get("more_body", False)
        if self._size > self._declared:
            self._check_size(self._size)
        return chunk

    async def _receive_in_time(self) -> Message:
        try:
            async with asyncio.timeout(self._stall_seconds):
                return await self._receive()
        except TimeoutError:
            raise Stalled(
                f"No byte of the body arrived for {self._stall_seconds:g} seconds "
                "(ZSCALE_STALL_SECONDS). Send it again."
            ) from None

    def _check_size(self, size: int) -> None:
        if size > self._limits.max_body_bytes:
            self._limits.check("max_body_bytes", size, "The body's size in bytes")
        if self._in_memory and size > self._limits.max_whole_bytes:
            subject = "The size in bytes of a body that is held whole"
            remedy = "Send less, or use a route and a format that stream"
            self._limits.check("max_whole_bytes", size, subject, remedy)


@lru_cache(maxsize=16)
def _content_type(header: bytes) -> tuple[str, str]:
    """The Content-Type as text, and its media type without parameters."""
    text = header.decode("latin-1")
    return text, text.partition(";")[0].strip().lower()


def _is_gzip(header: bytes) -> bool:
    encoding = header.decode("latin-1").strip().lower()
    if encoding not in ("gzip", "x-gzip", "identity", ""):
        raise UnsupportedFormat(f"The Content-Encoding {quoted(encoding)} is unknown. Use gzip.")
    return "gzip" in encoding


_REMEDY = "Send the data as the part 'file', and options as other fields."
_MAX_FIELDS = 2**18
_MAX_HEADER_BYTES = 2**16
_MAX_ID_BYTES = 1024
_SIZES = struct.Struct("QQ")  # of a field's name and value, which precede this in the file


class FormParser:
    """Takes a form's bytes, and writes its part `file` to `file`.

    The other fields wait in `fields_file`, so that an unfinished upload holds little memory.
    """

    def __init__(
        self, content_type: str, file: BinaryIO, fields_file: BinaryIO, limits: Limits
    ) -> None:
        boundary = parse_options_header(content_type)[1].get(b"boundary")
        if not boundary:
            raise Unreadable("The multipart Content-Type names no boundary. Add it.")
        self.dataset_id: str | None = None
        self.file_type: str | None = None
        self._file, self._fields_file, self._limits = file, fields_file, limits
        self._has_file = self._has_ended = False
        self._headers, self._name, self._part = bytearray(), b"", fields_file
        self._value_start = self._n_fields = 0
        try:
            self._parser = MultipartParser(
                boundary,
                {
                    "on_part_begin": self._headers.clear,
                    "on_header_field": self._add_header_name,
                    "on_header_value": self._add_header_value,
                    "on_header_end": lambda: self._headers.extend(b"\n"),
                    "on_headers_finished": self._begin_part,
                    "on_part_data": self._add_data,
                    "on_part_end": self._end_part,
                    "on_end": self._end,
                },
            )
        except FormParserError:
            raise Unreadable("The multipart boundary is not valid. Use a shorter one.") from None

    def writelines(self, chunks: Iterable[bytes]) -> None:
        try:
            for chunk in chunks:
                self._parser.write(chunk)
        except FormParserError:
            raise Unreadable(f"The multipart body is damaged. {_REMEDY}") from None

    def finish(self) -> None:
        if not self._has_ended:
            raise Unreadable("The multipart body is cut off before its last boundary. Send it all.")
        if not self._has_file:
            raise InvalidOption(f"The form has no part named 'file'. {_REMEDY}")

    def read_fields(self) -> list[tuple[str, str]]:
        """The name and text of each field but the file, in order."""
        self._fields_file.seek(0)
        stored, fields = self._fields_file.read(), []
        end = len(stored)
        while end:
            name_size, value_size = _SIZES.unpack_from(stored, value_end := end - _SIZES.size)
            value_start = value_end - value_size
            name = stored[(end := value_start - name_size) : value_start].decode(errors="replace")
            try:
                fields.append((name, stored[value_start:value_end].decode()))
            except UnicodeDecodeError:
                raise InvalidOption(f"The field {quoted(name)} is not UTF-8. {_REMEDY}") from None
        return fields[::-1]

    def _add_header_name(self, data: bytes, start: int, end: int) -> None:
        self._headers += data[start:end].lower()
        if len(self._headers) > _MAX_HEADER_BYTES:
            raise FormParserError

    def _add_header_value(self, data: bytes, start: int, end: int) -> None:
        self._headers += b"\0" + data[start:end]
        if len(self._headers) > _MAX_HEADER_BYTES:
            raise FormParserError

    def _begin_part(self) -> None:
        lines = (line.partition(b"\0") for line in bytes(self._headers).split(b"\n"))
        headers = {name: value.replace(b"\0", b"") for name, _, value in lines}
        disposition = parse_options_header(headers.get(b"content-disposition"))[1]
        self._name = disposition.get(b"name", b"")
        if self._name != b"file":
            self._part = self._fields_file
            self._write(self._name)
            self._value_start = self._part.tell()
        elif self._has_file:
            raise InvalidOption("The form has two parts named 'file'. Send one a request.")
        else:
            self._part, self._has_file = self._file, True
            self.file_type = headers.get(b"content-type", b"").decode("latin-1")

    def _add_data(self, data: bytes, start: int, end: int) -> None:
        self._write(memoryview(data)[start:end])

    def _write(self, data: bytes | memoryview) -> None:
        if self._part is self._fields_file:
            size, subject = self._part.tell() + len(data), "The size in bytes of the form's fields"
            self._limits.check("max_whole_bytes", size, subject, _REMEDY[:-1])
        self._part.write(data)

    def _end_part(self) -> None:
        if self._part is self._file:
            return
        self._n_fields += 1
        if self._n_fields > _MAX_FIELDS:
            raise InvalidOption("The form has too many fields. Send a long list as JSON text.")
        value_size = self._part.tell() - self._value_start
        if self._name == b"dataset_id":
            self._part.seek(self._value_start)
            self.dataset_id = self._part.read(_MAX_ID_BYTES).decode(errors="replace")
            self._part.seek(0, SEEK_END)
        self._part.write(_SIZES.pack(len(self._name), value_size))

    def _end(self) -> None:
        self._has_ended = True
