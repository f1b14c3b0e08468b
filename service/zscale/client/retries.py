"""Failed requests: when to retry them, and which exception to raise otherwise."""

import random
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx
import orjson

from zscale import errors
from zscale.errors import Error, Unavailable

RETRIED_STATUSES = (408, 429, 502, 503, 504)
_FIRST_PAUSE_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 60


def pause_before_retry(attempt: int, retries: int, response: httpx.Response | None) -> float | None:
    """The seconds to wait before the next attempt, or None to give up.

    `attempt` is the one that failed, counted from 0. `response` is None if none arrived.
    """
    if attempt >= retries:
        return None
    pause = _FIRST_PAUSE_SECONDS * 2.0 ** min(attempt, 6) * random.uniform(0.5, 1)
    if response is not None:
        if response.status_code not in RETRIED_STATUSES:
            return None
        pause = max(pause, _parse_retry_after(response.headers.get("Retry-After", "")))
    return pause if pause <= _LONGEST_PAUSE_SECONDS else None


def _parse_retry_after(header: str) -> float:
    """The seconds to wait, which the header gives as a number or as a date."""
    if header.isdecimal():
        return float(header)
    try:
        return (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return 0


_ERRORS_BY_CODE = {
    error_class.code: error_class
    for error_class in vars(errors).values()
    if isinstance(error_class, type) and issubclass(error_class, Error)
}
# For answers that come from a proxy, and so have no code.
_ERRORS_BY_STATUS = {
    401: errors.Unauthorized,
    403: errors.Forbidden,
    413: errors.TooLarge,
    **dict.fromkeys(RETRIED_STATUSES, Unavailable),
}


def error_from_response(url: str, response: httpx.Response) -> Error:
    """The error that an unsuccessful response stands for. Its body must have been read."""
    with suppress(ValueError, TypeError, KeyError):
        problem = orjson.loads(response.content)
        return _ERRORS_BY_CODE.get(problem["code"], Error)(problem["detail"])
    return foreign_response_error(url, response, _ERRORS_BY_STATUS.get(response.status_code, Error))


def foreign_response_error(
    url: str, response: httpx.Response, error_class: type[Error] = Error
) -> Error:
    """The error for a response that did not come from zscale, such as one from a proxy."""
    return error_class(
        f"{url} answered {response.status_code} {response.reason_phrase}, and not as "
        "zscale does. Check the URL, and any proxy on the way."
    )


def connection_error(url: str, error: httpx.RequestError) -> Error:
    """The error for a connection that failed, broke or timed out."""
    return Unavailable(
        f"No answer from {url}: {str(error).rstrip('.') or type(error).__name__}. "
        "Check the URL, and that `zscale serve` runs there."
    )
