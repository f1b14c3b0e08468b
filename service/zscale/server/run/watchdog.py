"""Ends a connection whose caller has kept it waiting for too long."""

import asyncio
from collections.abc import Callable, Hashable
from typing import NamedTuple

_CHECKS_IN_A_WAIT = 10


class Wait(NamedTuple):
    """A wait for the caller. It is the same wait for as long as `progress` stays equal."""

    progress: Hashable
    seconds: float
    give_up: Callable[[], None]


class Watchdog:
    """Looks at a connection at intervals, which unlike a timer costs its requests nothing.

    It never gives up early, and at most a fifth of `shortest_seconds` late.
    """

    def __init__(self, current_wait: Callable[[], Wait | None], shortest_seconds: float) -> None:
        self._loop = asyncio.get_running_loop()
        self._interval = shortest_seconds / _CHECKS_IN_A_WAIT
        self._check(current_wait, None, 0)

    def stop(self) -> None:
        self._timer.cancel()

    def _check(
        self, current_wait: Callable[[], Wait | None], last_progress: Hashable, checks: int
    ) -> None:
        # Checks are counted, not seconds: the time that the event loop was held up is our fault.
        wait = current_wait()
        progress = None if wait is None else wait.progress
        checks = checks + 1 if progress == last_progress else 0
        self._timer = self._loop.call_later(
            self._interval, self._check, current_wait, progress, checks
        )
        if wait is not None and checks * self._interval >= wait.seconds:
            wait.give_up()
