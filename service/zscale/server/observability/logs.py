"""Logs, as one JSON object a line on standard output. They never hold a caller's data."""

import asyncio
import logging
import sys
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import orjson
import structlog
from structlog.typing import EventDict, FilteringBoundLogger, Processor

_LINES_AT_ONCE = 8  # within the 4 KiB that a pipe keeps apart from other workers' writes


class _BatchedOutput:
    """Writes the lines of one event loop iteration together, to save system calls."""

    def __init__(self) -> None:
        self._lines: list[bytes] = []

    def write(self, line: bytes) -> None:
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            return _emit(line)
        if not self._lines:
            loop.call_soon(self._flush)
        self._lines.append(line)
        return self._flush() if len(self._lines) >= _LINES_AT_ONCE else None

    info = warning = error = write

    def _flush(self) -> None:
        lines, self._lines = self._lines, []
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

    def __init__(self, log: FilteringBoundLogger) -> None:
        super().__init__(logging.WARNING)
        self._log = log

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        fields = {} if error is None else exception_fields(error)
        level = min(record.levelno, logging.ERROR)
        self._log.log(level, record.getMessage().strip(), logger=record.name, **fields)


def open_log(level: str) -> FilteringBoundLogger:
    logger = structlog.make_filtering_bound_logger(level)
    processors: list[Processor] = [structlog.processors.add_log_level, _render]
    log: FilteringBoundLogger = structlog.wrap_logger(_BatchedOutput(), processors, logger).bind()
    return log


def capture_library_logs(log: FilteringBoundLogger) -> None:
    logging.basicConfig(handlers=[_LibraryLogHandler(log)], level=logging.WARNING, force=True)


def exception_fields(error: BaseException) -> dict[str, Any]:
    """An exception's type and stack. Its message is left out, as it may quote data."""
    frames = traceback.extract_tb(error.__traceback__)
    stack = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    return {"exception": type(error).__qualname__, "stack": stack}


def _render(_logger: object, _method: str, event: EventDict) -> bytes:
    event["time"] = datetime.now(UTC)
    return orjson.dumps(event, str, orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z)
