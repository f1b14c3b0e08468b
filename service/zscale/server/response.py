"""Responses and how they are sent, including failures as RFC 9457 problem documents."""

import asyncio
import errno
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from io import SEEK_END
from typing import Any, BinaryIO

from starlette.types import Send

from zscale import errors
from zscale.errors import Error, Notice
from zscale.io.json.text import dumps
from zscale.io.source import notices_as_json
from zscale.limits import MIB
from zscale.registry.answers import Answer, json_answer
from zscale.server.observability import exception_fields
from zscale.server.spool import IN_MEMORY_BYTES, Spool

JSON_TYPE = "application/json"

Header = tuple[bytes, bytes]

_LONGEST_DETAILS = 2000  # proxies refuse an answer whose headers pass 4 KiB


@dataclass(slots=True)
class Response:
    """An answer that is ready to send. A large body is a file of the request's spool."""

    body: bytes | BinaryIO = b""
    media_type: str | None = JSON_TYPE
    headers: Sequence[Header] = ()
    status: int = 200
    log_fields: Mapping[str, Any] | None = None  # beside those that the headers give
    cache_control: bytes = b"no-store"  # answers hold callers' data, and aliases move

    @classmethod
    def of_json(cls, value: Any, version: int | None = None) -> "Response":
        return cls.of_answer(json_answer(value, version))

    @classmethod
    def of_answer(cls, answer: Answer) -> "Response":
        headers = [] if answer.version is None else [version_header(answer.version)]
        if answer.is_replayed:
            headers.append((b"idempotent-replayed", b"true"))
        media_type = JSON_TYPE if answer.body else None
        log_fields = {"warnings": answer.warning_codes} if answer.warning_codes else None
        return cls(answer.body, media_type, headers, answer.status, log_fields)

    @property
    def has_large_bytes(self) -> bool:
        return isinstance(self.body, bytes) and len(self.body) > IN_MEMORY_BYTES

    def add_log_fields(self, fields: dict[str, Any]) -> None:
        """Add what the request's log line tells of the answer, such as its version and warnings."""
        if self.log_fields:
            fields.update(self.log_fields)
        for name, value in self.headers:
            if name == b"zscale-version":
                fields["version"] = int(value)
            elif name == b"zscale-warnings":
                fields["warnings"] = value.decode().split(", ")

    def move_to(self, spool: Spool) -> None:
        """Move the body to a file, so that a slow reader holds no memory. This blocks."""
        assert isinstance(self.body, bytes)
        file = spool.new_file()
        with suppress(Error, OSError):  # a full spool must not fail a write that is committed
            file.write(self.body)
            file.flush()
            self.body = file

    async def send(self, send: Send, request_id: str, stall_seconds: float, spool: Spool) -> None:
        """Send the answer. Raises TimeoutError if the caller stops reading a file."""
        body = self.body
        size = len(body) if isinstance(body, bytes) else body.seek(0, SEEK_END)
        headers = [
            (b"x-request-id", request_id.encode()),
            (b"cache-control", self.cache_control),
            *self.headers,
        ]
        if self.media_type is not None:
            headers.append((b"content-type", self.media_type.encode()))
        if self.status not in (204, 304):
            headers.append((b"content-length", b"%d" % size))
        await send({"type": "http.response.start", "status": self.status, "headers": headers})
        if isinstance(body, bytes):
            return await send({"type": "http.response.body", "body": body})
        body.seek(0)
        if size <= MIB:
            return await send({"type": "http.response.body", "body": body.read()})
        more = True
        while more:
            chunk = await asyncio.to_thread(body.read, spool.chunk_bytes())
            more = body.tell() < size
            message = {"type": "http.response.body", "body": chunk, "more_body": more}
            async with asyncio.timeout(stall_seconds):
                await send(message)
        return None


def version_header(number: int) -> Header:
    return b"zscale-version", b"%d" % number


def warning_headers(notices: Sequence[Notice]) -> list[Header]:
    """The warnings of an answer whose format has no place for them."""
    if not notices:
        return []
    codes = ", ".join(dict.fromkeys(notice.code for notice in notices))
    details = notices_as_json(notices)
    while len(text := json.dumps(details)) > _LONGEST_DETAILS:
        longest = max(details, key=lambda detail: len(detail["message"]))
        longest["message"] = longest["message"][: len(longest["message"]) * 2 // 3] + "..."
    return [(b"zscale-warnings", codes.encode()), (b"zscale-warning-details", text.encode())]


PROBLEM_TYPE = "application/problem+json"


class MethodNotAllowed(errors.Error):
    """The path exists, but not for this method."""

    code = "method_not_allowed"

    def __init__(self, allowed: list[str]) -> None:
        super().__init__(f"This path takes only {', '.join(allowed)}.")
        self.allowed = allowed


class HeadTooLarge(errors.TooLarge):
    """A request's line and headers are past their limit."""

    def __init__(self, limit: int) -> None:
        super().__init__(
            f"The request's line and headers are past the limit of {limit:,} bytes. "
            "Send long options in a JSON body or a form, or raise ZSCALE_MAX_HEAD_BYTES."
        )


STATUSES: dict[type[errors.Error], int] = {
    errors.Unreadable: 400,
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    MethodNotAllowed: 405,
    errors.NotAcceptable: 406,
    errors.Stalled: 408,
    errors.Conflict: 409,
    errors.Gone: 410,
    errors.TooLarge: 413,
    errors.UnsupportedFormat: 415,
    errors.InvalidInput: 422,
    HeadTooLarge: 431,
    errors.Error: 500,
    errors.Unavailable: 503,
}
_HEADERS: dict[int, list[Header]] = {
    401: [(b"www-authenticate", b"Bearer")],
    408: [(b"connection", b"close")],
    503: [(b"retry-after", b"1")],
}
_OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE, errno.ENFILE)


def failure_response(exception: Exception, request_id: str) -> Response:
    """The problem document for any exception. An unexpected one has its stack logged."""
    error = _as_error(exception, request_id)
    details = exception_fields(exception) if type(error) is Error else {}
    response = problem_response(error)
    response.log_fields = {"code": error.code, **details}
    return response


def _as_error(exception: Exception, request_id: str) -> errors.Error:
    if isinstance(exception, errors.Error):
        return exception
    if isinstance(exception, OSError) and exception.errno in _OUT_OF_SPACE:
        return errors.Unavailable(
            f"The service has no room for temporary files ({exception.strerror}). Try again later."
        )
    if isinstance(exception, MemoryError):
        return errors.Unavailable("The service is out of memory. Send less, or try again later.")
    return errors.Error(
        f"zscale failed, through no fault of the request. Its log has more under {request_id}."
    )


def problem_response(error: errors.Error) -> Response:
    """The problem document for `error`, with its status and headers."""
    status = next(STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES)
    document = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": str(error),
        "code": error.code,
    }
    headers = _HEADERS.get(status, [])
    if isinstance(error, MethodNotAllowed):
        headers = [(b"allow", ", ".join(error.allowed).encode())]
    return Response(dumps(document), PROBLEM_TYPE, headers, status)
