"""Laying a block's rows side by side, since NumPy reduces quickly only over long rows.

A lane holds every n-th value of one column, and is summed in order. So the bits of a sum do not
depend on the order of the lanes, which is the one that is quickest to copy the block into.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.core.summary.blocks import is_by_column, transposed

Floats = NDArray[np.float64]

LANES = 1024


def rows_side_by_side(width: int) -> int:
    """How many rows fill the lanes."""
    return max(LANES // max(width, 1), 1)


class Lanes:
    """A copy of one block. `values` has a column for each lane, and `padding` rows of NaN."""

    def __init__(self, block: NDArray[Any]) -> None:
        self.rows, self._width = block.shape
        fold = rows_side_by_side(self._width)
        self._fold = 1 if self.rows % fold and self.rows < LANES else fold
        self.padding = -self.rows % self._fold
        self._by_column = self._fold >= 4 and is_by_column(block)
        # Searching long columns costs no more than fetching them, which the copy needs anyway.
        is_long = is_by_column(block) and self.rows >= LANES
        self._extremes = (block.min(0), block.max(0)) if is_long else None
        if self.padding:
            block = self._padded(block.astype(np.float64, copy=False), np.nan)
        # Bytes, as images have, are searched and summed sooner as they are.
        self.values = self._laid_out(block, np.uint8 if block.dtype == np.uint8 else np.float64)

    def floats(self) -> Floats:
        """The values in float64, free to be overwritten."""
        return self.values.astype(np.float64, copy=False)

    def lowest(self) -> Floats:
        """Each column's minimum, or NaN if it has a gap. The block must need no padding."""
        return self._extreme(np.minimum, 0)

    def highest(self) -> Floats:
        """As `lowest`."""
        return self._extreme(np.maximum, 1)

    def of_weights(self, weights: Floats) -> Floats:
        """Weights shaped `[rows, 1]` or as the block, laid out as `values`. Padding gets 0."""
        weights = self._padded(weights, 0) if self.padding else weights
        return self._laid_out(np.broadcast_to(weights, (len(weights), self._width)), np.float64)

    def spread(self, by_column: Floats) -> Floats:
        """One number for each column, as one for each lane."""
        if self._by_column:
            return by_column.repeat(self._fold)
        return by_column if self._fold == 1 else by_column[None].repeat(self._fold, 0).ravel()

    def total(self, ufunc: np.ufunc, by_lane: NDArray[Any]) -> Floats:
        """One number for each lane, reduced to one for each column."""
        if self._fold == 1:
            return by_lane.astype(np.float64, copy=False)
        if self._by_column:
            by_lane = by_lane.reshape(self._width, self._fold).T
        table = np.ascontiguousarray(by_lane, np.float64).reshape(self._fold, self._width)
        reduced: Floats = ufunc.reduce(table)
        return reduced

    def sum(self, array: NDArray[Any]) -> Floats:
        """The sum of each column of an array that is laid out as `values`."""
        fits_16_bits = array.dtype == np.uint8 and len(array) <= 256  # and is exact either way
        return self.total(
            np.add, np.add.reduce(array, 0, np.uint16 if fits_16_bits else np.float64)
        )

    def _extreme(self, ufunc: np.ufunc, end: int) -> Floats:
        found = (
            self._extremes[end] if self._extremes else self.total(ufunc, ufunc.reduce(self.values))
        )
        # Which of 0.0 and -0.0 is found depends on the order of the search, so both become 0.0.
        return np.add(found, 0.0, dtype=np.float64)

    def _padded(self, array: Floats, filler: float) -> Floats:
        padded = np.empty_like(array, shape=(self.rows + self.padding, array.shape[1]))
        padded[: self.rows], padded[self.rows :] = array, filler
        return padded

    def _laid_out(self, array: NDArray[Any], dtype: Any) -> NDArray[Any]:
        if self._by_column and array.dtype == dtype and is_by_column(array):
            run = np.dtype((np.void, self._fold * array.itemsize))  # copied as one item
            array = transposed(array.T.view(run), run).view(dtype)
        elif self._by_column:
            by_lane = array.reshape(-1, self._fold, self._width).transpose(0, 2, 1)
            array = by_lane.astype(dtype, order="C")
        elif is_by_column(array):
            array = transposed(array.T, dtype)
        else:  # even if it is laid out already: a plain copy fetches it from memory soonest
            array = array.astype(dtype, order="C")
        return array.reshape(-1, self._fold * self._width)


def count_by_column(flags: NDArray[np.bool_]) -> NDArray[np.int64]:
    """As `flags.sum(axis=0)` of a table, but some ten times as fast."""
    rows, width = flags.shape
    if is_by_column(flags) and rows >= LANES:
        return np.array([np.count_nonzero(column) for column in flags.T], np.int64)
    fold = rows_side_by_side(width)
    counts: NDArray[np.int64] = flags[rows - rows % fold :].sum(0, np.int64)
    lanes = flags[: rows - rows % fold].view(np.uint8).reshape(rows // fold, fold * width)
    for start in range(0, len(lanes), 255):  # bytes add up without a cast
        by_lane = lanes[start : start + 255].sum(0, np.uint8)
        counts += by_lane.reshape(fold, width).sum(0, np.int64)
    return counts
