"""The statistics that people know, worked out from a summary's moments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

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
        """These features, in this order."""
        return Statistics(*(array[:, list(features)] for array in self))

    def pooled_where(self, flags: NDArray[np.bool_]) -> "Statistics":
        """Where flagged, the statistics of all rows stand in for a group's own."""
        return Statistics(*(np.where(flags, array[:1], array) for array in self))

    def of_rows(self, rows: Sequence[int]) -> "Statistics":
        return Statistics(*(array.take(rows, axis=0) for array in self))

    @property
    def std(self) -> Floats:
        return np.sqrt(self.var)

    @classmethod
    def of(cls, moments: Moments, ddof: int) -> "Statistics":
        def where_filled(values: Floats) -> Floats:
            return np.where(moments.count > 0, values, np.nan)

        known = map(where_filled, (moments.mean, variance(moments, ddof), moments.min, moments.max))
        return cls(moments.count, moments.missing, *known)


@np.errstate(all="ignore")
def variance(moments: Moments, ddof: int) -> Floats:
    """The variance: exactly 0 for a constant, and NaN where float64 cannot hold it."""
    raw = moments.m2 / (moments.count - ddof)
    held = (np.minimum(raw, moments.m2) >= SMALLEST_NORMAL) & np.isfinite(raw)
    # An M2 that underflowed says nothing, but the range still bounds the spread.
    spread = np.where(held, np.sqrt(raw), moments.max - moments.min)
    constant = spread <= ROUNDING * np.abs(moments.mean)
    # If the range is ordinary and M2 still underflowed, the values that differ have faded away.
    is_weighty = moments.count > SMALLEST_FADED_COUNT / 2
    constant |= (
        (np.minimum(raw, moments.m2) < SMALLEST_NORMAL)
        & (raw >= 0)
        & is_weighty
        & (spread > 1e-100)
    )
    intact = np.isfinite(moments.state[:6]).all(axis=0)
    return np.select([intact & constant, intact & held], [0, raw], np.nan)
