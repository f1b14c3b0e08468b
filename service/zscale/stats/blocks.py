"""Counting flags in a table."""

import numpy as np
from numpy.typing import NDArray


def count_by_column(flags: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Count the true values in each column of a table."""
    counts: NDArray[np.int64] = flags.sum(axis=0, dtype=np.int64)
    return counts
