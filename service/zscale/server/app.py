"""Builds the FastAPI app from the routers."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from os import PathLike, fspath
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from zscale.server import openapi
from zscale.server.busiest_routes import BusiestRoutesMiddleware
from zscale.server.resources import Resources, open_registry
from zscale.server.routes import ROUTES, unmatched
from zscale.server.settings import Settings
from zscale.server.transport.root_path import RootPathMiddleware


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
    unmatched.install(app)
    app.add_middleware(BusiestRoutesMiddleware, routes=ROUTES)
    if prefix := resources.settings.root_path:
        app.add_middleware(RootPathMiddleware, prefix=prefix)
    app.router.routes[:0] = ROUTES  # `include_router` would try each route twice
    return app
