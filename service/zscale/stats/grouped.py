"""Moments by group, without a loop over the groups.

Groups with the same number of rows are laid side by side as the columns of one dense block, so
the ungrouped kernel measures hundreds of them in a call.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.stats.blocks import Block, Blocks
from zscale.stats.moments import BLOCK_VALUES, Floats, Moments

Codes = NDArray[np.intp]
BlockObserver = Callable[[Codes, NDArray[Any]], None]
"""Sees some groups, and their rows side by side: `[rows, groups * width]`."""

# Every chunk costs a merge over all the groups, so chunks are long. Their length decides where a
# group's sums are cut, so it must not depend on the number of columns.
_CHUNK_ROWS = 2**16


class Chunk:
    """Many rows, and which of them each group has."""

    def __init__(self, values: NDArray[Any], weights: Floats | None, groups: Codes) -> None:
        # From any other order, each `take` would first copy all the rows.
        self.values, self.weights = np.ascontiguousarray(values), weights
        self._sizes = np.bincount(groups)
        self._starts = np.cumsum(self._sizes) - self._sizes
        narrow = groups.astype(np.min_scalar_type(len(self._sizes)))  # to 16 bits, a radix sort
        self._order = np.argsort(narrow, kind="stable")

    def rows_by_group(self) -> Iterator[tuple[int, Codes]]:
        """Each group but 0 that has rows, and its rows in their own order."""
        for group in (np.flatnonzero(self._sizes[1:]) + 1).tolist():
            start = self._starts[group]
            yield group, self._order[start : start + self._sizes[group]]

    def moments(self, observer: BlockObserver | None = None) -> Moments:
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
                if observer is not None:
                    observer(members, block.reshape(size, -1))
        return result


class Chunks:
    """Gathers a stream into chunks. Each is valid until the next."""

    def __init__(self, width: int) -> None:
        self._values, self._groups = Blocks(_CHUNK_ROWS, width), Blocks(_CHUNK_ROWS, 1, np.intp)

    def add(self, values: NDArray[Any], weights: Floats | None, groups: Codes) -> Iterator[Chunk]:
        """The chunks that these rows complete."""
        return _paired(self._values.cut(values, weights), self._groups.cut(groups[:, None], None))

    def rest(self) -> Iterator[Chunk]:
        """The rows that are still held, if there are any."""
        return _paired(self._values.rest(), self._groups.rest())


def _paired(values: Iterator[Block], groups: Iterator[Block]) -> Iterator[Chunk]:
    for block, (codes, _) in zip(values, groups, strict=True):
        yield Chunk(*block, codes[:, 0])


def rows_by_group(groups: Codes) -> Iterator[tuple[int, Codes]]:
    """Each group that has rows, and its rows in their own order."""
    order = np.argsort(groups, kind="stable")
    present, starts = np.unique(groups[order], return_index=True)
    return zip(present.tolist(), np.split(order, starts[1:]), strict=False)


def with_empty_groups(moments: Moments, count: int) -> Moments:
    """The moments with empty rows added at the end, so that there are at least `count`."""
    rows, width = moments.count.shape
    if rows >= count:
        return moments
    return Moments(np.concatenate([moments.state, Moments.empty(count - rows, width).state], 1))
