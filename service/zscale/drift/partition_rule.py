"""The rule of `baseline=partitions`: whether new data could be one more of the partitions.

A day of a time series is no random sample of a month, so its rows cannot be compared with the
month's rows. Its mean, spread and missing rate can be compared with those of the other days.

Each group is judged by itself. Row 0 holds all groups together, each standardized by its own
statistics, so that it shows a small change that they share.
"""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.drift import significance
from zscale.drift.baseline import Baseline, PartitionHistory
from zscale.drift.comparison import Comparison, Rows
from zscale.drift.distances import float32_rounding
from zscale.drift.row_rule import LEVEL
from zscale.stats.moments import Floats, Moments
from zscale.stats.statistics import Statistics
from zscale.stats.summary import Summary

FEWEST_PARTITIONS = 8

Flags = NDArray[np.bool_]

_CELLS_AT_ONCE = 2**16  # partitions times groups times features
# With fewer values, a group's mean or spread is too far from normal for Student's interval.
_FEWEST_FOR_MEAN, _FEWEST_FOR_SPREAD = 10, 30
# With less of the fit's groups than this, the data's own groups vary more than all of them do.
_SHARE_FOR_POOLING = 0.8


class _Signals(NamedTuple):
    """What is compared of each partition or of the new data. NaN where it has none."""

    mean: Floats
    log_spread: Floats
    missing_rate: Floats
    variance: Floats
    inverse_values: Floats  # 1 / the samples that have a value
    inverse_samples: Floats
    is_constant: Floats

    @classmethod
    def of(cls, statistics: Statistics, samples: Floats) -> "_Signals":
        rate = statistics.missing / (statistics.count + statistics.missing)
        values = np.where(statistics.count > 0, samples * (1 - rate), np.nan)
        return cls(
            statistics.mean,
            np.log(np.where(statistics.var > 0, statistics.std, np.nan)),
            rate,
            statistics.var,
            1 / values,
            np.where(samples > 0, 1 / samples, np.nan),
            ((statistics.var == 0) & (values > 1)).astype(np.float64),
        )


@np.errstate(all="ignore")
def history_of(baseline: Baseline, partitions: Iterable[Summary]) -> PartitionHistory:
    """Summarize the partitions of a fit, first to last, with few of them in memory at a time."""
    fitted, row_of = baseline.statistics, {label: i for i, label in enumerate(baseline.labels, 1)}
    signals = Moments.empty(len(_Signals._fields), *fitted.mean.shape)
    means, sizes = list[Floats](), list[int]()
    shares: Mapping[str, list[Floats]] = {name: [] for name in baseline.categories}
    partitions, step = iter(partitions), max(_CELLS_AT_ONCE // fitted.mean.size, 1)
    while chunk := list(islice(partitions, step)):
        moments = Moments.empty(len(chunk), *fitted.mean.shape)
        for index, summary in enumerate(chunk):
            rows = [0, *(row_of[label] for label in summary.labels)]
            moments.state[:, index, rows] = summary.moments.state
            sizes.append(summary.n_samples)
            for name, labels in baseline.categories.items():
                counts = labels.counts_of(summary.label_counts.get(name, {}))
                shares[name].append(labels.bin_shares(counts))
        statistics = Statistics.of(moments, 0)
        samples = _samples_by_row(statistics, np.array(sizes[-len(chunk) :])[:, None, None])
        if baseline.labels:
            groups = Statistics(*(array[:, 1:] for array in statistics))
            pooled = _pooled(baseline, groups, np.arange(1, len(fitted.mean)), is_fitted=True)
            for array, row in zip(statistics, pooled, strict=True):
                array[:, :1] = row
            means.append(statistics.mean[:, 0].copy())
        else:
            means.append((statistics.mean[:, 0] - fitted.mean[0]) / fitted.std[0])
        table = np.stack(_Signals.of(statistics, samples), axis=1).reshape(len(chunk), -1)
        signals += Moments(Moments.of(table).state.reshape(signals.state.shape))
    label_shares = {name: np.array(each) for name, each in shares.items()}
    return PartitionHistory(signals, np.concatenate(means), label_shares, np.array(sizes, float))


@np.errstate(all="ignore")
def drifted(baseline: Baseline, comparison: Comparison, threshold: float) -> tuple[Flags, Flags]:
    """Which features have drifted, and which of the comparison's groups have on their own.

    A mean, spread or missing rate must have changed both unusually and by over `threshold`.
    """
    history, fitted, rows = baseline.partitions, baseline.statistics, comparison.rows
    assert history is not None
    new = Statistics.of(comparison.moments, 0)
    weights = new.count + new.missing
    samples = comparison.real_samples * weights / weights.sum(axis=0)
    level = LEVEL / len(baseline.features)
    if not baseline.labels:
        groups = _unusual(history.signals, new, samples, fitted.std, threshold, level)
        features: Flags = np.asarray(groups.any(axis=0))
    else:
        signals = Moments(history.signals.state[:, :, rows])
        groups = _unusual(
            signals, new, samples, fitted.std[rows], threshold, level / len(rows), are_groups=True
        )
        groups[rows == 0] = False  # rows of an unseen group have no history of their own
        together = _unusual(
            Moments(history.signals.state[:, :, :1]),
            _pooled(baseline, new, rows, is_fitted=False),
            comparison.real_samples,
            np.ones(1),
            threshold,
            level,
        )[0]
        # Under `min_group_count` a small group has the fit's count, so the partitions tell.
        sizes = _group_sizes(history)
        together &= sizes[rows].sum(axis=0) >= _SHARE_FOR_POOLING * sizes[0]
        features = groups.any(axis=0) | together
    for index, labels in baseline.categorical.items():
        if (counts := comparison.label_counts.get(index)) is not None:
            old, shares = history.label_shares[baseline.features[index]], labels.bin_shares(counts)
            fewer = max(1 / counts[:-1].sum() - np.mean(1 / history.n_samples), 0)
            features[index] |= _unusual_share(
                Moments.of(old), shares, fewer, threshold, level / len(shares)
            ).any()
            # Few small partitions give a wide interval, which a label that vanishes may not leave.
            least = old.min(axis=0)[shares == 0].max(initial=0)
            features[index] |= least > threshold and least * counts[:-1].sum() > -np.log(level)
    return features, groups


def _group_sizes(history: PartitionHistory) -> Floats:
    """About how many samples each row had in all the partitions."""
    inverse = Moments(history.signals.state[:, _Signals._fields.index("inverse_samples")])
    return np.asarray(np.nan_to_num(inverse.count / inverse.mean))


def _samples_by_row(statistics: Statistics, n_samples: NDArray[np.int64]) -> Floats:
    """Share each partition's samples among its groups, as their weights are."""
    weights = statistics.count + statistics.missing
    return np.asarray(n_samples * weights / weights[:, :1])


def _pooled(baseline: Baseline, groups: Statistics, rows: Rows, *, is_fitted: bool) -> Statistics:
    """Standardize each group by its fitted statistics, and merge them along axis -2."""
    fitted, scales = baseline.statistics, baseline.group_scales()[rows]
    low, mean, high = (
        (x - fitted.mean[rows]) / scales for x in (groups.min, groups.mean, groups.max)
    )
    if is_fitted:  # it has pulled the fitted mean towards itself, which new data has not
        mean /= 1 - np.minimum(groups.count / fitted.count[rows], 0.5)
    weights = np.where(np.isfinite(mean), groups.count, 0)

    def average(values: Floats) -> Floats:
        total = np.where(weights > 0, weights * values, 0).sum(axis=-2, keepdims=True)
        return np.asarray(total / weights.sum(axis=-2, keepdims=True))

    center = average(mean)
    return Statistics(
        groups.count.sum(axis=-2, keepdims=True),
        groups.missing.sum(axis=-2, keepdims=True),
        center,
        average(groups.var / scales**2 + (mean - center) ** 2),
        np.fmin.reduce(low, axis=-2, keepdims=True),
        np.fmax.reduce(high, axis=-2, keepdims=True),
    )


def _unusual(
    signals: Moments,
    statistics: Statistics,
    samples: Floats,
    fitted_std: Floats,
    threshold: float,
    level: float,
    *,
    are_groups: bool = False,
) -> Flags:
    """Compare new statistics, shaped `[rows, features]`, with the same rows of the history."""
    old = dict(zip(_Signals._fields, map(Moments, signals.state.swapaxes(0, 1)), strict=True))
    usual, new = _Signals(*signals.mean), _Signals.of(statistics, samples)
    # Data that is smaller than the partitions varies more by chance: by this much, for a mean of
    # values with variance 1.
    fewer_values = np.fmax(new.inverse_values - usual.inverse_values, 0)
    fewer_samples = np.fmax(new.inverse_samples - usual.inverse_samples, 0)

    # One far value moves the mean of skewed data, but also shows in the data's own variance.
    wider = np.fmax(new.variance - usual.variance, 0) * new.inverse_values
    noise = usual.variance * fewer_values + wider
    mean_drifted, shift = _outside_interval(old["mean"], new.mean, noise, level)
    rounding = np.where(fitted_std == 0, float32_rounding(new.mean, 0), 0)
    mean_drifted &= shift > np.maximum(threshold * fitted_std, rounding)

    # A constant has no logarithm of its spread. It is drift only if no partition was constant, and
    # only if it has enough values to vary.
    is_stuck = (new.is_constant > 0) & (usual.is_constant == 0)
    spread = np.where(is_stuck, -np.inf, new.log_spread)
    spread_drifted, ratio = _outside_interval(old["log_spread"], spread, fewer_values / 2, level)
    spread_drifted &= ratio > np.log1p(threshold)
    # With heavy tails, one value widens some feature on most days. A wider spread must remain
    # without that value.
    trimmed = np.log(_std_without_farthest(statistics))
    still_outside, _ = _outside_interval(old["log_spread"], trimmed, fewer_values / 2, level)
    spread_drifted &= (spread < usual.log_spread) | still_outside & (trimmed > usual.log_spread)

    rate = new.missing_rate
    missing_drifted = _unusual_share(old["missing_rate"], rate, fewer_samples, threshold, level)
    if are_groups:
        mean_drifted &= statistics.count >= _FEWEST_FOR_MEAN
        missing_drifted &= samples >= _FEWEST_FOR_MEAN
        spread_drifted &= statistics.count >= _FEWEST_FOR_SPREAD
        # Among many groups, a rare event is absent from some for the first time.
        events = statistics.count * (new.mean - usual.mean) ** 2 / usual.variance
        spread_drifted &= ~is_stuck | (events > -np.log(level))
    return mean_drifted | spread_drifted | missing_drifted


def _unusual_share(
    old: Moments, new: Floats, fewer_samples: Floats | float, threshold: float, level: float
) -> Flags:
    rate = (old.mean + new) / 2
    is_outside, change = _outside_interval(old, new, rate * (1 - rate) * fewer_samples, level)
    return is_outside & (change > threshold)


def _outside_interval(
    old: Moments, new: Floats, extra_variance: Floats, level: float
) -> tuple[Flags, Floats]:
    """Where `new` is outside Student's prediction interval, and how far it is from the centre.

    With fewer than two old values, nothing is outside.
    """
    count, distance = old.count, np.abs(new - old.mean)
    error = np.sqrt(old.m2 / (count - 1) * (1 + 1 / count) + extra_variance)
    sizes, indices = np.unique(count, return_inverse=True)
    critical = [significance.student_critical_value(level, int(size) - 1) for size in sizes]
    return distance > error * np.take(critical, indices).reshape(count.shape), distance


def _std_without_farthest(new: Statistics) -> Floats:
    """The standard deviation without the one value that is farthest from the mean."""
    farthest, rest = np.maximum(new.max - new.mean, new.mean - new.min), new.count - 1
    variance = (new.var - farthest**2 / rest) * new.count / rest
    return np.asarray(np.sqrt(variance.clip(0)))
