"""Building a summary from a stream of rows."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.kernels.arrays import Values
from zscale.stats.blocks import Ranges
from zscale.stats.grouped import Codes, GroupAccumulator, rows_by_group
from zscale.stats.moments import Accumulator, Moments
from zscale.stats.sketch import Sketch
from zscale.stats.summary import Summary

_EMPTY = Sketch()

# Extending a sketch has a high fixed cost, so the rows of groups are collected up to either limit.
_UNSKETCHED_ROWS = 2**16
_UNSKETCHED_VALUES = 2**22


class Summarizer:
    """Takes rows a batch at a time, in memory that does not grow with their number."""

    def __init__(self, features: Sequence[str], *, sketched: bool | Sequence[bool]) -> None:
        """`sketched` says which features get a sketch."""
        self._features, width = tuple(features), len(features)
        self._pooled, self._grouped = Accumulator(width), GroupAccumulator(width)
        flags = np.broadcast_to(sketched, width)
        self._sketched = np.flatnonzero(flags).tolist()
        self._empty_row = [_EMPTY if flag else None for flag in flags.tolist()]
        self._sketches = {0: [*self._empty_row]} if self._sketched else {}
        self._unsketched: list[tuple[NDArray[Any], Codes]] = []
        self._unsketched_rows = 0
        self.sketch_bytes = 0

    def add(
        self,
        values: Values,
        weights: NDArray[Any] | None = None,
        groups: Codes | None = None,
    ) -> Ranges | None:
        """Take samples as `Accumulator.add` does. `groups` counts from 1; 0 is for no group."""
        ranges = self._pooled.add(values, weights)
        if self._sketches:
            n_rows = values.size // values.shape[-1]
            all_finite = ranges is not None and bool(
                ranges.are_finite(n_rows)[self._sketched].all()
            )
            self._sketch(0, self._sketched_columns(values, weights), all_finite=all_finite)
        if groups is not None:
            self.add_to_groups(values, weights, groups)
        return ranges

    def add_to_groups(self, values: Values, weights: NDArray[Any] | None, groups: Codes) -> None:
        """As `add`, but the samples stay out of row 0, which pools the groups."""
        self._grouped.add(values, weights, groups)
        if not self._sketches or not values.size:
            return
        columns = np.array(self._sketched_columns(values, weights))
        self._unsketched.append((columns, groups.repeat(columns.shape[1] // len(groups))))
        self._unsketched_rows += columns.shape[1]
        if self._unsketched_rows >= min(_UNSKETCHED_ROWS, _UNSKETCHED_VALUES // len(columns)):
            self._sketch_groups()

    def result(self, n_samples: int, labels: Sequence[str] = ()) -> Summary:
        """The summary, in which group `1 + i` gets the name `labels[i]`."""
        self._sketch_groups()
        moments = self._grouped.result(1 + len(labels))
        moments.state[:, 0] = self._pooled.result().state
        weight = (moments.count + moments.missing).sum(axis=1)  # masks and weights can hide all
        kept = sorted(np.flatnonzero(weight[1:]).tolist(), key=labels.__getitem__)
        rows = [0, *(index + 1 for index in kept)]
        sketches = tuple(tuple(self._sketches[row]) for row in rows) if self._sketches else None
        moments, labels = Moments(moments.state.take(rows, axis=1)), tuple(labels[i] for i in kept)
        return Summary(self._features, n_samples, moments, labels, sketches)

    def _sketched_columns(self, values: Values, weights: NDArray[Any] | None) -> list[NDArray[Any]]:
        """The values of each feature that has a sketch, with NaN for those of weight 0."""
        columns = [values[..., feature] for feature in self._sketched]
        if weights is not None:
            weights = np.broadcast_to(weights, values.shape)
            columns = [
                np.where(weights[..., feature] > 0, column, np.nan)
                for feature, column in zip(self._sketched, columns, strict=True)
            ]
        return [column.reshape(-1) for column in columns]

    def _sketch_groups(self) -> None:
        """Add the collected rows to the sketches of their groups."""
        if not self._unsketched:
            return
        columns, groups = (np.concatenate(part, -1) for part in zip(*self._unsketched, strict=True))
        self._unsketched, self._unsketched_rows = [], 0
        all_finite = bool(np.isfinite(columns).all())
        for group, rows in rows_by_group(groups):
            if group:
                self._sketch(group, columns.take(rows, axis=1), all_finite=all_finite)

    def _sketch(self, group: int, columns: Iterable[NDArray[Any]], *, all_finite: bool) -> None:
        row = self._sketches.setdefault(group, [*self._empty_row])
        for feature, column in zip(self._sketched, columns, strict=True):
            if len(values := column if all_finite else column[np.isfinite(column)]):
                before = row[feature] or _EMPTY
                row[feature] = after = before.extended(values)
                self.sketch_bytes += after.nbytes - before.nbytes
