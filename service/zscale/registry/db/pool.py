"""Connection pools, and the locks for which the threads of one process queue."""

import os
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from zscale.errors import Unavailable

Role = Literal["probe", "reader", "writer"]
"""What a pool's connections are for. The probe finds out whether the database is up."""

LOCK_WAIT_SECONDS = 30


class Location(NamedTuple):
    """An open database, as another process needs it in order to connect."""

    address: str  # a connection string, or an absolute path
    file: os.stat_result | None = None  # which was at that path when it was opened


def pooled_engine(url: str, connect: Callable[[], Any], **options: Any) -> sa.Engine:
    """An engine with a small, fixed pool of the connections that `connect` makes."""
    return sa.create_engine(
        url,
        creator=connect,
        poolclass=sa.QueuePool,
        pool_size=6,
        max_overflow=0,
        pool_timeout=LOCK_WAIT_SECONDS,
        pool_use_lifo=True,
        hide_parameters=True,
        **options,
    )


class FairLocks:
    """One queue per name. A plain lock would let a busy thread overtake the others for ever."""

    def __init__(self, wait_seconds: float, activity: str = "with other writes") -> None:
        """`activity` says what the holders do, for the message after a timeout."""
        self._wait_seconds, self._activity = wait_seconds, activity
        self._lock = threading.Lock()
        self._queues: defaultdict[Hashable, deque[threading.Event]] = defaultdict(deque)

    @contextmanager
    def hold(self, name: Hashable) -> Iterator[None]:
        """Hold the lock of this name. Raises `Unavailable` if the wait is too long."""
        granted = threading.Event()
        with self._lock:
            queue = self._queues[name]
            queue.append(granted)
            queue[0].set()
        try:
            if not granted.wait(self._wait_seconds):
                raise Unavailable(f"The database is busy {self._activity}. Try again shortly.")
            yield
        finally:
            with self._lock:
                queue.remove(granted)
                if queue:
                    queue[0].set()
                else:
                    del self._queues[name]
