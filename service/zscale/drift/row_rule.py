"""The rule of `baseline=rows`: which changes are large, and how likely each is to be chance.

Arrays are shaped `[groups, features]`. A test counts only where its change passes the threshold,
and gives NaN where it lacks what it needs. docs/drift.md has the rule's measured error rates.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.drift import significance
from zscale.drift.distances import float32_rounding
from zscale.stats.moments import Floats, Moments

LEVEL = 0.001  # the significance level of each test; most are conservative, and few apply at once
CLIP = 4.0  # fitted standard deviations; beyond, a value adds no more evidence of a wider spread

_NORMAL_KURTOSIS = 3
_MIN_EXTENT = 2.0  # standard deviations that a fitted distribution is always taken to extend
_UNKNOWN_EXTENT = 5.0  # the same, where its extremes are not known


class SampleStatistics(NamedTuple):
    """Statistics of the fitted or the new data. Sizes are effective sample sizes."""

    size: Floats
    mean: Floats
    std: Floats  # with ddof 0
    min: Floats
    max: Floats
    missing_rate: Floats
    size_with_missing: Floats


@dataclass(frozen=True, slots=True)
class Evidence:
    """Both samples, and what was measured by standardizing the new values with the fit."""

    old: SampleStatistics
    new: SampleStatistics
    out_of_range: Floats
    excess: Floats  # the mean of z**2 - 1, with z clipped; without drift it is 0 or less
    excess_squared: Floats  # the mean of its square
    ks: Floats  # less what the sketches may have added
    wasserstein: Floats  # in fitted standard deviations

    @property
    def size(self) -> Floats:
        """The effective sample size for a difference between the two samples."""
        return significance.effective_size(self.old.size, self.new.size)

    @property
    def degrees_of_freedom(self) -> Floats:
        """Degrees of freedom for t-tests: low for small samples, whose mean may not be normal."""
        return np.minimum(self.size + 3, self.old.size + self.new.size - 2)

    @property
    def shift(self) -> Floats:
        """The change of the mean, in the feature's own unit."""
        shift = self.new.mean - self.old.mean
        is_rounding = (self.old.std == 0) & (np.abs(shift) <= float32_rounding(self.old.mean, 0))
        return np.where(is_rounding, 0, shift)

    @property
    def extent(self) -> Floats:
        """How many standard deviations the fitted distribution may extend from its mean."""
        old, new = self.old, self.new
        farthest = np.maximum(
            np.fmax(old.max, new.max) - old.mean, old.mean - np.fmin(old.min, new.min)
        )
        # A constant just off the mean may be the usual value of a flag, whose other lies far out.
        rare = np.where((new.std == 0) & (self.shift != 0), old.std / np.abs(self.shift), 0)
        minimum = np.where(np.isnan(old.max), np.maximum(rare, _UNKNOWN_EXTENT), _MIN_EXTENT)
        return np.maximum(farthest / old.std, minimum)


class PValues(NamedTuple):
    """P-values corrected for the number of groups. The features are not yet allowed for."""

    by_group: Floats
    by_feature: Floats


@np.errstate(all="ignore")
def p_values_of_drift(evidence: Evidence, threshold: float) -> PValues:
    """For each group and feature, the smallest p-value among the changes that are large."""
    groups = len(evidence.old.mean)
    by_group = _smallest_p_value(_within_groups(evidence, threshold)) * groups
    by_feature = by_group.min(axis=0)
    if groups > 1:
        by_feature = np.minimum(by_feature, _smallest_p_value(_across_groups(evidence, threshold)))
    return PValues(by_group, by_feature)


_Test = tuple[NDArray[np.bool_], Floats]  # where the change is large, and its p-value


def _smallest_p_value(tests: list[_Test]) -> Floats:
    """The smallest p-value among the tests whose change is large, or 1 if there is none."""
    return np.asarray(np.fmin.reduce([np.where(large, p, 1) for large, p in tests], initial=1))


def _within_groups(evidence: Evidence, threshold: float) -> list[_Test]:
    """Test each group for a change of mean, spread, range, distribution or missing rate."""
    old, new = evidence.old, evidence.new
    size, degrees_of_freedom = evidence.size, evidence.degrees_of_freedom
    shift, ratio = np.abs(evidence.shift), new.std / old.std
    wider = ratio > 1 + threshold

    # The larger spread guards both ways: against an outlier that came, and a tail that did not.
    p_mean = significance.student_test(
        shift / np.maximum(old.std, new.std) * np.sqrt(size), degrees_of_freedom
    )
    # A constant may be a rare event that the fit missed: then only the two sizes are evidence.
    p_disjoint = significance.proportion_test(np.zeros(1), old.size, np.ones(1), new.size)
    p_mean = np.where(old.std == 0, np.maximum(p_mean, p_disjoint), p_mean)

    # The fit's kurtosis is unknown, and tests that assume one fail on heavy tails. But clipping
    # can only lower the mean of z**2, and the extremes bound how much of it a tail can hide.
    noise = np.maximum(evidence.excess_squared, _NORMAL_KURTOSIS - 1)
    p_wider = significance.student_test(
        evidence.excess.clip(0) * np.sqrt(size / noise), degrees_of_freedom
    )
    share = evidence.extent**-2
    p_narrower = significance.proportion_test(share, old.size, share * ratio**2, new.size)

    expected = 2 / (old.size + 1)  # a new value is as likely as any to be an extreme
    p_out_of_range = significance.proportion_test(
        expected, old.size, evidence.out_of_range, new.size
    )
    p_out_of_range = np.maximum(
        p_out_of_range, expected ** (evidence.out_of_range * new.size)
    )  # exact for one
    p_missing = significance.proportion_test(
        old.missing_rate, old.size_with_missing, new.missing_rate, new.size_with_missing
    )
    return [
        (shift > threshold * old.std, p_mean),
        (wider, p_wider),
        (ratio < 1 / (1 + threshold), p_narrower),
        (
            evidence.out_of_range > np.maximum(expected, np.where(wider, 0, threshold)),
            p_out_of_range,
        ),
        (
            np.fmax(evidence.ks, evidence.wasserstein) > threshold,
            significance.ks_test(evidence.ks, size),
        ),
        (np.abs(new.missing_rate - old.missing_rate) > threshold, p_missing),
    ]


def _across_groups(evidence: Evidence, threshold: float) -> list[_Test]:
    """Test for changes that no group shows alone, because each has few rows.

    Each group is scaled by the spread of its old and new values together. Its score then has
    mean 0 for any distribution (Pitman 1937), so thousands of them can be added without bias.
    """
    old, new, size, shift = evidence.old, evidence.new, evidence.size, evidence.shift
    total = old.size + new.size
    old_share, new_share = old.size / total, new.size / total
    joint_std = np.hypot(
        np.hypot(old.std * np.sqrt(old_share), new.std * np.sqrt(new_share)),
        shift * np.sqrt(old_share * new_share),
    )
    shifts = shift / joint_std * np.sqrt(1 - 1 / total)
    shift_scores = shifts * np.sqrt(size)
    p_mean = significance.stouffer_test(shift_scores, np.sqrt(size), np.nansum(size, 0))
    scatter = mean_of_groups(shifts**2 - 1 / size, size)

    growth = ((np.hypot(new.std, shift * old_share) / joint_std) ** 2 - 1) / old_share
    variance_ratio = 1 + mean_of_groups(growth, size)
    kurtosis = np.where(
        variance_ratio > 1, _NORMAL_KURTOSIS, mean_of_groups(evidence.extent**2, size)
    )
    growth_scores = growth * np.sqrt(size / (kurtosis - 1))
    # The kurtosis is a guess, so this test rests on the scatter among the groups.
    p_spread = significance.stouffer_test(
        growth_scores, np.sqrt(size), np.isfinite(growth).sum(0) - 1
    )

    missing_change = new.missing_rate - old.missing_rate
    rows = significance.effective_size(old.size_with_missing, new.size_with_missing)
    joint_rate = old.missing_rate + missing_change * rows / old.size_with_missing
    missing_error = np.sqrt(joint_rate * (1 - joint_rate) / rows)
    p_missing = significance.stouffer_test(
        missing_change / missing_error, missing_error * rows, np.nansum(rows, 0)
    )
    return [
        (np.abs(mean_of_groups(shifts, size)) > threshold, p_mean),
        (scatter > threshold**2, significance.chi_squared_test(shift_scores)),
        (np.maximum(variance_ratio, 1 / variance_ratio) > (1 + threshold) ** 2, p_spread),
        (np.abs(mean_of_groups(missing_change, rows)) > threshold, p_missing),
    ]


def mean_of_groups(values: Floats, weights: Floats) -> Floats:
    """The weighted mean along axis 0 of the values that are finite; NaN if none is."""
    moments = Moments.of(np.where(np.isfinite(values), values, np.nan), np.nan_to_num(weights))
    return np.where(moments.count > 0, moments.mean, np.nan)
