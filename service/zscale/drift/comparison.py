"""Compares data with a baseline, batch by batch. Comparisons merge as summaries do.

Besides moments, a comparison keeps three deviation sums for each group and feature: the number of
values outside the fitted range, the sum of `z**2` for the clipped standardized value `z`, and the
sum of `z**4`. A missing value adds nothing to any of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.drift.baseline import Baseline
from zscale.drift.distances import float32_rounding
from zscale.drift.row_rule import CLIP
from zscale.drift.significance import Scatter
from zscale.stats.blocks import vecdot
from zscale.stats.moments import Floats, Moments
from zscale.stats.statistics import Statistics
from zscale.stats.summarizer import Summarizer
from zscale.stats.summary import Sketches

Rows = NDArray[np.intp]

_SCATTER_BUFFER_SIZE = 2**12  # samples times features; a scatter has a high fixed cost
_FAST_ROW_LENGTH = 1024  # NumPy is quick only over rows of about this many values
_BLOCK_VALUES = 2**17  # a block and its squares stay in the processor's cache


@dataclass(frozen=True, slots=True, eq=False)
class Comparison:
    """New data, measured against one baseline. It holds only the groups that had data.

    The last axis of every array is the features.
    """

    n_samples: int  # as they were sent
    real_samples: Floats  # for each feature, how many samples were not all padding
    rows: Rows  # the baseline's row of each group, ascending; 0 is for no group
    moments: Moments  # [groups, features]
    deviations: Floats  # [3, groups, features]: the sums that the module's docstring lists
    scatter: Scatter | None = None  # of tensors only
    sketches: Sequence[Sketches] | None = None  # a sum has none, and they are never stored

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._arrays())

    @property
    def has_data(self) -> NDArray[np.bool_]:
        """For each feature, whether any value arrived, even a missing one."""
        return self.real_samples > 0

    def __add__(self, other: "Comparison") -> "Comparison":
        """Merge two comparisons against the same baseline."""
        rows = np.union1d(self.rows, other.rows)
        left, right = self._with_rows(rows), other._with_rows(rows)
        scatter = self.scatter or other.scatter
        if self.scatter and other.scatter:
            scatter = self.scatter + other.scatter
        return Comparison(
            self.n_samples + other.n_samples,
            self.real_samples + other.real_samples,
            rows,
            left[0] + right[0],
            left[1] + right[1],
            scatter,
        )

    def select(self, indices: Sequence[int]) -> "Comparison":
        """The comparison of the features at these indices, in this order."""
        header, rows, *by_feature = self._arrays()
        return self._of_arrays(
            header, rows, *(array.take(indices, axis=-1) for array in by_feature)
        )

    def widened(self, indices: Sequence[int], width: int) -> "Comparison":
        """Undo `select`: put the features at `indices` among `width`, leaving the rest empty."""
        wide = self._empty(self.rows, width, self.scatter is not None)
        for target, source in zip(wide._arrays()[2:], self._arrays()[2:], strict=True):
            target[..., indices] = source
        return replace(wide, n_samples=self.n_samples)

    def to_bytes(self) -> bytes:
        """Serialize for storage: three sizes, then every array, as little-endian float64."""
        sizes = np.array([*self.moments.count.shape, self.scatter is not None])
        parts = [array.ravel() for array in (sizes, *self._arrays())]
        return np.concatenate(parts, dtype="<f8").tobytes()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Comparison":
        numbers = np.frombuffer(content, "<f8")
        (groups, width, has_scatter), start = map(int, numbers[:3]), 3
        arrays = cls._empty(np.zeros(groups, np.intp), width, bool(has_scatter))._arrays()
        for array in arrays:
            array[...] = numbers[start : start + array.size].reshape(array.shape)
            start += array.size
        return cls._of_arrays(*arrays)

    @classmethod
    def _empty(cls, rows: Rows, width: int, has_scatter: bool) -> "Comparison":
        moments, deviations = Moments.empty(len(rows), width), np.zeros((3, len(rows), width))
        scatter = Scatter.empty(width) if has_scatter else None
        return cls(0, np.zeros(width), rows, moments, deviations, scatter)

    def _arrays(self) -> list[NDArray[Any]]:
        """The fields as arrays, in stored order. `_of_arrays` is the inverse."""
        arrays = [np.array(self.n_samples), self.rows]
        arrays += self.real_samples, self.moments.state, self.deviations
        if self.scatter:
            arrays += self.scatter.means.state, self.scatter.sums
        return arrays

    @classmethod
    def _of_arrays(cls, *arrays: NDArray[Any]) -> "Comparison":
        n_samples, rows, real_samples, moments, deviations, *rest = arrays
        scatter = Scatter(Moments(rest[0]), rest[1]) if rest else None
        return cls(int(n_samples), real_samples, rows, Moments(moments), deviations, scatter)

    def _with_rows(self, rows: Rows) -> tuple[Moments, Floats]:
        """The moments and deviations of these rows, which are empty for rows that are new."""
        if len(rows) == len(self.rows):
            return self.moments, self.deviations
        shape, indices = (len(rows), len(self.real_samples)), rows.searchsorted(self.rows)
        moments, deviations = Moments.empty(*shape), np.zeros((3, *shape))
        moments.state[:, indices], deviations[:, indices] = self.moments.state, self.deviations
        return moments, deviations


class Comparer:
    """Builds a `Comparison` a batch at a time, in memory that does not grow with the data."""

    def __init__(self, baseline: Baseline) -> None:
        self._baseline = baseline
        self._groups = _SeenGroups(baseline.statistics)
        self._summarizer = Summarizer(
            baseline.features,
            sketched=[*map(bool, baseline.sketches[0])] if baseline.sketches else False,
            observer=self._groups.add_deviations,
        )
        self._pooled = ReferenceStats.of(baseline.statistics, 0)
        self._real_samples = np.zeros(len(baseline.features))
        self._scatters = _ScatterAccumulator()

    @property
    def sketch_bytes(self) -> int:
        return self._summarizer.sketch_bytes

    def add(
        self, values: NDArray[Any], valid_mask: NDArray[np.bool_] | None, groups: Rows | None
    ) -> None:
        """Take `[samples, ..., features]`. `groups` gives each sample's row of the baseline."""
        values = values.reshape(len(values), -1, values.shape[-1])
        samples, per_sample, width = values.shape
        groups, weights = groups if self._baseline.labels else None, None
        if valid_mask is not None:
            valid_mask = valid_mask.reshape(values.shape)
            values, weights = (
                np.where(valid_mask, values, np.nan),
                valid_mask.reshape(-1, width).astype(float),
            )
        self._real_samples += samples if valid_mask is None else valid_mask.any(axis=1).sum(axis=0)
        if per_sample > 1:
            by_feature = np.ascontiguousarray(values.transpose(2, 0, 1), np.float64)
            self._add_tensor(by_feature, valid_mask, groups)
            table = by_feature.reshape(width, -1).T
        elif groups is None:
            table = np.ascontiguousarray(values[:, 0], np.float64)
            self._groups.deviations[:, 0] += _table_deviations(table, self._pooled)
        else:
            table = values[:, 0]
        if groups is None:
            self._summarizer.add(table, weights)
        else:
            numbers = self._groups.numbers_of(groups).repeat(per_sample)
            self._summarizer.add_to_groups(table, weights, numbers)

    def result(self, n_samples: int) -> Comparison:
        """The comparison of all that was added, which was sent as `n_samples` samples."""
        labels = self._baseline.labels
        rows_by_label = {labels[row - 1] if row else "": row for row in self._groups.seen_rows}
        summary = self._summarizer.result(n_samples, list(rows_by_label))
        rows = np.array([rows_by_label[label] for label in summary.labels] or [0], np.intp)
        data_rows = slice(-len(rows), None)  # with groups, the summary's row 0 is empty
        return Comparison(
            n_samples,
            self._real_samples,
            rows,
            Moments(summary.moments.state[:, data_rows]),
            self._groups.deviations[:, rows],
            self._scatters.result(),
            summary.sketches and summary.sketches[data_rows],
        )

    def _add_tensor(
        self,
        by_feature: NDArray[np.float64],
        valid_mask: NDArray[np.bool_] | None,
        groups: Rows | None,
    ) -> None:
        """Accumulate the deviations and scatter of data shaped `[features, samples, values]`."""
        _, samples, per_sample = by_feature.shape
        valid_counts = (
            np.full((1, samples), per_sample) if valid_mask is None else valid_mask.sum(axis=1).T
        )
        if groups is None:
            reference = ReferenceStats(*(array[None] for array in self._pooled))
        else:
            reference = ReferenceStats.of(self._baseline.statistics, groups)
        sums, by_sample = _tensor_deviations(by_feature, valid_counts, reference)
        if groups is None:  # those of groups are summed once they have been sorted
            self._groups.deviations[:, 0] += sums
        self._scatters.add(by_sample)


class _ScatterAccumulator:
    """Buffers per-sample sums, and merges them into one `Scatter` in batches."""

    def __init__(self) -> None:
        self._held: list[Floats] = []
        self._size = 0
        self._total: Scatter | None = None

    def add(self, by_sample: Floats) -> None:
        self._held.append(by_sample)
        self._size += by_sample[0].size
        if self._size >= _SCATTER_BUFFER_SIZE:
            self.result()

    def result(self) -> Scatter | None:
        if self._held:
            scatter = Scatter.of(np.concatenate(self._held, axis=-1))
            self._total = self._total + scatter if self._total else scatter
            self._held, self._size = [], 0
        return self._total


class _SeenGroups:
    """Numbers the groups as they appear, so that absent ones cost the summarizer nothing."""

    def __init__(self, fitted: Statistics) -> None:
        self._fitted = fitted
        self._numbers = np.zeros(len(fitted.mean), np.intp)  # by row of the baseline
        self.seen_rows: list[int] = []  # of the groups 1, 2 and so on
        self.deviations = np.zeros((3, *fitted.mean.shape))  # by row of the baseline

    def numbers_of(self, rows: Rows) -> Rows:
        """The group number of each baseline row. New groups get the next free numbers."""
        new = np.unique(rows[self._numbers[rows] == 0])
        self._numbers[new] = 1 + len(self.seen_rows) + np.arange(len(new))
        self.seen_rows += new.tolist()
        return self._numbers[rows]

    def add_deviations(self, numbers: Rows, group_values: NDArray[Any]) -> None:
        """Accumulate the deviation sums of these groups. This is the summarizer's observer."""
        rows = np.array([self.seen_rows[number - 1] for number in numbers.tolist()])
        reference = ReferenceStats(
            *(array.ravel() for array in ReferenceStats.of(self._fitted, rows))
        )
        sums = _table_deviations(group_values.astype(np.float64, copy=False), reference)
        self.deviations[:, rows] += sums.reshape(3, len(rows), -1)


class ReferenceStats(NamedTuple):
    """The fitted statistics that new values are compared with."""

    mean: Floats
    inverse_std: Floats  # 1 / std
    low: Floats
    high: Floats

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, fitted: Statistics, rows: NDArray[np.intp] | int) -> "ReferenceStats":
        """These rows of the fit, with the range widened for float32 rounding."""
        std, low, high = np.sqrt(fitted.var[rows]), fitted.min[rows], fitted.max[rows]
        low, high = low - float32_rounding(low, std), high + float32_rounding(high, std)
        return cls(fitted.mean[rows], 1 / std, low, high)


@np.errstate(all="ignore")
def _table_deviations(values: Floats, reference: ReferenceStats) -> Floats:
    """The deviation sums of a table in C order, shaped `[3, features]`."""
    rows, width = values.shape
    fold = max(_FAST_ROW_LENGTH // width, 1)  # this many rows are laid side by side
    folded = rows - rows % fold
    sums = np.zeros((3, width))
    if folded:
        wide = ReferenceStats(*np.tile(reference, fold))
        folded_sums = _row_deviations(values[:folded].reshape(-1, fold * width), wide)
        sums += folded_sums.reshape(3, fold, width).sum(axis=1)
    if folded < rows:
        sums += _row_deviations(values[folded:], reference)
    return sums


def _row_deviations(values: Floats, reference: ReferenceStats) -> Floats:
    """The deviation sums of each column, computed a block of rows at a time."""
    width = values.shape[1]
    step = min(max(_BLOCK_VALUES // width, 1), 255)  # a block's flags are counted in bytes
    floor, ceiling = np.zeros(width), np.full(width, CLIP**2)  # quicker than scalars
    sums, scratch = np.zeros((3, width)), np.empty((min(step, len(values)), width))
    for start in range(0, len(values), step):
        block = values[start : start + step]
        outside = block < reference.low
        outside |= block > reference.high
        sums[0] += outside.view(np.uint8).sum(axis=0, dtype=np.uint8)
        squares = np.subtract(block, reference.mean, out=scratch[: len(block)])
        squares *= reference.inverse_std
        np.square(squares, out=squares)
        np.minimum(squares, ceiling, out=squares)
        total = squares.sum(axis=0)
        if np.isnan(total.sum()):
            total = np.fmax(squares, floor, out=squares).sum(axis=0)
        sums[1] += total
        sums[2] += np.einsum("ij,ij->j", squares, squares)
    return sums


@np.errstate(all="ignore")
def _tensor_deviations(
    values: Floats, valid_counts: NDArray[np.intp], reference: ReferenceStats
) -> tuple[Floats, Floats]:
    """The deviation sums, shaped `[3, features]`, and the per-sample sums for `Scatter.of`.

    Args:
        values: Contiguous, shaped `[features, samples, values]`, and NaN for padding.
        valid_counts: How many values of each feature and sample are not padding.
        reference: With one row, or one for each sample.
    """
    mean, inverse_std, low, high = (array.T[..., None] for array in reference)
    outside = values < low
    outside |= values > high
    scores = values - mean
    scores *= inverse_std
    counts, total = np.full(values.shape[:2], float(values.shape[2])), scores.sum(axis=-1)
    if np.isnan(total).any():
        scores[np.isnan(scores)] = 0
        counts, total = counts - np.isnan(values).sum(axis=-1), scores.sum(axis=-1)
    score_sums = total, vecdot(scores, scores)
    squares = np.square(scores, out=scores)
    np.minimum(squares, np.full(values.shape[2], CLIP**2), out=squares)  # quicker than a scalar
    square_sums = squares.sum(axis=-1), vecdot(squares, squares)
    sums = [list(map(np.count_nonzero, outside)), *(array.sum(axis=1) for array in square_sums)]
    by_sample = np.broadcast_arrays(*score_sums, *square_sums, counts, valid_counts)
    return np.array(sums), np.array(by_sample)
