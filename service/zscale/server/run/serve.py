"""`zscale serve`: checks the database and the address, then starts uvicorn's workers."""

import gc
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import uvicorn
from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.supervisors import Multiprocess

from zscale.errors import InvalidOption, Unavailable
from zscale.server.access import is_loopback
from zscale.server.allocator import reuse_freed_memory
from zscale.server.app import build_app
from zscale.server.observability import (
    JsonLog,
    capture_library_logs,
    describe_exit,
    shared_between_workers,
)
from zscale.server.pipeline import handle_request
from zscale.server.resources import Resources, open_registry
from zscale.server.routes import OPERATIONS
from zscale.server.run.http_protocol import TunedHttpProtocol
from zscale.server.settings import Settings

_BACKLOG = 2048
_KEEP_ALIVE_SECONDS = 75  # longer than a proxy's, so that it never sends into a closing connection
_WORKER_SILENCE_SECONDS = 60  # loading the largest version holds the interpreter for seconds
_CLOSING_SECONDS = 3  # for a stopping worker's last writes, after its last request
_YOUNG_OBJECTS = 4000  # before a collection; a few requests in flight pass Python 3.11's 700
_SWITCH_SECONDS = 0.0005  # how long work in a thread can keep the event loop waiting
_WITH_FIXED_PATH = {(op.method, op.path): op for op in OPERATIONS if "{" not in op.path}


def serve(settings: Settings) -> None:
    """Run the service until a signal stops it."""
    with open_registry(settings) as registry:
        keys_required = registry.keys.required()
    if not (keys_required or settings.allow_anonymous or is_loopback(settings.host)):
        raise InvalidOption(
            f"Without a key the service only listens on loopback, not on {settings.host}. Run "
            "`zscale keys create`, or set ZSCALE_ADMIN_KEY or ZSCALE_ALLOW_ANONYMOUS=true."
        )
    log = JsonLog(settings.log_level)
    capture_library_logs(log)
    protocol = partial(
        TunedHttpProtocol,
        max_head_bytes=settings.max_head_bytes,
        stall_seconds=settings.stall_seconds,
    )
    config = uvicorn.Config(
        partial(_start_worker, settings),
        factory=True,
        interface="asgi3",
        workers=settings.workers,
        http=protocol,  # type: ignore[arg-type]
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=_BACKLOG,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=settings.shutdown_seconds,
        timeout_worker_healthcheck=_WORKER_SILENCE_SECONDS,
    )
    with _listen(settings) as listener:
        host, port = listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        fields = {"url": url, "workers": settings.workers, "keys_required": keys_required}
        log.write("info", "listening", fields)
        if settings.workers == 1:
            # uvicorn raises the signal again once it has shut down, which would read as a failure.
            signal.signal(signal.SIGTERM, lambda *_: _exit_now())
            uvicorn.Server(config).run([listener])
            return
        with shared_between_workers():
            _WorkerSupervisor(config, [listener]).run()


class _WorkerSupervisor(Multiprocess):
    """uvicorn's supervisor, which replaces a dead worker, with a log line that says how it died."""

    def keep_subprocess_alive(self) -> None:
        before = list(self.processes)
        super().keep_subprocess_alive()
        for worker in before:
            if worker not in self.processes:
                cause = describe_exit(worker.exitcode)
                logging.getLogger(__name__).error(
                    "Worker %s %s, and was replaced", worker.pid, cause
                )


def _listen(settings: Settings) -> socket.socket:
    address = settings.host, settings.port
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server(address, family=family, backlog=_BACKLOG)
    except (OSError, UnicodeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise Unavailable(
            f"Cannot listen on {settings.host} port {settings.port}: {reason}. "
            "Choose another --port or --host."
        ) from None


def _start_worker(settings: Settings) -> ASGIApp:
    reuse_freed_memory()
    capture_library_logs(JsonLog(settings.log_level))
    resources = Resources(settings)
    resources.open()
    app = build_app(resources)
    _limit_closing_time(app)
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.set_threshold(_YOUNG_OBJECTS)
    gc.freeze()  # or every full collection would walk all the imported modules
    return partial(_dispatch, app)


async def _dispatch(app: FastAPI, scope: Scope, receive: Receive, send: Send) -> None:
    """Skip FastAPI's middleware and router where a lookup finds the route.

    They are a tenth of a small request's work. zscale's routes use none of it, and here no user
    has added any.
    """
    operation = _WITH_FIXED_PATH.get((scope.get("method", ""), scope.get("path", "")))
    if operation is None:
        return await app(scope, receive, send)
    scope["app"] = app
    return await handle_request(operation, scope, receive, send)


def _limit_closing_time(app: FastAPI) -> None:
    """End the worker soon after its last request, even if the database or a thread hangs."""
    lifespan = app.router.lifespan_context

    @asynccontextmanager
    async def with_deadline(app: FastAPI) -> AsyncIterator[None]:
        async with lifespan(app):
            yield
            deadline = threading.Timer(_CLOSING_SECONDS, _exit_now)
            deadline.daemon = True
            deadline.start()

    app.router.lifespan_context = with_deadline


def _exit_now() -> None:
    """An ordinary exit would wait for threads that still work for requests that were cut off."""
    os._exit(0)
