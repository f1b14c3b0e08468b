"""The usage and traffic that one worker has gathered, and not yet written."""

import threading
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from itertools import islice
from operator import add
from time import time

from zscale.drift.comparison import Comparison
from zscale.limits import MIB
from zscale.ops.traffic import compare_small_batches
from zscale.registry.activity import Delivery
from zscale.registry.traffic import PeriodKey
from zscale.registry.usage import UseKey, Uses
from zscale.scaler.fitted import FittedScaler
from zscale.schema.samples import CheckedBatch

_MOST_USES = 100_000  # pairs of a version and a key; each takes about 300 bytes
_OBJECT_BYTES = 400  # about what Python adds to the numbers of a batch
_COMPARISON_BYTES = 4 * _OBJECT_BYTES
_HELD_BYTES = MIB // 2  # of small batches of one kind; measuring these takes about a millisecond
# The most that one transaction takes, so that it holds the database only briefly.
_DELIVERY_USES, _DELIVERY_PERIODS, _DELIVERY_BYTES = 2000, 100, 4 * MIB


@dataclass(slots=True)
class _Held:
    """Small batches that wait to be measured together."""

    fitted: FittedScaler
    batches: list[CheckedBatch] = field(default_factory=list)
    nbytes: int = 0


class Backlog:
    """Any thread may add to it, and never waits for more than a few assignments.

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

    def add_use(self, key: UseKey) -> None:
        with self._lock:
            if uses := self._uses.get(key):
                uses.calls += 1
                uses.last_used_at = time()
            elif len(self._uses) < _MOST_USES:
                self._uses[key] = Uses(1, time())
            else:
                self._dropped += 1

    def use_keys(self) -> list[UseKey]:
        with self._lock:
            return list(self._uses)

    def add_small_batch(self, period: PeriodKey, fitted: FittedScaler, batch: CheckedBatch) -> None:
        key, size = (period, batch.kind), batch.values.nbytes + _OBJECT_BYTES
        with self._lock:
            if self.nbytes >= self.capacity:
                self._dropped += 1
                return
            held = self._held.get(key) or self._held.setdefault(key, _Held(fitted))
            held.batches.append(batch)
            held.nbytes += size
            self.nbytes += size
        if held.nbytes >= _HELD_BYTES:
            self._measure(key)

    def add_comparison(self, period: PeriodKey, comparison: Comparison) -> None:
        if self.nbytes < self.capacity:
            self._put(period, comparison)
        else:
            with self._lock:
                self._dropped += 1

    def compact(self) -> None:
        """Measure all that is held, and leave each period one comparison. No row remains."""
        for key in list(self._held):
            self._measure(key)
        for period, parts in list(self._comparisons.items()):
            if len(parts) > 1:
                self._put(period, self._take(period))

    def deliveries(self) -> Iterator[Delivery]:
        """Take out the counts and periods that are there now, a transaction's worth at a time.

        Only the thread that compacts may call this. What it does not ask for stays.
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
        """How many calls were dropped since this was last asked."""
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
