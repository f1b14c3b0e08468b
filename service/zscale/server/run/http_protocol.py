"""uvicorn's HTTP protocol, made cheaper for small requests.

An answer's head and body are sent together: apart, they cost two system calls and two packets,
and wake the caller twice. And a connection keeps one keep-alive timer, not one for each request.
"""

import asyncio
from collections.abc import Callable
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_LARGEST_HELD_WRITE = 2**14  # bytes in a write; more goes at once, so that flow control sees it


class TunedHttpProtocol(HttpToolsProtocol):
    """uvicorn's protocol, with a `_CoalescingTransport` and an `_IdleTimer`."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._coalescing = _CoalescingTransport(transport)
        self._idle_timer = _IdleTimer(self.timeout_keep_alive, self.timeout_keep_alive_handler)
        super().connection_made(cast(asyncio.Transport, self._coalescing))

    def connection_lost(self, exc: Exception | None) -> None:
        self._idle_timer.close()
        super().connection_lost(exc)

    def on_response_complete(self) -> None:
        if self.pipeline or self.transport.is_closing():
            super().on_response_complete()
            return
        self.server_state.total_requests += 1
        self.flow.resume_reading()
        self._idle_timer.start()
        # uvicorn cancels this when the next bytes arrive.
        self.timeout_keep_alive_task = cast(asyncio.TimerHandle, self._idle_timer)

    def eof_received(self) -> None:
        self._coalescing.flush()  # the real transport now closes itself, but the caller may read on


class _IdleTimer:
    """Calls `on_timeout` `seconds` after the last `start`, unless it was cancelled since.

    Starting and cancelling only move a deadline. The event loop's timer is set again when it
    fires too early.
    """

    def __init__(self, seconds: float, on_timeout: Callable[[], None]) -> None:
        self._seconds, self._loop = seconds, asyncio.get_running_loop()
        self._on_timeout: Callable[[], None] | None = on_timeout
        self._deadline: float | None = None
        self._timer: asyncio.TimerHandle | None = None

    def start(self) -> None:
        self._deadline = self._loop.time() + self._seconds
        if self._timer is None:
            self._timer = self._loop.call_at(self._deadline, self._check)

    def cancel(self) -> None:
        self._deadline = None

    def close(self) -> None:
        """Let go of the connection, so that it is freed at once."""
        if self._timer is not None:
            self._timer.cancel()
        self._timer = self._on_timeout = None

    def _check(self) -> None:
        self._timer = None
        if self._deadline is None or self._on_timeout is None:
            return
        if self._deadline > self._loop.time():
            self._timer = self._loop.call_at(self._deadline, self._check)
        else:
            self._on_timeout()


class _CoalescingTransport:
    """A transport that holds small writes until the event loop's next iteration."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._loop = transport, asyncio.get_running_loop()
        self._held: list[bytes] = []
        self.is_closing = transport.is_closing  # asked on every request

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if len(data) > _LARGEST_HELD_WRITE:
            self.flush()
            return self._transport.write(data)
        if not self._held:
            self._loop.call_soon(self.flush)
        return self._held.append(data)

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def flush(self) -> None:
        held, self._held = self._held, []
        if held and not self.is_closing():
            self._transport.write(b"".join(held))
