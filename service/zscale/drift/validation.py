"""Checks a comparison that comes from a client, before it is added to the stored ones."""

import numpy as np

from zscale.drift.baseline import Baseline
from zscale.drift.comparison import Comparison
from zscale.drift.row_rule import CLIP
from zscale.stats.moments import FIELDS, Floats, Moments

_LARGEST_COUNT = 1e15
_SLACK = 1 + 1e-6  # for rounding
_OVERFLOWS = 1e100  # from values of this size, a sum of squares may really be infinite


@np.errstate(all="ignore")
def check_comparison(comparison: Comparison, baseline: Baseline) -> None:
    """Raise `ValueError` unless comparing some data with this baseline could have given it."""
    rows, moments, scatter = comparison.rows, comparison.moments, comparison.scatter
    count, categorical = moments.count, baseline.categorical
    _require(len(comparison.real_samples) == len(baseline.features), "it has other features")
    is_ordered = (np.diff(rows) > 0).all()
    _require(is_ordered and (rows <= len(baseline.labels)).all(), "it has other groups")
    for index, counts in comparison.label_counts.items():
        is_known = index in categorical and len(counts) == len(categorical[index].counts)
        _require(is_known, "it has other labels")
        _require(counts.sum() <= count[:, index].sum(), "it has more labels than values")

    counts_of_all = [np.array([comparison.n_samples, comparison.n_refused], np.float64)]
    counts_of_all += comparison.real_samples, count, moments.missing, comparison.deviations[0]
    counts_of_all += comparison.invalid, comparison.refused, *comparison.label_counts.values()
    _require(all(map(_are_counts, counts_of_all)), "a count is no whole number in its range")
    cells = (count + moments.missing).sum(axis=0) + comparison.invalid
    samples = comparison.real_samples
    is_counted = (samples <= cells) & ((samples > 0) == (cells > 0))
    _require(is_counted.all(), "its samples and values disagree")
    _require(comparison.n_refused > 0 or not comparison.refused.any(), "its refusals disagree")

    _require(_are_moments(moments), "a mean or a variance does not fit its extremes")
    most = np.multiply.outer([1, CLIP**2, CLIP**4], count) * _SLACK
    is_bounded = (comparison.deviations >= 0) & (comparison.deviations <= most)
    _require(is_bounded.all(), "a sum of deviations does not fit its count")
    if scatter is not None:
        weights = scatter.means.count
        is_valid = (weights >= 0) & (weights <= _LARGEST_COUNT**2) & ~(scatter.sums < 0)
        _require(is_valid.all(), "its scatter has a negative weight or sum")


def _require(condition: bool | np.bool_, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _are_counts(numbers: Floats) -> bool:
    return bool(((numbers >= 0) & (numbers <= _LARGEST_COUNT) & (numbers % 1 == 0)).all())


def _are_moments(moments: Moments) -> bool:
    count, low, high = moments.count, moments.min, moments.max
    size = np.maximum(np.abs(low), np.abs(high))
    count_low, mean_low, m2_low = (
        np.abs(moments.state[FIELDS.index(name)]) for name in ("count_low", "mean_low", "m2_low")
    )
    rounding = size * (_SLACK - 1)
    is_within = (low - rounding <= moments.mean) & (moments.mean <= high + rounding)
    is_within &= (moments.m2 >= 0) & (moments.m2 <= count * (high - low + rounding) ** 2)
    is_within &= (mean_low <= rounding) & (m2_low <= moments.m2)
    has_values = (low <= high) & np.isfinite(size) & (is_within | (size > _OVERFLOWS))
    is_empty = (moments.state[:-1] == Moments.empty(*count.shape).state[:-1]).all(axis=0)
    return bool(np.where(count > 0, has_values & (count_low == 0), is_empty).all())
