"""Drift of stored versions: their baselines, and the verdicts on their traffic."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from time import time

from zscale.drift import monitor_rule
from zscale.drift.baseline import Baseline
from zscale.drift.comparison import Comparison
from zscale.drift.partition_rule import FEWEST_PARTITIONS, history_of
from zscale.drift.verdict import Flags
from zscale.errors import InvalidOption, NotFound
from zscale.ops import drift, traffic
from zscale.ops.traffic import FeatureTraffic
from zscale.options.service import BaselineName
from zscale.registry.callers import Caller
from zscale.registry.listings import Page
from zscale.registry.monitors import Monitor, Period
from zscale.registry.registry import Registry
from zscale.registry.versions import LATEST, Version

_FEATURES_PER_PAGE = 2**17  # of all its items together: a wide table gets shorter pages
# The earlier periods that a verdict uses: at most a week of five-minute ones, and fewer of a very
# wide table.
_MOST_EARLIER_PERIODS, _MOST_EARLIER_FEATURES = 2016, 2**20


@dataclass(frozen=True)
class TrafficItem:
    """One version's traffic in one period. `drifted` is null if it has too few partitions."""

    start: datetime
    version: int
    n_samples: int
    refused: int
    drifted: bool | None
    features: dict[str, FeatureTraffic]


def baseline_of(
    registry: Registry, version: Version, name: BaselineName, *, sketches: bool = False
) -> Baseline:
    """The version's baseline of this name. Partitions and a `half_life` take queries."""
    has_partitions = version.n_partitions >= FEWEST_PARTITIONS
    if name == "partitions" and not has_partitions:
        raise InvalidOption(
            f"baseline='partitions' needs {FEWEST_PARTITIONS} partitions, but version "
            f"{version.number} of {version.dataset_id!r} has {version.n_partitions}. Fit more "
            "with 'partition', or use baseline='rows'."
        )
    faded_samples = None
    if version.n_partitions and version.fold_options.half_life:
        n_samples, weights = registry.partition_sizes(version)
        faded_samples = float(n_samples @ weights)
    baseline = drift.baseline_of(version.fitted, sketches=sketches, faded_samples=faded_samples)
    if name == "rows" or not has_partitions:
        return baseline
    return replace(baseline, partitions=history_of(baseline, registry.partition_summaries(version)))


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
    width = len(registry.resolve(dataset_id, LATEST if number is None else number).fitted.features)
    limit = min(limit, max(_FEATURES_PER_PAGE // width, 1))
    periods = registry.activity.periods(dataset_id, monitor, number, limit + 1, cursor)
    by_version: dict[int, list[Period]] = {}
    for period in periods[:limit]:
        by_version.setdefault(period.number, []).append(period)
    items = [
        item
        for of_version in by_version.values()
        for item in _items(registry, caller, monitor, of_version, features)
    ]
    items.sort(key=lambda item: (item.start, item.version), reverse=True)
    return Page(items, periods[limit - 1].cursor if len(periods) > limit else None)


def current_traffic(registry: Registry, caller: Caller) -> Iterator[tuple[str, TrafficItem]]:
    """The current period of each version in use, with its dataset, where `caller` may read that."""
    monitors = registry.activity.monitors
    for period in registry.activity.current_periods(drift.FEW_SAMPLES):
        if (monitor := monitors.get(period.dataset_id)) and caller.may_read(period.dataset_id):
            for item in _items(registry, caller, monitor, [period], None):
                yield period.dataset_id, item


def _items(
    registry: Registry,
    caller: Caller,
    monitor: Monitor,
    periods: Sequence[Period],
    features: Collection[str] | None,
) -> Iterator[TrafficItem]:
    """The reports on one version's periods, newest first, unless they were deleted meanwhile."""
    (dataset_id, _, number), now = periods[0], time()
    try:
        version = registry.resolve(dataset_id, number)
        # With too few partitions, the rows still give the measures.
        baseline = baseline_of(registry, version, "rows" if monitor.baseline == "rows" else "auto")
    except NotFound:
        return
    flags = _verdicts(registry, monitor, baseline, periods, now)
    can_judge = monitor.baseline != "partitions" or baseline.partitions is not None
    threshold = monitor.threshold if can_judge and monitor.baseline != "auto" else None
    if threshold is None:
        baseline = replace(baseline, partitions=None)
    for period in periods:
        comparison = registry.activity.comparison(period)
        if comparison is None or period.start not in flags:
            continue
        # Reading a period before and after someone's call would reveal the mean of that call.
        is_running = period.start + monitor.period_seconds > now
        with_measures = not is_running or caller.may_write(dataset_id)
        found = traffic.report(
            baseline, comparison, threshold, flags[period.start], with_measures=with_measures
        )
        shown = {n: each for n, each in found.features.items() if features is None or n in features}
        for each in () if can_judge else shown.values():
            each["drifted"] = each["drifted"] or None
        start = datetime.fromtimestamp(period.start, UTC)
        drifted = found.drifted if can_judge else found.drifted or None
        yield TrafficItem(start, number, comparison.n_samples, comparison.n_refused, drifted, shown)


def _verdicts(
    registry: Registry, monitor: Monitor, baseline: Baseline, periods: Sequence[Period], now: float
) -> dict[int, Flags]:
    """The flags of the monitor's rule by a period's start, for these periods and earlier ones."""
    since = max(periods[-1].start - monitor_rule.WEEK, monitor.oldest_kept(now))
    earlier = min(_MOST_EARLIER_PERIODS, _MOST_EARLIER_FEATURES // len(baseline.features))
    starts = []

    def timed() -> Iterator[tuple[float, float, Comparison]]:
        most = len(periods) + earlier
        for start, comparison in registry.activity.comparisons(periods[0], since, most):
            starts.append(start)
            yield *monitor.time_covered(start, now), comparison

    refusals_only = monitor.baseline != "auto"
    flags = monitor_rule.verdicts(baseline, timed(), monitor.threshold, refusals_only=refusals_only)
    return dict(zip(starts, flags, strict=True))
