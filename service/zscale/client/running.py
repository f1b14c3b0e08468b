"""What the blocking connection and the async one share: all but the waiting."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

import httpx

from zscale.client import failures
from zscale.client.messages import Operation, ServiceRequest, ServiceResponse
from zscale.client.retries import pause_before_retry
from zscale.errors import Error

T = TypeVar("T")
Direction = Literal["send", "receive"]
Progress = Callable[[Direction, int, int | None], None]  # bytes so far, and in all if known


class RunningOperation(Generic[T]):
    """An operation that is taken from one request to the next, by any thread."""

    result: T  # set once `advance` has returned None

    def __init__(self, start: Callable[[], Operation[T]]) -> None:
        self._operation = self._started(start)
        self._lock = threading.Lock()  # a cancelled call closes it while a thread is still in it

    def advance(self, outcome: ServiceResponse | Error | None = None) -> ServiceRequest | None:
        """Hand it the outcome of its last request. Returns its next one, or None at its end."""
        with self._lock:
            try:
                if isinstance(outcome, Error):
                    return self._operation.throw(outcome)
                return next(self._operation) if outcome is None else self._operation.send(outcome)
            except StopIteration:
                return None

    def close(self) -> None:
        """Have it close its files, if it has not ended."""
        with self._lock:
            self._operation.close()

    def _started(self, start: Callable[[], Operation[T]]) -> Operation[None]:
        self.result = yield from start()


@dataclass
class Attempts:
    """The attempts to send one request to the service at `url`."""

    url: str
    request: ServiceRequest
    retries: int
    failed: int = 0

    def arguments(self) -> dict[str, Any]:
        """What httpx needs to send the request, apart from its content."""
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
            return failures.from_response(self.url, failure)
        return failures.no_response(self.url, failure)


@dataclass
class ByteCounter:
    """Tells `progress` how much of one body has passed."""

    progress: Progress | None
    direction: Direction
    size: int | None
    done: int = 0

    def count(self, chunk: bytes) -> None:
        self.done += len(chunk)
        if self.progress is not None:
            self.progress(self.direction, self.done, self.size)
