"""uvicorn's HTTP protocol, with an answer's head and body sent together.

Apart, they cost two system calls and two packets, and wake the caller twice.
"""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_LARGEST_HELD_WRITE = 2**14  # bytes in a write; more goes at once, so that flow control sees it


class CoalescingProtocol(HttpToolsProtocol):
    """uvicorn's protocol, on a transport that joins small writes."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._coalescing = _CoalescingTransport(transport)
        super().connection_made(cast(asyncio.Transport, self._coalescing))

    def eof_received(self) -> None:
        self._coalescing.flush()  # the real transport now closes itself, but the caller may read on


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
