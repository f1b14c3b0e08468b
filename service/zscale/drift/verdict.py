"""Computes a comparison's drift measures, and decides whether it has drifted."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.drift import categories, partition_rule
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
from zscale.drift.significance import effective_count, false_discovery_cutoff, proportion_test
from zscale.stats.moments import Floats
from zscale.stats.statistics import Statistics

Flags = NDArray[np.bool_]

_RANK_ERROR = 0.001  # of a sketch that is no longer exact
_SIZE_OF_KNOWN_STATISTICS = 1e15  # statistics that were given are taken as exact
_MOST_MISSING = 0.5  # against known statistics, which have no missing rate


class Drift(NamedTuple):
    """The outcome of a comparison."""

    features: Flags
    labels: tuple[str, ...]  # of the groups that were judged; "" is for the pooled fit
    groups: Flags  # [labels, features]: where a group has drifted on its own
    measures: dict[str, Floats]  # a value for each feature; not finite where there is none
    overflowed: Flags  # the features whose new variance float64 cannot hold

    @property
    def drifted(self) -> bool:
        return bool(self.features.any())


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
    invalid, values = comparison.invalid, count.sum(axis=0)
    measures = {
        "mean_shift": mean_of_groups(shifts, count),
        "std_ratio": _std_ratio(shifts, new.std, fitted_std, count, baseline.ddof),
        "missing_rate": missing.sum(0) / ((count + missing).sum(0) + invalid),
        "out_of_range": mean_of_groups(outside, count),
        "psi": mean_of_groups(psi, count),
        "ks": mean_of_groups(ks, count),
        "wasserstein": mean_of_groups(wasserstein, count),
    }
    with_invalid = (np.nan_to_num(measures["out_of_range"]) * values + invalid) / (values + invalid)
    measures["out_of_range"] = np.where(invalid > 0, with_invalid, measures["out_of_range"])
    _add_label_measures(measures, baseline, comparison)
    overflowed = np.isnan(new.std).sum(axis=0, where=count > 0) > 0

    p_unseen, p_shares = _p_values_of_labels(baseline, comparison, evidence, threshold)
    if baseline.partitions is None:
        p_by_group, p_by_feature = p_values_of_drift(evidence, threshold)
        p_by_feature = np.fmin(p_by_feature, np.fmin(p_unseen, p_shares))
        if comparison.scatter:
            p_tensor = _p_values_of_agreeing_samples(baseline, comparison, measures, threshold)
            p_by_feature = np.fmin(p_by_feature, p_tensor)
        cutoff = false_discovery_cutoff(p_by_feature, LEVEL)
        features, groups = p_by_feature < cutoff, p_by_group < cutoff
    else:
        features, groups = partition_rule.drifted(baseline, comparison, threshold)
        features |= p_unseen < LEVEL / len(features)
    features |= invalid > 0
    if baseline.samples is None:
        features |= measures["missing_rate"] > _MOST_MISSING
    names = baseline.labels
    labels = tuple(names[row - 1] if row else "" for row in rows.tolist()) if names else ()
    return Drift(features, labels, groups, measures, overflowed)


def _p_values_of_agreeing_samples(
    baseline: Baseline, comparison: Comparison, measures: dict[str, Floats], threshold: float
) -> Floats:
    """Test whether every sample of a tensor has its mean on one side of the fitted mean.

    A shift together with a smaller spread, as in darker images, escapes the other tests: they
    allow for a kind of sample that did not come. This one asks how common that kind must be.
    """
    assert comparison.scatter is not None
    means, samples = comparison.scatter.means, comparison.real_samples
    farthest = np.sqrt((samples - 1) * means.m2[0, 0] / means.count[0, 0])  # Samuelson's bound
    gap = np.abs(measures["mean_shift"]) - farthest
    absent = gap**2 / (1 + gap**2)  # Cantelli's bound
    fitted_samples = np.fmax(fitted_sample_statistics(baseline, slice(1)).size[0], 1)
    p_values = proportion_test(absent, fitted_samples, np.zeros(1), samples)
    return np.where(gap > threshold, p_values, 1)


def _add_label_measures(
    measures: dict[str, Floats], baseline: Baseline, comparison: Comparison
) -> None:
    """Add `unseen_rate` and `distance`, and take the numeric measures from categorical features."""
    if not baseline.categories:
        return
    categorical = baseline.categorical
    for name in measures.keys() - {"missing_rate"}:
        measures[name][list(categorical)] = np.nan
    unseen, distance = np.full((2, len(baseline.features)), np.nan)
    for index, counts in comparison.label_counts.items():
        unseen[index] = counts[-1] / counts.sum()
        distance[index] = categorical[index].distance(counts)
    measures |= {"unseen_rate": unseen, "distance": distance}


def _p_values_of_labels(
    baseline: Baseline, comparison: Comparison, evidence: Evidence, threshold: float
) -> Floats:
    """For each feature, the p-values of its unseen labels and of its other labels' shares."""
    p_values = np.ones((2, len(baseline.features)))
    if categorical := baseline.categorical:
        old_sizes = np.nan_to_num(fitted_sample_statistics(baseline, slice(1)).size[0])
        new_sizes = np.nansum(evidence.new.size, axis=0)
        for index, counts in comparison.label_counts.items():
            arguments = categorical[index], counts, old_sizes[index], new_sizes[index], threshold
            p_values[0, index] = categories.p_value_of_unseen(*arguments)
            p_values[1, index] = categories.p_value_of_shares(*arguments)
    return p_values


def _old_and_new_statistics(
    baseline: Baseline, comparison: Comparison
) -> tuple[SampleStatistics, SampleStatistics]:
    """The statistics of the fitted and the new data, for the groups in the new data."""
    moments, per_sample, correlations = comparison.moments, np.ones(1), None
    if comparison.scatter:
        per_sample = (moments.count + moments.missing).sum(axis=0) / comparison.real_samples
        correlations = comparison.scatter.correlations()
    new = _sample_statistics(Statistics.of(moments, 0), slice(None), 1, per_sample, correlations)
    return fitted_sample_statistics(baseline, comparison.rows, correlations), new


def fitted_sample_statistics(
    baseline: Baseline, rows: Rows | slice, correlations: tuple[Floats, Floats] | None = None
) -> SampleStatistics:
    """The fit's statistics in these rows. Without `correlations`, a sample counts as one value."""
    fitted = baseline.statistics
    if baseline.samples is None:
        old = _sample_statistics(fitted, rows, 1, np.ones(1), correlations)
        return old._replace(size=np.full(old.mean.shape, _SIZE_OF_KNOWN_STATISTICS))
    per_sample = (fitted.count[0] + fitted.missing[0]) / baseline.samples
    # Weights count as repeats, unless they are fractions: a sample is worth at least one value.
    counted = baseline.masked and (fitted.count % 1 == 0).all(axis=0)
    unit = np.where(counted, 1, np.minimum(per_sample, 1))
    per_sample = per_sample if baseline.tensor else unit
    old = _sample_statistics(fitted, rows, unit, per_sample, correlations)
    return old._replace(std=old.std * np.sqrt((1 - baseline.ddof / fitted.count[rows]).clip(0)))


def _sample_statistics(
    statistics: Statistics,
    rows: Rows | slice,
    unit: Floats | float,
    per_sample: Floats,
    correlations: tuple[Floats, Floats] | None,
) -> SampleStatistics:
    """The statistics of these rows, with effective sizes. `unit` is the weight of one value."""
    value_correlation, missing_correlation = correlations or (np.ones(1), np.ones(1))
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
