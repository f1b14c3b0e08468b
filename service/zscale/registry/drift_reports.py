"""Drift of stored versions: their baselines, and the verdicts on their traffic."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache, partial
from time import time

import numpy as np

from zscale.drift.baseline import Baseline, PartitionHistory
from zscale.drift.partition_rule import FEWEST_PARTITIONS
from zscale.errors import Gone, InvalidOption, NotFound
from zscale.ops import drift, traffic
from zscale.ops.traffic import FeatureTraffic
from zscale.options.service import BaselineName
from zscale.registry.callers import Caller
from zscale.registry.listings import Page
from zscale.registry.monitors import Monitor, Period
from zscale.registry.registry import Registry
from zscale.registry.versions import Version

_FEATURES_PER_PAGE = 2**17  # of all its items together: a wide table gets shorter pages


@dataclass(frozen=True)
class TrafficItem:
    """One version's traffic in one period. `drifted` is null if it has too few partitions."""

    start: datetime
    version: int
    n_samples: int
    drifted: bool | None
    features: dict[str, FeatureTraffic]


def baseline_of(
    registry: Registry, version: Version, name: BaselineName, *, sketches: bool = False
) -> Baseline:
    """The version's baseline of this name. Partitions and a `half_life` take a query."""
    if name == "partitions" and version.n_partitions < FEWEST_PARTITIONS:
        raise InvalidOption(
            f"baseline='partitions' needs {FEWEST_PARTITIONS} partitions, but version "
            f"{version.number} of {version.dataset_id!r} has {version.n_partitions}. Fit more "
            "with 'partition', or use baseline='rows'."
        )
    history = faded_samples = None
    if name == "partitions" or (version.n_partitions and version.fold_options.half_life):
        n_samples, weights = registry.partition_sizes(version)
        faded_samples = float(n_samples @ weights)
        if name == "partitions":
            history = PartitionHistory(
                registry.partition_statistics(version), n_samples.astype(np.float64)
            )
    return drift.baseline_of(
        version.fitted, sketches=sketches, faded_samples=faded_samples, partitions=history
    )


def traffic_page(
    registry: Registry,
    caller: Caller,
    dataset_id: str,
    number: int | None,
    features: Collection[str] | None,
    limit: int,
    cursor: str | None,
) -> Page[TrafficItem]:
    """A page of traffic, newest first. `drifted` covers all features, not only `features`."""
    monitor = registry.activity.find_monitor(dataset_id)
    if monitor is None:
        return Page([], None)
    periods = registry.activity.periods(dataset_id, monitor, number, limit + 1, cursor)
    items: list[TrafficItem] = []
    size, reporter = 0, _Reporter(registry, caller)
    for index, period in enumerate(periods):
        if index == limit or size > _FEATURES_PER_PAGE:
            return Page(items, periods[index - 1].cursor)
        if item := reporter.item(period, monitor, features):
            items.append(item)
            size += len(item.features)
    return Page(items, None)


def current_traffic(registry: Registry, caller: Caller) -> Iterator[tuple[str, TrafficItem]]:
    """The current period of each version in use, with its dataset, where `caller` may read that."""
    monitors, reporter = registry.activity.monitors, _Reporter(registry, caller)
    for period in registry.activity.current_periods(drift.FEW_SAMPLES):
        monitor = monitors.get(period.dataset_id)
        if (
            monitor
            and caller.may_read(period.dataset_id)
            and (item := reporter.item(period, monitor))
        ):
            yield period.dataset_id, item


class _Reporter:
    """Judges periods one at a time, and keeps the baselines of the last few versions."""

    def __init__(self, registry: Registry, caller: Caller) -> None:
        self._registry, self._caller = registry, caller
        self._baseline = lru_cache(maxsize=4)(partial(_best_baseline, registry))

    def item(
        self, period: Period, monitor: Monitor, features: Collection[str] | None = None
    ) -> TrafficItem | None:
        """The report on one period. None if it or its version was deleted meanwhile."""
        try:
            baseline = self._baseline(period.dataset_id, period.number, monitor.baseline)
        except (NotFound, Gone):
            return None
        if (comparison := self._registry.activity.comparison(period)) is None:
            return None
        can_judge = monitor.baseline == "rows" or baseline.partitions is not None
        # Reading a period before and after someone's call would reveal the mean of that call.
        is_running = period.start + monitor.period_seconds > time()
        found = traffic.report(
            baseline,
            comparison,
            monitor.threshold if can_judge else None,
            with_measures=not is_running or self._caller.may_write(period.dataset_id),
        )
        shown = {n: each for n, each in found.features.items() if features is None or n in features}
        start = datetime.fromtimestamp(period.start, UTC)
        return TrafficItem(start, period.number, comparison.n_samples, found.drifted, shown)


def _best_baseline(
    registry: Registry, dataset_id: str, number: int, name: BaselineName
) -> Baseline:
    """The named baseline, or that of the rows if the version has too few partitions."""
    version = registry.resolve(dataset_id, number)
    return baseline_of(
        registry, version, name if version.n_partitions >= FEWEST_PARTITIONS else "rows"
    )
