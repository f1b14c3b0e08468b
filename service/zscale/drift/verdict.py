"""Computes a comparison's drift measures, and decides whether it has drifted."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.drift import partition_rule
from zscale.drift.baseline import Baseline
from zscale.drift.comparison import Comparison, Rows
from zscale.drift.distances import Distances, distances
from zscale.drift.row_rule import (
    LEVEL,
    Evidence,
    SampleStatistics,
    mean_of_groups,
    p_values_of_drift,
)
from zscale.drift.significance import effective_count
from zscale.stats.moments import Floats, Moments, merge_all
from zscale.stats.statistics import Statistics

Flags = NDArray[np.bool_]

_RANK_ERROR = 0.001  # of a sketch that is no longer exact
_SIZE_OF_KNOWN_STATISTICS = 1e15  # statistics that were given are taken as exact


class Drift(NamedTuple):
    """The outcome of a comparison."""

    drifted: bool
    features: Flags
    labels: tuple[str, ...]  # of the groups that were judged; "" is for the pooled fit
    groups: Flags  # [labels, features]: where a group has drifted on its own
    measures: dict[str, Floats]  # a value for each feature; not finite where there is none
    overflowed: Flags  # the features whose new variance float64 cannot hold


@np.errstate(all="ignore")
def judge(baseline: Baseline, comparison: Comparison, threshold: float) -> Drift:
    """Measure a comparison made with this baseline, and decide which features have drifted."""
    rows, count = comparison.rows, comparison.moments.count
    fitted_std = np.sqrt(baseline.statistics.var[rows])
    old, new = _old_and_new_statistics(baseline, comparison)
    outside, squares, fourth_powers = comparison.deviations / count
    outside[np.isnan(old.min)] = np.nan
    psi, ks, area, error = _distances(baseline, comparison, fitted_std)
    wasserstein = _in_std_units(area, fitted_std)
    excess, excess_squared = squares - 1, fourth_powers - 2 * squares + 1
    evidence = Evidence(old, new, outside, excess, excess_squared, ks - error, wasserstein)
    shifts, missing = _in_std_units(evidence.shift, fitted_std), comparison.moments.missing
    measures = {
        "mean_shift": mean_of_groups(shifts, count),
        "std_ratio": _std_ratio(shifts, new.std, fitted_std, count, baseline.ddof),
        "missing_rate": missing.sum(0) / (count + missing).sum(0),
        "out_of_range": mean_of_groups(outside, count),
        "psi": mean_of_groups(psi, count),
        "ks": mean_of_groups(ks, count),
        "wasserstein": mean_of_groups(wasserstein, count),
    }
    overflowed = np.isnan(new.std).sum(axis=0, where=count > 0) > 0
    if baseline.partitions is not None:
        by_group = [Moments(state) for state in comparison.moments.state.swapaxes(0, 1)]
        flags = partition_rule.drifted_features(
            baseline.partitions,
            Statistics.of(merge_all(by_group), 0),
            comparison.real_samples,
            np.sqrt(baseline.statistics.var[0]),
            threshold,
        )
        no_groups = np.zeros((0, len(flags)), np.bool_)
        return Drift(bool(flags.any()), flags, (), no_groups, measures, overflowed)
    p_by_group, p_by_feature = p_values_of_drift(evidence, threshold)
    labels = baseline.labels
    return Drift(
        drifted=bool(p_by_feature.min() * len(p_by_feature) < LEVEL),
        features=p_by_feature < LEVEL,
        labels=tuple(labels[row - 1] if row else "" for row in rows.tolist()) if labels else (),
        groups=p_by_group < LEVEL,
        measures=measures,
        overflowed=overflowed,
    )


def _old_and_new_statistics(
    baseline: Baseline, comparison: Comparison
) -> tuple[SampleStatistics, SampleStatistics]:
    """The statistics of the fitted and the new data, for the groups in the new data."""
    fitted, rows, moments = baseline.statistics, comparison.rows, comparison.moments
    per_sample, correlations = np.ones(1), (np.ones(1), np.ones(1))
    if comparison.scatter:
        per_sample = (moments.count + moments.missing).sum(axis=0) / comparison.real_samples
        correlations = comparison.scatter.correlations()
    new = _sample_statistics(Statistics.of(moments, 0), slice(None), 1, per_sample, *correlations)
    if baseline.samples is None:
        old = _sample_statistics(fitted, rows, 1, np.ones(1), *correlations)
        return old._replace(size=np.full(old.mean.shape, _SIZE_OF_KNOWN_STATISTICS)), new
    per_sample = (fitted.count[0] + fitted.missing[0]) / baseline.samples
    # Weights count as repeats, unless they are fractions: a sample is worth at least one value.
    counted = baseline.masked and (fitted.count % 1 == 0).all(axis=0)
    unit = np.where(counted, 1, np.minimum(per_sample, 1))
    per_sample = per_sample if baseline.tensor else unit
    old = _sample_statistics(fitted, rows, unit, per_sample, *correlations)
    return old._replace(
        std=old.std * np.sqrt((1 - baseline.ddof / fitted.count[rows]).clip(0))
    ), new


def _sample_statistics(
    statistics: Statistics,
    rows: Rows | slice,
    unit: Floats | float,
    per_sample: Floats,
    value_correlation: Floats,
    missing_correlation: Floats,
) -> SampleStatistics:
    """The statistics of these rows, with effective sizes. `unit` is the weight of one value."""
    count, missing = statistics.count[rows] / unit, statistics.missing[rows] / unit
    return SampleStatistics(
        size=effective_count(count, per_sample * count / (count + missing), value_correlation),
        mean=statistics.mean[rows],
        std=np.sqrt(statistics.var[rows]),
        min=statistics.min[rows],
        max=statistics.max[rows],
        missing_rate=missing / (count + missing),
        size_with_missing=effective_count(count + missing, per_sample, missing_correlation),
    )


def _distances(baseline: Baseline, comparison: Comparison, fitted_std: Floats) -> Floats:
    """The `Distances` of each group and feature, and the most that `ks` may be off by."""
    table = np.full((*fitted_std.shape, len(Distances._fields) + 1), np.nan)
    if baseline.sketches and comparison.sketches:
        for index, feature in np.ndindex(fitted_std.shape):
            old = baseline.sketches[int(comparison.rows[index])][feature]
            new = comparison.sketches[index][feature]
            if old and new and old.count and new.count:
                error = _RANK_ERROR * (2 - old.exact - new.exact)
                std = fitted_std.item(index, feature)
                table[index, feature] = *distances(old, new, std), error
    return np.moveaxis(table, -1, 0)


def _in_std_units(amount: Floats, std: Floats) -> Floats:
    """Divide by `std`. For a constant, 0 stays 0 and any other amount is infinite."""
    return np.where(amount == 0, 0, amount / std)


def _std_ratio(shifts: Floats, new: Floats, fitted: Floats, count: Floats, ddof: int) -> Floats:
    """The standard deviation of the new values, each standardized by its own group."""
    weights = np.where(fitted > 0, count, 0)
    between = shifts - mean_of_groups(shifts, weights)
    spreads = np.hypot(new / fitted, between)
    largest = np.fmax.reduce(np.where(weights > 0, spreads, 0))  # keeps the squares in range
    pooled = largest * np.sqrt(mean_of_groups(_in_std_units(spreads, largest) ** 2, weights))
    total = weights.sum(axis=0)
    still_constant = np.fmax.reduce(new + fitted) == 0
    return np.where(still_constant, 1, pooled * np.sqrt(total / (total - ddof)))
