"""Failed requests, as the exceptions that the same call raises in process."""

from contextlib import suppress

import httpx
import orjson

from zscale import errors
from zscale.client.retries import RETRIED_STATUSES
from zscale.errors import Error, Unavailable

_BY_CODE = {
    kind.code: kind
    for kind in vars(errors).values()
    if isinstance(kind, type) and issubclass(kind, Error)
}
# For answers that come from a proxy, and so have no code.
_BY_STATUS = {
    401: errors.Unauthorized,
    403: errors.Forbidden,
    413: errors.TooLarge,
    **dict.fromkeys(RETRIED_STATUSES, Unavailable),
}


def from_response(url: str, response: httpx.Response) -> Error:
    """The error that an unsuccessful response stands for. Its body must have been read."""
    with suppress(ValueError, TypeError, KeyError):
        problem = orjson.loads(response.content)
        return _BY_CODE.get(problem["code"], Error)(problem["detail"])
    return not_from_zscale(url, response, _BY_STATUS.get(response.status_code, Error))


def not_from_zscale(url: str, response: httpx.Response, kind: type[Error] = Error) -> Error:
    """The error for a response that something else made, such as a proxy."""
    return kind(
        f"{url} answered {response.status_code} {response.reason_phrase}, and not as "
        "zscale does. Check the URL, and any proxy on the way."
    )


def no_response(url: str, error: httpx.RequestError) -> Error:
    """The error for a connection that failed, broke or timed out."""
    return Unavailable(
        f"No answer from {url}: {str(error).rstrip('.') or type(error).__name__}. "
        "Check the URL, and that `zscale serve` runs there."
    )
