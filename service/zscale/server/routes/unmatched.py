"""The problem documents for a path that has no route (404), or none for the method (405)."""

from fastapi import FastAPI
from fastapi.exception_handlers import http_exception_handler
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.routing import Mount
from starlette.types import ASGIApp, Receive, Scope, Send

from zscale.errors import NotFound
from zscale.server.access import Permission
from zscale.server.error_responses import MethodNotAllowed
from zscale.server.routes import ROUTES
from zscale.server.transport.call import Call
from zscale.server.transport.operation import Operation
from zscale.server.transport.pipeline import handle_request
from zscale.server.transport.response import Response


def install(app: FastAPI) -> None:
    """Answer what no route matches, and what the routes that `app` has so far refuse.

    Those are the routes of the docs. Routes that are added later keep FastAPI's own errors.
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
    path = call.route_path
    allowed = [route.operation.method for route in ROUTES if route.path_regex.match(path)]
    if path in ("/docs", "/openapi.json"):
        allowed = ["GET"]
    if allowed and call.scope["method"] not in allowed:
        raise MethodNotAllowed(allowed)
    raise NotFound("There is no such route. /docs lists them.")


_UNMATCHED = Operation("ANY", "unmatched", _refuse, Permission.PUBLIC)
