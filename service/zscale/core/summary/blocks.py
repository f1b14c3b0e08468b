"""Regrouping a stream of rows into blocks of one size."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Block = tuple[NDArray[Any], NDArray[np.float64] | None]  # values, and their weights


class Blocks:
    """Collects rows into blocks.

    Rounding depends on where a sum is cut. With blocks of one size, every format and batch size
    gives the same bits.
    """

    def __init__(self, rows: int, width: int, dtype: DTypeLike = np.float64) -> None:
        self._shape = rows, width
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
