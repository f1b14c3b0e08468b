"""Cutting a stream of rows into blocks of a fixed size, and helpers for memory layout."""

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

    def __init__(self, rows: int, width: int, dtype: DTypeLike = np.float64) -> None:
        self._shape = (rows, width)
        self._values = np.empty((0, width), dtype)
        self._weights: NDArray[np.float64] | None = None
        self.held = 0  # rows

    def cut(self, values: NDArray[Any], weights: NDArray[np.float64] | None) -> Iterator[Block]:
        """Yield the blocks that these rows complete, and buffer the remaining rows.

        A block is valid only until the next one is requested.
        """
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
        """Yield the buffered rows as one short block, if there are any."""
        held, weights = self.held, self._weights
        self.held, self._weights = 0, None
        if held:
            yield self._values[:held], None if weights is None else weights[:held]

    def _hold(self, values: NDArray[Any], weights: NDArray[np.float64] | None) -> None:
        """Append rows to the buffer. Rows that came without weights get the weight 1."""
        if not len(self._values):  # allocated on first use
            self._values = np.empty(self._shape, self._values.dtype)
        rows = slice(self.held, self.held + len(values))
        self._values[rows], self.held = values, rows.stop
        width = 0 if self._weights is None else self._weights.shape[1]
        if weights is not None and weights.shape[1] > width:
            wider = np.empty((len(self._values), weights.shape[1]))
            wider[: rows.start] = 1 if self._weights is None else self._weights[: rows.start]
            self._weights = wider
        if self._weights is not None:
            self._weights[rows] = 1 if weights is None else weights


def is_by_column(values: NDArray[Any]) -> bool:
    """Whether each column of a table is contiguous in memory, as in a data frame."""
    return min(values.shape) > 1 and values.strides[0] == values.itemsize


def transposed(table: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """A copy of `table.T` in C order, made a few rows at a time so that they stay in the cache."""
    columns = np.empty(table.shape[::-1], dtype)
    step = max(_TRANSPOSED_AT_ONCE // table.shape[1], 64)
    for start in range(0, len(table), step):
        columns[:, start : start + step] = table[start : start + step].T
    return columns


def count_by_column(flags: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Count the true values in each column of a table."""
    counts: NDArray[np.int64] = flags.sum(axis=0, dtype=np.int64)
    return counts


def _by_matmul(one: NDArray[Any], other: NDArray[Any]) -> Any:
    """Dot products along the last axis, for NumPy 1.26, which has no `vecdot`."""
    return (one[..., None, :] @ other[..., :, None])[..., 0, 0][()]


vecdot: Callable[[NDArray[Any], NDArray[Any]], Any] = getattr(np, "vecdot", _by_matmul)
