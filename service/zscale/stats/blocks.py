"""Quick counts and extremes of the columns of one batch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.kernels.arrays import Floats, View, count_true
from zscale.kernels.moments import scan_columns


def count_by_column(flags: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Count the true values in each column of a table."""
    return count_true(flags)


def column_ranges(values: NDArray[Any]) -> tuple[NDArray[np.int64], Floats, Floats]:
    """For each feature of `[samples, ..., features]`: its count, minimum and maximum.

    NaN is not counted, and infinity is. The extremes of a feature without values are NaN.
    """
    counts, low, high = ranges = scan_columns(View(values))
    ranges[1:, counts == 0] = np.nan
    return counts.astype(np.int64), low, high
