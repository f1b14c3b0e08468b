"""The requests, responses and warnings that pass between an operation and a connection."""

import re
import uuid
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO, Self, TypeVar
from urllib.parse import quote

import httpx
import orjson

from zscale.client.bodies import OutgoingBody, serialize_options
from zscale.client.retries import foreign_response_error
from zscale.errors import InvalidOption, Notice, quoted
from zscale.local import calls

if TYPE_CHECKING:
    from zscale.client.connection import Connector

T = TypeVar("T")
_HEADER_VALUE = re.compile(r"[!-~]([ -~]*[!-~])?")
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
        """Build a write request, with an idempotency key so that a retry is applied only once."""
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

    def __init__(
        self, url: str, request: ServiceRequest, head: httpx.Response, connect: "Connector | None"
    ) -> None:
        """`connect` opens a blocking connection to the same service, if that is possible."""
        self.connect = connect
        if head.headers.get("Content-Type", "").startswith("text/html"):  # a proxy's sign-in page
            raise foreign_response_error(url, head)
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
        """The version that served the request, or None if a proxy dropped that header."""
        number = self._head.headers.get("Zscale-Version", "")
        return int(number) if number.isdecimal() else None

    def header_notices(self) -> list[Notice]:
        """The warnings from the header, where responses that hold data carry them."""
        return parse_notices(self._parse(self._head.headers.get("Zscale-Warning-Details", "[]")))

    def _parse(self, text: str | bytearray) -> Any:
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError:
            raise foreign_response_error(self._url, self._head) from None


# Yields requests and returns a T. Each `yield` gives the response, or raises the request's error.
Operation = Generator[ServiceRequest, ServiceResponse, T]


def parse_notices(warnings: list[dict[str, str]]) -> list[Notice]:
    """Convert a response's `warnings` field to notices."""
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
    return "".join(f"/{quote(str(segment), safe='', errors='replace')}" for segment in segments)


def checked_header_value(what: str, text: str) -> str:
    """Return the text if it is a valid header value. httpx's error would show the secret."""
    if not isinstance(text, str) or not _HEADER_VALUE.fullmatch(text):
        raise InvalidOption(f"The {what} must be one line of printable ASCII. Copy it again.")
    return text


_deferred: ContextVar[list[Notice]] = ContextVar("held_notices")


def warn(notices: Iterable[Notice]) -> None:
    """Issue each notice as a `DataWarning`: at once, or at the end of `defer_warnings`."""
    if (deferred := _deferred.get(None)) is None:
        calls.warn(notices)
    else:
        deferred.extend(notices)


@contextmanager
def defer_warnings() -> Iterator[list[Notice]]:
    """Collect the notices of a block that works in threads, where the caller's line is unknown."""
    deferred: list[Notice] = []
    token = _deferred.set(deferred)
    try:
        yield deferred
    finally:
        _deferred.reset(token)


_PAGE_SIZE = 1000


def get_json(path: str, **query: Any) -> Operation[Json]:
    """Get a JSON object. Query values that are None are left out."""
    response = yield ServiceRequest("GET", path, serialize_options(query))
    return dict(response.json())


def get_items(path: str, limit: int | None, **query: Any) -> Operation[list[Json]]:
    """Get a list page by page, up to its end or to `limit` items."""
    items: list[Json] = []
    while True:
        size = _PAGE_SIZE if limit is None else min(_PAGE_SIZE, limit - len(items))
        page = yield from get_json(path, limit=size, **query)
        items += page["items"]
        query["cursor"] = page["next_cursor"]
        if page["next_cursor"] is None or len(items) == limit:
            return items


def json_with_warnings(response: ServiceResponse) -> Json:
    """Return the JSON answer, and issue each of its `warnings` as a `DataWarning`."""
    answer: Json = response.json()
    warn(parse_notices(answer["warnings"]))
    return answer
