"""The steps of every request: identify, receive, parse, authorize, handle, answer, record."""

import asyncio
import random
import re
from time import perf_counter
from typing import Any

from starlette.types import Receive, Scope, Send

from zscale.engine.options.from_text import Pairs, parse_options, split_query
from zscale.errors import Error, InvalidOption
from zscale.formats.json.text import loads
from zscale.formats.media import JSON, gunzip, open_body
from zscale.server.access import Permission, authorize, refuse_other_sites
from zscale.server.error_responses import as_error, problem_response
from zscale.server.observability import logs
from zscale.server.transport.call import Call
from zscale.server.transport.operation import BodyKind, Operation
from zscale.server.transport.response import Response
from zscale.server.transport.upload import BodyReceiver, Disconnected, ReceivedBody

_REQUEST_ID = re.compile(rb"[\w.:=/+-]{1,128}")
_IN_MEMORY = (BodyKind.OPTIONS, BodyKind.IN_MEMORY_DATA)
_ON_A_DATASET = (Permission.READ, Permission.WRITE)
_CALLER_LEFT = 499  # as nginx logs it


async def handle_request(operation: Operation, scope: Scope, receive: Receive, send: Send) -> None:
    """Answer one request, free its temporary files, and count and log it."""
    started, call = perf_counter(), Call(scope, scope["app"].state["zscale"])
    request_id = call.headers.get(b"x-request-id")
    if request_id is None or not _REQUEST_ID.fullmatch(request_id):
        request_id = b"%016x" % random.getrandbits(64)
    log_fields: dict[str, Any] = {"request_id": request_id.decode(), "status": _CALLER_LEFT}
    try:
        response = await _respond(operation, call, receive, log_fields)
        await response.send(send, request_id, call.on_loop.stall_timer)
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
        options = await _read_and_authorize(operation, call, receive)
        return await operation.handler(call, options)
    except Disconnected:
        raise
    except Exception as exception:
        error = as_error(exception, log_fields["request_id"])
        log_fields["code"] = error.code
        if type(error) is Error:
            log_fields |= logs.exception_fields(exception)
        return problem_response(error)
    finally:
        call.leave_lane()


async def _read_and_authorize(operation: Operation, call: Call, receive: Receive) -> Any:
    """Receive the body and parse the options, and refuse a dataset that the caller may not use."""
    model, body_kind, scope = operation.options, operation.body_kind, call.scope
    if model is None:
        return None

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
    in_memory = body_kind in _IN_MEMORY
    receiver = BodyReceiver(
        receive, call.headers, call.limits, call.on_loop.stall_timer, in_memory=in_memory
    )
    if body_kind is BodyKind.NONE:
        # Unread, a body such as {"version": 3} would let a DELETE take a whole dataset.
        await receiver.expect_no_body()
        options: Any = parse_options(model, pairs, {})
    else:
        call.body = body = await receiver.read(call.spool, check_dataset)
        if body.is_quick:
            options = _open_and_parse(operation, call, body, pairs)
        else:
            options = await call.compute(lambda: _open_and_parse(operation, call, body, pairs))
    if operation.permission in _ON_A_DATASET:
        call.dataset_id = options.dataset_id
        authorize(call.caller, operation.permission, options.dataset_id)
    return options


def _open_and_parse(operation: Operation, call: Call, body: ReceivedBody, pairs: Pairs) -> Any:
    """Open the body in its format, and parse the options in it together with the URL's."""
    assert operation.options is not None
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
    fields = {
        "method": operation.method,
        "route": operation.path,
        "dataset_id": call.dataset_id,
        "key": call.caller.name,
        "milliseconds": round(seconds * 100_000) / 100,  # quicker than rounding to two digits
        **log_fields,
    }
    call.on_loop.log.write("error" if status >= 500 else "info", "request", fields)


def _json_object(body: ReceivedBody, call: Call) -> Any:
    file = body.file
    if body.gzipped:
        file = gunzip(file, call.spool.new_file(), call.limits, JSON)
    file.seek(0)
    fields = loads(file.read().strip() or b"{}")
    if not isinstance(fields, dict):
        raise InvalidOption("The body must be a JSON object of options.")
    return fields
