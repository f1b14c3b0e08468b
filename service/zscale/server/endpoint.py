"""The way of every request: identify, receive, parse, authorize, handle, answer, record.

It is plain ASGI, because a small request takes less time than FastAPI's dependencies would add.
"""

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
from zscale.server import logs
from zscale.server.access import Need, authorize
from zscale.server.body import Body, Disconnected, Upload
from zscale.server.call import Call, Parts
from zscale.server.problems import as_error, problem
from zscale.server.responses import Response
from zscale.server.route import Route, Takes

_REQUEST_ID = re.compile(rb"[\w.:=/+-]{1,128}")
_CALLER_LEFT = 499  # as nginx logs it


class Endpoint:
    def __init__(self, route: Route, parts: Parts) -> None:
        self.route, self._parts = route, parts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, call = perf_counter(), Call(scope, self._parts)
        request_id = call.headers.get(b"x-request-id")
        if request_id is None or not _REQUEST_ID.fullmatch(request_id):
            request_id = b"%016x" % random.getrandbits(64)
        facts: dict[str, Any] = {"request_id": request_id.decode(), "status": _CALLER_LEFT}
        try:
            response = await self._answer(call, receive, facts)
            await response.send(send, request_id, self._parts.patience)
            facts["status"] = response.status
        except (Disconnected, TimeoutError):
            pass
        finally:
            if call.spool.is_on_disk:  # freeing a large file takes a while
                await asyncio.to_thread(call.spool.close)
            else:
                call.spool.close()
            self._record(call, facts, perf_counter() - started)

    async def _answer(self, call: Call, receive: Receive, facts: dict[str, Any]) -> Response:
        try:
            return await self.route.handler(call, await self._admit(call, receive))
        except Disconnected:
            raise
        except Exception as exception:
            error = as_error(exception, facts["request_id"])
            facts["code"] = error.code
            if type(error) is Error:
                facts |= logs.failure(exception)
            return problem(error)
        finally:
            call.leave_lane()

    async def _admit(self, call: Call, receive: Receive) -> Any:
        """The call's options, once it is certain that the caller may make it."""
        route, scope = self.route, call.scope
        call.caller = await self._parts.access.identify(call.headers, route.need)
        if route.options is None:
            return None

        def check_dataset(dataset_id: str) -> None:
            authorize(call.caller, route.need, dataset_id)

        pairs = [*scope.get("path_params", {}).items()]
        if scope["query_string"]:
            pairs += split_query(scope["query_string"])
        for name, value in pairs:
            if name == "dataset_id":
                check_dataset(value)  # before a large upload, where possible
        if route.takes is Takes.NOTHING:
            # Unread, a body such as {"version": 3} would let a DELETE take a whole dataset.
            await Upload(receive, call.headers, call.limits, self._parts.patience).refuse_any()
            options = parse_options(route.options, pairs, {})
        else:
            whole = route.takes is not Takes.DATA
            upload = Upload(receive, call.headers, call.limits, self._parts.patience, whole=whole)
            call.body = body = await upload.read(call.spool, check_dataset)
            if body.is_quick:
                options = self._open(call, body, pairs)
            else:
                options = await call.compute(lambda: self._open(call, body, pairs))
        if route.need in (Need.READ, Need.WRITE):
            call.dataset_id = options.dataset_id  # type: ignore[attr-defined]
            check_dataset(options.dataset_id)  # type: ignore[attr-defined]
        return options

    def _open(self, call: Call, body: Body, pairs: Pairs) -> Any:
        assert self.route.options is not None
        if self.route.takes is Takes.OPTIONS:
            in_body = _json_object(body, call)
        else:
            call.opened = open_body(
                body.file,
                body.content_type,
                call.limits,
                gzipped=body.gzipped,
                spool=call.spool.new_file,
            )
            in_body = call.opened.source.options
        return parse_options(self.route.options, [*pairs, *body.fields], in_body)

    def _record(self, call: Call, facts: dict[str, Any], seconds: float) -> None:
        route, status, log = self.route, facts["status"], self._parts.log
        self._parts.metrics.observe(route.method, route.path, status, seconds)
        if route.need is Need.NOTHING and status < 400:
            return  # probes and the page's files would drown the rest
        (log.error if status >= 500 else log.info)(
            "request",
            method=route.method,
            route=route.path,
            dataset_id=call.dataset_id,
            key=call.caller.name,
            milliseconds=round(seconds * 1000, 2),
            **facts,
        )


def _json_object(body: Body, call: Call) -> Any:
    file = body.file
    if body.gzipped:
        file = gunzip(file, call.spool.new_file(), call.limits, JSON)
    file.seek(0)
    fields = loads(file.read().strip() or b"{}")
    if not isinstance(fields, dict):
        raise InvalidOption("The body must be a JSON object of options.")
    return fields
