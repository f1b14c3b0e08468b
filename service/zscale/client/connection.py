"""Runs operations over a blocking connection."""

from collections.abc import Callable, Iterator
from contextlib import closing
from time import sleep
from typing import TypeVar

import httpx

from zscale.client.configuration import open_http_client, printable_url, service_address
from zscale.client.encoding.bodies import OutgoingBody
from zscale.client.messages import Operation, ServiceRequest, ServiceResponse
from zscale.client.running import Attempts, ByteCounter, Progress, RunningOperation
from zscale.errors import Error

T = TypeVar("T")


class Connection:
    """An httpx client for one service. The arguments are those of `Client`."""

    def __init__(
        self,
        url: str | None,
        api_key: str | None,
        timeout: float | None,
        retries: int,
        progress: Progress | None,
        transport: httpx.BaseTransport | None,
    ) -> None:
        address = service_address(url)
        self.url = printable_url(address)
        self._retries, self._progress = retries, progress
        self._http = open_http_client(
            httpx.Client, httpx.HTTPTransport, address, api_key, timeout, transport
        )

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
        attempts = Attempts(self.url, request, self._retries)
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
        counter = ByteCounter(self._progress, "send", body.size)
        for chunk in body.chunks():
            yield chunk
            counter.count(chunk)

    def _receive(self, request: ServiceRequest, response: httpx.Response) -> ServiceResponse:
        received = ServiceResponse(self.url, request, response)
        counter = ByteCounter(self._progress, "receive", received.size)
        for chunk in response.iter_bytes():
            received.append(chunk)
            counter.count(chunk)
        return received
