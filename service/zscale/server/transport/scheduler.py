"""Runs work in threads, and limits how much of it runs at once.

Small work does not come here: it stays on the event loop, as a thread would cost more than it.
"""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

_LIGHT_REQUESTS = 16
_IO_THREADS = 32  # for calls that only wait on the database


def thread_pool(bulk_requests: int) -> ThreadPoolExecutor:
    """A pool with room for both lanes and for database calls. Its threads start on demand."""
    size = bulk_requests + _LIGHT_REQUESTS + _IO_THREADS
    return ThreadPoolExecutor(size, thread_name_prefix="zscale")


class Scheduler:
    """Hands one event loop's blocking work to threads.

    A request that computes holds a place in one of two lanes, by its size. That bounds the memory
    in use, and keeps a small file from queueing behind a large one.
    """

    def __init__(
        self, loop: asyncio.AbstractEventLoop, threads: ThreadPoolExecutor, bulk_requests: int
    ) -> None:
        self.bulk_lane = asyncio.Semaphore(bulk_requests)
        self.light_lane = asyncio.Semaphore(_LIGHT_REQUESTS)
        self._loop, self._threads = loop, threads
        self._lookups: dict[Hashable, Any] = {}

    def in_thread(self, work: Callable[[], T]) -> asyncio.Future[T]:
        return self._loop.run_in_executor(self._threads, work)

    async def look_up(
        self, key: Hashable, from_memory: Callable[[], T | None], from_database: Callable[[], T]
    ) -> T:
        """Ask the registry once for all requests with this `key` in one iteration of the loop.

        `from_memory` is tried first; if it gives None, `from_database` runs in a thread. A shared
        result is never stale: the loop runs callbacks in order, so every request that sees it had
        arrived before the lookup began.
        """
        lookups = self._lookups
        if key not in lookups:
            if not lookups:
                self._loop.call_soon(lookups.clear)
            known = from_memory()
            lookups[key] = self.in_thread(from_database) if known is None else known
        result = lookups[key]
        return await result if isinstance(result, asyncio.Future) else result  # type: ignore[no-any-return]
