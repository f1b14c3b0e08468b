"""First come, first served, for the threads of one process."""

import threading
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from zscale.errors import Unavailable


class Turns:
    """One queue per name. A plain lock would let a busy thread overtake the others for ever."""

    def __init__(self, wait_seconds: float) -> None:
        self._wait_seconds = wait_seconds
        self._lock = threading.Lock()
        self._queues: defaultdict[Hashable, deque[threading.Event]] = defaultdict(deque)

    @contextmanager
    def take(self, name: Hashable) -> Iterator[None]:
        turn = threading.Event()
        with self._lock:
            queue = self._queues[name]
            queue.append(turn)
            queue[0].set()
        try:
            if not turn.wait(self._wait_seconds):
                raise Unavailable("The database is busy with other writes. Try again shortly.")
            yield
        finally:
            with self._lock:
                queue.remove(turn)
                if queue:
                    queue[0].set()
                else:
                    del self._queues[name]
