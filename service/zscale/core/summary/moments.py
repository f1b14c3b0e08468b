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

from zscale.core.summary.blocks import Blocks

Floats = NDArray[np.float64]

_State = namedtuple("_State", "count count_low mean mean_low m2 m2_low min max missing")

FIELDS = _State._fields
BLOCK_VALUES = 2**18  # a block and its centred copy stay in the processor's cache

_EMPTY = np.array([0, 0, 0, 0, 0, 0, np.inf, -np.inf, 0])
_LANES = 1024  # NumPy reduces quickly only over rows of about this many values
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
        self._width, self._blocks = width, Blocks(_block_rows(width), width)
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
            if len(self._parts) * self._width > 4 * _LANES:
                self._parts = [merge_all(self._parts)]
        unmeasured = values[max(len(values) - self._blocks.held, 0) :]
        return all_finite and bool(np.isfinite(unmeasured).all())

    def result(self) -> Moments:
        self._parts += (_measure(*block) for block in self._blocks.rest())
        return merge_all(self._parts)


def _block_rows(width: int) -> int:
    return max(BLOCK_VALUES // max(width, _LANES) * _rows_per_lane(width), _FEWEST_BLOCK_ROWS)


def _rows_per_lane(width: int) -> int:
    """How many rows are laid side by side to fill the lanes."""
    return max(_LANES // max(width, 1), 1)


@np.errstate(all="ignore")
def _measure(values: NDArray[Any], weights: Floats | None) -> Moments:
    """The corrected two-pass algorithm (Chan, Golub and LeVeque 1983), on one block."""
    np.setbufsize(_LANES // 2)  # or NumPy copies what it broadcasts; `errstate` undoes this
    rows, width = values.shape
    fold = _rows_per_lane(width)
    if rows % fold and rows < _LANES:
        fold = 1
    values = np.ascontiguousarray(values, np.float64)
    if padding := -rows % fold:  # rows of weight 0 complete the last lanes
        weights = np.pad(np.ones((rows, 1)) if weights is None else weights, ((0, padding), (0, 0)))
        values = np.pad(values, ((0, padding), (0, 0)))
    lanes = values.reshape(-1, fold * width)

    def total(ufunc: np.ufunc, by_lane: Floats) -> Floats:
        return by_lane if fold == 1 else ufunc.reduce(by_lane.reshape(fold, width))

    low = total(np.minimum, lanes.min(0)) if weights is None else np.full(width, np.nan)
    gaps = np.flatnonzero(np.isnan(low))
    if are_few := len(gaps) <= width // 2:
        high = total(np.maximum, lanes.max(0))
        count, missing, shares = np.full(width, float(rows)), np.zeros(width), None
    else:
        shares = np.broadcast_to(1.0 if weights is None else weights, values.shape).reshape(
            lanes.shape
        )
        unused = np.isnan(lanes)
        missing = total(np.add, (shares * unused).sum(0))
        unused |= shares == 0
        shares, lanes = np.where(unused, 0.0, shares), np.where(unused, np.nan, lanes)
        count = total(np.add, shares.sum(0))
        low = total(np.minimum, np.fmin.reduce(lanes, initial=np.inf))
        high = total(np.maximum, np.fmax.reduce(lanes, initial=-np.inf))
        lanes[unused] = 0

    # Held within the extremes, the pivot is exact for a constant, even if its sum overflows.
    pivot = total(np.add, (lanes if shares is None else lanes * shares).sum(0)) / count
    pivot = np.where(count > 0, np.fmax(np.fmin(pivot, high), low), 0)
    centred = lanes - (pivot if fold == 1 else pivot[None].repeat(fold, 0).ravel())
    weighted = centred if shares is None else centred * shares
    residual = total(np.add, weighted.sum(0))
    shift = np.where(count > 0, residual / count, 0)
    m2 = total(np.add, np.einsum("ij,ij->j", weighted, centred)) - residual * shift
    zero = np.zeros(width)
    mean = _two_sum(pivot, shift)
    state = np.array([count, zero, *mean, np.maximum(m2, 0), zero, low, high, missing])
    if are_few and len(gaps):  # apart, so that one column of text does not slow the rest
        state[:, gaps] = _measure(values[:, gaps], None).state
    return Moments(state)


def _two_sum(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The rounded sum and its exact error (Knuth's TwoSum)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _add(high: Floats, low: Floats, addend: Floats) -> tuple[Floats, Floats]:
    total, error = _two_sum(high, addend)
    return _two_sum(total, error + low)
