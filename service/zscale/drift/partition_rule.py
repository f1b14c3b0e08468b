"""The rule of `baseline=partitions`: whether new data could be one more of the partitions.

A day of a time series is no random sample of a month, so its rows cannot be compared with the
month's rows. Its mean, spread and missing rate can be compared with those of the other days.
"""

import numpy as np
from numpy.typing import NDArray

from zscale.drift import significance
from zscale.drift.baseline import PartitionHistory
from zscale.drift.distances import float32_rounding
from zscale.drift.row_rule import LEVEL
from zscale.stats.moments import Floats, Moments
from zscale.stats.statistics import Statistics

FEWEST_PARTITIONS = 8

Flags = NDArray[np.bool_]


@np.errstate(all="ignore")
def drifted_features(
    history: PartitionHistory,
    new: Statistics,
    samples: Floats,
    fitted_std: Floats,
    threshold: float,
) -> Flags:
    """Flag features whose mean, spread or missing rate changed unusually and by over `threshold`.

    `new` pools all the new data, which had `samples` samples of each feature.
    """
    old, level = history.statistics, LEVEL / len(fitted_std)
    old_rates, new_rate = (side.missing / (side.count + side.missing) for side in (old, new))
    # Data that is smaller than the partitions varies more by chance: by this much, for a mean of
    # values with variance 1.
    old_sizes = np.where(old.count > 0, history.n_samples[:, None] * (1 - old_rates), np.nan)
    fewer_values = np.fmax(1 / (samples * (1 - new_rate)) - _mean(1 / old_sizes), 0)
    fewer_samples = np.fmax(1 / samples - np.mean(1 / history.n_samples), 0)

    mean_drifted, shift = _outside_interval(
        old.mean, new.mean, _mean(old.var) * fewer_values, level
    )
    rounding = np.where(fitted_std == 0, float32_rounding(new.mean, 0), 0)
    mean_drifted &= shift > np.maximum(threshold * fitted_std, rounding)

    # A constant has no logarithm of its spread. It is drift only if no partition was constant, and
    # only if it has enough values to vary.
    old_spreads = np.log(np.where(old.var > 0, old.std, np.nan))
    may_be_constant = ((old.var == 0) & (old_sizes > 1)).any(axis=0) | (new.count < 2)
    new_spread = np.log(np.where((new.var == 0) & may_be_constant, np.nan, new.std))
    spread_drifted, log_ratio = _outside_interval(old_spreads, new_spread, fewer_values / 2, level)
    spread_drifted &= log_ratio > np.log1p(threshold)
    # With heavy tails, one value widens some feature on most days. A wider spread must remain
    # without that value.
    trimmed = np.log(_std_without_farthest(new))
    still_outside, _ = _outside_interval(old_spreads, trimmed, fewer_values / 2, level)
    centre = _mean(old_spreads)
    spread_drifted &= (new_spread < centre) | still_outside & (trimmed > centre)

    rate = (_mean(old_rates) + new_rate) / 2
    missing_drifted, change = _outside_interval(
        old_rates, new_rate, rate * (1 - rate) * fewer_samples, level
    )
    missing_drifted &= change > threshold
    return mean_drifted | spread_drifted | missing_drifted


def _outside_interval(
    old: Floats, new: Floats, extra_variance: Floats, level: float
) -> tuple[Flags, Floats]:
    """Where `new` is outside Student's prediction interval, and how far it is from the centre.

    Only the values of `old` that are not NaN count. With fewer than two, nothing is outside.
    """
    moments = Moments.of(old)
    count, distance = moments.count, np.abs(new - moments.mean)
    error = np.sqrt(moments.m2 / (count - 1) * (1 + 1 / count) + extra_variance)
    critical = [significance.student_critical_value(level, int(size) - 1) for size in count]
    return distance > error * critical, distance


def _std_without_farthest(new: Statistics) -> Floats:
    """The standard deviation without the one value that is farthest from the mean."""
    farthest, rest = np.maximum(new.max - new.mean, new.mean - new.min), new.count - 1
    variance = (new.var - farthest**2 / rest) * new.count / rest
    return np.asarray(np.sqrt(variance.clip(0)))


def _mean(by_partition: Floats) -> Floats:
    """The mean of the partitions that have a value; 0 if none has."""
    return Moments.of(by_partition).mean
