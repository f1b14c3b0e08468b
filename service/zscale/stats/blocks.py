"""Cuts rows into blocks of one size, and lays a block out for fast NumPy reductions.

NumPy reduces quickly only over long rows, so a block's rows are laid side by side in lanes. A lane
holds every n-th value of one column and is summed in order, so the lanes' order changes no bit.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Block = tuple[NDArray[Any], NDArray[np.float64] | None]  # values, and their weights

_TRANSPOSED_AT_ONCE = 2**14


class Blocks:
    """Collects rows into blocks.

    Rounding depends on where a sum is cut. With blocks of one size, every format and batch size
    gives the same bits.
    """

    def __init__(
        self, rows: int, width: int, dtype: DTypeLike = np.float64, *, like_input: bool = False
    ) -> None:
        """Rows are held in `dtype` and C order, or `like_input`, which is quicker to copy."""
        self._shape, self._like_input = (rows, width), like_input
        self._values = np.empty((0, width), dtype)
        self._weights: NDArray[np.float64] | None = None
        self.held = 0  # rows

    def cut(self, values: NDArray[Any], weights: NDArray[np.float64] | None) -> Iterator[Block]:
        """The blocks that these rows complete, each valid until the next. The rest is held."""
        size, start = self._shape[0], 0
        while start < len(values):
            rows = slice(start, start + size - self.held)
            piece, piece_weights = values[rows], None if weights is None else weights[rows]
            start += len(piece)
            if len(piece) == size:
                yield piece, piece_weights
                continue
            self._hold(piece, piece_weights)
            if self.held == size:
                yield from self.rest()

    def rest(self) -> Iterator[Block]:
        """The held rows as one short block, if there are any."""
        held, weights = self.held, self._weights
        self.held, self._weights = 0, None
        if held:
            yield self._values[:held], None if weights is None else weights[:held]

    def _hold(self, values: NDArray[Any], weights: NDArray[np.float64] | None) -> None:
        if not len(self._values):  # pages cost nothing until they are written
            self._values = self._new_buffer(values)
        elif self._like_input and self._values.dtype not in (values.dtype, np.float64):
            self._values = self._as_float64()
        rows = slice(self.held, self.held + len(values))
        self._values[rows], self.held = values, rows.stop
        width = 0 if self._weights is None else self._weights.shape[1]
        if weights is not None and weights.shape[1] > width:
            wider = np.empty((len(self._values), weights.shape[1]))
            wider[: rows.start] = 1 if self._weights is None else self._weights[: rows.start]
            self._weights = wider
        if self._weights is not None:
            self._weights[rows] = 1 if weights is None else weights

    def _new_buffer(self, first: NDArray[Any]) -> NDArray[Any]:
        if not self._like_input:
            return np.empty(self._shape, self._values.dtype)
        rows, width = self._shape
        if is_by_column(first):  # columns a power of two apart would share cache lines
            return np.empty((width, rows | 8), first.dtype).T[:rows]
        return np.empty(self._shape, first.dtype)

    def _as_float64(self) -> NDArray[np.float64]:
        """The buffer in the type that serves batches of any type."""
        wider = np.empty_like(self._values, np.float64)
        wider[: self.held] = self._values[: self.held]
        return wider


def is_by_column(values: NDArray[Any]) -> bool:
    """Whether each column of a table is in one piece in memory, as in a data frame."""
    return min(values.shape) > 1 and values.strides[0] == values.itemsize


def transposed(table: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """A copy of `table.T` in C order, made a few rows at a time so that they stay in the cache."""
    columns = np.empty(table.shape[::-1], dtype)
    step = max(_TRANSPOSED_AT_ONCE // table.shape[1], 64)
    for start in range(0, len(table), step):
        columns[:, start : start + step] = table[start : start + step].T
    return columns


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


def _by_matmul(one: NDArray[Any], other: NDArray[Any]) -> Any:
    return (one[..., None, :] @ other[..., :, None])[..., 0, 0][()]


vecdot: Callable[[NDArray[Any], NDArray[Any]], Any] = getattr(np, "vecdot", _by_matmul)
