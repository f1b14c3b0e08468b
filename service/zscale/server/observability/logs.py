"""Logs, as one JSON object a line on standard output. They never hold a caller's data."""

import asyncio
import logging
import sys
import traceback
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal

import orjson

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


def exception_fields(error: BaseException) -> dict[str, Any]:
    """An exception's type and stack. Its message is left out, as it may quote data."""
    frames = traceback.extract_tb(error.__traceback__)
    stack = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    return {"exception": type(error).__qualname__, "stack": stack}
