"""Waiting in a test that runs on an event loop."""

import asyncio


async def until(condition):
    """The deadline only keeps a test from hanging."""
    for _ in range(6000):
        if condition():
            return
        await asyncio.sleep(0.01)
    raise AssertionError("It never came true.")
