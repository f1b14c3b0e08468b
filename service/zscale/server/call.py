"""One request, as a route's handler sees it."""

import asyncio
import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from starlette._utils import get_route_path
from starlette.types import Scope

from zscale.errors import InvalidOption, NotFound
from zscale.io.formats import OpenedBody
from zscale.limits import MIB, Limits
from zscale.options.query import split_query
from zscale.options.service import PublishOptions
from zscale.registry import ANONYMOUS, Answer, Idempotency, Registry, Version, Writer
from zscale.registry.publishing import Publisher
from zscale.server.light_limits import LIGHT_MEMORY_BYTES, NeedsBulkLane
from zscale.server.resources import Resources
from zscale.server.response import Response
from zscale.server.spool import Spool
from zscale.server.upload import ReceivedBody

T = TypeVar("T")

_LONGEST_IDEMPOTENCY_KEY = 1024


class Call:
    """A request's caller, headers and body, with the means to run its work."""

    data: OpenedBody  # set on routes that take data

    def __init__(self, scope: Scope, resources: Resources, *, writes: bool) -> None:
        self.scope, self.resources, self._writes = scope, resources, writes
        self.on_loop = resources.for_running_loop()
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.limits: Limits = resources.settings.light_limits
        self.is_bulk = False
        self.spool = Spool(resources.spool_quota)
        self.caller = ANONYMOUS
        self.dataset_id: str | None = None
        self.body: ReceivedBody | None = None
        self._lane: asyncio.Semaphore | None = None

    @property
    def registry(self) -> Registry:
        return self.resources.registry

    @property
    def route_path(self) -> str:
        """The URL's path, without the prefix under which the app is mounted."""
        return get_route_path(self.scope)

    def header(self, name: bytes) -> str | None:
        value = self.headers.get(name)
        return None if value is None else value.decode("latin-1")

    async def run_io(self, work: Callable[[], T]) -> T:
        """Run in a thread what only waits, such as a query. It takes no place in a lane."""
        return await self.on_loop.scheduler.in_thread(work)

    async def compute(self, work: Callable[[], T]) -> T:
        """Run heavy work in a thread. The call keeps its place in a lane until it is answered."""
        await self.enter_lane()
        return await self.on_loop.scheduler.in_thread(work)

    async def enter_lane(self) -> None:
        if self._lane is None:
            scheduler = self.on_loop.scheduler
            light_lane = scheduler.light_write_lane if self._writes else scheduler.light_read_lane
            lane = scheduler.bulk_lane if self.is_bulk else light_lane
            await lane.acquire()
            self._lane = lane

    def expect_memory(self, size: int) -> None:
        """Call this before work that takes memory for something stored, of `size` bytes.

        If that is much, the handler is stopped, and run again in the bulk lane.
        """
        if size > LIGHT_MEMORY_BYTES and not self.is_bulk:
            raise NeedsBulkLane

    def become_bulk(self) -> None:
        """From now on, wait for the bulk lane to compute, and have the full limits."""
        self.release()
        self.is_bulk, self.limits = True, self.resources.settings.limits

    def release(self) -> None:
        """Give up the place in a lane, and the parsed data, whose memory that place stood for."""
        if hasattr(self, "data"):
            del self.data
        if self._lane is not None:
            self._lane.release()
            self._lane = None

    async def version(
        self, dataset_id: str, ref: int | str | None, *, sketches: bool = False
    ) -> Version:
        """The version that `ref` means now, from the cache if possible."""
        return await self.on_loop.scheduler.look_up(
            (dataset_id, ref, sketches),
            lambda: self.registry.resolve_from_memory(dataset_id, ref, sketches=sketches),
            lambda: self.registry.resolve(dataset_id, ref, sketches=sketches),
        )

    async def write(self, dataset_id: str, action: Callable[[Writer], Answer]) -> Response:
        """Run `action` in one transaction on the dataset, honouring an Idempotency-Key."""
        return Response.of_answer(
            await self.compute(
                lambda: self.registry.write(dataset_id, self.caller, action, self.idempotency())
            )
        )

    def publisher(self, dataset_id: str, options: PublishOptions) -> Publisher:
        """This caller's request for a new version. It reads the whole body, so use a thread."""
        return Publisher(
            self.registry, dataset_id, self.caller, options, self.limits, self.idempotency()
        )

    async def expect_version(self, dataset_id: str, ref: int | str) -> None:
        """As `expect_memory`, for work on a stored version, if that exists."""
        with suppress(NotFound):
            self.expect_memory((await self.version(dataset_id, ref, sketches=True)).fitted.nbytes)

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
        request = scope["method"], self.route_path, sorted(pairs, key=lambda pair: pair[0])
        digest = hashlib.sha256(json.dumps(request).encode())
        if body is not None:
            body.file.seek(0)
            while chunk := body.file.read(MIB):
                digest.update(chunk)
        return Idempotency(key, digest.hexdigest())
