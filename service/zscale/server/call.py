"""One request in the server's process, with the means to run its work in a thread or a process."""

import asyncio
import random
import re
from collections.abc import Callable
from typing import TypeVar

from starlette._utils import get_route_path
from starlette.types import Receive, Scope

from zscale.registry import Answer, Caller, Registry, Version, Writer
from zscale.registry.recorder import Collector
from zscale.registry.versions import Ref
from zscale.server.jobs.job import Job, JobFunction, Request, Signature
from zscale.server.jobs.pool import HAS_JOB_PROCESSES, Supervisor
from zscale.server.jobs.process import Order
from zscale.server.resources import LoopResources, Resources
from zscale.server.response import Response
from zscale.server.spool import Spool
from zscale.server.upload import Disconnected

T = TypeVar("T")

_REQUEST_ID = re.compile(r"[\w.:=/+-]{1,128}", re.ASCII)


class LocalJob(Job):
    """A job that runs in the server's process."""

    def __init__(self, request: Request, resources: Resources) -> None:
        super().__init__(request, resources.settings.limits, Spool(resources.spool_quota))
        self._resources = resources
        self.is_cancelled = False
        # Those that the request has looked up, so that a job on the event loop needs no query.
        self.versions: dict[tuple[str, Ref, bool], Version] = {}

    @property
    def registry(self) -> Registry:
        return self._resources.registry

    @property
    def collector(self) -> Collector:
        return self._resources.recorder

    def version(self, dataset_id: str, ref: Ref, *, sketches: bool = False) -> Version:
        version = self.versions.get((dataset_id, ref, sketches))
        return version or self.registry.resolve(dataset_id, ref, sketches=sketches)

    def before_commit(self) -> None:
        self.check_wanted()

    def check_wanted(self) -> None:
        if self.is_cancelled:
            raise Disconnected

    def drop_data(self) -> None:
        """Free the parsed body and the versions."""
        self.versions.clear()
        if hasattr(self, "data"):
            del self.data


class Call:
    """What a route's handler gets: the request, and the shared resources."""

    def __init__(self, scope: Scope, receive: Receive) -> None:
        self.scope, self.receive = scope, receive
        self.resources: Resources = scope["app"].state["zscale"]
        self.on_loop: LoopResources = self.resources.for_running_loop()
        path, headers = get_route_path(scope), dict(scope["headers"])
        request_id = headers.get(b"x-request-id", b"").decode("latin-1")
        if not _REQUEST_ID.fullmatch(request_id):
            request_id = f"{random.getrandbits(64):016x}"
        self.request = Request(request_id, scope["method"], path, scope["query_string"], headers)
        self.job = LocalJob(self.request, self.resources)
        self.has_caller_left = False
        self._finishes_without_caller = False
        self._slots: list[asyncio.Semaphore] = []
        self._disconnection: asyncio.Task[None] | None = None

    @property
    def registry(self) -> Registry:
        return self.resources.registry

    @property
    def caller(self) -> Caller:
        return self.request.caller

    async def version(self, dataset_id: str, ref: Ref, *, sketches: bool = False) -> Version:
        """The version that `ref` means now, from the cache if possible."""
        key = dataset_id, ref, sketches
        version = self.job.versions[key] = await self.on_loop.scheduler.look_up(
            key,
            lambda: self.registry.resolve_from_memory(dataset_id, ref, sketches=sketches),
            lambda: self.registry.resolve(dataset_id, ref, sketches=sketches),
        )
        return version

    async def run_io(self, work: Callable[[], T]) -> T:
        """Run blocking I/O, such as a query, in a thread. It takes no slot."""
        return await self.on_loop.scheduler.in_thread(work)

    async def compute(self, work: Callable[[], T]) -> T:
        """Run light work in a thread. The call keeps its slot until it is answered."""
        if not self._slots:
            await self._acquire(self.on_loop.scheduler.read_slots)
        return await self.run_io(work)

    async def compute_write(self, dataset_id: str, work: Callable[[], T]) -> T:
        """Run a light write in a thread. Writes that queue for one dataset hold no shared slot."""
        self._release_slots()
        await self._acquire(self.on_loop.scheduler.slots_of_dataset(dataset_id))
        await self._acquire(self.on_loop.scheduler.write_slots)
        self._begin_write()
        return await self.run_io(work)

    async def write(self, dataset_id: str, action: Callable[[Writer], Answer]) -> Response:
        """Run `action` in one transaction on the dataset, honouring an Idempotency-Key."""

        def unless_cancelled(writer: Writer) -> Answer:
            self.job.before_commit()
            return action(writer)

        def work() -> Answer:
            idempotency = self.request.idempotency()
            return self.registry.write(dataset_id, self.caller, unless_cancelled, idempotency)

        return Response.of_answer(await self.compute_write(dataset_id, work))

    async def run_bulk(self, function: JobFunction, signature: Signature) -> Response:
        """Wait for a bulk slot, then parse the request and run `function` in a job process."""
        job, resources = self.job, self.resources
        job.drop_data()
        self._release_slots()
        await self._acquire(self.on_loop.scheduler.bulk_slots_of_dataset(job.dataset_id))
        await self._acquire(self.on_loop.scheduler.bulk_slots)
        if signature.permission.writes:
            self.registry.check_is_up()  # a job process does not watch the database itself
            self._begin_write()
        if not HAS_JOB_PROCESSES:
            return await self.run_io(lambda: function(job, job.parse(signature)))
        directory, monitors = resources.settings.spool_directory, self.registry.activity.monitors
        database = self.registry.location
        order = Order(function, signature, self.request, job.limits, database, directory, monitors)
        supervisor = Supervisor(self.registry, job.spool, job.check_wanted)
        outcome = await self.run_io(lambda: resources.job_pool.run(order, supervisor))
        job.dataset_id = outcome.dataset_id
        resources.recorder.add(outcome.collected)
        return outcome.response

    def finish(self) -> None:
        """Free the slots and the request's data, and stop any job that is still running."""
        self.job.is_cancelled = True
        self.job.drop_data()
        self.request.body = None
        self._release_slots()
        if self._disconnection is not None:
            self._disconnection.cancel()

    def _begin_write(self) -> None:
        """A write with an Idempotency-Key outlives its caller, so that a retry gets its answer."""
        self._finishes_without_caller = b"idempotency-key" in self.request.headers

    async def _acquire(self, slots: asyncio.Semaphore) -> None:
        """Wait for a slot. Raises `Disconnected` if the caller leaves first."""
        if self._disconnection is None:
            self._disconnection = asyncio.create_task(self._wait_for_disconnection())
        if not slots.locked():
            await slots.acquire()
            self._slots.append(slots)
        else:
            acquiring = asyncio.create_task(slots.acquire())
            try:
                either = acquiring, self._disconnection
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            finally:
                if not acquiring.cancel():
                    self._slots.append(slots)
        self.job.check_wanted()

    def _release_slots(self) -> None:
        while self._slots:
            self._slots.pop().release()

    async def _wait_for_disconnection(self) -> None:
        for _ in range(2):  # on a route that ignores the body, that comes first
            if (await self.receive())["type"] == "http.disconnect":
                self.has_caller_left = True
                self.job.is_cancelled = not self._finishes_without_caller
                return
        await asyncio.Event().wait()
