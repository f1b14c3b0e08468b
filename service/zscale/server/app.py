"""The one place that wires the service together."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import cache

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.routing import Route as PathRoute
from starlette.routing import compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from zscale.errors import NotFound
from zscale.registry import Registry
from zscale.server.access import Access, Need
from zscale.server.call import Call, Parts
from zscale.server.endpoint import Endpoint
from zscale.server.logs import open_log
from zscale.server.metrics import Metrics
from zscale.server.openapi import openapi
from zscale.server.patience import Patience
from zscale.server.problems import WrongMethod
from zscale.server.responses import Response
from zscale.server.route import Route
from zscale.server.routes import ROUTES
from zscale.server.settings import Settings
from zscale.server.spool import Quota
from zscale.server.workload import Workload


def open_registry(settings: Settings) -> Registry:
    """Opening migrates the database, if it needs that."""
    registry = Registry.open(
        settings.database,
        cache_bytes=settings.cache_bytes,
        outage_grace=settings.outage_grace_seconds,
    )
    if settings.admin_key:
        registry.keys.require()
    return registry


def create_app(settings: Settings, registry: Registry) -> ASGIApp:
    """The app closes the registry when it shuts down."""
    workload = Workload(settings.max_bulk_requests)
    parts = Parts(
        settings,
        registry,
        Access(settings, registry, workload),
        workload,
        Quota(settings.max_spool_bytes, settings.spool_directory),
        Patience(settings.stall_seconds),
        Metrics(),
        open_log(settings.log_level),
    )

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        workload.close()
        registry.close()

    unmatched = Endpoint(Route("ANY", "unmatched", _refuse, Need.NOTHING), parts)

    async def on_unmatched(_: Request, __: Exception) -> ASGIApp:
        return unmatched

    app = FastAPIOffline(
        title="zscale",
        redoc_url=None,
        lifespan=lifespan,
        redirect_slashes=False,
        exception_handlers={HTTPException: on_unmatched},
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.openapi = cache(lambda: openapi(ROUTES))  # type: ignore[method-assign]
    endpoints = [Endpoint(route, parts) for route in ROUTES]
    app.router.routes += [
        PathRoute(each.route.path, each, methods=[each.route.method]) for each in endpoints
    ]
    return _with_shortcuts(app, endpoints)


def _with_shortcuts(app: FastAPI, endpoints: Sequence[Endpoint]) -> ASGIApp:
    """A fixed path goes straight to its endpoint: routing would take a third of its time."""
    shortcuts: dict[tuple[str | None, str | None], ASGIApp] = {
        (each.route.method, each.route.path): each
        for each in endpoints
        if "{" not in each.route.path
    }

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        await shortcuts.get((scope.get("method"), scope.get("path")), app)(scope, receive, send)

    return dispatch


async def _refuse(call: Call, _: None) -> Response:
    path = call.scope["path"]
    allowed = [route.method for route in ROUTES if compile_path(route.path)[0].match(path)]
    if path in ("/docs", "/openapi.json"):
        allowed = ["GET"]
    if allowed and call.scope["method"] not in allowed:
        raise WrongMethod(allowed)
    raise NotFound("There is no such route. /docs lists them.")
