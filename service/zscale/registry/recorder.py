"""Collects usage and traffic in memory, and writes them from a background thread."""

import logging
import math
import threading
import uuid
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from itertools import islice
from operator import add
from time import monotonic, time
from typing import NamedTuple

from zscale.drift.comparison import Comparison
from zscale.errors import Unavailable
from zscale.limits import MIB
from zscale.ops.traffic import (
    HELD_BYTES,
    MOST_MONITORED_CELLS,
    OBJECT_BYTES,
    Recording,
    compare_small_batches,
    held_bytes,
    monitored_cells,
)
from zscale.registry.activity import Activity, Delivery
from zscale.registry.monitors import Monitor, PeriodKey
from zscale.registry.usage import UseKey, Uses
from zscale.registry.versions import Version
from zscale.scaler.fitted import FittedScaler
from zscale.schema.samples import CheckedBatch

_MOST_USES = 100_000  # pairs of a version and a key; each takes about 300 bytes
_COMPARISON_BYTES = 4 * OBJECT_BYTES
# The most that one transaction takes, so that it holds the database only briefly.
_DELIVERY_USES, _DELIVERY_PERIODS, _DELIVERY_BYTES = 2000, 100, 4 * MIB


@dataclass(slots=True)
class _Held:
    """Small batches that wait to be measured together."""

    fitted: FittedScaler
    batches: list[CheckedBatch] = field(default_factory=list)
    nbytes: int = 0


class Backlog:
    """Usage and traffic that are not yet written. Any thread may add to it without blocking.

    Once the traffic in it takes `capacity` bytes, further calls are dropped, and counted.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.nbytes = 0
        self._dropped = 0
        self._lock = threading.Lock()
        self._uses: dict[UseKey, Uses] = {}
        self._held: dict[tuple[PeriodKey, Hashable], _Held] = {}
        self._comparisons: dict[PeriodKey, list[Comparison]] = {}

    def add_use(self, key: UseKey, calls: int = 1) -> None:
        with self._lock:
            if uses := self._uses.get(key):
                uses.calls += calls
                uses.last_used_at = time()
            elif len(self._uses) < _MOST_USES:
                self._uses[key] = Uses(calls, time())
            else:
                self._dropped += 1

    def add_delivery(self, delivery: Delivery) -> None:
        """Add what was taken out of another backlog."""
        for key, uses in delivery.uses.items():
            self.add_use(key, uses.calls)
        for period, comparison in delivery.comparisons.items():
            self.add_comparison(period, comparison)

    def use_keys(self) -> list[UseKey]:
        with self._lock:
            return list(self._uses)

    def add_small_batch(self, period: PeriodKey, fitted: FittedScaler, batch: CheckedBatch) -> None:
        key, size = (period, batch.kind), held_bytes(batch)
        with self._lock:
            if self.nbytes >= self.capacity:
                self._dropped += 1
                return
            held = self._held.get(key) or self._held.setdefault(key, _Held(fitted))
            held.batches.append(batch)
            held.nbytes += size
            self.nbytes += size
        if held.nbytes >= HELD_BYTES:
            self._measure(key)

    def add_comparison(self, period: PeriodKey, comparison: Comparison) -> None:
        if self.nbytes < self.capacity:
            self._put(period, comparison)
        else:
            with self._lock:
                self._dropped += 1

    def compact(self) -> None:
        """Summarize the buffered batches, and merge each period's comparisons into one."""
        for key in list(self._held):
            self._measure(key)
        for period, parts in list(self._comparisons.items()):
            if len(parts) > 1:
                self._put(period, self._take(period))

    def deliveries(self) -> Iterator[Delivery]:
        """Take out the counts and periods that are there now, a transaction's worth at a time.

        Only the thread that compacts may call this. Deliveries that are not consumed stay.
        """
        with self._lock:
            keys, periods = iter(list(self._uses)), iter(list(self._comparisons))
        while True:
            with self._lock:
                uses = {key: self._uses.pop(key) for key in islice(keys, _DELIVERY_USES)}
            comparisons, size = {}, 0
            for period in islice(periods, _DELIVERY_PERIODS):
                comparisons[period] = self._take(period)
                if (size := size + comparisons[period].nbytes) > _DELIVERY_BYTES:
                    break
            if not uses and not comparisons:
                return
            yield Delivery(uses, comparisons)

    def take_dropped(self) -> int:
        """Return and reset the number of dropped calls."""
        with self._lock:
            dropped, self._dropped = self._dropped, 0
        return dropped

    def _measure(self, key: tuple[PeriodKey, Hashable]) -> None:
        with self._lock:
            held = self._held.pop(key, None)
            if held is None:  # another thread was first
                return
            self.nbytes -= held.nbytes
        self._put(key[0], compare_small_batches(held.fitted, held.batches))

    def _put(self, period: PeriodKey, comparison: Comparison) -> None:
        size = comparison.nbytes + _COMPARISON_BYTES
        with self._lock:
            self._comparisons.setdefault(period, []).append(comparison)
            self.nbytes += size

    def _take(self, period: PeriodKey) -> Comparison:
        with self._lock:
            parts = self._comparisons.pop(period)
        size = sum(part.nbytes + _COMPARISON_BYTES for part in parts)
        with self._lock:
            self.nbytes -= size
        return reduce(add, parts)


log = logging.getLogger(__name__)

_BACKLOG_BYTES = 64 * MIB
_TICK_SECONDS = 0.25
_FLUSH_SECONDS = 3  # counts are promised within 10
_PURGE_SECONDS = 60


class _PeriodSink(NamedTuple):
    """Adds one version's traffic to the backlog."""

    backlog: Backlog
    version: Version
    monitor: Monitor
    at: float | None

    def add_small_batch(self, batch: CheckedBatch) -> None:
        self.backlog.add_small_batch(self._period(), self.version.fitted, batch)

    def add_comparison(self, comparison: Comparison) -> None:
        self.backlog.add_comparison(self._period(), comparison)

    def _period(self) -> PeriodKey:
        return self.monitor.key_of(self.version, time() if self.at is None else self.at)


class Collected(NamedTuple):
    """What a job process has collected, for its worker's recorder."""

    deliveries: list[Delivery]
    too_large: set[str]


class Collector:
    """Counts usage and observes transforms, in memory. It never touches the database."""

    def __init__(
        self, monitors: Callable[[], Mapping[str, Monitor]], backlog_bytes: int = _BACKLOG_BYTES
    ) -> None:
        self._monitors, self._backlog = monitors, Backlog(backlog_bytes)
        self._too_large: set[str] = set()  # datasets whose version was too large to monitor

    def count_use(self, version: Version, key_name: str | None) -> None:
        self._backlog.add_use((version.dataset_id, version.number, key_name))

    def recording(self, version: Version) -> Recording | None:
        """An observer for one transform, if the version's dataset has a monitor."""
        monitor = self._monitors().get(version.dataset_id)
        if monitor is None:
            return None
        if monitored_cells(version.fitted) > MOST_MONITORED_CELLS:
            self._too_large.add(version.dataset_id)
            return None
        return Recording(version.fitted, self.sink(version, monitor))

    def sink(self, version: Version, monitor: Monitor, at: float | None = None) -> "_PeriodSink":
        """Takes traffic that was served at this Unix time, by default as it arrives."""
        return _PeriodSink(self._backlog, version, monitor, at)

    def take(self) -> Collected:
        """Remove and return everything, for `add` in another process."""
        self._backlog.compact()
        too_large, self._too_large = self._too_large, set()
        return Collected(list(self._backlog.deliveries()), too_large)

    def add(self, collected: Collected) -> None:
        for delivery in collected.deliveries:
            self._backlog.add_delivery(delivery)
        self._too_large |= collected.too_large


class Recorder(Collector):
    """A worker's collector, with the thread that writes to the database."""

    def __init__(self, activity: Activity, backlog_bytes: int = _BACKLOG_BYTES) -> None:
        super().__init__(lambda: activity.monitors, backlog_bytes)
        self._activity = activity
        self._id, self._deliveries = uuid.uuid4().hex, 0
        self._undelivered: Delivery | None = None
        self._flushing, self._stopping = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="zscale-recorder", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """End the thread, and write what is left."""
        self._stopping.set()
        self._thread.join()
        try:
            self.flush()
        except Unavailable:
            log.warning("The database is unavailable, so the last usage and traffic are lost")

    def pending_uses(self, dataset_id: str) -> list[UseKey]:
        """The dataset's usage that is not yet in the database.

        A deletion asks for this in place of a flush, which would fail on a full disk.
        """
        with self._flushing:
            undelivered = self._undelivered.uses if self._undelivered else ()
            keys = *self._backlog.use_keys(), *undelivered
        return [key for key in keys if key[0] == dataset_id]

    def flush(self) -> None:
        """Write all that was recorded so far. After `Unavailable`, the rest waits for the next."""
        with self._flushing:
            self._backlog.compact()
            self._log_losses()
            self._deliver()
            for delivery in self._backlog.deliveries():
                self._undelivered, self._deliveries = delivery, self._deliveries + 1
                self._deliver()

    def _deliver(self) -> None:
        delivery, self._undelivered = self._undelivered, None
        if delivery is not None:
            try:
                self._activity.add(self._id, self._deliveries, delivery)
            except Unavailable:  # any other fault would only come again
                self._undelivered = delivery
                raise

    def _log_losses(self) -> None:
        if dropped := self._backlog.take_dropped():
            log.warning("The backlog of usage and traffic is full: %d calls were left out", dropped)
        while self._too_large:
            log.warning(
                "Traffic of %r was not recorded: the version has over %d groups times features",
                self._too_large.pop(),
                MOST_MONITORED_CELLS,
            )

    def _run(self) -> None:
        flushed_at, purged_at = monotonic(), -math.inf
        while not self._stopping.wait(_TICK_SECONDS):
            now, backlog = monotonic(), self._backlog
            try:
                with suppress(Unavailable):
                    if now - flushed_at >= _FLUSH_SECONDS or backlog.nbytes > backlog.capacity / 2:
                        flushed_at = now  # in case it fails
                        self.flush()
                        flushed_at = monotonic()  # a long flush is not followed by another at once
                    if now - purged_at >= _PURGE_SECONDS:
                        purged_at = now
                        self._activity.delete_expired()
            except Exception:  # the thread must go on
                log.exception("Writing usage and traffic failed")
