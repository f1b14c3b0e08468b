"""Runs operations on asyncio. The event loop only waits; threads encode, decode and use files."""

import asyncio
from asyncio import sleep, to_thread
from collections.abc import AsyncIterator, Callable
from typing import TypeVar

import httpx

from zscale.client.configuration import open_http_client, printable_url, service_address
from zscale.client.encoding.bodies import OutgoingBody
from zscale.client.messages import Operation, ServiceRequest, ServiceResponse
from zscale.client.notices import warn, warnings_held
from zscale.client.running import Attempts, ByteCounter, Progress, RunningOperation
from zscale.errors import Error

T = TypeVar("T")

_SMALL_BYTES = 2**16  # a thread would take longer than copying these


class AsyncConnection:
    """An httpx client for one service. The arguments are those of `AsyncClient`."""

    def __init__(
        self,
        url: str | None,
        api_key: str | None,
        timeout: float | None,
        retries: int,
        progress: Progress | None,
        transport: httpx.AsyncBaseTransport | None,
    ) -> None:
        address = service_address(url)
        self.url = printable_url(address)
        self._retries, self._progress = retries, progress
        self._http = open_http_client(
            httpx.AsyncClient, httpx.AsyncHTTPTransport, address, api_key, timeout, transport
        )

    async def aclose(self) -> None:
        await self._http.aclose()

    async def run(self, start: Callable[[], Operation[T]]) -> T:
        """Send each request that the operation yields, and return the operation's result."""
        operation = RunningOperation(start)
        try:
            with warnings_held() as notices:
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
        attempts = Attempts(self.url, request, self._retries)
        while True:
            content = self._chunks(request.body) if request.body else None
            try:
                async with self._http.stream(**attempts.arguments(), content=content) as response:
                    if response.is_success:
                        return await self._receive(request, response)
                    await response.aread()
                pause = attempts.pause_after(response)
            except httpx.RequestError as error:
                pause = attempts.pause_after(error)
            if isinstance(pause, Error):
                return pause
            await sleep(pause)

    async def _chunks(self, body: OutgoingBody) -> AsyncIterator[bytes]:
        counter, chunks = ByteCounter(self._progress, "send", body.size), iter(body.chunks())
        is_small = body.size is not None and body.size <= _SMALL_BYTES

        def take() -> bytes | None:
            return next(chunks, None)

        while (chunk := take() if is_small else await to_thread(take)) is not None:
            yield chunk
            counter.count(chunk)

    async def _receive(self, request: ServiceRequest, response: httpx.Response) -> ServiceResponse:
        received = ServiceResponse(self.url, request, response)
        counter = ByteCounter(self._progress, "receive", received.size)
        async for chunk in response.aiter_bytes():
            if request.download_to is None:
                received.append(chunk)
            else:
                await to_thread(received.append, chunk)
            counter.count(chunk)
        return received
