"""A version's traffic as sums for each period, from which any run of periods can be averaged.

Each array has a column for each feature, and then one for each label bin of the categorical
features, which is treated as a feature of zeros and ones. Groups are pooled after each is
standardized by its own statistics. Sizes count samples, however many values a sample has.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.drift.baseline import LARGE_GROUP, Baseline
from zscale.drift.comparison import Comparison
from zscale.drift.row_rule import CLIP
from zscale.drift.verdict import fitted_sample_statistics
from zscale.stats.moments import Floats

_LARGEST = 1e6  # of a term, so that no wild period spoils the running sums of later ones
_NEAR = 0.5  # standard deviations beyond the fitted range, as on a day that sets a record
_CLEAR_SHIFT = 1.5  # standard deviations of all groups together
_WEEK = 7  # partitions


class Traffic(NamedTuple):
    """Sums over the samples of a period or, from `averages`, means over some periods."""

    samples: Floats
    missing: Floats
    expected_missing: Floats  # for the groups that were served
    refused: Floats  # values that made a transform fail
    invalid: Floats  # values that a transform would have refused
    values: Floats  # the samples that are not missing; all the following are sums over those
    unseen: Floats
    outside: Floats  # the fitted range
    well_outside: Floats  # the same, in a period whose extreme is clearly beyond the range
    far_outside: Floats  # the same, where it is beyond by half the range
    far_values: Floats  # a low estimate of how many values are about as far out as that extreme
    expected_outside: Floats
    shift: Floats  # the standardized value
    square: Floats  # its square
    tail: Floats  # its clipped square, scaled to at most 1
    magnitude: Floats  # the value itself, or its square if it has a sign, over the fitted mean's
    in_small_groups: Floats

    @property
    def size(self) -> Floats:
        """How many samples arrived, whether or not they could be served."""
        return self.samples + self.refused + self.invalid

    @np.errstate(all="ignore")
    def averages(self, first: NDArray[np.intp]) -> "Traffic":
        """For each period, the means from the period `first` up to it. Counts stay totals."""
        running = np.cumsum(self, axis=1)
        earlier = np.where(first[:, None] > 0, running[:, first - 1], 0)
        samples, missing, expected, refused, invalid, values, *sums = running - earlier
        rates = missing / samples, expected / samples
        return Traffic(samples, *rates, refused, invalid, values, *(s / values for s in sums))


class Columns(NamedTuple):
    """What the fit says of each column."""

    feature: NDArray[np.intp]  # the index of the feature that it belongs to
    size: Floats  # in samples
    expected_unseen: Floats
    has_range: NDArray[np.bool_]
    extent: Floats  # the farthest fitted value, in standard deviations
    power: Floats  # that `magnitude` raises values to
    magnitude_noise: Floats  # the variance of one sample's `magnitude`
    weekly_noise: Floats  # the standard deviation of the mean of 7 partitions; 0 if unknown
    partition_variance: Floats  # the share of the variance that lies within partitions


class Timeline:
    """Reduces comparisons against one baseline to the sums that the monitor's rule needs."""

    @np.errstate(all="ignore")
    def __init__(self, baseline: Baseline) -> None:
        self._baseline, self._categorical = baseline, baseline.categorical
        self._fitted = old = fitted_sample_statistics(baseline, slice(None))
        self._scales = baseline.group_scales()
        self._shares = {i: f.bin_shares(f.counts) for i, f in self._categorical.items()}
        self._all_shares = np.concatenate([[], *self._shares.values()])
        self._is_signed = ~(old.min[0] >= 0)
        self._magnitudes = np.where(self._is_signed, old.mean**2 + old.std**2, old.mean)
        self._is_small = (baseline.statistics.count < LARGE_GROUP) & bool(baseline.labels)
        parts = [self._numeric_columns(), *map(self._label_columns, self._shares)]
        self.columns = Columns(*map(np.concatenate, zip(*parts, strict=True)))

    @np.errstate(all="ignore")
    def sums(self, comparison: Comparison) -> Floats:
        """One period's `Traffic`, shaped `[fields, columns]`."""
        table = self._numeric_sums(comparison)
        if self._categorical:
            sums, shares = Traffic(*table), []
            for index, labels in self._categorical.items():
                counts = comparison.label_counts.get(index, labels.counts * 0)
                sums.unseen[index] = sums.values[index] * counts[-1] / counts.sum()
                shares.append(labels.bin_shares(counts))
            sizes = (sums.values - sums.unseen)[self.columns.feature[table.shape[1] :]]
            new = np.concatenate(shares)
            sizes[np.isnan(new)] = 0
            table = np.hstack([table, _label_sums(self._all_shares, new, sizes)])
        return np.where(np.isfinite(table), table, 0)

    def _numeric_sums(self, comparison: Comparison) -> Floats:
        old, rows, new = self._fitted, comparison.rows, comparison.moments
        weights = new.count + new.missing
        per_weight = np.nan_to_num(
            comparison.real_samples / (weights.sum(axis=0) + comparison.invalid)
        )
        outside, clipped_squares, _ = comparison.deviations
        low, high, scales = old.min[rows], old.max[rows], self._scales[rows]
        excursion, variance = np.maximum(low - new.min, new.max - high), new.m2 / new.count
        shift = np.where(scales > 0, (new.mean - old.mean[rows]) / scales, 0)
        square = np.where(scales > 0, shift**2 + variance / scales**2, 1)
        magnitude = np.where(self._is_signed, new.mean**2 + variance, np.abs(new.mean))
        expected = self._magnitudes[rows]
        magnitude = np.where(expected > 0, magnitude / expected, 1)
        shift = np.nan_to_num(shift).clip(-(_LARGEST**0.5), _LARGEST**0.5)
        # New values leave the range of a small group all the time. It takes a clear shift too.
        is_small, zeros = self._is_small[rows], np.zeros_like(weights)
        outside = np.where(is_small & (np.abs(shift) < _CLEAR_SHIFT), 0, outside)
        far_outside = outside * (excursion > (high - low) / 2)
        # What clipping takes off the squares, in units of what it takes off the farthest value's.
        farthest = np.maximum(new.max - old.mean[rows], old.mean[rows] - new.min) / scales
        far_values = (new.count * square - clipped_squares) / (farthest**2 - CLIP**2)
        sizes = np.where(is_small, LARGE_GROUP, old.size[rows])
        by_group = Traffic(
            samples=weights,
            missing=new.missing,
            expected_missing=weights * np.nan_to_num(old.missing_rate[rows]),
            refused=zeros,
            invalid=zeros,
            values=new.count,
            unseen=zeros,
            outside=outside,
            well_outside=outside * (excursion > _NEAR * old.std[rows]),
            far_outside=far_outside,
            far_values=np.where(farthest > CLIP, np.fmin(far_values, far_outside), 0),
            expected_outside=new.count * np.fmin(2 / (sizes + 1), 1),
            shift=new.count * shift,
            square=new.count * np.fmin(square, _LARGEST),
            tail=clipped_squares / CLIP**2,
            magnitude=new.count * np.fmin(magnitude, _LARGEST),
            in_small_groups=new.count * is_small,
        )
        sums = Traffic(*np.sum(by_group, axis=1) * per_weight)
        return np.array(sums._replace(refused=comparison.refused, invalid=comparison.invalid))

    def _numeric_columns(self) -> Columns:
        old, history = self._fitted, self._baseline.partitions
        mean, std, width = old.mean[0], old.std[0], len(self._is_signed)
        extent = np.fmax(np.maximum(old.max[0] - mean, mean - old.min[0]) / std, 2)
        extent[np.isnan(old.max[0])] = 5
        kurtosis = np.maximum(extent**2 / 2, 3)  # a high guess, as the fit does not record it
        ratio = (mean / std) ** 2
        noise = np.where(self._is_signed, (4 * ratio + kurtosis - 1) / (ratio + 1) ** 2, 1 / ratio)
        unseen = np.zeros(width)
        for index, labels in self._categorical.items():
            unseen[index] = labels.expected_unseen(old.size[0, index])
        return Columns(
            np.arange(width),
            np.nan_to_num(old.size[0]),
            unseen,
            ~np.isnan(old.max[0]),
            extent,
            1.0 + self._is_signed,
            noise,
            *_between_partitions(np.zeros((0, width)) if history is None else history.means),
        )

    def _label_columns(self, index: int) -> Columns:
        baseline, shares = self._baseline, self._shares[index]
        std, means = np.sqrt(shares * (1 - shares)), np.zeros((0, len(shares)))
        if baseline.partitions is not None:
            means = (baseline.partitions.label_shares[baseline.features[index]] - shares) / std
        ones = np.ones(len(shares))
        return Columns(
            np.full(len(shares), index),
            ones * self._fitted.size[0, index],
            ones * 0,
            ones > 0,
            np.maximum(shares, 1 - shares) / std,
            ones,
            (1 - shares) / shares,
            *_between_partitions(means),
        )


def _label_sums(old: Floats, new: Floats, size: Floats) -> Floats:
    """The sums of columns that are 1 with the rates `new`, and were fitted with the rates `old`."""
    of_one, of_zero, varies = (1 - old) / old, old / (1 - old), old * (1 - old) > 0
    means = {
        "values": np.ones(len(old)),
        "shift": np.where(varies, (new - old) / np.sqrt(old * (1 - old)), 0),
        "square": np.where(varies, np.fmin(new * of_one + (1 - new) * of_zero, _LARGEST), 1),
        "tail": new * np.fmin(of_one / CLIP**2, 1) + (1 - new) * np.fmin(of_zero / CLIP**2, 1),
        "magnitude": np.where(varies, np.fmin(new / old, _LARGEST), 1),
    }
    return np.array([size * means.get(name, np.zeros(len(old))) for name in Traffic._fields])


def _between_partitions(means: Floats) -> Sequence[Floats]:
    """`weekly_noise` and `partition_variance`, from the standardized means of the partitions."""
    means, width = np.nan_to_num(means, posinf=0, neginf=0), means.shape[1]
    if len(means) <= _WEEK:
        return np.zeros(width), np.ones(width)
    weeks = np.lib.stride_tricks.sliding_window_view(means, _WEEK, axis=0).mean(axis=-1)
    # Each week is part of the fit, and so lies closer to its mean than a new one does.
    factor = (len(means) + _WEEK) / (len(means) - _WEEK)
    return np.sqrt((weeks**2).mean(axis=0) * factor), (1 - (means**2).mean(axis=0)).clip(0)
