"""Monitors, and their stored traffic: one comparison for each version and period."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from itertools import groupby, islice
from typing import NamedTuple

import sqlalchemy as sa

from zscale.drift.comparison import Comparison
from zscale.errors import Conflict, NotFound
from zscale.limits import MIB
from zscale.options.service import BaselineName, MonitorOptions
from zscale.registry.db import tables
from zscale.registry.db.database import Read, Row, reader_of
from zscale.registry.db.inserts import upsert
from zscale.registry.listings import bad_cursor
from zscale.registry.versions import LATEST, Version, VersionId, deleted_among, locate

_SETTINGS = MonitorOptions.model_fields.keys() - {"force"}

# A version's id; when its monitor started; and the start of the period.
PeriodKey = tuple[str, int, datetime, datetime, int]


@dataclass(frozen=True, slots=True)
class Monitor:
    """A dataset's `MonitorOptions`. Traffic from before `started_at` is ignored."""

    period_seconds: int
    keep_periods: int
    threshold: float
    baseline: BaselineName
    started_at: datetime

    def period_at(self, unix_time: float) -> int:
        """The start of the period that contains `unix_time`."""
        return int(unix_time) // self.period_seconds * self.period_seconds

    def key_of(self, version: Version, unix_time: float) -> PeriodKey:
        """The key of the version's traffic at this time."""
        start = self.period_at(unix_time)
        return version.dataset_id, version.number, version.created_at, self.started_at, start

    def time_covered(self, start: int, now: float) -> tuple[float, float]:
        """The part of a period during which traffic could be recorded, so far."""
        began, end = self.started_at.timestamp(), start + self.period_seconds
        return (began if start < began < end else start), min(end, max(now, start))

    def oldest_kept(self, now: float) -> int:
        """The start of the oldest period that is kept. The running one counts as one."""
        return self.period_at(now) - (self.keep_periods - 1) * self.period_seconds


def load(read: Read, *which: sa.ColumnElement[bool]) -> dict[str, Monitor]:
    """The monitors by dataset: all, or those that meet the conditions."""
    return {row.dataset_id: _monitor(row) for row in read(sa.select(tables.monitors).where(*which))}


def find(read: Read, dataset_id: str) -> Monitor | None:
    """The dataset's monitor. Raises `NotFound` if there is no such dataset."""
    locate(read, dataset_id, LATEST)
    return load(read, tables.monitors.c.dataset_id == dataset_id).get(dataset_id)


def get(read: Read, dataset_id: str) -> Monitor:
    if monitor := find(read, dataset_id):
        return monitor
    raise NotFound(f"{dataset_id!r} has no monitor. PUT one, or run `zscale monitor --start`.")


def put(connection: sa.Connection, dataset_id: str, options: MonitorOptions) -> Monitor:
    """Start or change the monitor. Options that are not given keep their values."""
    read, now = reader_of(connection), datetime.now(UTC)
    earlier = find(read, dataset_id)
    connection.execute(tables.invalidate_caches)
    if earlier is None:
        monitor = Monitor(**options.model_dump(include=_SETTINGS), started_at=now)
    else:
        monitor = replace(earlier, **options.given(*_SETTINGS))
        if not options.force:
            _refuse_loss_of_traffic(read, dataset_id, earlier, monitor, now.timestamp())
        if monitor.period_seconds != earlier.period_seconds:  # its periods cannot be added to
            connection.execute(tables.monitors.delete().filter_by(dataset_id=dataset_id))
            monitor = replace(monitor, started_at=now)
    upsert(connection, tables.monitors, [{"dataset_id": dataset_id, **asdict(monitor)}])
    return monitor


def _refuse_loss_of_traffic(
    read: Read, dataset_id: str, old: Monitor, new: Monitor, now: float
) -> None:
    start = tables.traffic.c.start
    lost = sa.select(start).filter_by(dataset_id=dataset_id).where(start >= old.oldest_kept(now))
    name = "period_seconds"
    if new.period_seconds == old.period_seconds:
        name, lost = "keep_periods", lost.where(start < new.oldest_kept(now))
    if read(lost.limit(1)):
        raise Conflict(
            f"Changing {name!r} from {getattr(old, name)} to {getattr(new, name)} would delete "
            f"recorded traffic of {dataset_id!r}. Leave it out, or give force=true."
        )


def delete(connection: sa.Connection, dataset_id: str) -> None:
    """Delete the monitor, and with it the traffic."""
    get(reader_of(connection), dataset_id)
    connection.execute(tables.invalidate_caches)
    connection.execute(tables.monitors.delete().filter_by(dataset_id=dataset_id))


def delete_if_dataset_is_gone(connection: sa.Connection, dataset_id: str) -> None:
    has_versions = sa.exists().where(tables.versions.c.dataset_id == dataset_id)
    of_dataset = tables.monitors.c.dataset_id == dataset_id
    connection.execute(tables.monitors.delete().where(of_dataset, ~has_versions))


def _monitor(row: Row) -> Monitor:
    return Monitor(*row[1:])


_traffic, _monitors = tables.traffic.c, tables.monitors.c
_KEY = _traffic["dataset_id", "start", "number"]
_DELAY_SECONDS = 10  # the longest that counts take to arrive
_QUIET_SECONDS = 86400  # a slow feed keeps its gauge this long under `auto`, or for 24 periods
_BYTES_AT_ONCE = 8 * MIB
_LARGEST_COUNT = 2**63 - 1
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
    """A dataset's recorded periods, newest first, and then by newest version."""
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
    """For each version in use, the period whose verdict is the current one.

    That is the newest. But a baseline other than `auto` judges each period by itself, so there it
    is the one before, while only that has enough samples.
    """
    age, length = sa.literal(int(now), sa.BigInteger) - _traffic.start, _monitors.period_seconds
    is_auto = _monitors.baseline == "auto"
    is_recent = age < 2 * length + _DELAY_SECONDS
    is_recent |= is_auto & (age < 24 * length) & (age < _QUIET_SECONDS)
    rows = read(
        sa.select(*_KEY, _traffic.n_samples, _monitors.baseline)
        .join_from(tables.monitors, tables.traffic)
        .where(age < _monitors.keep_periods * length, is_recent)
        .order_by(_traffic.dataset_id, _traffic.number, _traffic.start.desc())
    )
    for _, of_version in groupby(rows, lambda row: (row.dataset_id, row.number)):
        last = list(islice(of_version, 2))
        usable = (row for row in last if row.baseline == "auto" or row.n_samples >= fewest_samples)
        yield Period(*next(usable, last[0])[:3])


def comparisons(
    read: Read, last: Period, since: int, most: int
) -> Iterator[tuple[int, Comparison]]:
    """A version's last `most` periods from `since` up to `last`, oldest first, by start."""
    in_range = sa.and_(
        _traffic.dataset_id == last.dataset_id,
        _traffic.number == last.number,
        _traffic.start.between(since, last.start),
    )
    sizes = sa.select(_traffic.start, sa.func.length(_traffic.comparison)).where(in_range)
    rows = read(sizes.order_by(_traffic.start.desc()).limit(most))[::-1]
    step = max(_BYTES_AT_ONCE // max((size for _, size in rows), default=1), 1)
    for index in range(0, len(rows), step):
        chunk = rows[index : index + step]
        query = sa.select(_traffic.start, _traffic.comparison).order_by(_traffic.start)
        query = query.where(in_range, _traffic.start.between(chunk[0].start, chunk[-1].start))
        yield from ((start, Comparison.from_bytes(content)) for start, content in read(query))


def load_comparison(read: Read, period: Period) -> Comparison | None:
    """A period's stored comparison. None if it has no traffic, or was deleted meanwhile."""
    rows = read(_COMPARISON, period._asdict())
    return Comparison.from_bytes(rows[0].comparison) if rows else None


def add_traffic(connection: sa.Connection, recorded: Mapping[PeriodKey, Comparison]) -> None:
    """Merge comparisons into the stored ones, except for deleted versions and monitors."""
    read = reader_of(connection)
    current = load(read, _monitors.dataset_id.in_({key[0] for key in recorded}))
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
        stored = load_comparison(read, period)
        total = comparison if stored is None else stored + comparison
        n_samples = min(total.n_samples, _LARGEST_COUNT)
        rows.append(period._asdict() | {"n_samples": n_samples, "comparison": total.to_bytes()})
    upsert(connection, tables.traffic, rows)


def expired_traffic(read: Read, now: float) -> list[sa.ColumnElement[bool]]:
    """For each dataset with periods that are no longer kept, a condition that selects those."""
    oldest = sa.select(sa.func.min(_traffic.start)).where(
        _traffic.dataset_id == _monitors.dataset_id
    )
    span = _monitors.keep_periods * _monitors.period_seconds
    due = load(read, oldest.scalar_subquery() + span <= int(now))
    return [
        (_traffic.dataset_id == dataset_id) & (_traffic.start < monitor.oldest_kept(now))
        for dataset_id, monitor in due.items()
    ]
