"""Prometheus metrics. Labels come from a route's declaration, never from a request."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

Labels = tuple[str, str, int]  # method, route and status

_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_MEMORY = "/dev/shm"
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 300)


@contextmanager
def shared_between_workers() -> Iterator[None]:
    """Have the workers that start in this block share their counts, through mapped files.

    The files stay off the disk where possible: on a full one, a count would kill the worker.
    """
    index = _MEMORY if os.access(_MEMORY, os.W_OK) else None
    with TemporaryDirectory(prefix="zscale-", dir=index) as folder:
        os.environ[_FOLDER_VARIABLE] = folder
        yield


class Metrics:
    """The count and the duration of requests, by route."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._requests = Counter(
            "zscale_requests",
            "Requests that were answered.",
            ["method", "route", "status"],
            registry=self._registry,
        )
        self._latency = Histogram(
            "zscale_request_duration_seconds",
            "From a request's headers to the last byte of its answer.",
            ["method", "route"],
            buckets=_SECONDS,
            registry=self._registry,
        )
        self._series: dict[Labels, tuple[Counter, Histogram]] = {}

    def observe(self, labels: Labels, durations: Sequence[float]) -> None:
        """Count requests that have the same labels, and took these many seconds each."""
        if labels not in self._series:  # looking a series up costs more than the rest together
            self._series[labels] = self._requests.labels(*labels), self._latency.labels(*labels[:2])
        requests, latency = self._series[labels]
        requests.inc(len(durations))
        for seconds in durations:
            latency.observe(seconds)

    def render(self) -> bytes:
        """The figures of all the workers together."""
        if _FOLDER_VARIABLE not in os.environ:
            return generate_latest(self._registry)
        together = CollectorRegistry()
        MultiProcessCollector(together)  # type: ignore[no-untyped-call]
        return generate_latest(together)


class MetricsBuffer:
    """Passes on the requests of one event loop iteration together, which costs each less."""

    def __init__(self, metrics: Metrics, loop: asyncio.AbstractEventLoop) -> None:
        self._metrics, self._loop = metrics, loop
        self._durations: defaultdict[Labels, list[float]] = defaultdict(list)

    def add(self, labels: Labels, seconds: float) -> None:
        if not self._durations:
            self._loop.call_soon(self._flush)
        self._durations[labels].append(seconds)

    def _flush(self) -> None:
        while self._durations:
            self._metrics.observe(*self._durations.popitem())
