"""A shorter way to the routes that serve single records."""

from collections.abc import Awaitable, Iterable

from starlette.types import ASGIApp, Receive, Scope, Send

from zscale.server.transport.router import PipelineRoute

BUSIEST_PATHS = ("/transform", "/inverse")


class BusiestRoutesMiddleware:
    """The app's innermost middleware, which hands a request for one of these paths to its route.

    Every middleware that a user adds has run by then. What it passes over is FastAPI's routing,
    exception handlers and exit stack, which these routes do not use, and which would cost a small
    request a twentieth of its time.
    """

    def __init__(self, app: ASGIApp, routes: Iterable[PipelineRoute]) -> None:
        self._app = app
        self._routes = {route.path: route for route in routes if route.path in BUSIEST_PATHS}

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        route = self._routes.get(scope.get("path", "").removeprefix(scope.get("root_path", "")))
        if route is None or scope.get("method") != route.operation.method:
            return self._app(scope, receive, send)
        scope["route"] = route  # for middleware that names a request by its route
        return route.handle(scope, receive, send)
