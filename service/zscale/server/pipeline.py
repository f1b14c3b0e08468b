"""How routes are declared, and the request lifecycle: identify, receive, run, answer, log."""

import asyncio
import random
import re
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from time import perf_counter
from typing import Any, TypeVar

from fastapi import APIRouter
from fastapi.routing import APIRoute
from starlette.routing import Match
from starlette.types import Receive, Scope, Send

from zscale.errors import Error, InvalidOption, Unavailable
from zscale.io.formats import JSON, gunzip, open_body
from zscale.io.json.text import loads
from zscale.options import Options
from zscale.options.query import Pairs, parse_options, split_query
from zscale.server import observability
from zscale.server.access import Permission, authorize, refuse_other_sites
from zscale.server.call import Call
from zscale.server.light_limits import LIGHT_BODY_BYTES, NeedsBulkLane
from zscale.server.response import Response, as_error, problem_response
from zscale.server.upload import BodyReceiver, Disconnected, ReceivedBody

Handler = Callable[[Call, Any], Awaitable[Response]]
"""Gets the call and its parsed options."""


class BodyKind(Enum):
    """What a request's body holds."""

    NONE = auto()
    OPTIONS = auto()  # a JSON object
    DATA = auto()  # in any format, perhaps with options
    IN_MEMORY_DATA = auto()  # the same, but the handler needs all of it at once


@dataclass(frozen=True, slots=True)
class Operation:
    """One method on one path. The handler's name and docstring are its id and description."""

    method: str
    path: str
    handler: Handler
    permission: Permission
    options: type[Options] | None = None  # None ignores the query
    body_kind: BodyKind = BodyKind.NONE
    json_response: Any = None  # the type of a JSON answer; None for a 204
    media_types: tuple[str, ...] = ()  # of the other answers
    example: Mapping[str, Any] = field(default_factory=dict)  # options and data that work
    tag: str | None = None  # its section in the docs; None leaves it out

    def __call__(self, call: Call, options: Any) -> Awaitable[Response]:
        return self.handler(call, options)


_REQUEST_ID = re.compile(rb"[\w.:=/+-]{1,128}")
_IN_MEMORY = (BodyKind.OPTIONS, BodyKind.IN_MEMORY_DATA)
_ON_A_DATASET = (Permission.READ, Permission.WRITE)
_WRITE = Permission.WRITE
_SHUTDOWN_DEADLINE = "timeout graceful shutdown exceeded"  # in uvicorn's cancellation
_CUT_OFF = (
    "The service is stopping, and could wait no longer for this request "
    "(ZSCALE_SHUTDOWN_SECONDS). Send it again; a write with the same Idempotency-Key."
)
_CALLER_LEFT = 499  # as nginx logs it


async def handle_request(operation: Operation, scope: Scope, receive: Receive, send: Send) -> None:
    """Answer one request, free its temporary files, and count and log it."""
    started = perf_counter()
    call = Call(scope, scope["app"].state["zscale"], writes=operation.permission is _WRITE)
    request_id = call.headers.get(b"x-request-id")
    if request_id is None or not _REQUEST_ID.fullmatch(request_id):
        request_id = b"%016x" % random.getrandbits(64)
    log_fields: dict[str, Any] = {"request_id": request_id.decode(), "status": _CALLER_LEFT}
    try:
        response = await _respond(operation, call, receive, log_fields)
        response.add_log_fields(log_fields)
        await response.send(send, request_id, call.resources.settings.stall_seconds, call.spool)
        log_fields["status"] = response.status
    except (Disconnected, TimeoutError):
        pass
    finally:
        if call.spool.is_on_disk:  # freeing a large file takes a while; middleware may cancel us
            await asyncio.shield(call.on_loop.loop.run_in_executor(None, call.spool.close))
        else:
            call.spool.close()
        _record(operation, call, log_fields, perf_counter() - started)


async def _respond(
    operation: Operation, call: Call, receive: Receive, log_fields: dict[str, Any]
) -> Response:
    """The handler's response, or a problem document for whatever went wrong."""
    try:
        if b"authorization" not in call.headers:
            refuse_other_sites(call.headers)
        if operation.permission is not Permission.PUBLIC:
            resources = call.resources
            if not resources.is_open:
                await resources.open_for_request()
            call.caller = await resources.authenticator.identify(
                call.headers, call.scope.get("server"), call.on_loop.scheduler
            )
        pairs = await _receive(operation, call, receive) if operation.options else ()
        try:
            return await _parse_and_handle(operation, call, pairs)
        except NeedsBulkLane:
            call.become_bulk()
        if call.body is not None:
            call.body.restore(call.spool)
        return await _parse_and_handle(operation, call, pairs)
    except Disconnected:
        raise
    except asyncio.CancelledError as cancelled:
        if _SHUTDOWN_DEADLINE not in str(cancelled):
            raise
        call.resources.has_abandoned_work = True
        return _problem(Unavailable(_CUT_OFF), log_fields)
    except Exception as exception:
        return _problem(exception, log_fields)
    finally:
        call.release()
        call.body = None


def _problem(exception: Exception, log_fields: dict[str, Any]) -> Response:
    error = as_error(exception, log_fields["request_id"])
    log_fields["code"] = error.code
    if type(error) is Error:
        log_fields |= observability.exception_fields(exception)
    return problem_response(error)


async def _receive(operation: Operation, call: Call, receive: Receive) -> Pairs:
    """Receive the body, and return the options in the URL."""
    body_kind, scope = operation.body_kind, call.scope

    def check_dataset(dataset_id: str) -> None:
        authorize(call.caller, operation.permission, dataset_id)

    # A mount may have path parameters of its own, which are not options.
    pairs = []
    if in_path := scope.get("path_params"):
        pairs = [pair for pair in in_path.items() if f"{{{pair[0]}}}" in operation.path]
    if scope["query_string"]:
        pairs += split_query(scope["query_string"])
    for name, value in pairs:
        if name == "dataset_id":
            check_dataset(value)  # before a large upload, where possible
    limits, stall_seconds = call.resources.settings.limits, call.resources.settings.stall_seconds
    in_memory = body_kind in _IN_MEMORY
    receiver = BodyReceiver(receive, call.headers, limits, stall_seconds, in_memory=in_memory)
    if body_kind is BodyKind.NONE:
        # Unread, a body such as {"version": 3} would let a DELETE take a whole dataset.
        await receiver.expect_no_body()
    else:
        call.body = await receiver.read(call.spool, check_dataset)
        if call.body.content is None:
            call.become_bulk()
    return pairs


async def _parse_and_handle(operation: Operation, call: Call, pairs: Pairs) -> Response:
    """Parse the options, refuse a dataset that the caller may not use, and run the handler."""
    body = call.body
    options: Any
    if call.is_bulk:
        await call.enter_lane()  # first, so that it holds no version while it waits
    if body is None:
        options = operation.options and parse_options(operation.options, pairs, {})
    elif body.is_quick:
        options = _open_and_parse(operation, call, body, pairs)
    else:
        options = await call.compute(lambda: _open_and_parse(operation, call, body, pairs))
    if operation.permission in _ON_A_DATASET:
        call.dataset_id = options.dataset_id
        authorize(call.caller, operation.permission, options.dataset_id)
    response = await operation.handler(call, options)
    if isinstance(response.body, bytes) and len(response.body) > LIGHT_BODY_BYTES:
        await call.run_io(lambda: response.move_to(call.spool))
    return response


def _open_and_parse(operation: Operation, call: Call, body: ReceivedBody, pairs: Pairs) -> Any:
    """Open the body in its format, and parse the options in it together with the URL's."""
    assert operation.options is not None
    if body.form is not None:
        body.fields, body.form = body.form.read_fields(), None
    if operation.body_kind is BodyKind.OPTIONS:
        in_body = _json_object(body, call)
    else:
        call.data = open_body(
            body.file,
            body.content_type,
            call.limits,
            gzipped=body.gzipped,
            spool=call.spool.new_file,
        )
        in_body = call.data.source.options
    return parse_options(operation.options, [*pairs, *body.fields], in_body)


def _record(operation: Operation, call: Call, log_fields: dict[str, Any], seconds: float) -> None:
    status = log_fields["status"]
    call.on_loop.metrics.add((operation.method, operation.path, status), seconds)
    if status < 400 and operation.permission is Permission.PUBLIC:
        return  # probes and the page's files would drown the rest
    log_fields["method"], log_fields["route"] = operation.method, operation.path
    log_fields["dataset_id"], log_fields["key"] = call.dataset_id, call.caller.name
    log_fields["milliseconds"] = round(seconds * 100_000) / 100  # quicker than round(..., 2)
    call.on_loop.log.write("error" if status >= 500 else "info", "request", log_fields)


def _json_object(body: ReceivedBody, call: Call) -> Any:
    file = body.file
    if body.gzipped:
        file = gunzip(file, call.spool.new_file(), call.limits, JSON)
    file.seek(0)
    fields = loads(file.read().strip() or b"{}")
    if not isinstance(fields, dict):
        raise InvalidOption("The body must be a JSON object of options.")
    return fields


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
