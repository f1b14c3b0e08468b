"""The summary: everything that a fit keeps of its data, as a value that can be merged."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.core.summary.by_group import Chunk, Chunks, lengthened
from zscale.core.summary.moments import FIELDS, Accumulator, Floats, Moments
from zscale.core.summary.sketch import Sketch

MOMENT_BYTES = 8 * len(FIELDS)

SketchRow = tuple[Sketch, ...]  # one for each feature


@dataclass(frozen=True, slots=True, eq=False)
class Summary:
    """Row 0 pools all the data; row `1 + i` belongs to `labels[i]`, and labels are sorted."""

    moments: Moments  # shaped [rows, features]
    labels: tuple[str, ...] = ()
    sketches: tuple[SketchRow, ...] | None = None

    @property
    def nbytes(self) -> int:
        sketches = sum(sketch.nbytes for row in self.sketches or () for sketch in row)
        return self.moments.state.nbytes + sketches

    def select(self, features: Sequence[int]) -> "Summary":
        """These features, in this order."""
        if list(features) == list(range(self.moments.count.shape[1])):
            return self
        sketches = self.sketches and tuple(tuple(row[i] for i in features) for row in self.sketches)
        return Summary(Moments(self.moments.state.take(features, axis=-1)), self.labels, sketches)

    def __add__(self, other: "Summary") -> "Summary":
        labels = tuple(sorted({*self.labels, *other.labels}))
        left, right = self._with_labels(labels), other._with_labels(labels)
        sketches = None
        if left.sketches and right.sketches:
            sketches = tuple(
                tuple(a + b for a, b in zip(*rows, strict=True))
                for rows in zip(left.sketches, right.sketches, strict=True)
            )
        return Summary(left.moments + right.moments, labels, sketches)

    def _with_labels(self, labels: tuple[str, ...]) -> "Summary":
        """The rows of these labels, which are empty for labels that are new."""
        if labels == self.labels:
            return self
        width = self.moments.count.shape[1]
        own = {label: row for row, label in enumerate(self.labels, 1)}
        rows = [0, *(own.get(label, -1) for label in labels)]
        state = np.concatenate([self.moments.state, Moments.empty(1, width).state], axis=1)
        sketches = self.sketches and (*self.sketches, (Sketch(),) * width)
        sketches = sketches and tuple(sketches[row] for row in rows)
        return Summary(Moments(state[:, rows]), labels, sketches)


class Summarizer:
    """Builds a summary from a stream of rows."""

    def __init__(self, width: int, *, sketched: bool) -> None:
        self._width = width
        self._pooled, self._grouped = Accumulator(width), Moments.empty(0, width)
        self._chunks = Chunks(width)
        self._sketches = {0: [Sketch()] * width} if sketched else {}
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
        for chunk in self._chunks.add(values, weights, groups) if groups is not None else ():
            self._add_by_group(chunk)
        return all_finite

    def result(self, labels: Sequence[str] = ()) -> Summary:
        """The summary, in which group `1 + i` gets the name `labels[i]`."""
        for chunk in self._chunks.rest():
            self._add_by_group(chunk)
        moments = lengthened(self._grouped, 1 + len(labels))
        moments.state[:, 0] = self._pooled.result().state
        weight = (moments.count + moments.missing).sum(axis=1)  # masks and weights can hide all
        kept = sorted(np.flatnonzero(weight[1:]).tolist(), key=labels.__getitem__)
        rows = [0, *(place + 1 for place in kept)]
        sketches = tuple(tuple(self._sketches[row]) for row in rows) if self._sketches else None
        state = moments.state.take(rows, axis=1)
        return Summary(Moments(state), tuple(labels[place] for place in kept), sketches)

    def _add_by_group(self, chunk: Chunk) -> None:
        moments = chunk.moments()
        if len(self._grouped.count):
            count = max(len(moments.count), len(self._grouped.count))
            moments = lengthened(self._grouped, count) + lengthened(moments, count)
        self._grouped = moments
        for group, rows in chunk.rows_by_group() if self._sketches else ():
            weights = None if chunk.weights is None else chunk.weights[rows]
            self._sketch(group, chunk.values[rows], weights)

    def _sketch(self, group: int, values: NDArray[Any], weights: Floats | None) -> None:
        values = values if weights is None else np.where(weights > 0, values, np.nan)
        row = self._sketches.setdefault(group, [Sketch()] * self._width)
        for feature, column in enumerate(np.ascontiguousarray(values.T, np.float64)):
            before = row[feature]
            row[feature] = before.extended(column[np.isfinite(column)])
            self.sketch_bytes += row[feature].nbytes - before.nbytes
