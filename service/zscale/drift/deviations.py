"""How far new values lie from a fit, as three sums for each feature.

They are the number of values outside the fitted range, the sum of `z**2` with the standardized
value `z` clipped, and the sum of that square's square. A missing value adds nothing to any.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.drift.distances import float32_rounding
from zscale.drift.row_rule import CLIP
from zscale.stats.blocks import vecdot
from zscale.stats.moments import Floats
from zscale.stats.statistics import Statistics

_LANES = 1024  # NumPy is quick only over rows of about this many values
_BLOCK_VALUES = 2**17  # a block and its squares stay in the processor's cache


class ReferenceStats(NamedTuple):
    """The fitted numbers that values are held against."""

    mean: Floats
    per_std: Floats  # 1 / std
    low: Floats
    high: Floats

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, fitted: Statistics, rows: NDArray[np.intp] | int) -> "ReferenceStats":
        std, low, high = np.sqrt(fitted.var[rows]), fitted.min[rows], fitted.max[rows]
        low, high = low - float32_rounding(low, std), high + float32_rounding(high, std)
        return cls(fitted.mean[rows], 1 / std, low, high)


@np.errstate(all="ignore")
def of_table(values: Floats, reference: ReferenceStats) -> Floats:
    """The sums, shaped `[3, features]`, of contiguous rows."""
    rows, width = values.shape
    fold = max(_LANES // width, 1)  # this many rows are laid side by side
    folded = rows - rows % fold
    sums = np.zeros((3, width))
    if folded:
        wide = ReferenceStats(*np.tile(reference, fold))
        by_lane = _of_rows(values[:folded].reshape(-1, fold * width), wide)
        sums += by_lane.reshape(3, fold, width).sum(axis=1)
    if folded < rows:
        sums += _of_rows(values[folded:], reference)
    return sums


def _of_rows(values: Floats, reference: ReferenceStats) -> Floats:
    width = values.shape[1]
    step = min(max(_BLOCK_VALUES // width, 1), 255)  # a block's flags are counted in bytes
    floor, ceiling = np.zeros(width), np.full(width, CLIP**2)  # quicker than scalars
    sums, scratch = np.zeros((3, width)), np.empty((min(step, len(values)), width))
    for start in range(0, len(values), step):
        block = values[start : start + step]
        outside = block < reference.low
        outside |= block > reference.high
        sums[0] += outside.view(np.uint8).sum(axis=0, dtype=np.uint8)
        squares = np.subtract(block, reference.mean, out=scratch[: len(block)])
        squares *= reference.per_std
        np.square(squares, out=squares)
        np.minimum(squares, ceiling, out=squares)
        total = squares.sum(axis=0)
        if np.isnan(total.sum()):
            total = np.fmax(squares, floor, out=squares).sum(axis=0)
        sums[1] += total
        sums[2] += np.einsum("ij,ij->j", squares, squares)
    return sums


@np.errstate(all="ignore")
def of_tensor(
    values: Floats, real_counts: NDArray[np.intp], reference: ReferenceStats
) -> tuple[Floats, Floats]:
    """The sums, shaped `[3, features]`, and those of each sample that `Scatter.of` takes.

    Args:
        values: Contiguous, shaped `[features, samples, values]`, and NaN for padding.
        real_counts: How many values of each feature and sample are not padding.
        yardstick: With one row, or one for each sample.
    """
    mean, per_std, low, high = (array.T[..., None] for array in reference)
    outside = values < low
    outside |= values > high
    scores = values - mean
    scores *= per_std
    counts, total = np.full(values.shape[:2], float(values.shape[2])), scores.sum(axis=-1)
    if np.isnan(total).any():
        scores[np.isnan(scores)] = 0
        counts, total = counts - np.isnan(values).sum(axis=-1), scores.sum(axis=-1)
    of_scores = total, vecdot(scores, scores)
    squares = np.square(scores, out=scores)
    np.minimum(squares, np.full(values.shape[2], CLIP**2), out=squares)  # quicker than a scalar
    of_squares = squares.sum(axis=-1), vecdot(squares, squares)
    sums = [list(map(np.count_nonzero, outside)), *(each.sum(axis=1) for each in of_squares)]
    by_sample = np.broadcast_arrays(*of_scores, *of_squares, counts, real_counts)
    return np.array(sums), np.array(by_sample)
