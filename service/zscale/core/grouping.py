"""Moments by group, without a loop over the groups.

Groups with the same number of rows are laid side by side as the columns of one dense block, so
the ungrouped kernel measures hundreds of them in a call.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.core.moments import BLOCK_VALUES, Floats, Moments

Codes = NDArray[np.intp]

# Every chunk costs a merge over all the groups, so chunks are as large as memory allows.
_CHUNK_VALUES = 2**23


class Chunk:
    """Many rows, and which of them each group has."""

    def __init__(self, values: NDArray[Any], weights: Floats | None, groups: Codes) -> None:
        self.values, self.weights = values, weights
        self._sizes = np.bincount(groups)
        self._starts = np.cumsum(self._sizes) - self._sizes
        narrow = groups.astype(np.min_scalar_type(len(self._sizes)))  # to 16 bits, a radix sort
        self._order = np.argsort(narrow, kind="stable")

    def rows_by_group(self) -> Iterator[tuple[int, Codes]]:
        """Each group but 0 that has rows, and its rows in their own order."""
        for group in (np.flatnonzero(self._sizes[1:]) + 1).tolist():
            start = self._starts[group]
            yield group, self._order[start : start + self._sizes[group]]

    def moments(self) -> Moments:
        """Shaped `[groups, width]`, up to the highest group."""
        sizes, width = self._sizes, self.values.shape[1]
        result = Moments.empty(len(sizes), width)
        for size in np.unique(sizes[sizes > 0]):
            alike = np.flatnonzero(sizes == size)
            step = max(BLOCK_VALUES // (size * width), 1)
            for members in np.split(alike, range(step, len(alike), step)):
                rows = self._order[self._starts[members] + np.arange(size)[:, None]]
                block, shares = self.values.take(rows, axis=0), None
                if self.weights is not None:
                    shares = np.broadcast_to(self.weights[rows], block.shape).reshape(size, -1)
                measured = Moments.of(block.reshape(size, -1), shares)
                result.state[:, members] = measured.state.reshape(-1, len(members), width)
        return result


class Chunks:
    """Gathers a stream into chunks. Each is valid until the next rows are added."""

    def __init__(self, width: int) -> None:
        self._shape = max(_CHUNK_VALUES // (width + 1), 1), width
        self._values, self._groups = np.empty((0, width)), np.empty(0, np.intp)
        self._weights: Floats | None = None
        self._held = 0

    def add(self, values: NDArray[Any], weights: Floats | None, groups: Codes) -> Iterator[Chunk]:
        """The chunks that these rows complete."""
        capacity = self._shape[0]
        if not self._held and len(values) >= capacity and values.flags.c_contiguous:
            yield Chunk(values, weights, groups)
            return
        if not len(self._values):  # pages cost nothing until they are written
            self._values, self._groups = np.empty(self._shape), np.empty(capacity, np.intp)
        start = 0
        while start < len(values):
            count = min(len(values) - start, capacity - self._held)
            given, held = slice(start, start + count), slice(self._held, self._held + count)
            self._values[held], self._groups[held] = values[given], groups[given]
            self._hold_weights(held, None if weights is None else weights[given])
            start, self._held = given.stop, held.stop
            if self._held == capacity:
                yield from self.rest()

    def rest(self) -> Iterator[Chunk]:
        """The rows that are still held, if there are any."""
        held, self._held = self._held, 0
        if held:
            yield Chunk(self._values, self._weights, self._groups[:held])

    def _hold_weights(self, held: slice, weights: Floats | None) -> None:
        width = 0 if self._weights is None else self._weights.shape[1]
        if weights is not None and weights.shape[1] > width:
            wider = np.empty((len(self._values), weights.shape[1]))
            wider[: held.start] = 1 if self._weights is None else self._weights[: held.start]
            self._weights = wider
        if self._weights is not None:
            self._weights[held] = 1 if weights is None else weights


def lengthened(moments: Moments, count: int) -> Moments:
    """With empty groups at the end, up to this many."""
    rows, width = moments.count.shape
    if rows >= count:
        return moments
    return Moments(np.concatenate([moments.state, Moments.empty(count - rows, width).state], 1))
