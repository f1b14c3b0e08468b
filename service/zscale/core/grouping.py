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


class GroupAccumulator:
    """Gathers a stream into large chunks, and measures each chunk by group."""

    def __init__(self, width: int) -> None:
        rows = max(_CHUNK_VALUES // (width + 1), 1)
        # Untouched pages cost nothing, so small and ungrouped fits do not pay for these.
        self._values, self._groups = np.empty((rows, width)), np.empty(rows, np.intp)
        self._weights: Floats | None = None
        self._held = 0
        self._total = Moments.empty(0, width)

    def add(self, values: NDArray[Any], weights: Floats | None, groups: Codes) -> None:
        start = 0
        while start < len(values):
            count = min(len(values) - start, len(self._values) - self._held)
            given, held = slice(start, start + count), slice(self._held, self._held + count)
            self._values[held], self._groups[held] = values[given], groups[given]
            self._hold_weights(held, None if weights is None else weights[given])
            start, self._held = given.stop, held.stop
            if self._held == len(self._values):
                self._flush()

    def result(self, count: int) -> Moments:
        """The moments of groups 0 to `count - 1`, shaped `[count, width]`."""
        self._flush()
        return _lengthened(self._total, count)

    def _hold_weights(self, held: slice, weights: Floats | None) -> None:
        width = 0 if self._weights is None else self._weights.shape[1]
        if weights is not None and weights.shape[1] > width:
            wider = np.empty((len(self._values), weights.shape[1]))
            wider[: held.start] = 1 if self._weights is None else self._weights[: held.start]
            self._weights = wider
        if self._weights is not None:
            self._weights[held] = 1 if weights is None else weights

    def _flush(self) -> None:
        if not self._held:
            return
        chunk = _by_group(self._values, self._weights, self._groups[: self._held])
        if len(self._total.count):
            count = max(len(chunk.count), len(self._total.count))
            chunk = _lengthened(self._total, count) + _lengthened(chunk, count)
        self._total, self._held = chunk, 0


def rows_by_group(groups: Codes) -> Iterator[tuple[int, Codes]]:
    """Each group but 0 that has rows, and its rows in their own order."""
    order, starts, sizes = _sorted_rows(groups)
    for group in np.flatnonzero(sizes[1:]) + 1:
        yield int(group), order[starts[group] : starts[group] + sizes[group]]


def _sorted_rows(groups: Codes) -> tuple[Codes, Codes, Codes]:
    sizes = np.bincount(groups)
    narrow = groups.astype(np.min_scalar_type(len(sizes)))  # to 16 bits, NumPy sorts by radix
    return np.argsort(narrow, kind="stable"), np.cumsum(sizes) - sizes, sizes


def _by_group(values: Floats, weights: Floats | None, groups: Codes) -> Moments:
    order, starts, sizes = _sorted_rows(groups)
    width = values.shape[1]
    result = Moments.empty(len(sizes), width)
    for size in np.unique(sizes[sizes > 0]):
        alike = np.flatnonzero(sizes == size)
        step = max(BLOCK_VALUES // (size * width), 1)
        for members in np.split(alike, range(step, len(alike), step)):
            rows = order[starts[members] + np.arange(size)[:, None]]
            block = values.take(rows, axis=0)
            shares = None if weights is None else np.broadcast_to(weights[rows], block.shape)
            moments = Moments.of(
                block.reshape(size, -1), None if shares is None else shares.reshape(size, -1)
            )
            result.state[:, members] = moments.state.reshape(-1, len(members), width)
    return result


def _lengthened(moments: Moments, count: int) -> Moments:
    rows, width = moments.count.shape
    if rows == count:
        return moments
    return Moments(np.concatenate([moments.state, Moments.empty(count - rows, width).state], 1))
