"""Count, mean, M2 and extremes: measured in blocks of rows, which are then merged.

Count, mean and M2 are each kept as a sum of two floats, high and low. One float is not enough:
at a mean of 1e9 its rounding alone puts an error of 1e-9 into a merged variance of 1.

A column's moments depend only on its own values and weights, bit for bit: not on the columns
beside it, the memory layout or the batch sizes. So no constant that decides where a sum is cut
may depend on the number of columns.
"""

from collections import namedtuple
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from zscale.stats.blocks import Blocks, transposed

Floats = NDArray[np.float64]

_State = namedtuple("_State", "count count_low mean mean_low m2 m2_low min max missing")

FIELDS = _State._fields
BLOCK_ROWS = 2**11
BLOCK_VALUES = 2**17  # measured at once, so that temporary arrays stay in the processor's cache

_EMPTY = np.array([0, 0, 0, 0, 0, 0, np.inf, -np.inf, 0])
_MAX_UNMERGED_BLOCKS = 64
_MERGED_AT_ONCE = 2**11  # keeps a merge's many temporary arrays in the cache


@dataclass(frozen=True, slots=True, eq=False)
class Moments:
    """The moments of an array of features. Axis 0 of `state` holds `FIELDS`."""

    state: Floats

    @classmethod
    def empty(cls, *shape: int) -> Self:
        return cls(np.multiply.outer(_EMPTY, np.ones(shape)))

    @classmethod
    def of(cls, values: NDArray[Any], weights: Floats | None = None) -> "Moments":
        """The moments of each column. See `Accumulator.add` for the arguments."""
        if 0 < len(values) <= BLOCK_ROWS:
            return _measure(values, weights)
        accumulator = Accumulator(values.shape[1])
        accumulator.add(values, weights)
        return accumulator.result()

    @property
    def count(self) -> Floats:
        """The total weight of the values."""
        return self._field("count")

    @property
    def mean(self) -> Floats:
        return self._field("mean")

    @property
    def m2(self) -> Floats:
        """The weighted sum of squared distances from the mean."""
        return self._field("m2")

    @property
    def min(self) -> Floats:
        return self._field("min")

    @property
    def max(self) -> Floats:
        return self._field("max")

    @property
    def missing(self) -> Floats:
        """The total weight of the missing values."""
        return self._field("missing")

    def _field(self, name: str) -> Floats:
        return self.state[FIELDS.index(name), ...]

    def __add__(self, other: "Moments") -> "Moments":
        ours, theirs = (side.state.reshape(len(FIELDS), -1) for side in (self, other))
        merged = np.empty(ours.shape)
        for start in range(0, merged.shape[1], _MERGED_AT_ONCE):
            part = np.s_[:, start : start + _MERGED_AT_ONCE]
            merged[part] = _merge(ours[part], theirs[part])
        return Moments(merged.reshape(self.state.shape))


@np.errstate(all="ignore")  # an overflow shows in the result, and is refused when it is read
def _merge(one: Floats, other: Floats) -> tuple[Floats, ...]:
    """Merge as Chan, Golub and LeVeque (1979) do, moving the heavier side's mean."""
    swap = other[0] > one[0]
    heavy, light = _State(*np.where(swap, other, one)), _State(*np.where(swap, one, other))
    count, count_low = _add(heavy.count, heavy.count_low + light.count_low, light.count)
    distance = (light.mean - heavy.mean) + (light.mean_low - heavy.mean_low)
    step = distance * np.where(count > 0, light.count / count, 0)
    mean = _add(heavy.mean, heavy.mean_low, step)
    within = _add(heavy.m2, heavy.m2_low + light.m2_low, light.m2)
    m2 = _add(*within, step * distance * heavy.count)
    extremes = np.minimum(heavy.min, light.min), np.maximum(heavy.max, light.max)
    return count, count_low, *mean, *m2, *extremes, heavy.missing + light.missing


def merge_all(parts: Sequence[Moments]) -> Moments:
    """Merge one or more parts pairwise, so that each round is one vectorised merge."""
    state = np.stack([part.state for part in parts], axis=1)
    while (half := state.shape[1] // 2) > 0:
        merged = Moments(state[:, :half]) + Moments(state[:, half : 2 * half])
        state = np.concatenate([merged.state, state[:, 2 * half :]], axis=1)
    return Moments(state[:, 0])


class Accumulator:
    """Accumulates the moments of a stream. The result does not depend on the batch sizes."""

    def __init__(self, width: int) -> None:
        self._blocks = Blocks(BLOCK_ROWS, width)
        self._parts = [Moments.empty(width)]

    def add(self, values: NDArray[Any], weights: Floats | None = None) -> bool:
        """Add `[rows, width]` values, and weights shaped `[rows, 1]` or as the values.

        A value of weight 0 is left out, whatever it holds: it does not even count as missing.
        Returns True if every value is known to be finite, which saves the caller a pass.
        """
        all_finite = weights is None
        for block, block_weights in self._blocks.cut(values, weights):
            self._parts.append(part := _measure(block, block_weights))
            all_finite &= not part.missing.any() and bool(np.isfinite(part.state).all())
            if len(self._parts) >= _MAX_UNMERGED_BLOCKS:
                self._parts = [merge_all(self._parts)]
        unmeasured = values[max(len(values) - self._blocks.held, 0) :]
        return all_finite and bool(np.isfinite(unmeasured).all())

    def result(self) -> Moments:
        self._parts += (_measure(*block) for block in self._blocks.rest())
        return merge_all(self._parts)


def _measure(values: NDArray[Any], weights: Floats | None) -> Moments:
    """The moments of one block of rows, computed a few columns at a time."""
    rows, width = values.shape
    state = np.empty((len(FIELDS), width))
    step = BLOCK_VALUES // rows
    for start in range(0, width, step):
        part = np.s_[:, start : start + step]
        column_weights = None
        if weights is not None:
            column_weights = transposed(np.broadcast_to(weights, values.shape)[part], np.float64)
        state[part] = _measure_columns(transposed(values[part], np.float64), column_weights)
    return Moments(state)


@np.errstate(all="ignore")  # an overflow shows in the result
def _measure_columns(columns: Floats, weights: Floats | None) -> _State:
    """The corrected two-pass algorithm (Chan, Golub and LeVeque 1983). Overwrites its arguments.

    Both are shaped `[width, rows]` in C order, so NumPy sums each column pairwise and by itself.
    """
    unused = np.isnan(columns)
    if weights is None:
        missing = unused.sum(axis=1) if unused.any() else np.zeros(len(columns))
        count = columns.shape[1] - missing
    else:
        missing = (weights * unused).sum(axis=1)
        unused |= weights == 0
        columns[unused], weights[unused] = np.nan, 0
        count = weights.sum(axis=1)
    # Adding 0.0 turns -0.0 into 0.0: which of the two a search finds is not defined.
    low = np.fmin.reduce(columns, axis=1, initial=np.inf) + 0.0
    high = np.fmax.reduce(columns, axis=1, initial=-np.inf) + 0.0

    columns[unused] = 0
    total = (columns if weights is None else columns * weights).sum(axis=1)
    # Kept within the extremes, this first mean is exact for a constant, even if its sum overflows.
    pivot = np.where(count > 0, np.fmax(np.fmin(total / count, high), low), 0) + 0.0

    columns -= pivot[:, None]
    columns[unused] = 0
    weighted = columns if weights is None else columns * weights
    residual = weighted.sum(axis=1)
    correction = np.where(count > 0, residual / count, 0)
    mean, mean_low = _two_sum(pivot, correction)
    m2 = np.multiply(weighted, columns, out=columns).sum(axis=1) - residual * correction
    zero = np.zeros(len(columns))
    return _State(count, zero, mean, mean_low, np.maximum(m2, 0), zero, low, high, missing)


def _two_sum(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The rounded sum and its exact error (Knuth's TwoSum)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _add(high: Floats, low: Floats, addend: Floats) -> tuple[Floats, Floats]:
    """Add a float to the two-float number `high + low`."""
    total, error = _two_sum(high, addend)
    return _two_sum(total, error + low)
