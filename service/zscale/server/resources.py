"""What the requests of one app share: settings, registry, threads, processes and metrics."""

import asyncio
import atexit
import threading
from dataclasses import dataclass

from zscale.errors import Unavailable
from zscale.registry import Registry
from zscale.registry.recorder import Recorder
from zscale.server.access import Authenticator
from zscale.server.jobs.pool import HAS_JOB_PROCESSES, JobPool
from zscale.server.observability import JsonLog, Metrics, MetricsBuffer
from zscale.server.scheduler import Scheduler, thread_pool
from zscale.server.settings import Settings
from zscale.server.spool import SpoolQuota


@dataclass(frozen=True, slots=True)
class LoopResources:
    """The shared objects that work on one event loop only."""

    loop: asyncio.AbstractEventLoop
    scheduler: Scheduler
    log: JsonLog
    metrics: MetricsBuffer


class Resources:
    """Everything that outlives a request.

    A mounted app gets no lifespan, so the first request that needs the database calls `open`.
    Whatever holds a connection or runs in the background starts there, and stops in `close`.
    An app may be opened again after it was closed.
    """

    registry: Registry  # these four are set by `open`
    authenticator: Authenticator
    recorder: Recorder
    job_pool: JobPool

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.spool_quota = SpoolQuota(settings.max_spool_bytes, settings.spool_directory)
        self.is_open = False
        self.has_abandoned_work = False  # threads may still work for requests that a stop cut off
        self._lock = threading.Lock()
        self._threads = thread_pool(settings.max_bulk_requests)
        self._per_thread = threading.local()

    def open(self) -> None:
        """Connect to the database, unless that is done. This blocks."""
        with self._lock:
            if not self.is_open:
                self.registry = open_registry(self.settings)
                self.authenticator = Authenticator(self.settings, self.registry.keys)
                self.recorder = Recorder(self.registry.activity)
                self.recorder.start()
                self.job_pool = JobPool(self.settings, self.registry)
                if HAS_JOB_PROCESSES:
                    self.registry.load_large_versions_with(self.job_pool.load_version)
                atexit.register(self.close)
                self.is_open = True

    async def open_for_request(self) -> None:
        """Like `open`, but only log the cause of a failure, because it names paths and hosts."""
        on_loop = self.for_running_loop()
        try:
            await on_loop.scheduler.in_thread(self.open)
        except Unavailable as error:
            on_loop.log.write("error", str(error), {})
            raise Unavailable("The database is unavailable. Try again shortly.") from None

    def close(self) -> None:
        """Wait for the work that threads have begun, unless it was abandoned, then disconnect."""
        threads, self._threads = self._threads, thread_pool(self.settings.max_bulk_requests)
        self._per_thread = threading.local()
        threads.shutdown(wait=not self.has_abandoned_work, cancel_futures=True)
        with self._lock:
            if self.is_open:
                self.is_open = False
                atexit.unregister(self.close)
                try:
                    self.job_pool.close()
                    self.recorder.stop()
                finally:
                    self.registry.close()

    def for_running_loop(self) -> LoopResources:
        """The running event loop's resources. Each call of `asyncio.run` gets new ones."""
        loop = asyncio.get_running_loop()
        current: LoopResources | None = getattr(self._per_thread, "current", None)
        if current is None or current.loop is not loop:
            current = self._per_thread.current = LoopResources(
                loop,
                Scheduler(loop, self._threads, self.settings.max_bulk_requests),
                JsonLog(self.settings.log_level, loop),
                MetricsBuffer(self.metrics, loop),
            )
        return current


def open_registry(settings: Settings) -> Registry:
    """Open the database, and migrate it if it needs that."""
    registry = Registry.open(
        settings.database,
        cache_bytes=settings.cache_bytes,
        outage_grace=settings.outage_grace_seconds,
    )
    try:
        if settings.admin_key:
            registry.keys.require()
    except BaseException:
        registry.close()
        raise
    return registry
