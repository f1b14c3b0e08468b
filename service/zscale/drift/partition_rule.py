"""The rule of `baseline=partitions`: whether new data could be one more of the partitions.

A day of a time series is no random sample of a month, so its rows cannot be held against the
month's rows. Its mean, spread and missing rate can be held against those of the other days.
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
    """The features whose mean, spread or missing rate is both unusual and changed by much.

    `new` pools all the new data, which had `samples` samples of each feature.
    """
    old, level = history.statistics, LEVEL / len(fitted_std)
    old_rates, new_rate = (each.missing / (each.count + each.missing) for each in (old, new))
    # Data that is smaller than the partitions varies more by chance: by this much, for a mean of
    # values with variance 1.
    old_sizes = np.where(old.count > 0, history.n_samples[:, None] * (1 - old_rates), np.nan)
    fewer_values = np.fmax(1 / (samples * (1 - new_rate)) - _mean(1 / old_sizes), 0)
    fewer_samples = np.fmax(1 / samples - np.mean(1 / history.n_samples), 0)

    moved, shift = _outside_interval(old.mean, new.mean, _mean(old.var) * fewer_values, level)
    rounding = np.where(fitted_std == 0, float32_rounding(new.mean, 0), 0)
    moved &= shift > np.maximum(threshold * fitted_std, rounding)

    # A constant has no logarithm of its spread. It is news only if no partition was constant, and
    # only if it has enough values to vary.
    old_spreads = np.log(np.where(old.var > 0, old.std, np.nan))
    may_be_constant = ((old.var == 0) & (old_sizes > 1)).any(axis=0) | (new.count < 2)
    new_spread = np.log(np.where((new.var == 0) & may_be_constant, np.nan, new.std))
    spread, log_ratio = _outside_interval(old_spreads, new_spread, fewer_values / 2, level)
    spread &= log_ratio > np.log1p(threshold)
    # With heavy tails, one value widens some feature on most days. A wider spread must outlast it.
    trimmed = np.log(_std_without_farthest(new))
    still_outside, _ = _outside_interval(old_spreads, trimmed, fewer_values / 2, level)
    centre = _mean(old_spreads)
    spread &= (new_spread < centre) | still_outside & (trimmed > centre)

    rate = (_mean(old_rates) + new_rate) / 2
    gaps, change = _outside_interval(old_rates, new_rate, rate * (1 - rate) * fewer_samples, level)
    gaps &= change > threshold
    return moved | spread | gaps


def _outside_interval(
    old: Floats, new: Floats, extra_variance: Floats, level: float
) -> tuple[Flags, Floats]:
    """Where `new` is outside Student's prediction interval, and how far it is from the centre.

    Only the values of `old` that are not NaN count. With fewer than two, nothing is outside.
    """
    moments = Moments.of(old)
    count, distance = moments.count, np.abs(new - moments.mean)
    error = np.sqrt(moments.m2 / (count - 1) * (1 + 1 / count) + extra_variance)
    critical = [significance.student_critical_value(level, int(each) - 1) for each in count]
    return distance > error * critical, distance


def _std_without_farthest(new: Statistics) -> Floats:
    """The standard deviation without the one value that is farthest from the mean."""
    farthest, rest = np.maximum(new.max - new.mean, new.mean - new.min), new.count - 1
    variance = (new.var - farthest**2 / rest) * new.count / rest
    return np.asarray(np.sqrt(variance.clip(0)))


def _mean(by_partition: Floats) -> Floats:
    """The mean of the partitions that have a value; 0 if none has."""
    return Moments.of(by_partition).mean
