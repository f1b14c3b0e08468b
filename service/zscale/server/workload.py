"""Where work runs. Small work stays on the event loop, as a thread would cost more than it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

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

    async def in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
