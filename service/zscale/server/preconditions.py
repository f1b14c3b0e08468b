"""Conditional requests (RFC 9110): entity tags for reads, and no silent conditions on the rest."""

import hashlib
import re
from importlib import metadata

from zscale.errors import InvalidOption
from zscale.registry import Version
from zscale.server.jobs.job import Request
from zscale.server.response import Header, Response, version_header

_RELEASE = metadata.version("zscale")  # another release may write the same version differently
_PRECONDITIONS = (b"if-match", b"if-none-match", b"if-unmodified-since")
_ENTITY_TAG = re.compile(rb'"[^"]*"')


def tag_headers(version: Version, *variant: object) -> list[Header]:
    """The `ETag` and version headers of an answer that follows from the version and `variant`.

    The tag is not a hash of the body, so that a 304 costs none of the work of making one.
    """
    made = version.dataset_id, version.number, version.created_at.isoformat()
    digest = hashlib.sha256(ascii((_RELEASE, made, variant)).encode())
    return [(b"etag", b'"%s"' % digest.hexdigest()[:32].encode()), version_header(version.number)]


def is_conditional(request: Request) -> bool:
    return b"if-none-match" in request.headers


def not_modified(request: Request, headers: list[Header]) -> Response | None:
    """A 304, if the caller already has the answer that these headers go with."""
    known = request.headers.get(b"if-none-match", b"")
    if known.strip() == b"*" or dict(headers)[b"etag"] in _ENTITY_TAG.findall(known):
        return Response(b"", None, headers, 304)
    return None


def refuse_preconditions(request: Request) -> None:
    """For methods other than GET and HEAD, where nothing has a tag or a date to compare with."""
    for name in _PRECONDITIONS:
        if name in request.headers:
            raise InvalidOption(
                f"The header {name.decode().title()} does not apply to this request. Leave it out. "
                "To make a new version or a move of an alias conditional, give 'expected_version'."
            )
