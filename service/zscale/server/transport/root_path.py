"""Serving behind a proxy that strips a prefix from each path (`ZSCALE_ROOT_PATH`)."""

from starlette.types import ASGIApp, Receive, Scope, Send


class RootPathMiddleware:
    """Puts the prefix back, so that the links in `/docs` have it.

    FastAPI's own `root_path` leaves the path as it is, and then cannot find the docs' scripts.
    """

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app, self._prefix = app, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope = dict(scope)
            for name in ("root_path", "path"):
                scope[name] = self._prefix + scope.get(name, "")
        await self._app(scope, receive, send)
