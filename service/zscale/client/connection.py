"""Runs operations over a blocking connection. Only this module waits for the network."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from time import sleep
from typing import Literal, TypeVar, cast

import httpx

from zscale.client import failures
from zscale.client.configuration import open_http_client, printable_url, service_address
from zscale.client.messages import Operation, ServiceRequest, ServiceResponse
from zscale.client.retries import pause_before_retry
from zscale.errors import Error

T = TypeVar("T")
Direction = Literal["send", "receive"]
Progress = Callable[[Direction, int, int | None], None]  # bytes so far, and in all if known


class Connection:
    """An httpx client for one service. The arguments are those of `Client`."""

    def __init__(
        self,
        url: str | None,
        api_key: str | None,
        timeout: float | None,
        retries: int,
        progress: Progress | None,
    ) -> None:
        address = service_address(url)
        self.url = printable_url(address)
        self._retries, self._progress = retries, progress
        self._http = open_http_client(httpx.Client, httpx.HTTPTransport, address, api_key, timeout)

    def close(self) -> None:
        self._http.close()

    def run(self, operation: Operation[T]) -> T:
        """Send each request that the operation yields, and return the operation's result."""
        with closing(operation):  # so that it closes its files, whatever is raised
            try:
                request = next(operation)
                while True:
                    try:
                        response = self._send(request)
                    except Error as error:
                        request = operation.throw(error)
                    else:
                        request = operation.send(response)
            except StopIteration as finished:
                return cast(T, finished.value)

    def _send(self, request: ServiceRequest) -> ServiceResponse:
        """Send a request until it succeeds, or until the retry rule gives up."""
        headers, body = request.headers, request.body
        retries = self._retries if request.may_retry else 0
        attempt = 0
        while True:
            content = self._with_progress("send", body.chunks(), body.size) if body else None
            try:
                with self._http.stream(
                    request.method,
                    request.path,
                    params=request.query,
                    content=content,
                    headers=headers,
                ) as response:
                    if response.is_success:
                        return self._receive(request, response)
                    response.read()
                failure = failures.from_response(self.url, response)
                pause = pause_before_retry(attempt, retries, response)
            except httpx.RequestError as error:
                failure = failures.no_response(self.url, error)
                pause = pause_before_retry(attempt, retries, None)
            if pause is None:
                raise failure
            sleep(pause)
            attempt += 1

    def _receive(self, request: ServiceRequest, response: httpx.Response) -> ServiceResponse:
        received = ServiceResponse(self.url, request, response)
        for chunk in self._with_progress("receive", response.iter_bytes(), received.size):
            received.append(chunk)
        return received

    def _with_progress(
        self, direction: Direction, chunks: Iterable[bytes], size: int | None
    ) -> Iterator[bytes]:
        done = 0
        for chunk in chunks:
            yield chunk
            done += len(chunk)
            if self._progress is not None:
                self._progress(direction, done, size)
