"""Histograms of what a scaler was fitted on, read from its quantile sketches."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidOption, Notice, listed, quoted
from zscale.io.array_batch import FLOAT64
from zscale.options import HistogramOptions
from zscale.scaler.fitted import FittedScaler
from zscale.schema.groups import POOLED
from zscale.schema.names import find_names
from zscale.stats.moments import Floats
from zscale.stats.summary import Sketches
from zscale.steps import Chain
from zscale.steps.apply import apply
from zscale.steps.pre_transforms import PreTransform

MOST_BINS = 1_000_000  # in one answer

_Points = tuple[Floats, NDArray[np.int64]]  # values, and how many each stands for
_GRID_STEPS = 1000
_ROUNDING = 1e-9  # of a sum of weighted counts

_NO_SKETCH = Notice(
    "no_sketch",
    "A feature without a sketch has no histogram. Fit with 'quantiles' to keep them all.",
)


def histograms(
    fitted: FittedScaler, options: HistogramOptions, *, coarse: bool = False
) -> dict[str, Any]:
    """`fitted` must have been loaded with its sketches, if it has any.

    With `coarse`, the counts are not so fine that narrow bins could locate a fitted value.
    """
    names = fitted.features
    indices = range(len(names)) if options.features is None else _indices(options.features, fitted)
    if len(indices) * options.bins > MOST_BINS:
        raise InvalidOption(
            f"{len(indices):,} features with {options.bins:,} bins each are more than "
            f"{MOST_BINS:,} bins. Name fewer 'features', or lower 'bins'."
        )
    row, ranges = _row(options.group, fitted), _ranges(options.ranges or {}, fitted)
    has_sketches = fitted.summary is not None and any(fitted.sketched)
    sketches = fitted.complete_summary().sketches if has_sketches else None
    found: dict[str, dict[str, Any] | None] = {}
    results = {}
    for index in indices:
        values = _Results(fitted, row, index) if options.standardized else None
        sketch = None if sketches is None else sketches[row if fitted.labels else 0][index]
        extremes = _extremes(fitted, row, index) if values is None else values.extremes
        found[names[index]] = None
        if values is not None:
            results[names[index]] = None if names[index] in fitted.categories else values.overview()
        if sketches is not None and sketch is not None and sketch.count:
            edges = _edges(options.bins, *ranges.get(index, extremes))
            cuts = _on_grid(edges, *extremes) if coarse else edges
            counts = values.counts(sketches, cuts) if values else {"counts": sketch.histogram(cuts)}
            is_exact = sketch.exact and np.array_equal(cuts, edges)
            found[names[index]] = {"edges": edges, **counts, "exact": is_exact}
    is_complete = sketches is not None and all(sketches[0][index] for index in indices)
    answer = {"features": found, "warnings": [] if is_complete else [_NO_SKETCH]}
    return answer | {"results": results} if options.standardized else answer


def _extremes(fitted: FittedScaler, row: int, index: int) -> Floats:
    known, at = fitted.statistics, (row if fitted.labels else 0, index)
    return np.array([known.min[at], known.max[at]])


class _Results:
    """What a transform gives for one feature's fitted values, each scaled as its own group is."""

    def __init__(self, fitted: FittedScaler, row: int, index: int) -> None:
        """`row` is that of one group, or `POOLED` for all the data."""
        self._name, self._index = fitted.features[index], index
        parameters = fitted.parameters.select([index])
        if fitted.has_empty_statistics and fitted.recipe.unseen_group == "pooled":
            parameters = parameters.with_empty_groups_pooled()
        [chain] = parameters.chains()
        # A summary holds values that are pre-transformed already.
        steps = [step for step in chain.steps if not isinstance(step, PreTransform)]
        self._chains = [Chain(chain.features, steps)]

        known = fitted.statistics
        self._all_groups = row == POOLED and bool(fitted.labels)
        self._rows = np.arange(len(known.count)) if self._all_groups else np.array([row])
        # A group that has only its own gamma or beta shares the statistics of all rows.
        self._summary_rows = self._rows if fitted.labels else np.array([POOLED])
        count, missing, low, high = (
            array[self._summary_rows, index]
            for array in (known.count, known.missing, known.min, known.max)
        )
        if self._all_groups:  # the pooled row then stands for the rows that had no group
            for array in (count, missing):
                rest = array[POOLED] - array[1:].sum()
                array[POOLED] = rest if rest > _ROUNDING * array[POOLED] else 0
        self._count = count
        fills = self._standardized(np.full(len(count), np.nan), self._rows)
        is_filled = (missing > 0) & ~np.isnan(fills)
        self._fills, self._filled = fills[is_filled], missing[is_filled]
        ends = [self._standardized(end[count > 0], self._rows[count > 0]) for end in (low, high)]
        ends = [end for end in np.concatenate([*ends, self._fills]).tolist() if not math.isnan(end)]
        self.extremes = np.array([min(ends, default=np.nan), max(ends, default=np.nan)])
        if ends and not math.isfinite(max(ends) - min(ends)):
            raise InvalidOption(
                f"The standardized values of {quoted(self._name)} overflow float64. "
                "Leave 'standardized' out."
            )

    def overview(self) -> dict[str, float] | None:
        """The extremes, and the share of the results that come from `fill`."""
        low, high = self.extremes.tolist()
        if math.isnan(low):
            return None
        filled = float(self._filled.sum())
        return {"min": low, "max": high, "filled": filled / (filled + float(self._count.sum()))}

    def counts(self, sketches: Sequence[Sketches], edges: Floats) -> dict[str, NDArray[np.int64]]:
        """By bin, how many results come from values, and how many from `fill`."""
        of_rows = (sketches[row][self._index] for row in self._summary_rows.tolist())
        points = [sketch.points() for sketch in of_rows if sketch is not None]
        if self._all_groups:
            points[POOLED] = _without(points[POOLED], points[1:], round(self._count[POOLED]))
        values, weights = map(np.concatenate, zip(*points, strict=True))
        rows = self._rows.repeat([len(of_row) for of_row, _ in points])
        results = self._standardized(values, rows).clip(*self.extremes)
        filled = self._filled.round().astype(np.int64)
        return {
            "counts": np.histogram(results, edges, weights=weights)[0],
            "filled": np.histogram(self._fills, edges, weights=filled)[0],
        }

    def _standardized(self, values: Floats, rows: NDArray[np.intp]) -> Floats:
        if not len(values):
            return values
        return apply(self._chains, "forward", values[:, None], rows, FLOAT64).values[:, 0]


def _without(whole: _Points, parts: Sequence[_Points], remaining: int) -> _Points:
    """The points that are left of a sketch when its parts are taken out, by their ranks."""
    values = np.concatenate([whole[0], *(part[0] for part in parts)])
    weights = np.concatenate([whole[1], *(-part[1] for part in parts)])
    distinct, positions = np.unique(values, return_inverse=True)
    ranks = np.bincount(positions, weights).cumsum().clip(0, remaining).astype(np.int64)
    return distinct, np.diff(np.maximum.accumulate(ranks), prepend=0)


def _edges(bins: int, low: float, high: float) -> Floats:
    """A range of a few floats has room for fewer bins, and a single value for one of no width."""
    return np.unique(np.linspace(low, high, bins + 1)) if low < high else np.array([low, high])


def _on_grid(edges: Floats, low: float, high: float) -> Floats:
    """Move the edges between the extremes to the nearest thousandth of that range."""
    if not low < high:
        return edges
    steps = (edges.clip(low, high) - low) / (high - low) * _GRID_STEPS
    is_on_grid = np.isclose(steps, steps.round(), rtol=0, atol=1e-9)
    moved = np.where(is_on_grid, edges, low + steps.round() * ((high - low) / _GRID_STEPS))
    return np.maximum.accumulate(moved)


def _indices(names: list[str], fitted: FittedScaler, option: str = "features") -> list[int]:
    return find_names(option, names, fitted.features, "fitted features")


def _row(group: str | None, fitted: FittedScaler) -> int:
    if group is None:
        return POOLED
    label = fitted.group_labels.indexes(1)[0].resolve(group)
    if label is None or label not in fitted.label_rows:
        raise InvalidOption(
            f"The group {quoted(group)} has no statistics of its own; the fitted groups are "
            f"{listed(fitted.labels)}. Leave 'group' out for all rows."
        )
    return fitted.label_rows[label]


def _ranges(by_name: dict[str, list[float]], fitted: FittedScaler) -> dict[int, list[float]]:
    for name, (low, high) in by_name.items():
        if not 0 <= high - low < math.inf:
            raise InvalidOption(
                f"The range of {quoted(name)} is {quoted([low, high])}. It should be [low, high], "
                "with low not above high, and a width that float64 can hold."
            )
    return dict(zip(_indices(list(by_name), fitted, "ranges"), by_name.values(), strict=True))
