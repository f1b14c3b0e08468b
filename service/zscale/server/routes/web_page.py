"""The web page and its files. They hold no data, so they are open to all."""

import hashlib
from functools import cache
from pathlib import Path

from zscale.errors import NotFound
from zscale.server.access import Permission
from zscale.server.call import Call
from zscale.server.pipeline import Router
from zscale.server.response import Response

_FOLDER = Path(__file__).parent.parent / "web"
# Not from `mimetypes`, which on Windows may call a script plain text.
_MEDIA_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}
_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    b"require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = (
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
)
_REVALIDATE = b"no-cache"  # so that old and new modules never meet after an upgrade

router = Router(None)


@router.operation("GET /", Permission.PUBLIC)
async def page(call: Call, _: None) -> Response:
    return _file(call, "index.html")


@router.operation("GET /web/{name:path}", Permission.PUBLIC)
async def page_file(call: Call, _: None) -> Response:
    return _file(call, call.scope["path_params"]["name"])


def _file(call: Call, name: str) -> Response:
    if name not in _files():
        raise NotFound("The web page has no such file. Load it again from /.")
    content, media_type = _files()[name]
    tag = f'"{hashlib.sha256(content).hexdigest()[:32]}"'
    headers = [*_HEADERS, (b"etag", tag.encode())]
    if tag in (call.request.header(b"if-none-match") or ""):
        return Response(b"", None, headers, 304, cache_control=_REVALIDATE)
    return Response(content, media_type, headers, cache_control=_REVALIDATE)


@cache
def _files() -> dict[str, tuple[bytes, str]]:
    """All of them, by name, so that a request's path never reaches the file system."""
    return {
        path.relative_to(_FOLDER).as_posix(): (path.read_bytes(), _MEDIA_TYPES[path.suffix])
        for path in _FOLDER.rglob("*")
        if path.suffix in _MEDIA_TYPES
    }
