"""Monitors: which datasets have their traffic recorded, and how it is judged."""

from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime

import sqlalchemy as sa

from zscale.errors import Conflict, NotFound
from zscale.options.service import BaselineName, MonitorOptions
from zscale.registry.db import tables
from zscale.registry.db.database import Read, Row, reader_of
from zscale.registry.db.upserts import upsert
from zscale.registry.validation import LATEST
from zscale.registry.versions import locate

_SETTINGS = MonitorOptions.model_fields.keys() - {"force"}


@dataclass(frozen=True, slots=True)
class Monitor:
    """A dataset's `MonitorOptions`. Only the traffic since `started_at` is its own."""

    period_seconds: int
    keep_periods: int
    threshold: float
    baseline: BaselineName
    started_at: datetime

    def period_at(self, unix_time: float) -> int:
        """The Unix time at which the period starts that holds this one."""
        return int(unix_time) // self.period_seconds * self.period_seconds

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
    is_its_own = tables.monitors.c.dataset_id == dataset_id
    connection.execute(tables.monitors.delete().where(is_its_own, ~has_versions))


def _monitor(row: Row) -> Monitor:
    return Monitor(*row[1:])
