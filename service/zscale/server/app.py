"""The FastAPI app: zscale's routes, the docs, and the answers to unmatched requests."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from os import PathLike, fspath
from typing import Any

from fastapi import FastAPI
from fastapi.exception_handlers import http_exception_handler
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.routing import Match, Mount
from starlette.types import ASGIApp, Receive, Scope, Send

from zscale.errors import NotFound
from zscale.server import openapi
from zscale.server.access import Permission
from zscale.server.call import Call
from zscale.server.pipeline import Operation, handle_request
from zscale.server.resources import Resources, open_registry
from zscale.server.response import MethodNotAllowed, Response
from zscale.server.routes import OPERATIONS, scaling
from zscale.server.settings import Settings


class PipelineRoute(APIRoute):
    """A route that runs zscale's pipeline in place of FastAPI's parsing and dependencies.

    Those would take longer than a small transform does, and would hold a large body in memory.
    """

    def __init__(self, operation: Operation) -> None:
        methods = ["GET", "HEAD"] if operation.method == "GET" else [operation.method]
        # FastAPI would take the handler's arguments for query parameters, so it is shown none.
        # `openapi.py` describes these routes instead.
        super().__init__(
            operation.path,
            lambda: None,
            methods=methods,
            name=operation.handler.__name__,
            include_in_schema=False,
        )
        self.operation = operation

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        """A wrong method is no match, so that the app's 405 can list all methods of the path."""
        if scope.get("method") not in (self.methods or ()):
            return Match.NONE, {}
        return super().matches(scope)

    def handle(self, scope: Scope, receive: Receive, send: Send) -> Coroutine[Any, Any, None]:
        return handle_request(self.operation, scope, receive, send)


# Routes are tried in order, so those that serve single records come first.
ROUTES = sorted(
    map(PipelineRoute, OPERATIONS), key=lambda route: route.operation.tag != scaling.router.tag
)


def create_app(*, database: str | PathLike[str] | None = None, **settings: Any) -> FastAPI:
    """Create the zscale service as a FastAPI app.

    The app takes middleware and further routes, and can be mounted in another app. zscale's keys,
    logs and metrics cover only its own routes.

    The database is checked and migrated here. Connections open when the app's lifespan starts, or
    else at its first request. They close when the lifespan ends, or else when the process does.

    Args:
        database: The path of a SQLite file, which is created if it is missing, or a
            `postgresql://` URL. By default `ZSCALE_DATABASE`, else `./zscale.db`.
        **settings: Any other setting, named as its variable is, in lower case and without
            `ZSCALE_`: `admin_key`, `allow_anonymous`, `max_body_bytes` and so on. A keyword wins
            over the environment, and None means "not given". `host`, `port`, `workers` and
            `shutdown_seconds` have no effect: they are up to the server that runs the app.

    Returns:
        A new app, with zscale's routes, `/docs` and the web page.

    Raises:
        zscale.InvalidOption: A keyword is not a setting, or a setting has a wrong value.
        zscale.Unavailable: The database cannot be reached, or is not one that zscale can use.

    Example:
        Serve zscale under `/scaling`, beside an app's own routes::

            from fastapi import FastAPI
            from zscale.server import create_app

            app = FastAPI()
            app.mount("/scaling", create_app(database="zscale.db", log_level="warning"))
    """
    path_or_url = fspath(database) if isinstance(database, PathLike) else database
    loaded = Settings.from_keywords(database=path_or_url, **settings)
    open_registry(loaded).close()  # keep nothing open: the process may yet fork into workers
    return build_app(Resources(loaded))


def build_app(resources: Resources) -> FastAPI:
    """The app around `resources`, which its lifespan opens and closes."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        await asyncio.to_thread(resources.open)
        try:
            yield
        finally:
            resources.close()

    app = FastAPIOffline(
        title="zscale",
        version=version("zscale"),
        description=openapi.INTRODUCTION,
        redoc_url=None,
        lifespan=lifespan,
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.zscale = resources
    app.openapi = partial(openapi.document_of, app)  # type: ignore[method-assign]
    _handle_unmatched(app)
    if prefix := resources.settings.root_path:
        app.add_middleware(RootPathMiddleware, prefix=prefix)
    app.router.routes[:0] = ROUTES
    return app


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


def _handle_unmatched(app: FastAPI) -> None:
    """Answer with a 404 or 405 problem when no route matches, or a route of the docs refuses.

    Routes that are added to `app` later keep FastAPI's own errors.
    """
    docs = [r.app if isinstance(r, Mount) else getattr(r, "endpoint", r) for r in app.routes]

    async def on_no_route(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await handle_request(_UNMATCHED, scope, receive, send)
        else:
            await app.router.not_found(scope, receive, send)

    @app.exception_handler(HTTPException)
    async def on_http_exception(request: Request, exception: HTTPException) -> ASGIApp:
        if request.scope.get("endpoint") in docs:
            return on_no_route
        return await http_exception_handler(request, exception)

    app.router.default = on_no_route


async def _refuse(call: Call, _: None) -> Response:
    path = call.request.path
    allowed = [
        method
        for route in ROUTES
        if route.path_regex.match(path)
        for method in sorted(route.methods or ())
    ]
    if path in ("/docs", "/openapi.json"):
        allowed = ["GET", "HEAD"]
    if allowed and call.scope["method"] not in allowed:
        raise MethodNotAllowed(allowed)
    raise NotFound("There is no such route. /docs lists them.")


_UNMATCHED = Operation("ANY", "unmatched", _refuse, Permission.PUBLIC)
