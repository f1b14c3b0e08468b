"""The timeout for callers that stop sending or reading (`ZSCALE_STALL_SECONDS`)."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar

T = TypeVar("T")

_STALLED = "the caller has stalled"


class StallTimer:
    """Like `asyncio.timeout`, but with one timer for all waits: one each slows small requests."""

    def __init__(self, loop: asyncio.AbstractEventLoop, seconds: float) -> None:
        self._loop = loop
        self.seconds = seconds
        self._deadlines: dict[asyncio.Task[Any], float] = {}  # earliest first
        self._is_timer_set = False

    async def wait_for(self, event: Awaitable[T]) -> T:
        """Await `event`. Raises TimeoutError if it takes longer than `seconds`."""
        task = asyncio.current_task(self._loop)
        assert task is not None
        self._deadlines[task] = self._loop.time() + self.seconds
        if not self._is_timer_set:
            self._expire()
        try:
            return await event
        except asyncio.CancelledError as cancelled:
            if cancelled.args != (_STALLED,) or task.uncancel():
                raise
            raise TimeoutError from None
        finally:
            self._deadlines.pop(task, None)

    def _expire(self) -> None:
        """Cancel the waits that are overdue, and set the timer for the next deadline."""
        for task, deadline in list(self._deadlines.items()):
            if deadline > self._loop.time():
                self._is_timer_set = True
                self._loop.call_at(deadline, self._expire)
                return
            del self._deadlines[task]
            task.cancel(_STALLED)
        self._is_timer_set = False
