"""Logs, as one JSON object a line on standard output. They never hold a caller's data."""

import logging
import sys
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import orjson
import structlog
from structlog.typing import EventDict, FilteringBoundLogger, Processor


class _Output:
    """A full disk or a closed pipe must not fail the request that is being logged."""

    def write(self, line: bytes) -> None:
        with suppress(OSError):
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()

    info = warning = error = write


class _Bridge(logging.Handler):
    """Brings in what uvicorn and other libraries log."""

    def __init__(self, log: FilteringBoundLogger) -> None:
        super().__init__(logging.WARNING)
        self._log = log

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        fields = {} if error is None else failure(error)
        level = min(record.levelno, logging.ERROR)
        self._log.log(level, record.getMessage().strip(), logger=record.name, **fields)


def open_log(level: str) -> FilteringBoundLogger:
    logger = structlog.make_filtering_bound_logger(level)
    processors: list[Processor] = [structlog.processors.add_log_level, _render]
    log: FilteringBoundLogger = structlog.wrap_logger(_Output(), processors, logger).bind()
    return log


def capture_library_logs(log: FilteringBoundLogger) -> None:
    logging.basicConfig(handlers=[_Bridge(log)], level=logging.WARNING, force=True)


def failure(error: BaseException) -> dict[str, Any]:
    """An exception's type and stack. Its message is left out, as it may quote data."""
    frames = traceback.extract_tb(error.__traceback__)
    stack = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    return {"exception": type(error).__qualname__, "stack": stack}


def _render(_logger: object, _method: str, event: EventDict) -> bytes:
    event["time"] = datetime.now(UTC)
    return orjson.dumps(event, str, orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z)
