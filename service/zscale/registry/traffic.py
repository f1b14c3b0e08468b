"""Stored traffic: one comparison for each version and period, to which every worker adds."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

import sqlalchemy as sa

from zscale.drift.comparison import Comparison
from zscale.registry import monitors
from zscale.registry.db import tables
from zscale.registry.db.database import Read, reader_of
from zscale.registry.db.upserts import upsert
from zscale.registry.listings import bad_cursor
from zscale.registry.versions import VersionId, deleted_among

# A version's id; when its monitor started; and the start of the period.
PeriodKey = tuple[str, int, datetime, datetime, int]

_traffic, _monitors = tables.traffic.c, tables.monitors.c
_KEY = _traffic["dataset_id", "start", "number"]
_DELAY_SECONDS = 10  # the longest that counts take to arrive
_CURSOR = re.compile(r"([0-9]{1,18}):([0-9]{1,18})")
_COMPARISON = sa.select(_traffic.comparison).where(
    *(each == sa.bindparam(each.name) for each in _KEY)
)


class Period(NamedTuple):
    """Names one version's traffic in one period. `start` is a Unix time."""

    dataset_id: str
    start: int
    number: int

    @property
    def cursor(self) -> str:
        return f"{self.start}:{self.number}"


def periods(
    read: Read, dataset_id: str, since: int, number: int | None, limit: int, cursor: str | None
) -> list[Period]:
    """The newest period first, and within it the newest version."""
    query = sa.select(*_KEY).where(_traffic.dataset_id == dataset_id, _traffic.start >= since)
    if number is not None:
        query = query.where(_traffic.number == number)
    if cursor:
        if not (last := _CURSOR.fullmatch(cursor)):
            raise bad_cursor(cursor)
        query = query.where(
            sa.tuple_(_traffic.start, _traffic.number) < tuple(map(int, last.groups()))
        )
    query = query.order_by(_traffic.start.desc(), _traffic.number.desc()).limit(limit)
    return [Period(*row) for row in read(query)]


def current_periods(read: Read, now: float, fewest_samples: int) -> Iterator[Period]:
    """For each version in use, the newer of its last two periods that has enough samples."""
    age = sa.literal(int(now), sa.BigInteger) - _traffic.start
    is_kept = age < _monitors.keep_periods * _monitors.period_seconds
    rows = read(
        sa.select(*_KEY, _traffic.n_samples)
        .join_from(tables.monitors, tables.traffic)
        .where(is_kept, age < 2 * _monitors.period_seconds + _DELAY_SECONDS)
        .order_by(_traffic.dataset_id, _traffic.number, _traffic.start.desc())
    )
    for _, of_version in groupby(rows, lambda row: (row.dataset_id, row.number)):
        for row in list(of_version)[:2]:
            if row.n_samples >= fewest_samples:
                yield Period(*row[:3])
                break


def load(read: Read, period: Period) -> Comparison | None:
    """None if the period has no traffic, or was deleted meanwhile."""
    rows = read(_COMPARISON, period._asdict())
    return Comparison.from_bytes(rows[0].comparison) if rows else None


def add(connection: sa.Connection, recorded: Mapping[PeriodKey, Comparison]) -> None:
    """Add to what is stored. What was recorded for a deleted version or monitor is left out."""
    read = reader_of(connection)
    current = monitors.load(read, _monitors.dataset_id.in_({key[0] for key in recorded}))
    deleted = deleted_among(read, {VersionId(*key[:3]) for key in recorded})
    rows = []
    for (dataset_id, number, created_at, started_at, start), comparison in recorded.items():
        monitor = current.get(dataset_id)
        if (
            not monitor
            or monitor.started_at != started_at
            or (dataset_id, number, created_at) in deleted
        ):
            continue
        period = Period(dataset_id, start, number)
        stored = load(read, period)
        total = comparison if stored is None else stored + comparison
        rows.append(
            period._asdict() | {"n_samples": total.n_samples, "comparison": total.to_bytes()}
        )
    upsert(connection, tables.traffic, rows)


def expired(read: Read, now: float) -> list[sa.ColumnElement[bool]]:
    """For each dataset with periods that are no longer kept, a condition that selects those."""
    oldest = sa.select(sa.func.min(_traffic.start)).where(
        _traffic.dataset_id == _monitors.dataset_id
    )
    span = _monitors.keep_periods * _monitors.period_seconds
    due = monitors.load(read, oldest.scalar_subquery() + span <= int(now))
    return [
        (_traffic.dataset_id == dataset_id) & (_traffic.start < monitor.oldest_kept(now))
        for dataset_id, monitor in due.items()
    ]
