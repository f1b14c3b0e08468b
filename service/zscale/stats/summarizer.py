"""Building a summary from a stream of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.stats.blocks import is_by_column, transposed
from zscale.stats.grouped import BlockObserver, Chunk, Chunks, with_empty_groups
from zscale.stats.moments import Accumulator, Floats, Moments
from zscale.stats.sketch import Sketch
from zscale.stats.summary import Summary

_EMPTY = Sketch()


class Summarizer:
    """Takes rows a batch at a time, in memory that does not grow with their number."""

    def __init__(
        self,
        features: Sequence[str],
        *,
        sketched: bool | Sequence[bool],
        observer: BlockObserver | None = None,
    ) -> None:
        """`sketched` says which features get a sketch.

        `observer` sees each grouped row once, when it has been sorted into its group.
        """
        self._features, self._observer = tuple(features), observer
        self._width = width = len(features)
        self._pooled, self._grouped = Accumulator(width), Moments.empty(0, width)
        self._chunks = Chunks(width)
        flags = np.broadcast_to(sketched, width)
        self._sketched = np.flatnonzero(flags).tolist()
        self._empty_row = [_EMPTY if flag else None for flag in flags.tolist()]
        self._sketches = {0: [*self._empty_row]} if self._sketched else {}
        self.sketch_bytes = 0

    def add(
        self,
        values: NDArray[Any],
        weights: Floats | None = None,
        groups: NDArray[np.intp] | None = None,
    ) -> bool:
        """Take rows as `Accumulator.add` does. `groups` counts from 1; 0 is for no group."""
        all_finite = self._pooled.add(values, weights)
        if self._sketches:
            self._sketch(0, values, weights)
        if groups is not None:
            self.add_to_groups(values, weights, groups)
        return all_finite

    def add_to_groups(
        self, values: NDArray[Any], weights: Floats | None, groups: NDArray[np.intp]
    ) -> None:
        """As `add`, but the rows stay out of row 0, which pools the groups."""
        for chunk in self._chunks.add(values, weights, groups):
            self._add_by_group(chunk)

    def result(self, n_samples: int, labels: Sequence[str] = ()) -> Summary:
        """The summary, in which group `1 + i` gets the name `labels[i]`."""
        for chunk in self._chunks.rest():
            self._add_by_group(chunk)
        moments = with_empty_groups(self._grouped, 1 + len(labels))
        moments.state[:, 0] = self._pooled.result().state
        weight = (moments.count + moments.missing).sum(axis=1)  # masks and weights can hide all
        kept = sorted(np.flatnonzero(weight[1:]).tolist(), key=labels.__getitem__)
        rows = [0, *(index + 1 for index in kept)]
        sketches = tuple(tuple(self._sketches[row]) for row in rows) if self._sketches else None
        moments, labels = Moments(moments.state.take(rows, axis=1)), tuple(labels[i] for i in kept)
        return Summary(self._features, n_samples, moments, labels, sketches)

    def _add_by_group(self, chunk: Chunk) -> None:
        moments = chunk.moments(self._observer)
        if len(self._grouped.count):
            count = max(len(moments.count), len(self._grouped.count))
            moments = with_empty_groups(self._grouped, count) + with_empty_groups(moments, count)
        self._grouped = moments
        for group, rows in chunk.rows_by_group() if self._sketches else ():
            weights = None if chunk.weights is None else chunk.weights[rows]
            self._sketch(group, chunk.values[rows], weights)

    def _sketch(self, group: int, values: NDArray[Any], weights: Floats | None) -> None:
        values = values if weights is None else np.where(weights > 0, values, np.nan)
        if len(self._sketched) < self._width:
            values = values[:, self._sketched]
        row = self._sketches.setdefault(group, [*self._empty_row])
        columns = values.T if is_by_column(values) else transposed(values, values.dtype)
        for feature, column, finite in zip(
            self._sketched, columns, np.isfinite(columns), strict=True
        ):
            if not finite.any():
                continue
            before = row[feature] or _EMPTY
            row[feature] = after = before.extended(column if finite.all() else column[finite])
            self.sketch_bytes += after.nbytes - before.nbytes
