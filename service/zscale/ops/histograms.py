"""Histograms of what a scaler was fitted on, read from its quantile sketches."""

import math
from typing import Any

import numpy as np

from zscale.errors import InvalidOption, Notice, listed, quoted
from zscale.options import HistogramOptions
from zscale.scaler.fitted import FittedScaler
from zscale.schema.names import find_names
from zscale.stats.moments import Floats
from zscale.steps.pre_transforms import PreTransform

MOST_BINS = 1_000_000  # in one answer

_NO_SKETCH = Notice(
    "no_sketch",
    "A feature without a sketch has no histogram. Fit with 'quantiles' to keep them all.",
)


def histograms(fitted: FittedScaler, options: HistogramOptions) -> dict[str, Any]:
    """`fitted` must have been loaded with its sketches, if it has any."""
    names = fitted.features
    indices = range(len(names)) if options.features is None else _indices(options.features, fitted)
    if len(indices) * options.bins > MOST_BINS:
        raise InvalidOption(
            f"{len(indices):,} features with {options.bins:,} bins each are more than "
            f"{MOST_BINS:,} bins. Name fewer 'features', or lower 'bins'."
        )
    row, ranges = _row(options.group, fitted), _ranges(options.ranges or {}, fitted)
    sketches = (
        fitted.complete_summary().sketches if fitted.summary and any(fitted.sketched) else None
    )
    if sketches is None:
        return {"features": {names[index]: None for index in indices}, "warnings": [_NO_SKETCH]}
    lows, highs = fitted.statistics.min[row], fitted.statistics.max[row]

    def histogram(index: int) -> dict[str, Any] | None:
        sketch, extremes = sketches[row][index], np.array([lows[index], highs[index]])
        if sketch is None or not sketch.count:
            return None
        if options.standardized:
            extremes = np.sort(_standardized(extremes, fitted, row, index))
        edges = _edges(options.bins, *ranges.get(index, extremes))
        if options.standardized:
            values, weights = sketch.points()
            counts, _ = np.histogram(
                _standardized(values, fitted, row, index), edges, weights=weights
            )
        else:
            counts = sketch.histogram(edges)
        return {"edges": edges, "counts": counts, "exact": sketch.exact}

    warnings = [] if all(sketches[row][index] for index in indices) else [_NO_SKETCH]
    return {"features": {names[index]: histogram(index) for index in indices}, "warnings": warnings}


@np.errstate(all="ignore")
def _standardized(values: Floats, fitted: FittedScaler, row: int, index: int) -> Floats:
    """The results for one feature's summarized values, which are pre-transformed already."""
    [chain] = fitted.parameters.select([index]).chains()
    column, groups = values[:, None].copy(), np.full(len(values), row)
    for step in chain.steps:
        if not isinstance(step, PreTransform):
            column = step.for_samples(groups).forward(column, column)
    if not np.isfinite(np.ptp(column)):
        raise InvalidOption(
            f"The standardized values of {quoted(fitted.features[index])} overflow float64. "
            "Leave 'standardized' out."
        )
    return column[:, 0]


def _edges(bins: int, low: float, high: float) -> Floats:
    """A range of a few floats has room for fewer bins, and a single value for one of no width."""
    return np.unique(np.linspace(low, high, bins + 1)) if low < high else np.array([low, high])


def _indices(names: list[str], fitted: FittedScaler, option: str = "features") -> list[int]:
    return find_names(option, names, fitted.features, "fitted features")


def _row(group: str | None, fitted: FittedScaler) -> int:
    if group is None:
        return 0
    if (label := fitted.group_labels.indexes(1)[0].resolve(group)) not in fitted.labels:
        raise InvalidOption(
            f"The group {quoted(group)} has no statistics of its own; the fitted groups are "
            f"{listed(fitted.labels)}. Leave 'group' out for all rows."
        )
    return 1 + fitted.labels.index(label)


def _ranges(by_name: dict[str, list[float]], fitted: FittedScaler) -> dict[int, list[float]]:
    for name, (low, high) in by_name.items():
        if not 0 <= high - low < math.inf:
            raise InvalidOption(
                f"The range of {quoted(name)} is {quoted([low, high])}. It should be [low, high], "
                "with low not above high, and a width that float64 can hold."
            )
    return dict(zip(_indices(list(by_name), fitted, "ranges"), by_name.values(), strict=True))
