"""Count, mean, M2 and extremes: one way to measure a block, and one formula to merge.

Count, mean and M2 are each kept as a sum of two floats, high and low. One float is not enough:
at a mean of 1e9 its rounding alone puts an error of 1e-9 into a merged variance of 1.
"""

from collections import namedtuple
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from zscale.stats.blocks import LANES, Blocks, Lanes, rows_side_by_side

Floats = NDArray[np.float64]

_State = namedtuple("_State", "count count_low mean mean_low m2 m2_low min max missing")

FIELDS = _State._fields
BLOCK_VALUES = 2**18  # a block and its centred copy stay in the processor's cache

_EMPTY = np.array([0, 0, 0, 0, 0, 0, np.inf, -np.inf, 0])
_FEWEST_BLOCK_ROWS = 16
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
        if 0 < len(values) <= _block_rows(values.shape[1]):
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
        ours, theirs = (each.state.reshape(len(FIELDS), -1) for each in (self, other))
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
    """The sum of one or more parts, pairwise, so that each round is one vectorised merge."""
    state = np.stack([part.state for part in parts], axis=1)
    while (half := state.shape[1] // 2) > 0:
        merged = Moments(state[:, :half]) + Moments(state[:, half : 2 * half])
        state = np.concatenate([merged.state, state[:, 2 * half :]], axis=1)
    return Moments(state[:, 0])


class Accumulator:
    """Measures a stream in blocks of fixed size, so that how it was cut changes no bit."""

    def __init__(self, width: int) -> None:
        self._width, self._blocks = width, Blocks(_block_rows(width), width, like_input=True)
        self._parts = [Moments.empty(width)]

    def add(self, values: NDArray[Any], weights: Floats | None = None) -> bool:
        """Take `[rows, width]` values, and weights shaped `[rows, 1]` or as the values.

        A value of weight 0 is left out, whatever it holds: it does not even count as missing.
        True tells that every value is finite, which saves the caller a pass; False tells nothing.
        """
        all_finite = weights is None
        for block, block_weights in self._blocks.cut(values, weights):
            self._parts.append(part := _measure(block, block_weights))
            all_finite &= not part.missing.any() and bool(np.isfinite(part.state).all())
            if len(self._parts) * self._width > 4 * LANES:
                self._parts = [merge_all(self._parts)]
        unmeasured = values[max(len(values) - self._blocks.held, 0) :]
        return all_finite and bool(np.isfinite(unmeasured).all())

    def result(self) -> Moments:
        self._parts += (_measure(*block) for block in self._blocks.rest())
        return merge_all(self._parts)


def _block_rows(width: int) -> int:
    return max(BLOCK_VALUES // max(width, LANES) * rows_side_by_side(width), _FEWEST_BLOCK_ROWS)


@np.errstate(all="ignore")
def _measure(values: NDArray[Any], weights: Floats | None) -> Moments:
    """The corrected two-pass algorithm (Chan, Golub and LeVeque 1983), on one block."""
    np.setbufsize(LANES // 2)  # or NumPy copies what it broadcasts; `errstate` undoes this
    lanes = Lanes(values)
    rows, width = values.shape
    if weights is not None:
        return _measure_weighted(lanes, weights)
    if lanes.padding:
        return _measure_with_gaps(lanes)
    low = lanes.lowest()
    (gaps,) = np.isnan(low).nonzero()
    if len(gaps) > width // 2:
        return _measure_with_gaps(lanes)
    high, count = lanes.highest(), np.full(width, float(rows))
    pivot = _pivot(lanes.sum(lanes.values), count, low, high)
    centred = lanes.floats()
    centred -= lanes.spread(pivot)
    moments = _moments(lanes, centred, centred, pivot, count, low, high, np.zeros(width))
    if len(gaps):  # apart, so that one column of text does not slow the rest
        moments.state[:, gaps] = _measure(values[:, gaps], None).state
    return moments


def _measure_with_gaps(lanes: Lanes) -> Moments:
    """As with a weight of 0 for each NaN and of 1 for the rest, but in far fewer passes."""
    floats = lanes.floats()
    low, high = _extremes(lanes, floats)
    # All ones for a number and all zeros for NaN: a bitwise AND clears gaps without a branch.
    kept = np.negative(np.equal(floats, floats).view(np.int8))
    count = -lanes.total(np.add, kept.sum(0, np.int16))
    bits = floats.view(np.int64)
    bits &= kept
    pivot = _pivot(lanes.sum(floats), count, low, high)
    floats -= lanes.spread(pivot)
    bits &= kept
    return _moments(lanes, floats, floats, pivot, count + 0.0, low, high, lanes.rows - count)


def _measure_weighted(lanes: Lanes, weights: Floats) -> Moments:
    floats, shares = lanes.floats(), lanes.of_weights(weights)
    unused = np.isnan(floats)
    missing = lanes.sum(shares * unused)
    unused |= shares == 0
    shares, floats = np.where(unused, 0.0, shares), np.where(unused, np.nan, floats)
    count = lanes.sum(shares)
    low, high = _extremes(lanes, floats)
    floats[unused] = 0
    pivot = _pivot(lanes.sum(floats * shares), count, low, high)
    floats -= lanes.spread(pivot)
    return _moments(lanes, floats, floats * shares, pivot, count, low, high, missing)


def _extremes(lanes: Lanes, floats: Floats) -> tuple[Floats, Floats]:
    """Of each column's values that are not NaN."""
    low = lanes.total(np.minimum, np.fmin.reduce(floats, initial=np.inf))
    high = lanes.total(np.maximum, np.fmax.reduce(floats, initial=-np.inf))
    return low + 0.0, high + 0.0  # which of 0.0 and -0.0 `fmin` picks depends on the lane


def _pivot(total: Floats, count: Floats, low: Floats, high: Floats) -> Floats:
    """A first mean. Held within the extremes, it is exact for a constant whose sum overflows."""
    return np.where(count > 0, np.fmax(np.fmin(total / count, high), low), 0)


def _moments(
    lanes: Lanes, centred: Floats, weighted: Floats, pivot: Floats, count: Floats, *rest: Floats
) -> Moments:
    """The second pass, over the values less the pivot. `rest` are the fields that follow M2."""
    residual = lanes.sum(weighted)
    shift = np.where(count > 0, residual / count, 0)
    m2 = lanes.total(np.add, np.einsum("ij,ij->j", weighted, centred)) - residual * shift
    zero = np.zeros(len(count))
    return Moments(np.array([count, zero, *_two_sum(pivot, shift), np.maximum(m2, 0), zero, *rest]))


def _two_sum(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The rounded sum and its exact error (Knuth's TwoSum)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _add(high: Floats, low: Floats, addend: Floats) -> tuple[Floats, Floats]:
    total, error = _two_sum(high, addend)
    return _two_sum(total, error + low)
