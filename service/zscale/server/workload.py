"""Where work runs. Small work stays on the event loop, as a thread would cost more than it."""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

_LIGHT_REQUESTS = 16
_WAITING_THREADS = 32  # for calls that only wait on the database


class Workload:
    """Two lanes bound the memory in use, and keep a small file from queueing behind a large one."""

    def __init__(self, bulk_requests: int) -> None:
        self.bulk = asyncio.Semaphore(bulk_requests)
        self.light = asyncio.Semaphore(_LIGHT_REQUESTS)
        threads = bulk_requests + _LIGHT_REQUESTS + _WAITING_THREADS
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix="zscale")
        self._looks: dict[Hashable, Any] = {}

    def in_thread(self, work: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._threads, work)

    async def look_up(
        self, question: Hashable, peek: Callable[[], T | None], ask: Callable[[], T]
    ) -> T:
        """Ask the registry, once for all the requests in this turn of the event loop.

        `peek` answers if it can without waiting; else `ask` does, in a thread. Sharing is never
        stale: the loop runs callbacks in order, so a request that runs before the look is
        forgotten had already arrived when it was taken.
        """
        looks = self._looks
        if question not in looks:
            if not looks:
                asyncio.get_running_loop().call_soon(looks.clear)
            known = peek()
            looks[question] = self.in_thread(ask) if known is None else known
        answer = looks[question]
        return await answer if isinstance(answer, asyncio.Future) else answer  # type: ignore[no-any-return]

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
