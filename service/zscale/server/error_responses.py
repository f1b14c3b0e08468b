"""Failures as RFC 9457 problem documents. Only here does an error get an HTTP status."""

import errno
from http import HTTPStatus

from zscale import errors
from zscale.io.json.text import dumps
from zscale.server.transport.response import Header, Response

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


def as_error(exception: Exception, request_id: str) -> errors.Error:
    """The error to show for any exception."""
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
