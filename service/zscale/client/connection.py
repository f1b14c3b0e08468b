"""Requests to the service, with retries, and its failures as zscale's errors."""

import math
import os
import random
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from time import sleep
from typing import Any, Literal, TypeVar
from urllib.parse import quote

import httpx
import orjson

from zscale import errors
from zscale.client.bodies import Body
from zscale.errors import Error, InvalidOption, Unavailable, quoted

T = TypeVar("T")
Direction = Literal["send", "receive"]
Progress = Callable[[Direction, int, int | None], None]  # bytes so far, and in all if known
Read = Callable[[httpx.Headers, Iterator[bytes]], T]

_DEFAULT_URL = "http://localhost:8000"
_CONNECT_SECONDS = 10
_FIRST_PAUSE_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 60
_PASSING_STATUSES = (408, 429, 502, 503, 504)
_NEVER_PROXIED = ("localhost", "127.0.0.1", "::1")
_HEADER_VALUE = re.compile(r"[!-~]([ -~]*[!-~])?")
_BY_CODE = {
    kind.code: kind
    for kind in vars(errors).values()
    if isinstance(kind, type) and issubclass(kind, Error)
}
# For answers that come from a proxy, and so have no code.
_BY_STATUS = {
    401: errors.Unauthorized,
    403: errors.Forbidden,
    413: errors.TooLarge,
    **dict.fromkeys(_PASSING_STATUSES, Unavailable),
}


def read_bytes(_: httpx.Headers, chunks: Iterator[bytes]) -> bytearray:
    content = bytearray()
    for chunk in chunks:
        content += chunk
    return content


def read_json(headers: httpx.Headers, chunks: Iterator[bytes]) -> Any:
    content = read_bytes(headers, chunks)
    return orjson.loads(content) if content else None


def route(*segments: object) -> str:
    """A path. Servers decode `%2F` and clients resolve `..`, so escaping cannot tame those."""
    for segment in segments:
        if segment is None or str(segment) in ("", ".", "..") or "/" in str(segment):
            raise InvalidOption(
                f"{quoted(segment)} cannot name a dataset, a version or an alias. "
                "Use letters, digits, '.', '_' and '-', and start with a letter or a digit."
            )
    return "".join(f"/{quote(str(each), safe='', errors='replace')}" for each in segments)


class Connection:
    def __init__(
        self,
        url: str | None,
        api_key: str | None,
        timeout: float | None,
        retries: int,
        progress: Progress | None,
    ) -> None:
        address = _address(url or os.environ.get("ZSCALE_URL") or _DEFAULT_URL)
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        headers = {"Accept-Encoding": "identity"}  # packing would take longer than sending
        if key := (os.environ.get("ZSCALE_API_KEY", "") if api_key is None else api_key).strip():
            headers["Authorization"] = f"Bearer {_header_value('API key', key)}"
        self._retries, self._progress = retries, progress
        self._http = _http_client(address, headers, timeout)

    def close(self) -> None:
        self._http.close()

    def request(
        self,
        method: str,
        path: str,
        read: Read[T],
        query: Mapping[str, str] | None = None,
        body: Body | None = None,
        *,
        accept: str = "application/json",
        idempotency_key: str | None = None,
        retry: bool = True,
    ) -> T:
        """Send until there is an answer. `read` takes its body, anew for each attempt."""
        headers = {"Accept": accept, **(body.headers if body else {})}
        if idempotency_key is not None:
            headers["Idempotency-Key"] = _header_value("idempotency key", idempotency_key)
        attempt = 0
        while True:
            pause = _FIRST_PAUSE_SECONDS * 2 ** min(attempt, 6) * random.uniform(0.5, 1)
            content = self._counted("send", body.chunks(), body.size) if body else None
            try:
                with self._http.stream(
                    method, path, params=query, content=content, headers=headers
                ) as response:
                    if response.is_success:
                        return self._read(response, read)
                    failure = self._failure(response)
                if response.status_code not in _PASSING_STATUSES:
                    raise failure
                pause = max(pause, _retry_after(response.headers.get("Retry-After", "")))
            except httpx.RequestError as error:
                failure = Unavailable(
                    f"No answer from {self.url}: {str(error).rstrip('.') or type(error).__name__}. "
                    "Check the URL, and that `zscale serve` runs there."
                )
            if not retry or attempt >= self._retries or pause > _LONGEST_PAUSE_SECONDS:
                raise failure
            sleep(pause)
            attempt += 1

    def write(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: Body | None = None,
        idempotency_key: str | None = None,
    ) -> Any:
        """A change, which counts once however often it has to be sent."""
        key = str(uuid.uuid4()) if idempotency_key is None else idempotency_key
        return self.request(method, path, read_json, query, body, idempotency_key=key)

    def _read(self, response: httpx.Response, read: Read[T]) -> T:
        length = response.headers.get("Content-Length", "")
        size = int(length) if length.isdecimal() else None
        if response.headers.get("Content-Type", "").startswith("text/html"):  # a sign-in page
            raise self._foreign(response, Error)
        try:
            return read(response.headers, self._counted("receive", response.iter_bytes(), size))
        except orjson.JSONDecodeError:
            raise self._foreign(response, Error) from None

    def _failure(self, response: httpx.Response) -> Error:
        with suppress(ValueError, TypeError, KeyError):
            problem = orjson.loads(response.read())
            return _BY_CODE.get(problem["code"], Error)(problem["detail"])
        return self._foreign(response, _BY_STATUS.get(response.status_code, Error))

    def _foreign(self, response: httpx.Response, kind: type[Error]) -> Error:
        return kind(
            f"{self.url} answered {response.status_code} {response.reason_phrase}, and not as "
            "zscale does. Check the URL, and any proxy on the way."
        )

    def _counted(
        self, direction: Direction, chunks: Iterable[bytes], size: int | None
    ) -> Iterator[bytes]:
        done = 0
        for chunk in chunks:
            yield chunk
            done += len(chunk)
            if self._progress is not None:
                self._progress(direction, done, size)


def _address(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, UnicodeError):
        address = httpx.URL(url)
        is_bare = not address.query and not address.fragment and (address.port or 0) < 2**16
        if address.scheme in ("http", "https") and address.host and is_bare:
            return address
    # It is not shown, as it may hold a password, or be a key in the wrong place.
    raise InvalidOption(f"The service's URL is not valid. Give one such as {_DEFAULT_URL}.")


def _http_client(
    address: httpx.URL, headers: dict[str, str], timeout: float | None
) -> httpx.Client:
    if timeout is not None and not 0 < timeout < math.inf:
        raise InvalidOption("The timeout must be a positive number of seconds, or None.")
    connect = min(timeout or _CONNECT_SECONDS, _CONNECT_SECONDS)
    # Given a transport, httpx does not read the environment's proxies.
    direct = httpx.HTTPTransport() if address.host in _NEVER_PROXIED else None
    try:
        return httpx.Client(
            base_url=address,
            headers=headers,
            timeout=httpx.Timeout(timeout, connect=connect),
            transport=direct,
        )
    except (ImportError, ValueError, httpx.InvalidURL):  # their text may hold a password
        raise InvalidOption(
            "The environment's proxy settings cannot be used. Check HTTP_PROXY, HTTPS_PROXY, "
            "ALL_PROXY and NO_PROXY; a SOCKS proxy needs the package socksio."
        ) from None


def _header_value(what: str, text: str) -> str:
    """httpx would refuse it too, but with the text in its message."""
    if not isinstance(text, str) or not _HEADER_VALUE.fullmatch(text):
        raise InvalidOption(f"The {what} must be one line of printable ASCII. Copy it again.")
    return text


def _retry_after(header: str) -> float:
    """The seconds to wait, which the header gives as a number or as a date."""
    if header.isdecimal():
        return float(header)
    try:
        return (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return 0
