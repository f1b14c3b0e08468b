"""Quick counts and extremes of the columns of one batch."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from zscale.kernels.arrays import Floats, Values, View, count_true
from zscale.kernels.moments import empty_ranges, scan_columns


class Ranges(NamedTuple):
    """What one pass shows of each feature. NaN is not counted, and infinity is."""

    counts: NDArray[np.int64]
    low: Floats  # NaN for a feature without values
    high: Floats
    sums: Floats  # rounded, so only for comparisons with a tolerance

    @classmethod
    def from_kernel(cls, ranges: Floats) -> Self:
        counts, low, high, sums = ranges
        low[counts == 0] = high[counts == 0] = np.nan
        return cls(counts.astype(np.int64), low, high, sums)

    @property
    def has_infinity(self) -> NDArray[np.bool_]:
        flags: NDArray[np.bool_] = np.isinf(self.low) | np.isinf(self.high)
        return flags

    def are_finite(self, n_rows: int) -> NDArray[np.bool_]:
        """Whether each feature has a finite value in every one of this many rows."""
        flags: NDArray[np.bool_] = (self.counts == n_rows) & ~self.has_infinity
        return flags


def column_ranges(values: Values) -> Ranges:
    """The ranges of the features of `[samples, ..., features]`."""
    scan_columns(ranges := empty_ranges(values.shape[-1]), View(values))
    return Ranges.from_kernel(ranges)


def count_by_column(flags: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Count the true values in each column of a table."""
    return count_true(flags)
