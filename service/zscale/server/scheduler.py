"""Runs work in threads, and limits how much of it runs at once.

The smallest requests stay on the event loop, because a thread would cost more than their work.
"""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

_LIGHT_READS = 12
_LIGHT_WRITES = 6  # as many as there are connections for writing
_WRITES_PER_DATASET = 2  # one may prepare while the other waits for its commit to be visible
_IO_THREADS = 32  # for calls that only wait on the database


def thread_pool(bulk_requests: int) -> ThreadPoolExecutor:
    """A pool with a thread for every slot and for database calls. Its threads start on demand."""
    size = bulk_requests + _LIGHT_READS + _LIGHT_WRITES + _IO_THREADS
    return ThreadPoolExecutor(size, thread_name_prefix="zscale")


class Scheduler:
    """Hands one event loop's blocking work to threads.

    A request that computes holds a slot, which bounds the memory in use. Each kind has its own, so
    a light request never queues behind a bulk one, nor a read behind writes that wait for a lock.
    """

    def __init__(
        self, loop: asyncio.AbstractEventLoop, threads: ThreadPoolExecutor, bulk_requests: int
    ) -> None:
        self.bulk_slots = asyncio.Semaphore(bulk_requests)
        self.read_slots = asyncio.Semaphore(_LIGHT_READS)
        self.write_slots = asyncio.Semaphore(_LIGHT_WRITES)
        self._dataset_slots = WeakValueDictionary[str, asyncio.Semaphore]()
        self._dataset_bulk_slots = WeakValueDictionary[str | None, asyncio.Semaphore]()
        self._loop, self._threads, self._bulk_requests = loop, threads, bulk_requests
        self._known: dict[Hashable, Any] = {}
        self._next_queries: dict[Hashable, asyncio.Future[Any] | None] = {}  # of running keys

    def slots_of_dataset(self, dataset_id: str) -> asyncio.Semaphore:
        """Limits how many of the `write_slots` the writes to one dataset can take."""
        return self._dataset_slots.setdefault(dataset_id, asyncio.Semaphore(_WRITES_PER_DATASET))

    def bulk_slots_of_dataset(self, dataset_id: str | None) -> asyncio.Semaphore:
        """Keeps one dataset's backlog out of the queue for `bulk_slots`, so that others pass it."""
        slots = asyncio.Semaphore(self._bulk_requests)
        return self._dataset_bulk_slots.setdefault(dataset_id, slots)

    def in_thread(self, work: Callable[[], T]) -> asyncio.Future[T]:
        return self._loop.run_in_executor(self._threads, work)

    async def look_up(
        self, key: Hashable, from_memory: Callable[[], T | None], from_database: Callable[[], T]
    ) -> T:
        """Try `from_memory`; if it gives None, run `from_database` in a thread.

        Requests with the same `key` share results, but only those of lookups that began after
        they had arrived, so a result is never stale. Memory is asked once in an iteration of the
        loop. The database is asked one query at a time, so a slow one takes only one thread.
        """
        known = self._known
        if key not in known:
            if not known:
                self._loop.call_soon(known.clear)
            known[key] = from_memory()
        result: T | None = known[key]
        if result is not None:
            return result
        if key not in self._next_queries:
            self._loop.call_soon(self._start_query, key, from_database)
        query: asyncio.Future[T] = self._next_queries.get(key) or self._loop.create_future()
        self._next_queries[key] = query
        return await asyncio.shield(query)  # one request's cancellation must not reach the others

    def _start_query(self, key: Hashable, from_database: Callable[[], Any]) -> None:
        """Run the query that requests are waiting for, if any, and then the next."""
        query = self._next_queries.pop(key)
        if query is None:
            return

        async def run() -> Any:
            return await self.in_thread(from_database)  # which raises once the app is closed

        def finish(done: asyncio.Future[Any]) -> None:
            if done.cancelled():
                query.cancel()
            elif error := done.exception():
                query.set_exception(error)
            else:
                query.set_result(done.result())
            self._start_query(key, from_database)

        self._next_queries[key] = None
        self._loop.create_task(run()).add_done_callback(finish)
