"""Count, mean, variance and extremes, derived from a summary's moments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from zscale.kernels import moments as kernel
from zscale.stats.moments import Floats, Moments

ROUNDING = 4 * 2.0**-52  # a spread this small, relative to the mean, is rounding and not data
SMALLEST_NORMAL = np.finfo(np.float64).smallest_normal  # below it, floats lose digits
SMALLEST_FADED_COUNT = 1e-100  # decay stops here, for a group that gets no more values


@dataclass(frozen=True, slots=True, eq=False)
class Statistics:
    """Arrays shaped as a summary's moments. NaN stands for what is unknown or has no values."""

    count: Floats
    missing: Floats
    mean: Floats
    var: Floats
    min: Floats
    max: Floats

    def __iter__(self) -> Iterator[Floats]:
        return iter((self.count, self.missing, self.mean, self.var, self.min, self.max))

    def select(self, features: Sequence[int]) -> "Statistics":
        """The statistics of the features at these indices, in this order."""
        return Statistics(*(array[:, list(features)] for array in self))

    def pooled_where(self, flags: NDArray[np.bool_]) -> "Statistics":
        """Replace a group's statistics with the pooled ones (row 0) where `flags` is true."""
        return Statistics(*(np.where(flags, array[:1], array) for array in self))

    def of_rows(self, rows: Sequence[int]) -> "Statistics":
        """The statistics of the groups in these rows, in this order."""
        return Statistics(*(array.take(rows, axis=0) for array in self))

    @property
    def std(self) -> Floats:
        return np.sqrt(self.var)

    @classmethod
    def of(cls, moments: Moments, ddof: int) -> "Statistics":
        def nan_where_empty(values: Floats) -> Floats:
            return np.where(moments.count > 0, values, np.nan)

        known = map(
            nan_where_empty, (moments.mean, variance(moments, ddof), moments.min, moments.max)
        )
        return cls(moments.count, moments.missing, *known)


@np.errstate(all="ignore")
def variance(moments: Moments, ddof: int) -> Floats:
    """The variance: exactly 0 for a constant, and NaN where float64 cannot hold it."""
    raw = kernel.variance(moments.state, ddof)
    is_representable = (np.minimum(raw, moments.m2) >= SMALLEST_NORMAL) & np.isfinite(raw)
    # An M2 that underflowed says nothing, but the range still bounds the spread.
    spread = np.where(is_representable, np.sqrt(raw), moments.max - moments.min)
    constant = spread <= ROUNDING * np.abs(moments.mean)
    # If the range is ordinary and M2 still underflowed, the values that differ have decayed away.
    has_weight = moments.count > SMALLEST_FADED_COUNT / 2
    constant |= (
        (np.minimum(raw, moments.m2) < SMALLEST_NORMAL)
        & (raw >= 0)
        & has_weight
        & (spread > 1e-100)
    )
    is_finite = np.isfinite(moments.state[:6]).all(axis=0)
    return np.select([is_finite & constant, is_finite & is_representable], [0, raw], np.nan)
