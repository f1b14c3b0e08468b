"""Cutting a stream of rows again, into blocks of one size."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Block = tuple[NDArray[Any], NDArray[np.float64] | None]  # values, and their weights


class Blocks:
    """Rounding depends on where data is cut, so cutting by count makes every format agree."""

    def __init__(self, rows: int) -> None:
        self._rows = rows
        self._held: list[Block] = []
        self._held_rows = 0

    def cut(self, values: NDArray[Any], weights: NDArray[np.float64] | None) -> Iterator[Block]:
        """The blocks that these rows complete. Rows left over are copied, and held."""
        start = 0
        while start < len(values):
            rows = slice(start, start + self._rows - self._held_rows)
            piece, piece_weights = values[rows], None if weights is None else weights[rows]
            start += len(piece)
            if len(piece) == self._rows:
                yield piece, piece_weights
                continue
            self._held.append((piece.copy(), piece_weights))
            self._held_rows += len(piece)
            if self._held_rows == self._rows:
                (block,) = self.rest()
                self._held, self._held_rows = [], 0
                yield block

    def rest(self) -> list[Block]:
        """The held rows as one short block, if there are any."""
        if len(self._held) < 2:
            return self._held[:]
        values = np.concatenate([values for values, _ in self._held], dtype=np.float64)
        widths = [weights.shape[1] for _, weights in self._held if weights is not None]
        if not widths:
            return [(values, None)]
        parts = [
            np.broadcast_to(1.0 if weights is None else weights, (len(piece), max(widths)))
            for piece, weights in self._held
        ]
        return [(values, np.concatenate(parts))]
