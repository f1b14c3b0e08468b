"""Runs operations over HTTP, blocking or on asyncio, with retries and progress reports."""

import asyncio
import math
import os
import threading
from asyncio import sleep as async_sleep
from asyncio import to_thread
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from time import sleep
from typing import Any, Generic, Literal, TypeVar

import httpx

from zscale.client.bodies import OutgoingBody
from zscale.client.messages import (
    Operation,
    ServiceRequest,
    ServiceResponse,
    checked_header_value,
    defer_warnings,
    warn,
)
from zscale.client.retries import connection_error, error_from_response, pause_before_retry
from zscale.errors import Error, InvalidOption

HttpClient = TypeVar("HttpClient")

_DEFAULT_URL = "http://localhost:8000"
_CONNECT_SECONDS = 10
_BACKGROUND_SECONDS = 5  # a program that ends may have to wait this long for its last report
_NEVER_PROXIED = ("localhost", "127.0.0.1", "::1")


def service_address(url: str | None) -> httpx.URL:
    """Parse the service's URL: the argument, or else ZSCALE_URL, or else the default."""
    with suppress(httpx.InvalidURL, UnicodeError):
        address = httpx.URL(url or os.environ.get("ZSCALE_URL") or _DEFAULT_URL)
        is_bare = not address.query and not address.fragment and (address.port or 0) < 2**16
        if address.scheme in ("http", "https") and address.host and is_bare:
            return address
    # It is not shown, as it may hold a password, or be a key in the wrong place.
    raise InvalidOption(f"The service's URL is not valid. Give one such as {_DEFAULT_URL}.")


def printable_url(address: httpx.URL) -> str:
    """The address without its user and password."""
    return str(address.copy_with(userinfo=b"")).rstrip("/")


def _key_in_use(api_key: str | None) -> str:
    return (os.environ.get("ZSCALE_API_KEY", "") if api_key is None else api_key).strip()


def open_http_client(
    client_class: Callable[..., HttpClient],
    transport_class: Callable[[], Any],
    address: httpx.URL,
    api_key: str | None,
    timeout: float | None,
    transport: object | None,
) -> HttpClient:
    """Create a blocking or async httpx client with the key, timeout and proxy settings."""
    headers = {"Accept-Encoding": "identity"}  # compressing would take longer than sending
    if key := _key_in_use(api_key):
        headers["Authorization"] = f"Bearer {checked_header_value('API key', key)}"
    if timeout is not None and not 0 < timeout < math.inf:
        raise InvalidOption("The timeout must be a positive number of seconds, or None.")
    connect = min(timeout or _CONNECT_SECONDS, _CONNECT_SECONDS)
    # Given a transport, httpx does not read the environment's proxies.
    if transport is None and address.host in _NEVER_PROXIED:
        transport = transport_class()
    try:
        return client_class(
            base_url=address,
            headers=headers,
            timeout=httpx.Timeout(timeout, connect=connect),
            transport=transport,
        )
    except (ImportError, ValueError, httpx.InvalidURL):  # their text may hold a password
        raise InvalidOption(
            "The environment's proxy settings cannot be used. Check HTTP_PROXY, HTTPS_PROXY, "
            "ALL_PROXY and NO_PROXY; a SOCKS proxy needs the package socksio."
        ) from None


T = TypeVar("T")
Direction = Literal["send", "receive"]
Progress = Callable[[Direction, int, int | None], None]  # bytes so far, and in all if known


class RunningOperation(Generic[T]):
    """An operation in progress, which any thread may advance to its next request."""

    result: T  # set once `advance` has returned None

    def __init__(self, start: Callable[[], Operation[T]]) -> None:
        self._operation = self._run(start)
        self._lock = threading.Lock()  # a cancelled call closes it while a thread is still in it

    def advance(self, outcome: ServiceResponse | Error | None = None) -> ServiceRequest | None:
        """Pass in the last request's outcome, and return the next request, or None at the end."""
        with self._lock:
            try:
                if isinstance(outcome, Error):
                    return self._operation.throw(outcome)
                return next(self._operation) if outcome is None else self._operation.send(outcome)
            except StopIteration:
                return None

    def close(self) -> None:
        """Stop the operation, so that it closes its files."""
        with self._lock:
            self._operation.close()

    def _run(self, start: Callable[[], Operation[T]]) -> Operation[None]:
        self.result = yield from start()


@dataclass
class RetryState:
    """Counts the failed attempts of one request, and decides whether to retry it."""

    url: str
    request: ServiceRequest
    retries: int
    failed: int = 0

    def arguments(self) -> dict[str, Any]:
        """The request's keyword arguments for httpx, apart from `content`."""
        request = self.request
        return {
            "method": request.method,
            "url": request.path,
            "params": request.query,
            "headers": request.headers,
        }

    def pause_after(self, failure: httpx.Response | httpx.RequestError) -> float | Error:
        """The seconds to wait before the next attempt, or the error to give up with."""
        retries = self.retries if self.request.may_retry else 0
        response = failure if isinstance(failure, httpx.Response) else None
        pause = pause_before_retry(self.failed, retries, response)
        self.failed += 1
        if pause is not None:
            return pause
        if isinstance(failure, httpx.Response):
            return error_from_response(self.url, failure)
        return connection_error(self.url, failure)


@dataclass
class ByteCounter:
    """Counts the transferred bytes of one body, and reports them to `progress`."""

    progress: Progress | None
    direction: Direction
    size: int | None
    done: int = 0

    def count(self, chunk: bytes) -> None:
        self.done += len(chunk)
        if self.progress is not None:
            self.progress(self.direction, self.done, self.size)


class _BaseConnection(Generic[HttpClient]):
    """An httpx client for one service. The arguments are those of `Client`."""

    _client_class: Callable[..., HttpClient]
    _transport_class: Callable[[], object]

    def __init__(
        self,
        url: str | None,
        api_key: str | None,
        timeout: float | None,
        retries: int,
        progress: Progress | None,
        transport: httpx.BaseTransport | httpx.AsyncBaseTransport | None,
    ) -> None:
        address = service_address(url)
        self.url = printable_url(address)
        self._retries, self._progress = retries, progress
        self._connect = _background_connector(address, api_key, transport)
        self._http = open_http_client(
            self._client_class, self._transport_class, address, api_key, timeout, transport
        )


class Connection(_BaseConnection[httpx.Client]):
    """Runs operations in the calling thread."""

    _client_class, _transport_class = httpx.Client, httpx.HTTPTransport

    def close(self) -> None:
        self._http.close()

    def run(self, start: Callable[[], Operation[T]]) -> T:
        """Send each request that the operation yields, and return the operation's result."""
        with closing(RunningOperation(start)) as operation:
            request = operation.advance()
            while request is not None:
                request = operation.advance(self._send(request))
        return operation.result

    def _send(self, request: ServiceRequest) -> ServiceResponse | Error:
        """Send a request until it succeeds, or until the retry rule gives up."""
        attempts = RetryState(self.url, request, self._retries)
        while True:
            content = self._chunks(request.body) if request.body else None
            try:
                with self._http.stream(**attempts.arguments(), content=content) as response:
                    if response.is_success:
                        return self._receive(request, response)
                    response.read()
                pause = attempts.pause_after(response)
            except httpx.RequestError as error:
                pause = attempts.pause_after(error)
            if isinstance(pause, Error):
                return pause
            sleep(pause)

    def _chunks(self, body: OutgoingBody) -> Iterator[bytes]:
        """Yield the body's chunks, and report progress."""
        counter = ByteCounter(self._progress, "send", body.size)
        for chunk in body.chunks():
            yield chunk
            counter.count(chunk)

    def _receive(self, request: ServiceRequest, response: httpx.Response) -> ServiceResponse:
        """Download the response's body, and report progress."""
        received = ServiceResponse(self.url, request, response, self._connect)
        counter = ByteCounter(self._progress, "receive", received.size)
        for chunk in response.iter_bytes():
            received.append(chunk)
            counter.count(chunk)
        return received


Connector = Callable[[], Connection]


class _BorrowedTransport(httpx.BaseTransport):
    """Sends through the caller's transport, and leaves it open."""

    def __init__(self, transport: httpx.BaseTransport) -> None:
        self._transport = transport

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        return self._transport.handle_request(request)


def _background_connector(
    address: httpx.URL, api_key: str | None, transport: object | None
) -> Connector | None:
    """Opens connections that outlive a client. None if its transport needs an event loop."""
    if transport is not None and not isinstance(transport, httpx.BaseTransport):
        return None
    borrowed = transport and _BorrowedTransport(transport)
    key = _key_in_use(api_key)
    return partial(Connection, str(address), key, _BACKGROUND_SECONDS, 0, None, borrowed)


# Other calls wait on a semaphore, because httpcore scans its whole queue for each request. This is
# also the number of connections that httpx keeps alive.
_MAX_CONCURRENT_REQUESTS = 20
_SMALL_BYTES = 2**16  # up to this size, reading a body costs less than a thread switch


class AsyncConnection(_BaseConnection[httpx.AsyncClient]):
    """Runs operations on asyncio. Encoding, decoding and file access happen in threads."""

    _client_class, _transport_class = httpx.AsyncClient, httpx.AsyncHTTPTransport

    @cached_property
    def _slots(self) -> asyncio.Semaphore:
        return asyncio.Semaphore(_MAX_CONCURRENT_REQUESTS)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def run(self, start: Callable[[], Operation[T]]) -> T:
        """Send each request that the operation yields, and return the operation's result."""
        operation = RunningOperation(start)
        try:
            with defer_warnings() as notices:
                request = await to_thread(operation.advance)
                while request is not None:
                    request = await to_thread(operation.advance, await self._send(request))
        except BaseException:
            # Not awaited: a cancelled call returns at once, though a thread may still be encoding.
            asyncio.get_running_loop().run_in_executor(None, operation.close)
            raise
        warn(notices)
        return operation.result

    async def _send(self, request: ServiceRequest) -> ServiceResponse | Error:
        """Send a request until it succeeds, or until the retry rule gives up."""
        attempts = RetryState(self.url, request, self._retries)
        while True:
            content = self._chunks(request.body) if request.body else None
            try:
                async with (
                    self._slots,
                    self._http.stream(**attempts.arguments(), content=content) as response,
                ):
                    if response.is_success:
                        return await self._receive(request, response)
                    await response.aread()
                pause = attempts.pause_after(response)
            except httpx.RequestError as error:
                pause = attempts.pause_after(error)
            if isinstance(pause, Error):
                return pause
            await async_sleep(pause)

    async def _chunks(self, body: OutgoingBody) -> AsyncIterator[bytes]:
        counter, chunks = ByteCounter(self._progress, "send", body.size), iter(body.chunks())
        is_small = body.size is not None and body.size <= _SMALL_BYTES

        def next_chunk() -> bytes | None:
            return next(chunks, None)

        while (chunk := next_chunk() if is_small else await to_thread(next_chunk)) is not None:
            yield chunk
            counter.count(chunk)

    async def _receive(self, request: ServiceRequest, response: httpx.Response) -> ServiceResponse:
        received = ServiceResponse(self.url, request, response, self._connect)
        counter = ByteCounter(self._progress, "receive", received.size)
        async for chunk in response.aiter_bytes():
            if request.download_to is None:
                received.append(chunk)
            else:
                await to_thread(received.append, chunk)
            counter.count(chunk)
        return received
