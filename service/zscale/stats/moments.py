"""Count, mean, M2 and extremes: measured in blocks of rows, which are then merged.

Count, mean and M2 are each kept as a sum of two floats, high and low. One float is not enough:
at a mean of 1e9 its rounding alone puts an error of 1e-9 into a merged variance of 1.

A column's moments depend only on its own values and weights, bit for bit: not on the columns
beside it, the memory layout, the batch sizes, the processor or the number of threads.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from zscale.kernels import moments as kernel
from zscale.kernels.arrays import Values, View
from zscale.stats.blocks import Ranges

Floats = NDArray[np.float64]

BLOCK_ROWS = kernel.BLOCK_ROWS  # batches of a multiple of this many rows are read without a copy
FIELDS = ("count", "count_low", "mean", "mean_low", "m2", "m2_low", "min", "max", "missing")

_EMPTY = np.array([0, 0, 0, 0, 0, 0, np.inf, -np.inf, 0])


@dataclass(frozen=True, slots=True, eq=False)
class Moments:
    """The moments of an array of features. Axis 0 of `state` holds `FIELDS`."""

    state: Floats

    @classmethod
    def empty(cls, *shape: int) -> Self:
        return cls(np.multiply.outer(_EMPTY, np.ones(shape)))

    @classmethod
    def of(cls, values: Values, weights: NDArray[Any] | None = None) -> Self:
        """The moments of each column. See `Accumulator.add` for the arguments."""
        rows, row_weights = as_views(values, weights)
        moments = cls.empty(rows.width)
        kernel.accumulate(moments.state, rows, row_weights, 0, rows.rows)
        return moments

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
        return Moments(kernel.merge(self.state, other.state))


def in_whole_blocks(rows: int) -> int:
    """A batch size rounded down to whole blocks, if it has any, so that no rows have to wait."""
    return rows - rows % BLOCK_ROWS or rows


def as_views(values: Values, weights: NDArray[Any] | None) -> tuple[View, View | None]:
    """Values and their weights as the kernel takes them, with a weight for each value."""
    return View(values), None if weights is None else View(np.broadcast_to(weights, values.shape))


class Accumulator:
    """Accumulates the moments of a stream.

    Rounding depends on where a sum is cut. So the rows that do not fill a block wait for the next
    batch, and every format and batch size gives the same bits.
    """

    def __init__(self, width: int) -> None:
        self._moments = Moments.empty(width)
        self._waiting = 0  # rows
        self._values = np.empty((0, width))
        self._weights: Floats | None = None

    def add(self, values: Values, weights: NDArray[Any] | None = None) -> Ranges | None:
        """Add values shaped `[samples, ..., width]`, and weights or a mask that broadcast to them.

        A value of weight 0 is left out, whatever it holds: it does not even count as missing.
        Without weights it returns the ranges of these values, which saves the caller a pass.
        """
        rows, row_weights = as_views(values, weights)
        state, ranges = self._moments.state, kernel.empty_ranges(rows.width)
        start = min(-self._waiting % BLOCK_ROWS, rows.rows)
        stop = rows.rows - (rows.rows - start) % BLOCK_ROWS
        self._hold(rows, row_weights, 0, start, ranges)
        if self._waiting == BLOCK_ROWS:
            self._measure_waiting(state)
            self._waiting, self._weights = 0, None
        kernel.accumulate(state, rows, row_weights, start, stop, ranges)
        self._hold(rows, row_weights, stop, rows.rows, ranges)
        return Ranges.from_kernel(ranges) if weights is None else None

    def result(self) -> Moments:
        state = self._moments.state.copy()
        self._measure_waiting(state)
        return Moments(state)

    def _hold(
        self, values: View, weights: View | None, start: int, stop: int, ranges: Floats
    ) -> None:
        """Make these rows wait for their block, and update `ranges` with them."""
        if start == stop:
            return
        rows = slice(self._waiting, self._waiting + stop - start)
        if rows.stop > len(self._values):
            # A whole block of a wide table is large, and data that comes in one batch needs none.
            self._reserve(BLOCK_ROWS if len(self._values) else rows.stop)
        self._waiting = rows.stop
        if weights is not None:
            if self._weights is None:  # rows that come without weights keep the weight 1
                self._weights = np.ones_like(self._values)
            kernel.copy_rows(weights, start, self._weights[rows])
        kernel.copy_rows(values, start, self._values[rows])
        kernel.scan_columns(ranges, View(self._values[rows]))

    def _reserve(self, rows: int) -> None:
        """Enlarge the buffers of the waiting rows."""
        held = len(self._values)
        values = np.empty((rows, self._values.shape[1]), order="F")
        values[:held], self._values = self._values, values
        if self._weights is not None:
            weights = np.ones_like(values)
            weights[:held], self._weights = self._weights, weights

    def _measure_waiting(self, state: Floats) -> None:
        kernel.accumulate(state, *as_views(self._values, self._weights), 0, self._waiting)
