"""One request, as a route's handler sees it."""

import asyncio
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from starlette.types import Scope
from structlog.typing import FilteringBoundLogger

from zscale.engine.options.from_text import split_query
from zscale.errors import InvalidOption
from zscale.formats.media import OpenedBody
from zscale.limits import MIB, Limits
from zscale.registry import ANONYMOUS, Answer, Idempotency, Registry, Version, Writer
from zscale.server.access import Access
from zscale.server.body import Body
from zscale.server.metrics import Metrics
from zscale.server.patience import Patience
from zscale.server.responses import Response
from zscale.server.settings import Settings
from zscale.server.spool import Quota, Spool
from zscale.server.workload import Workload

T = TypeVar("T")

_LONGEST_IDEMPOTENCY_KEY = 1024


@dataclass(frozen=True, slots=True)
class Parts:
    """What a worker's requests share."""

    settings: Settings
    registry: Registry
    access: Access
    workload: Workload
    quota: Quota
    patience: Patience
    metrics: Metrics
    log: FilteringBoundLogger


class Call:
    opened: OpenedBody  # on routes that take data

    def __init__(self, scope: Scope, parts: Parts) -> None:
        self.scope, self.parts, self.registry = scope, parts, parts.registry
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.limits: Limits = parts.settings.limits
        self.spool = Spool(parts.quota)
        self.caller = ANONYMOUS
        self.dataset_id: str | None = None
        self.body: Body | None = None
        self._lane: asyncio.Semaphore | None = None

    def header(self, name: bytes) -> str | None:
        value = self.headers.get(name)
        return None if value is None else value.decode("latin-1")

    async def wait_for(self, work: Callable[[], T]) -> T:
        """Run what only waits on the database."""
        return await self.parts.workload.in_thread(work)

    async def compute(self, work: Callable[[], T]) -> T:
        """Run what takes time and memory. The call keeps its place in a lane until it is done."""
        workload = self.parts.workload
        is_bulk = self.spool.size > MIB
        lane = workload.bulk if is_bulk else workload.light
        if self._lane is not lane:
            self.leave_lane()
            await lane.acquire()
            self._lane = lane
        return await workload.in_thread(work)

    def leave_lane(self) -> None:
        if self._lane is not None:
            self._lane.release()
            self._lane = None

    async def version(
        self, dataset_id: str, ref: int | str | None, *, sketches: bool = False
    ) -> Version:
        return await self.parts.workload.look_up(
            (dataset_id, ref, sketches),
            lambda: self.registry.resolve_from_memory(dataset_id, ref, sketches=sketches),
            lambda: self.registry.resolve(dataset_id, ref, sketches=sketches),
        )

    async def write(self, dataset_id: str, action: Callable[[Writer], Answer]) -> Response:
        """Commit a change that needs no preparation."""
        return Response.of_answer(
            await self.compute(
                lambda: self.registry.write(dataset_id, self.caller, action, self.idempotency())
            )
        )

    def idempotency(self) -> Idempotency | None:
        """The request's key, with a hash of all that it asks for. This reads the whole body."""
        key = self.header(b"idempotency-key")
        if key is None:
            return None
        if not 0 < len(key) <= _LONGEST_IDEMPOTENCY_KEY:
            raise InvalidOption(
                f"An Idempotency-Key has 1 to {_LONGEST_IDEMPOTENCY_KEY} characters. Send a UUID."
            )
        scope, body = self.scope, self.body
        # A form counts by its content, as each retry has a new boundary.
        pairs = [*split_query(scope["query_string"]), *(body.fields if body else ())]
        request = scope["method"], scope["path"], sorted(pairs, key=lambda pair: pair[0])
        digest = hashlib.sha256(json.dumps(request).encode())
        if body is not None:
            body.file.seek(0)
            while chunk := body.file.read(MIB):
                digest.update(chunk)
        return Idempotency(key, digest.hexdigest())
