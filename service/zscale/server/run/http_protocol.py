"""uvicorn's HTTP protocol, with limits on what a connection may hold, and cheaper small requests.

uvicorn accepts a head of any size, and loses the body of a request that offers another protocol.
It also sends an answer's head and body apart, which costs two system calls and two packets, and
wakes the caller twice.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, cast

import httptools
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from zscale.errors import Error, Stalled, Unreadable
from zscale.server.response import HeadTooLarge, problem_response
from zscale.server.upload import BODY_HAS_ARRIVED

_LARGEST_HELD_WRITE = 2**14  # bytes in a write; more goes at once, so that flow control sees it
_LONGEST_PARSED_URL = 2**16 - 1  # httptools refuses a longer one


class TunedHttpProtocol(HttpToolsProtocol):
    """One connection, with a watchdog and a transport that joins small writes."""

    def __init__(self, *, max_head_bytes: int, stall_seconds: float, **given: Any) -> None:
        super().__init__(**given)
        self._max_head_bytes, self._stall_seconds = max_head_bytes, stall_seconds
        self._head_bytes = 0  # since the last complete head or piece of a body, so trailers count
        self._received_bytes = 0
        self._is_refused = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._coalescing = _CoalescingTransport(transport)
        super().connection_made(cast(asyncio.Transport, self._coalescing))
        self.flow = _PipelineFlowControl(transport, self.pipeline)
        shortest = min(self._stall_seconds, self.timeout_keep_alive)
        self._watchdog = Watchdog(self._current_wait, shortest)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watchdog.stop()
        super().connection_lost(exc)

    def eof_received(self) -> None:
        self._coalescing.flush()  # the real transport now closes itself, but the caller may read on

    def data_received(self, data: bytes) -> None:
        self._received_bytes += len(data)
        while not self._is_refused:
            room = self._max_head_bytes - self._head_bytes
            if len(data) <= room:
                return self._parse(data)
            if room:
                self._parse(data[:room])
                data = data[room:]
            else:
                self._refuse(HeadTooLarge(self._max_head_bytes))
        return None

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        if len(self.url) <= _LONGEST_PARSED_URL:
            return super().on_headers_complete()
        url = self.url
        self.url, _, query = url.partition(b"?")
        super().on_headers_complete()
        self.url, self.scope["query_string"] = url, query
        return None

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        # uvicorn copies each piece into a bytearray and out again. Bytes spare a lone piece that.
        if not (unread := self.cycle.body):
            self.cycle.body = b""  # type: ignore[assignment]
        elif isinstance(unread, bytes):
            self.cycle.body = bytearray(unread)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self.scope[BODY_HAS_ARRIVED] = True  # type: ignore[literal-required]
        super().on_message_complete()

    def on_response_complete(self) -> None:
        """As uvicorn's, but the watchdog stands in for a keep-alive timer for each request."""
        if self.transport.is_closing():
            return
        if self.pipeline:
            self._start_asgi_task(*self.pipeline.pop())
        self.flow.resume_reading()

    def _should_upgrade(self) -> bool:
        """If true, uvicorn starts no request for this head, and leaves it to `_parse`."""
        return any(name == b"upgrade" for name, _ in self.headers)

    def _parse(self, data: bytes) -> None:
        while True:
            self._head_bytes += len(data)
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserError:
                break
            except httptools.HttpParserUpgrade as upgrade:
                if not self._should_upgrade():  # CONNECT
                    break
                data = self._head_without_upgrade() + data[upgrade.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
        return self._refuse(Unreadable("The request is not valid HTTP/1.1. Check the client."))

    def _head_without_upgrade(self) -> bytes:
        """The request's head without `Upgrade`, which makes the parser ignore the body."""
        method, version = self.scope["method"].encode(), self.scope["http_version"].encode()
        lines = [b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade"]
        return b"%s %s HTTP/%s\r\n%s\r\n" % (method, self.url, version, b"".join(lines))

    def _current_wait(self) -> "Wait | None":
        """What the connection is waiting for from the caller. None if it waits for the app."""
        cycle, stall, transport = self.cycle, self._stall_seconds, self.transport
        if unsent := transport.get_write_buffer_size():
            return Wait((self._coalescing.written_bytes, unsent), stall, transport.abort)
        if self._is_refused:
            return Wait("refused", stall, transport.abort)
        if cycle is not None and not cycle.response_complete:
            return None  # the app times the body itself, as it must under any server
        if self.scope is not None and (cycle is None or self.scope is not cycle.scope):
            return Wait(("head", self._coalescing.written_bytes), stall, self._refuse_slow_head)
        if cycle is None:
            return Wait("first request", stall, transport.close)
        # The rest of a body that was refused early may still be arriving.
        seconds = stall if cycle.more_body else self.timeout_keep_alive
        return Wait(
            (self._received_bytes, self._coalescing.written_bytes), seconds, transport.close
        )

    def _refuse_slow_head(self) -> None:
        self._refuse(
            Stalled(
                f"The request's line and headers did not arrive within {self._stall_seconds:g} "
                "seconds (ZSCALE_STALL_SECONDS). Send it again."
            )
        )
        self.transport.close()

    def _refuse(self, error: Error) -> None:
        """Answer with a problem, and ignore whatever else the caller sends.

        Closing with bytes unread would reset the connection, and the answer could be lost.
        """
        self._is_refused, self.headers = True, []
        self.logger.warning("A connection was refused: %s", error)
        is_app_busy = self.cycle is not None and not self.cycle.response_complete
        if not (is_app_busy and self.cycle.response_started):
            self.transport.write(_problem_message(error))
        if is_app_busy:
            self.transport.close()  # which tells the app that the caller is gone
        elif not self.transport.is_closing():
            self._coalescing.flush()
            self.transport.write_eof()


def _problem_message(error: Error) -> bytes:
    response = problem_response(error)
    assert isinstance(response.body, bytes)
    head = f"content-type: {response.media_type}\r\ncontent-length: {len(response.body)}\r\n"
    closing = b"connection: close\r\n\r\n"
    return STATUS_LINE[response.status] + head.encode() + closing + response.body


class _PipelineFlowControl(FlowControl):
    """Reads no further while pipelined requests wait, or they could pile up without end."""

    def __init__(self, transport: asyncio.Transport, waiting: deque[Any]) -> None:
        super().__init__(transport)
        self._waiting = waiting

    def resume_reading(self) -> None:
        if self.read_paused and not self._waiting:
            super().resume_reading()


class _CoalescingTransport:
    """A transport that holds small writes until the event loop's next iteration."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._loop = transport, asyncio.get_running_loop()
        self._held: list[bytes] = []
        self.written_bytes = 0
        self.is_closing: Callable[[], bool] = transport.is_closing  # asked on every request

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if len(data) > _LARGEST_HELD_WRITE:
            self.flush()
            self.written_bytes += len(data)
            return self._transport.write(data)
        if not self._held:
            self._loop.call_soon(self.flush)
        return self._held.append(data)

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def flush(self) -> None:
        data, self._held = b"".join(self._held), []
        if data and not self.is_closing():
            self.written_bytes += len(data)
            self._transport.write(data)


_CHECKS_PER_TIMEOUT = 10


class Wait(NamedTuple):
    """A wait for the caller. It is the same wait for as long as `progress` stays equal."""

    progress: Hashable
    seconds: float
    on_timeout: Callable[[], None]


class Watchdog:
    """Checks a connection periodically, which is cheaper than a timer for each request.

    A timeout is never early, and at most a fifth of `shortest_seconds` late.
    """

    def __init__(self, current_wait: Callable[[], Wait | None], shortest_seconds: float) -> None:
        self._loop = asyncio.get_running_loop()
        self._interval = shortest_seconds / _CHECKS_PER_TIMEOUT
        self._check(current_wait, None, 0)

    def stop(self) -> None:
        self._timer.cancel()

    def _check(
        self, current_wait: Callable[[], Wait | None], last_progress: Hashable, checks: int
    ) -> None:
        # Checks are counted, not seconds: the time that the event loop was held up is our fault.
        wait = current_wait()
        progress = None if wait is None else wait.progress
        checks = checks + 1 if progress == last_progress else 0
        self._timer = self._loop.call_later(
            self._interval, self._check, current_wait, progress, checks
        )
        if wait is not None and checks * self._interval >= wait.seconds:
            wait.on_timeout()
