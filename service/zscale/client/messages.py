"""The requests and responses that pass between an operation and a connection."""

import uuid
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO, Self, TypeVar
from urllib.parse import quote

import httpx
import orjson

from zscale.client import failures
from zscale.client.configuration import checked_header_value
from zscale.client.encoding.bodies import OutgoingBody
from zscale.errors import InvalidOption, Notice, quoted

T = TypeVar("T")
Json = dict[str, Any]
Version = int | str | None  # a number, an alias or "latest"; None is the service's default


@dataclass(frozen=True)
class ServiceRequest:
    """A request to the service, which can be sent any number of times."""

    method: str
    path: str
    query: Mapping[str, str] | None = None
    body: OutgoingBody | None = None
    accept: str = "application/json"
    idempotency_key: str | None = None
    may_retry: bool = True
    download_to: BinaryIO | None = None  # takes the response's body, in place of memory

    @classmethod
    def write(
        cls,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: OutgoingBody | None = None,
        idempotency_key: str | None = None,
    ) -> Self:
        """A request that changes something. Its key makes it count once, even if it is retried."""
        key = str(uuid.uuid4()) if idempotency_key is None else idempotency_key
        return cls(method, path, query, body, idempotency_key=key)

    @property
    def headers(self) -> dict[str, str]:
        headers = {"Accept": self.accept, **(self.body.headers if self.body else {})}
        if (key := self.idempotency_key) is not None:
            headers["Idempotency-Key"] = checked_header_value("idempotency key", key)
        return headers


class ServiceResponse:
    """A successful response from the service at `url`. The connection appends its body."""

    def __init__(self, url: str, request: ServiceRequest, head: httpx.Response) -> None:
        if head.headers.get("Content-Type", "").startswith("text/html"):  # a proxy's sign-in page
            raise failures.not_from_zscale(url, head)
        self._url, self._head, self._file = url, head, request.download_to
        length = head.headers.get("Content-Length", "")
        self.size = int(length) if length.isdecimal() else None
        self.content = bytearray()
        if self._file is not None:  # an earlier attempt may have written a part
            self._file.seek(0)
            self._file.truncate()

    def append(self, chunk: bytes) -> None:
        if self._file is None:
            self.content += chunk
        else:
            self._file.write(chunk)

    def json(self) -> Any:
        """The body as JSON, or None if it is empty."""
        return self._parse(self.content) if self.content else None

    @property
    def version(self) -> int | None:
        """The number of the version that the answer is of, unless a proxy dropped that header."""
        number = self._head.headers.get("Zscale-Version", "")
        return int(number) if number.isdecimal() else None

    def header_notices(self) -> list[Notice]:
        """The warnings in the header, which is where an answer with data carries them."""
        return notices_in(self._parse(self._head.headers.get("Zscale-Warning-Details", "[]")))

    def _parse(self, text: str | bytearray) -> Any:
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError:
            raise failures.not_from_zscale(self._url, self._head) from None


# Yields requests and returns a T. Each `yield` gives the response, or raises the request's error.
Operation = Generator[ServiceRequest, ServiceResponse, T]


def notices_in(warnings: list[dict[str, str]]) -> list[Notice]:
    """An answer's `warnings`, as notices."""
    return [Notice(warning["code"], warning["message"]) for warning in warnings]


def url_path(*segments: object) -> str:
    """Join and escape a path's segments, and refuse one that could lead to another route.

    Escaping alone is not enough: servers decode `%2F`, and clients resolve `..`.
    """
    for segment in segments:
        if segment is None or str(segment) in ("", ".", "..") or "/" in str(segment):
            raise InvalidOption(
                f"{quoted(segment)} cannot name a dataset, a version, an alias or a partition. "
                "Use letters, digits, '.', '_' and '-', and start with a letter or a digit."
            )
    return "".join(f"/{quote(str(each), safe='', errors='replace')}" for each in segments)
