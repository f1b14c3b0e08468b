"""A multipart form, parsed as it arrives: the part `file` is the data, and the rest are options."""

from collections.abc import Iterable
from io import BytesIO
from typing import BinaryIO

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from zscale.errors import InvalidOption, Unreadable, quoted
from zscale.limits import Limits

_REMEDY = "Send the data as the part 'file', and options as other fields."
_MOST_FIELDS = 2**18
_LONGEST_HEADERS = 2**16


class FormParser:
    """Takes a form's bytes, writes its part `file` to `file`, and collects the other fields."""

    def __init__(self, content_type: str, file: BinaryIO, limits: Limits) -> None:
        boundary = parse_options_header(content_type)[1].get(b"boundary")
        if not boundary:
            raise Unreadable("The multipart Content-Type names no boundary. Add it.")
        self.fields: list[tuple[str, str]] = []
        self.file_type: str | None = None
        self._file, self._limits = file, limits
        self._has_file = self._has_ended = False
        self._headers, self._name, self._field_bytes = bytearray(), "", 0
        self._part: BinaryIO = BytesIO()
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
        except (FormParserError, UnicodeDecodeError):
            raise Unreadable(f"The multipart body is damaged. {_REMEDY}") from None

    def finish(self) -> None:
        if not self._has_ended:
            raise Unreadable("The multipart body is cut off before its last boundary. Send it all.")
        if not self._has_file:
            raise InvalidOption(f"The form has no part named 'file'. {_REMEDY}")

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
        self._name = disposition.get(b"name", b"").decode()
        if self._name != "file":
            self._part = BytesIO()
        elif self._has_file:
            raise InvalidOption("The form has two parts named 'file'. Send one a request.")
        else:
            self._part, self._has_file = self._file, True
            self.file_type = headers.get(b"content-type", b"").decode("latin-1")

    def _add_data(self, data: bytes, start: int, end: int) -> None:
        if self._part is not self._file:
            self._field_bytes += end - start
            subject = "The size in bytes of the form's fields"
            self._limits.check("max_whole_bytes", self._field_bytes, subject, _REMEDY[:-1])
        self._part.write(memoryview(data)[start:end])

    def _end_part(self) -> None:
        if self._part is self._file:
            return
        if len(self.fields) == _MOST_FIELDS:
            raise InvalidOption("The form has too many fields. Send a long list as JSON text.")
        self._part.seek(0)
        try:
            self.fields.append((self._name, self._part.read().decode()))
        except UnicodeDecodeError:
            raise InvalidOption(f"The field {quoted(self._name)} is not UTF-8. {_REMEDY}") from None

    def _end(self) -> None:
        self._has_ended = True
