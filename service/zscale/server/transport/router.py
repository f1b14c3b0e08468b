"""The `APIRouter` on which routes are declared, and its route class."""

from collections.abc import Callable, Coroutine, Mapping
from typing import Any, TypeVar

from fastapi import APIRouter
from fastapi.routing import APIRoute
from starlette.routing import Match
from starlette.types import Receive, Scope, Send

from zscale.options import Options
from zscale.server.access import Permission
from zscale.server.transport.operation import BodyKind, Handler, Operation
from zscale.server.transport.pipeline import handle_request

H = TypeVar("H", bound=Handler)


class PipelineRoute(APIRoute):
    """A route that runs zscale's pipeline in place of FastAPI's parsing and dependencies.

    Those would take longer than a small transform does, and would hold a large body in memory.
    """

    def __init__(self, path: str, endpoint: Operation, **options: Any) -> None:
        # FastAPI would take the handler's arguments for query parameters, so it is shown none.
        super().__init__(path, lambda: None, **options)
        self.operation = endpoint

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        """A wrong method is no match: `routes/unmatched.py` lists all the methods of its path."""
        if scope.get("method") not in (self.methods or ()):
            return Match.NONE, {}
        if not self.param_convertors and scope["path"] == scope.get("root_path", "") + self.path:
            return Match.FULL, {"route": self, "endpoint": self.endpoint}  # quicker than the regex
        return super().matches(scope)

    def handle(self, scope: Scope, receive: Receive, send: Send) -> Coroutine[Any, Any, None]:
        return handle_request(self.operation, scope, receive, send)


class Router(APIRouter):
    """One module's routes. `tag` is their section in the docs; None leaves them out."""

    def __init__(self, tag: str | None) -> None:
        # `openapi.py` describes these routes, which FastAPI cannot do from their signatures.
        super().__init__(route_class=PipelineRoute, include_in_schema=False)
        self._tag = tag

    def operation(
        self,
        method_and_path: str,
        permission: Permission,
        options: type[Options] | None = None,
        body_kind: BodyKind = BodyKind.NONE,
        *,
        json_response: Any = None,
        media_types: tuple[str, ...] = (),
        example: Mapping[str, Any] | None = None,
    ) -> Callable[[H], H]:
        """Declare the decorated handler's route, such as `"POST /fit"`. See `Operation`."""
        method, path = method_and_path.split()
        methods = [method, "HEAD"] if method == "GET" else [method]

        def register(handler: H) -> H:
            docs = json_response, media_types, example or {}, self._tag
            operation = Operation(method, path, handler, permission, options, body_kind, *docs)
            self.add_api_route(path, operation, methods=methods, name=handler.__name__)
            return handler

        return register
