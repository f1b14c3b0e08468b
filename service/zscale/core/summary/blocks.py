"""Regrouping a stream of rows into blocks of one size."""

from collections.abc import Iterator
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
