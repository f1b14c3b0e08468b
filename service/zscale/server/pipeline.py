"""How routes are declared, and the request lifecycle: identify, receive, run, answer and log."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any, TypeVar

from starlette.types import Receive, Scope, Send

from zscale.errors import TooLarge, Unavailable
from zscale.options import Options
from zscale.options.query import split_query
from zscale.registry.versions import DATASET_ID
from zscale.server.access import Permission, authorize, refuse_other_sites
from zscale.server.call import Call
from zscale.server.jobs.job import BodyKind, Signature
from zscale.server.jobs.pool import JobCrashed
from zscale.server.preconditions import refuse_preconditions
from zscale.server.response import Response, failure_response
from zscale.server.sizing import Size, measure
from zscale.server.upload import (
    BODY_HAS_ARRIVED,
    LIGHT_BODY_BYTES,
    BodyReceiver,
    Disconnected,
    ReceivedBody,
)

H = TypeVar("H", bound=Callable[..., Any])

Sizer = Callable[[Call, Any], Awaitable[Size | Response]]
"""Says from a request's options, and from what is stored, how much work its job is.

Where no job is needed, as for a 304, it returns the response."""

_IN_MEMORY = (BodyKind.OPTIONS, BodyKind.IN_MEMORY_DATA)
_SHUTDOWN_DEADLINE = "timeout graceful shutdown exceeded"  # in uvicorn's cancellation
_CUT_OFF = (
    "The service is stopping, and could wait no longer for this request "
    "(ZSCALE_SHUTDOWN_SECONDS). Send it again; a write with the same Idempotency-Key."
)
_CALLER_LEFT = 499  # as nginx logs it


@dataclass(frozen=True, slots=True)
class Operation:
    """One method on one path. The handler's name and docstring are its id and description.

    With a `size`, the handler is a job: `def handler(job, options) -> Response`. Without one, it
    is `async def handler(call, options) -> Response`, and stays in the server's process.
    """

    method: str
    path: str
    handler: Callable[[Any, Any], Any]
    permission: Permission
    options: type[Options] | None = None  # None ignores the query
    body_kind: BodyKind = BodyKind.NONE
    size: Sizer | None = None
    json_response: Any = None  # the type of a JSON answer; None for a 204
    media_types: tuple[str, ...] = ()  # of the other answers
    example: Mapping[str, Any] = field(default_factory=dict)  # options and data that work
    has_etag: bool = False  # its answer has one, and it honours If-None-Match
    tag: str | None = None  # its section in the docs; None leaves it out
    signature: Signature = field(init=False)

    def __post_init__(self) -> None:
        signature = Signature(self.permission, self.options, self.body_kind)
        object.__setattr__(self, "signature", signature)


class Router:
    """One module's routes. `tag` is their section in the docs; None leaves them out."""

    def __init__(self, tag: str | None) -> None:
        self.tag = tag
        self.operations: list[Operation] = []

    def operation(
        self,
        method_and_path: str,
        permission: Permission,
        options: type[Options] | None = None,
        body_kind: BodyKind = BodyKind.NONE,
        *,
        size: Sizer | None = None,
        json_response: Any = None,
        media_types: tuple[str, ...] = (),
        example: Mapping[str, Any] | None = None,
        has_etag: bool = False,
    ) -> Callable[[H], H]:
        """Declare the decorated handler's route, such as `"POST /fit"`. See `Operation`."""
        method, path = method_and_path.split()
        docs = json_response, media_types, example or {}, has_etag, self.tag

        def register(handler: H) -> H:
            operation = Operation(
                method, path, handler, permission, options, body_kind, size, *docs
            )
            self.operations.append(operation)
            return handler

        return register


async def handle_request(operation: Operation, scope: Scope, receive: Receive, send: Send) -> None:
    """Answer one request, free its temporary files, and count and log it."""
    started = perf_counter()
    call = Call(scope, receive)
    request, spool = call.request, call.job.spool
    log_fields: dict[str, Any] = {"request_id": request.id, "status": _CALLER_LEFT}
    try:
        response = await _respond(operation, call)
        response.add_log_fields(log_fields)
        if not call.has_caller_left:
            await response.send(send, request.id, call.resources.settings.stall_seconds, spool)
            log_fields["status"] = response.status
    except (Disconnected, TimeoutError):
        pass
    finally:
        if spool.is_on_disk:  # freeing a large file takes a while; middleware may cancel us
            await asyncio.shield(call.on_loop.loop.run_in_executor(None, spool.close))
        else:
            spool.close()
        _record(operation, call, log_fields, perf_counter() - started)


async def _respond(operation: Operation, call: Call) -> Response:
    """The handler's response, or a problem document for whatever went wrong."""
    request, resources = call.request, call.resources
    try:
        await _identify(operation, call)
        if operation.method != "GET":
            refuse_preconditions(request)
        if operation.options:
            await _receive(operation, call)
        response = await _run(operation, call)
        if response.has_large_bytes:
            await call.run_io(lambda: response.move_to(call.job.spool))
        return response
    except Disconnected:
        raise
    except asyncio.CancelledError as cancelled:
        if _SHUTDOWN_DEADLINE not in str(cancelled):
            raise
        resources.has_abandoned_work = True
        return failure_response(Unavailable(_CUT_OFF), request.id)
    except Exception as exception:
        if isinstance(exception, JobCrashed):
            event = f"A job process {exception.cause}"
            call.on_loop.log.write("error", event, {"request_id": request.id})
        return failure_response(exception, request.id)
    finally:
        call.finish()


async def _identify(operation: Operation, call: Call) -> None:
    """Add the caller to the request, unless the route is public."""
    request, resources = call.request, call.resources
    if b"authorization" not in request.headers:
        refuse_other_sites(request.headers)
    if operation.permission is not Permission.PUBLIC:
        if not resources.is_open:
            await resources.open_for_request()
        request.caller = await resources.authenticator.identify(
            request.headers, call.scope.get("server"), call.on_loop.scheduler
        )


async def _receive(operation: Operation, call: Call) -> None:
    """Add the URL's options and the body to the request."""
    request, settings = call.request, call.resources.settings

    def check_dataset(dataset_id: str) -> None:
        authorize(request.caller, operation.permission, dataset_id)
        if DATASET_ID.fullmatch(dataset_id):
            call.job.dataset_id = dataset_id  # for the log, in case the job does not end

    # A mount may have path parameters of its own, which are not options.
    pairs = []
    if in_path := call.scope.get("path_params"):
        pairs = [pair for pair in in_path.items() if f"{{{pair[0]}}}" in operation.path]
    if request.query:
        pairs += split_query(request.query)
    for name, value in pairs:
        if name == "dataset_id":
            check_dataset(value)  # before a large upload, where possible
    request.url_options = pairs
    receiver = BodyReceiver(
        call.receive,
        request.headers,
        settings.limits,
        None if BODY_HAS_ARRIVED in call.scope else settings.stall_seconds,
        in_memory=operation.body_kind in _IN_MEMORY,
    )
    if operation.body_kind is BodyKind.NONE:
        # Unread, a body such as {"version": 3} would let a DELETE take a whole dataset.
        await receiver.expect_no_body()
    else:
        request.body = await receiver.read(call.job.spool, check_dataset)


async def _run(operation: Operation, call: Call) -> Response:
    """Parse the request and run its handler, each in the place that suits its size."""
    job, body, handler = call.job, call.request.body, operation.handler
    if body is None:
        options = job.parse(operation.signature)
    elif body.content is None:
        return await _run_bulk(operation, call)
    else:
        parse = partial(_parse_if_light, operation, call, body)
        options = parse() if body.is_quick else await call.compute(parse)
        if options is None:
            return await _run_bulk(operation, call)
    response: Response
    if operation.size is None:
        response = await handler(call, options)
    elif isinstance(size := await operation.size(call, options), Response):
        response = size
    elif size is Size.QUICK:
        job.is_quick = True
        response = handler(job, options)
    elif size is Size.BULK:
        response = await _run_bulk(operation, call)
    elif operation.permission.writes and not getattr(options, "dry_run", False):
        response = await call.compute_write(options.dataset_id, partial(handler, job, options))
    else:
        response = await call.compute(partial(handler, job, options))
    return response


def _parse_if_light(operation: Operation, call: Call, body: ReceivedBody) -> Any:
    """The request's options, or None if its small body may decode to a large one."""
    measure(body)
    return None if body.decoded_size > LIGHT_BODY_BYTES else call.job.parse(operation.signature)


async def _run_bulk(operation: Operation, call: Call) -> Response:
    if operation.size is None:
        raise TooLarge(
            f"This route takes a JSON object of at most {LIGHT_BODY_BYTES:,} bytes. "
            "Send only its options."
        )
    return await call.run_bulk(operation.handler, operation.signature)


def _record(operation: Operation, call: Call, log_fields: dict[str, Any], seconds: float) -> None:
    status = log_fields["status"]
    call.on_loop.metrics.add((operation.method, operation.path, status), seconds)
    if status < 400 and operation.permission is Permission.PUBLIC:
        return  # probes and the page's files would drown the rest
    log_fields["method"], log_fields["route"] = operation.method, operation.path
    log_fields["dataset_id"], log_fields["key"] = call.job.dataset_id, call.caller.name
    log_fields["milliseconds"] = round(seconds * 100_000) / 100  # quicker than round(..., 2)
    call.on_loop.log.write("error" if status >= 500 else "info", "request", log_fields)
