"""Moments by group, without a loop over the groups.

Groups with the same number of rows are laid side by side as the columns of one dense block, so
the ungrouped code measures hundreds of them in a call.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.stats.blocks import Block, Blocks
from zscale.stats.moments import BLOCK_VALUES, Floats, Moments

Codes = NDArray[np.intp]
BlockObserver = Callable[[Codes, NDArray[Any]], None]
"""Called with some group codes and those groups' values, shaped `[rows, groups * width]`."""

# Every chunk costs a merge over all the groups, so chunks are long. Their length decides where a
# group's sums are cut, so it must not depend on the number of columns.
_CHUNK_ROWS = 2**16


class Chunk:
    """A run of rows, indexed by group."""

    def __init__(self, values: NDArray[Any], weights: Floats | None, groups: Codes) -> None:
        # From any other order, each `take` would first copy all the rows.
        self.values, self.weights = np.ascontiguousarray(values), weights
        self._sizes = np.bincount(groups)
        self._starts = np.cumsum(self._sizes) - self._sizes
        compact_codes = groups.astype(
            np.min_scalar_type(len(self._sizes))
        )  # to 16 bits, a radix sort
        self._order = np.argsort(compact_codes, kind="stable")

    def rows_by_group(self) -> Iterator[tuple[int, Codes]]:
        """Yield each group except 0 that has rows, with its row indices in ascending order."""
        for group in (np.flatnonzero(self._sizes[1:]) + 1).tolist():
            start = self._starts[group]
            yield group, self._order[start : start + self._sizes[group]]

    def moments(self, observer: BlockObserver | None = None) -> Moments:
        """The moments of each group, shaped `[groups, width]`, up to the highest group code."""
        sizes, width = self._sizes, self.values.shape[1]
        result = Moments.empty(len(sizes), width)
        for size in np.unique(sizes[sizes > 0]):
            same_size = np.flatnonzero(sizes == size)
            step = max(BLOCK_VALUES // (size * width), 1)
            for members in np.split(same_size, range(step, len(same_size), step)):
                rows = self._order[self._starts[members] + np.arange(size)[:, None]]
                block, weights = self.values.take(rows, axis=0), None
                if self.weights is not None:
                    weights = np.broadcast_to(self.weights[rows], block.shape).reshape(size, -1)
                measured = Moments.of(block.reshape(size, -1), weights)
                result.state[:, members] = measured.state.reshape(-1, len(members), width)
                if observer is not None:
                    observer(members, block.reshape(size, -1))
        return result


class Chunks:
    """Buffers a stream into chunks. A chunk is valid only until the next one is requested."""

    def __init__(self, width: int) -> None:
        self._values, self._groups = Blocks(_CHUNK_ROWS, width), Blocks(_CHUNK_ROWS, 1, np.intp)

    def add(self, values: NDArray[Any], weights: Floats | None, groups: Codes) -> Iterator[Chunk]:
        """The chunks that these rows complete."""
        return _paired(self._values.cut(values, weights), self._groups.cut(groups[:, None], None))

    def rest(self) -> Iterator[Chunk]:
        """The buffered rows as one short chunk, if there are any."""
        return _paired(self._values.rest(), self._groups.rest())


def _paired(values: Iterator[Block], groups: Iterator[Block]) -> Iterator[Chunk]:
    """Combine matching blocks of values and of group codes into chunks."""
    for block, (codes, _) in zip(values, groups, strict=True):
        yield Chunk(*block, codes[:, 0])


def rows_by_group(groups: Codes) -> Iterator[tuple[int, Codes]]:
    """Yield each group that has rows, with its row indices in ascending order."""
    order = np.argsort(groups, kind="stable")
    present, starts = np.unique(groups[order], return_index=True)
    return zip(present.tolist(), np.split(order, starts[1:]), strict=False)


def with_empty_groups(moments: Moments, count: int) -> Moments:
    """The moments with empty rows added at the end, so that there are at least `count`."""
    rows, width = moments.count.shape
    if rows >= count:
        return moments
    return Moments(np.concatenate([moments.state, Moments.empty(count - rows, width).state], 1))
