"""Giving up on callers that have gone silent."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar

T = TypeVar("T")

_SILENT = "the caller is silent"


class Patience:
    """Like `asyncio.timeout`, but with one timer for all waits: one each slows small requests."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._deadlines: dict[asyncio.Task[Any], float] = {}  # earliest first
        self._is_watching = False

    async def wait_for(self, event: Awaitable[T]) -> T:
        """Raises TimeoutError if it takes too long."""
        task = asyncio.current_task()
        assert task is not None
        self._deadlines[task] = task.get_loop().time() + self.seconds
        if not self._is_watching:
            self._watch()
        try:
            return await event
        except asyncio.CancelledError as cancelled:
            if cancelled.args != (_SILENT,) or task.uncancel():
                raise
            raise TimeoutError from None
        finally:
            self._deadlines.pop(task, None)

    def _watch(self) -> None:
        loop = asyncio.get_running_loop()
        for task, deadline in list(self._deadlines.items()):
            if deadline > loop.time():
                self._is_watching = True
                loop.call_at(deadline, self._watch)
                return
            del self._deadlines[task]
            task.cancel(_SILENT)
        self._is_watching = False
