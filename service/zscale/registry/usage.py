"""Which key called which version: one row for each pair and day."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from zscale.registry.db import tables
from zscale.registry.db.database import Read
from zscale.registry.db.inserts import upsert
from zscale.registry.listings import Page, bad_cursor
from zscale.registry.versions import LATEST, locate

KEPT_DAYS = 90
IN_USE_DAYS = 30  # how long after its last call a version is protected from deletion

UseKey = tuple[str, int, str | None]  # a dataset, a version, and the name of a key

_usage = tables.usage.c
_CURSOR = re.compile(r"([0-9]{1,18}):([ -~]{0,128})")
_NO_KEY = ""


@dataclass(frozen=True)
class UsageItem:
    """One key's calls of one version. `key_name` is null for calls without a key."""

    version: int
    key_name: str | None
    calls: int
    last_used_at: datetime


@dataclass(slots=True)
class Uses:
    """The calls that a worker has counted, and the Unix time of the last."""

    calls: int
    last_used_at: float


def page(read: Read, dataset_id: str, days: int, limit: int, cursor: str | None) -> Page[UsageItem]:
    """A page of a dataset's usage, by newest version and then by key."""
    locate(read, dataset_id, LATEST)
    query = (
        sa.select(_usage.number, _usage.key_name)
        .add_columns(sa.func.sum(_usage.calls), sa.func.max(_usage.last_used_at))
        .where(_within(dataset_id, days), _usage.calls > 0)
        .group_by(_usage.number, _usage.key_name)
        .order_by(_usage.number.desc(), _usage.key_name)
    )
    if cursor:
        if not (last := _CURSOR.fullmatch(cursor)):
            raise bad_cursor(cursor)
        later_key = (_usage.number == int(last[1])) & (_usage.key_name > last[2])
        query = query.where((_usage.number < int(last[1])) | later_key)
    rows = read(query.limit(limit + 1))
    items = [UsageItem(number, key or None, int(calls), at) for number, key, calls, at in rows]
    next_cursor = "{}:{}".format(*rows[limit - 1]) if len(rows) > limit else None
    return Page(items[:limit], next_cursor)


def recent(read: Read, dataset_id: str, days: int) -> list[UseKey]:
    """Which keys used which versions in the last `days` days."""
    query = sa.select(_usage.number, _usage.key_name).where(_within(dataset_id, days)).distinct()
    return [(dataset_id, number, key or None) for number, key in read(query)]


def add(connection: sa.Connection, counted: Mapping[UseKey, Uses]) -> None:
    rows = [
        {
            "dataset_id": dataset_id,
            "number": number,
            "key_name": key_name or _NO_KEY,
            "day": _day(uses.last_used_at),
            "calls": uses.calls,
            "last_used_at": datetime.fromtimestamp(uses.last_used_at, UTC),
        }
        for (dataset_id, number, key_name), uses in counted.items()
    ]

    def added(new: Any) -> dict[str, Any]:
        is_later = new.last_used_at > _usage.last_used_at
        later = sa.case((is_later, new.last_used_at), else_=_usage.last_used_at)
        return {"calls": _usage.calls + new.calls, "last_used_at": later}

    upsert(connection, tables.usage, rows, added)


def mark_all_as_used(connection: sa.Connection) -> None:
    """Protect versions from before usage was recorded against pruning, with rows of 0 calls."""
    now = datetime.now(UTC)
    mark = sa.literal(_NO_KEY), sa.literal(_day(now.timestamp())), sa.literal(0)
    versions = sa.select(*tables.versions.c["dataset_id", "number"])
    rows = versions.add_columns(*mark, sa.literal(now, tables.UtcDateTime))
    connection.execute(tables.usage.insert().from_select(list(_usage), rows))


def is_expired(now: float) -> sa.ColumnElement[bool]:
    return _usage.day < _day(now) - KEPT_DAYS


def _within(dataset_id: str, days: int) -> sa.ColumnElement[bool]:
    since = datetime.now(UTC) - timedelta(days=days)
    return (_usage.dataset_id == dataset_id) & (_usage.last_used_at >= since)


def _day(unix_time: float) -> int:
    return int(unix_time // 86400)
