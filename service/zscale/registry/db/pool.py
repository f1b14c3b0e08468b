"""The connection pools that both kinds of database use."""

from collections.abc import Callable
from typing import Any, Literal

import sqlalchemy as sa

Role = Literal["probe", "reader", "writer"]
"""What a pool's connections are for. The probe finds out whether the database is up."""

LOCK_WAIT_SECONDS = 30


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
