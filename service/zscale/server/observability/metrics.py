"""Prometheus metrics. Labels come from a route's declaration, never from a request."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_MEMORY = "/dev/shm"
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 300)


@contextmanager
def shared_between_workers() -> Iterator[None]:
    """Have the workers that start in this block share their counts, through mapped files.

    The files stay off the disk where possible: on a full one, a count would kill the worker.
    """
    place = _MEMORY if os.access(_MEMORY, os.W_OK) else None
    with TemporaryDirectory(prefix="zscale-", dir=place) as folder:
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
        self._series: dict[tuple[str, str, int], tuple[Counter, Histogram]] = {}

    def observe(self, method: str, route: str, status: int, seconds: float) -> None:
        key = method, route, status
        if key not in self._series:  # `labels` costs more than the rest together
            self._series[key] = self._requests.labels(*key), self._latency.labels(method, route)
        requests, latency = self._series[key]
        requests.inc()
        latency.observe(seconds)

    def render(self) -> bytes:
        """The figures of all the workers together."""
        if _FOLDER_VARIABLE not in os.environ:
            return generate_latest(self._registry)
        together = CollectorRegistry()
        MultiProcessCollector(together)  # type: ignore[no-untyped-call]
        return generate_latest(together)
