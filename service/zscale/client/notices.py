"""The service's warnings, issued so that they point at the caller's own line."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from zscale.errors import Notice
from zscale.local import calls

_held: ContextVar[list[Notice]] = ContextVar("held_notices")


def warn(notices: Iterable[Notice]) -> None:
    """Issue each notice as a `DataWarning`: at once, or at the end of `warnings_held`."""
    if (held := _held.get(None)) is None:
        calls.warn(notices)
    else:
        held.extend(notices)


@contextmanager
def warnings_held() -> Iterator[list[Notice]]:
    """Collect the notices of a block that works in threads, where the caller's line is unknown."""
    held: list[Notice] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)
