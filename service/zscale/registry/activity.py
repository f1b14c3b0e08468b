"""What is stored about the use of datasets: usage, monitors and traffic."""

import threading
from collections.abc import Iterator
from datetime import UTC, datetime
from time import time
from typing import NamedTuple

import sqlalchemy as sa

from zscale.drift.comparison import Comparison
from zscale.registry import monitors, usage
from zscale.registry.db import tables
from zscale.registry.db.database import Database
from zscale.registry.db.inserts import upsert
from zscale.registry.listings import Page
from zscale.registry.monitors import Monitor, Period, PeriodKey
from zscale.registry.usage import UsageItem, UseKey, Uses

_LOCK = ":activity"  # no dataset has this id
_RECEIPT_SECONDS = 7 * 86400
_DELETED_AT_ONCE = 100

# Whatever deletes a version or changes a monitor first updates this row. While a transaction
# holds it, both stay as they are.
_HOLD_OFF_DELETIONS = sa.select(tables.state).with_for_update(read=True)


class Delivery(NamedTuple):
    """What a worker adds in one transaction."""

    uses: dict[UseKey, Uses]
    comparisons: dict[PeriodKey, Comparison]


class Activity:
    """Reads and adds to usage and traffic, and keeps the monitors in memory for transforms."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._reloading = threading.Lock()
        self.monitors: dict[str, Monitor] = {}  # by dataset, as of the last reload

    def reload_monitors(self) -> None:
        with self._reloading:  # or an older answer could replace a newer one
            self.monitors = monitors.load(self._database.read)

    def monitor(self, dataset_id: str) -> Monitor:
        """The dataset's monitor. Raises `NotFound` if it has none."""
        return monitors.get(self._database.read, dataset_id)

    def find_monitor(self, dataset_id: str) -> Monitor | None:
        return monitors.find(self._database.read, dataset_id)

    def usage(self, dataset_id: str, days: int, limit: int, cursor: str | None) -> Page[UsageItem]:
        return usage.page(self._database.read, dataset_id, days, limit, cursor)

    def periods(
        self, dataset_id: str, monitor: Monitor, number: int | None, limit: int, cursor: str | None
    ) -> list[Period]:
        """The kept periods of one version or all, newest first."""
        since = monitor.oldest_kept(time())
        return monitors.periods(self._database.read, dataset_id, since, number, limit, cursor)

    def current_periods(self, fewest_samples: int) -> Iterator[Period]:
        """For each version in use, the period whose verdict is the current one."""
        return monitors.current_periods(self._database.read, time(), fewest_samples)

    def comparison(self, period: Period) -> Comparison | None:
        return monitors.load_comparison(self._database.read, period)

    def comparisons(self, last: Period, since: int, most: int) -> Iterator[tuple[int, Comparison]]:
        """A version's last `most` periods from `since` up to `last`, oldest first."""
        return monitors.comparisons(self._database.read, last, since, most)

    def add(self, recorder_id: str, number: int, delivery: Delivery) -> None:
        """Add a recorder's next delivery.

        A connection can be lost after its commit went through. So deliveries are numbered, and
        one that comes again changes nothing.
        """
        last = sa.select(tables.recorders.c.last_delivery).filter_by(recorder_id=recorder_id)
        with self._database.write(_LOCK) as connection:
            if connection.scalar(last) == number:
                return
            usage.add(connection, delivery.uses)
            if delivery.comparisons:
                connection.execute(_HOLD_OFF_DELETIONS)
                monitors.add_traffic(connection, delivery.comparisons)
            receipt = {"last_delivery": number, "delivered_at": datetime.now(UTC)}
            upsert(connection, tables.recorders, [{"recorder_id": recorder_id, **receipt}])

    def delete_expired(self) -> None:
        """Delete old usage, periods and receipts. With none, nothing is written."""
        read, now = self._database.read, time()
        long_ago = datetime.fromtimestamp(now - _RECEIPT_SECONDS, UTC)
        deletions = [
            tables.traffic.delete().where(each) for each in monitors.expired_traffic(read, now)
        ]
        for table, is_old in (
            (tables.usage, usage.is_expired(now)),
            (tables.recorders, tables.recorders.c.delivered_at < long_ago),
        ):
            if read(sa.select(table).where(is_old).limit(1)):
                deletions.append(table.delete().where(is_old))
        for start in range(0, len(deletions), _DELETED_AT_ONCE):
            with self._database.write(_LOCK) as connection:
                connection.execute(_HOLD_OFF_DELETIONS)
                for deletion in deletions[start : start + _DELETED_AT_ONCE]:
                    connection.execute(deletion)
