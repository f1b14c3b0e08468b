"""JSON logs and Prometheus metrics. Neither ever holds a caller's data."""

import asyncio
import logging
import os
import signal
import sys
import traceback
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from tempfile import TemporaryDirectory
from typing import Any, Literal

import orjson
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

Level = Literal["info", "warning", "error"]

_LEVELS: tuple[Level, ...] = ("info", "warning", "error")
_JSON_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z
# uvicorn's complaint when a caller who stopped reading is dropped, which is logged as a 499.
_DROPPED_READER = "ASGI callable returned without completing response."
_LINES_AT_ONCE = 8  # within the 4 KiB that a pipe keeps apart from other workers' writes


class JsonLog:
    """Writes the events of `lowest_level` and above.

    Every request writes a line, so this does without a logging library's chain of processors.
    Given a `loop`, it may be used only there, and writes each iteration's lines together.
    """

    def __init__(self, lowest_level: Level, loop: asyncio.AbstractEventLoop | None = None) -> None:
        self._levels = _LEVELS[_LEVELS.index(lowest_level) :]
        self._loop = loop
        self._lines: list[bytes] = []

    def write(self, level: Level, event: str, fields: Mapping[str, Any]) -> None:
        if level not in self._levels:
            return
        record = {**fields, "event": event, "level": level, "time": datetime.now(UTC)}
        line = orjson.dumps(record, str, _JSON_OPTIONS)
        if self._loop is None:
            _emit(line)
            return
        if not self._lines:
            self._loop.call_soon(self._flush)
        self._lines.append(line)
        if len(self._lines) >= _LINES_AT_ONCE:
            self._flush()

    def _flush(self) -> None:
        lines, self._lines = self._lines, []
        if lines:
            _emit(b"".join(lines))


def _emit(lines: bytes) -> None:
    with suppress(OSError):  # a full disk or a closed pipe must not fail a request
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.buffer.write(lines)
            sys.stdout.buffer.flush()
        else:  # as in a notebook
            sys.stdout.write(lines.decode())


class _LibraryLogHandler(logging.Handler):
    """Passes what uvicorn and other libraries log on to the JSON log."""

    def __init__(self, log: JsonLog) -> None:
        super().__init__(logging.WARNING)
        self._log = log

    def emit(self, record: logging.LogRecord) -> None:
        if record.msg == _DROPPED_READER:
            return
        error = record.exc_info[1] if record.exc_info else None
        fields = {} if error is None else exception_fields(error)
        level: Level = "error" if record.levelno >= logging.ERROR else "warning"
        self._log.write(level, record.getMessage().strip(), {"logger": record.name, **fields})


def capture_library_logs(log: JsonLog) -> None:
    logging.basicConfig(handlers=[_LibraryLogHandler(log)], level=logging.WARNING, force=True)


def describe_exit(exit_code: int | None) -> str:
    """How a process ended, as the predicate of a sentence."""
    if exit_code is None:
        return "ended unexpectedly"
    if exit_code < 0:
        return f"was killed by signal {-exit_code} ({signal.strsignal(-exit_code)})"
    return f"exited with status {exit_code}"


def exception_fields(error: BaseException) -> dict[str, Any]:
    """An exception's type and stack. Its message is left out, as it may quote data."""
    frames = traceback.extract_tb(error.__traceback__)
    stack = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    return {"exception": type(error).__qualname__, "stack": stack}


Labels = tuple[str, str, int]  # method, route and status

_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_MEMORY = "/dev/shm"
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 300)


@contextmanager
def shared_between_workers() -> Iterator[None]:
    """Have the workers that start in this block share their counts, through mapped files.

    The files stay off the disk where possible: on a full one, a count would kill the worker.
    """
    parent = _MEMORY if os.access(_MEMORY, os.W_OK) else None
    with TemporaryDirectory(prefix="zscale-", dir=parent) as folder:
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
        """The metrics in Prometheus' text format, summed over all workers."""
        if _FOLDER_VARIABLE not in os.environ:
            return generate_latest(self._registry)
        together = CollectorRegistry()
        MultiProcessCollector(together)  # type: ignore[no-untyped-call]
        return generate_latest(together)


class MetricsBuffer:
    """Batches the observations of one event loop iteration, which is cheaper for each request."""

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
