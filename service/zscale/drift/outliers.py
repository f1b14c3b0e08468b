"""Which partitions of a version are outliers among the others.

Drift takes the stored partitions to be healthy. Here several may be bad, so what is usual is
estimated with medians and quantiles. An outlier passes three tests: it is far outside the scatter
of the partitions, sampling error cannot explain it, and the difference is large enough to matter.
"""

import math

import numpy as np
from numpy.typing import NDArray

from zscale.drift.partition_rule import FEWEST_PARTITIONS
from zscale.stats.moments import Floats
from zscale.stats.statistics import ROUNDING, Statistics

Flags = NDArray[np.bool_]

_SURPRISE = math.log(2e6)  # the negative logarithm of a chance that counts as none
_SMALLEST_CHANGE = 0.1  # in standard deviations, as a logarithm, or as a rate
_GROSS_CHANGE = 10  # in standard deviations, or as a ratio of them


@np.errstate(all="ignore")
def outlying_measures(partitions: Statistics) -> dict[str, Flags]:
    """Flags by measure. They are shaped `[partitions, features]`, as the statistics are."""
    count, width = partitions.count, partitions.max - partitions.min
    varies = partitions.var > 0

    def usual(values: Floats) -> Floats:
        """The median of the partitions that vary, since a rare feature is constant in most."""
        return np.nan_to_num(_quantile(np.where(varies, values, np.nan), 0.5))

    variance = usual(partitions.var)
    std = np.sqrt(variance)
    # One value from a heavy tail can move a healthy partition's mean and variance a long way.
    trimmed_mean, trimmed_var = _without_extremes(partitions)

    shift = _distance_from_median(partitions.mean)
    mean = shift > _sampling_bound(variance, usual(width), count)
    mean &= shift > ROUNDING * np.abs(partitions.mean)
    for distance in (shift, _distance_from_median(trimmed_mean)):
        mean &= _is_far(distance, _SMALLEST_CHANGE * std, _GROSS_CHANGE * std)

    # A variance is about as steady as a Poisson count of the values that it rests on. Those are
    # half the values of a symmetric feature, but only the ones of a rare 0/1 feature.
    nearer_end = np.minimum(partitions.mean - partitions.min, partitions.max - partitions.mean)
    ratio = partitions.var / variance
    deviance = 1 - ratio + np.where(varies, ratio * np.log(ratio), 0)
    spread = (count - 1) * usual(nearer_end / width) * deviance > _SURPRISE
    log_ratio, gross = np.abs(np.log(ratio)) / 2, math.log(_GROSS_CHANGE)
    trimmed_log_ratio = np.abs(np.log(trimmed_var / usual(trimmed_var))) / 2
    spread &= _is_gross(log_ratio, gross) | (
        _is_far(log_ratio, _SMALLEST_CHANGE, gross)
        & _is_far(trimmed_log_ratio, _SMALLEST_CHANGE, gross)
    )

    cells = count + partitions.missing
    rates = partitions.missing / cells
    change, rate = _distance_from_median(rates), _quantile(rates, 0.5)
    missing = _is_far(change, _SMALLEST_CHANGE, 0.5)
    missing &= change > _sampling_bound(rate * (1 - rate), 1, cells)
    return {"mean": mean, "spread": spread, "missing_rate": missing}


def _without_extremes(partitions: Statistics) -> tuple[Floats, Floats]:
    """The mean and variance without each partition's minimum and maximum, if enough remains."""
    count, mean, var = partitions.count, partitions.mean, partitions.var
    low, high = partitions.min - mean, partitions.max - mean
    shift = -(low + high) / (count - 2)
    rest = (count * var - low**2 - high**2) / (count - 2) - shift**2
    return np.where(count > 3, mean + shift, mean), np.where(count > 3, rest.clip(0), var)


def _is_far(distances: Floats, smallest: Floats | float, gross: Floats | float) -> Flags:
    """Whether each distance is far beyond those of the other partitions.

    What more than a fifth of the partitions do, such as weekends, is usual, unless it is gross.
    """
    return _exceeds(distances, 5 * _quantile(distances, 0.8), smallest) | _is_gross(
        distances, gross
    )


def _is_gross(distances: Floats, gross: Floats | float) -> Flags:
    return _exceeds(distances, 20 * _quantile(distances, 0.5), gross)


def _exceeds(distances: Floats, scatter: Floats, floor: Floats | float) -> Flags:
    has_enough = (~np.isnan(distances)).sum(axis=0) >= FEWEST_PARTITIONS
    return np.asarray((distances > np.maximum(scatter, floor)) & has_enough)


def _sampling_bound(variance: Floats, width: Floats | float, count: Floats) -> Floats:
    """How far chance can move a mean. Bernstein's inequality holds for rare values too."""
    return np.asarray(
        np.sqrt(2 * variance * _SURPRISE / count) + 2 * width * _SURPRISE / (3 * count)
    )


def _distance_from_median(values: Floats) -> Floats:
    return np.asarray(np.abs(values - _quantile(values, 0.5)))


def _quantile(values: Floats, fraction: float) -> Floats:
    """For each feature, the value at this rank among those that are not NaN; NaN if none is."""
    ranks = np.ceil(fraction * (~np.isnan(values)).sum(axis=0)).astype(np.intp) - 1
    return np.asarray(np.take_along_axis(np.sort(values, axis=0), ranks[None], axis=0)[0])
