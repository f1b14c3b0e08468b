"""Counting flags in a table."""

import numpy as np
from numpy.typing import NDArray

from zscale.kernels.arrays import count_true


def count_by_column(flags: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Count the true values in each column of a table."""
    return count_true(flags)
