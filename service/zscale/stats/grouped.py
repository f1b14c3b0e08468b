"""Moments by group, in memory that depends only on the number of groups and features."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.kernels import moments as kernel
from zscale.kernels.arrays import Values
from zscale.stats.moments import Moments, as_views

Codes = NDArray[np.intp]


class GroupAccumulator:
    """Accumulates the moments of each group. Rows are added one by one, so no cut shows."""

    def __init__(self, width: int) -> None:
        self._width, self._sums = width, kernel.empty_sums(0, width)

    def add(self, values: Values, weights: NDArray[Any] | None, groups: Codes) -> None:
        """Take values and weights as `Accumulator.add` does, and the group of each sample."""
        rows, row_weights = as_views(values, weights)
        if rows.rows:
            self._reserve(int(groups.max()) + 1)
            codes = groups if rows.rows == len(values) else groups.repeat(rows.rows // len(values))
            kernel.accumulate_groups(self._sums, rows, row_weights, codes)

    def result(self, count: int) -> Moments:
        """The moments of the first `count` groups, shaped `[count, width]`."""
        self._reserve(count)
        return Moments(kernel.finish_groups(self._sums[:count], self._width))

    def _reserve(self, count: int) -> None:
        if count > (held := len(self._sums)):
            sums = kernel.empty_sums(max(count, held + held // 2), self._width)
            sums[:held] = self._sums
            self._sums = sums


def rows_by_group(groups: Codes) -> Iterator[tuple[int, Codes]]:
    """Yield each group that has rows, with its row indices in ascending order."""
    sizes = np.bincount(groups)
    # NumPy sorts integers of up to 16 bits by radix, which is several times as fast.
    order = np.argsort(groups.astype(np.min_scalar_type(len(sizes))), kind="stable")
    present = np.flatnonzero(sizes)
    return zip(present.tolist(), np.split(order, sizes[present].cumsum()[:-1]), strict=False)
