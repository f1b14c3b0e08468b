"""A multipart form, parsed as it arrives: the part `file` is the data, and the rest are options."""

import struct
from collections.abc import Iterable
from io import SEEK_END
from typing import BinaryIO

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from zscale.errors import InvalidOption, Unreadable, quoted
from zscale.limits import Limits

_REMEDY = "Send the data as the part 'file', and options as other fields."
_MOST_FIELDS = 2**18
_LONGEST_HEADERS = 2**16
_LONGEST_ID = 1024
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
        if len(self._headers) > _LONGEST_HEADERS:
            raise FormParserError

    def _add_header_value(self, data: bytes, start: int, end: int) -> None:
        self._headers += b"\0" + data[start:end]
        if len(self._headers) > _LONGEST_HEADERS:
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
        if self._n_fields > _MOST_FIELDS:
            raise InvalidOption("The form has too many fields. Send a long list as JSON text.")
        value_size = self._part.tell() - self._value_start
        if self._name == b"dataset_id":
            self._part.seek(self._value_start)
            self.dataset_id = self._part.read(_LONGEST_ID).decode(errors="replace")
            self._part.seek(0, SEEK_END)
        self._part.write(_SIZES.pack(len(self._name), value_size))

    def _end(self) -> None:
        self._has_ended = True
