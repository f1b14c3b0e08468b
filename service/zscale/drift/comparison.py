"""Compares data with a baseline, batch by batch. Comparisons merge as summaries do.

Besides moments, a comparison keeps three deviation sums for each group and feature: the number of
values outside the fitted range, the sum of `z**2` for the clipped standardized value `z`, and the
sum of `z**4`. A missing value adds nothing to any of them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.drift.baseline import Baseline
from zscale.drift.distances import float32_rounding
from zscale.drift.row_rule import CLIP
from zscale.drift.significance import Scatter
from zscale.kernels.arrays import with_three_axes
from zscale.kernels.deviations import add_table_deviations, sample_deviations
from zscale.stats.label_counts import LabelCounts
from zscale.stats.moments import FIELDS, Floats, Moments
from zscale.stats.statistics import Statistics
from zscale.stats.summarizer import Summarizer
from zscale.stats.summary import Sketches

Rows = NDArray[np.intp]

_SCATTER_SAMPLES = 512  # measured at once, as a scatter has a high fixed cost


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
    invalid: Floats  # how many values a transform would refuse; they are in no other sum
    refused: Floats  # how many values made a transform fail
    scatter: Scatter | None = None  # of tensors only
    n_refused: int = 0  # the transforms that failed, which are in no other sum
    label_counts: Mapping[int, Floats] = field(default_factory=dict)  # see `drift.categories`
    sketches: Sequence[Sketches] | None = None  # a sum has none, and they are never stored

    @classmethod
    def of_refusal(cls, refused: Floats) -> "Comparison":
        """The record of one transform that failed for this many values of each feature."""
        empty = cls._empty(np.zeros(0, np.intp), len(refused), has_scatter=False)
        return replace(empty, refused=refused, n_refused=1)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (*self._arrays(), *self.label_counts.values()))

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
        label_counts = dict(self.label_counts)
        for index, counts in other.label_counts.items():
            label_counts[index] = label_counts.get(index, 0) + counts
        return Comparison(
            self.n_samples + other.n_samples,
            self.real_samples + other.real_samples,
            rows,
            left[0] + right[0],
            left[1] + right[1],
            self.invalid + other.invalid,
            self.refused + other.refused,
            scatter,
            self.n_refused + other.n_refused,
            label_counts,
        )

    def select(self, indices: Sequence[int]) -> "Comparison":
        """The comparison of the features at these indices, in this order."""
        n_samples, rows, *by_feature = self._arrays()
        arrays = (array.take(indices, axis=-1) for array in by_feature)
        counts = self.label_counts
        counts = {new: counts[old] for new, old in enumerate(indices) if old in counts}
        selected = self._of_arrays(n_samples, rows, *arrays)
        return replace(selected, n_refused=self.n_refused, label_counts=counts)

    def widened(self, indices: Sequence[int], width: int) -> "Comparison":
        """Undo `select`: put the features at `indices` among `width`, leaving the rest empty."""
        wide = self._empty(self.rows, width, self.scatter is not None)
        for target, source in zip(wide._arrays()[2:], self._arrays()[2:], strict=True):
            target[..., indices] = source
        label_counts = {indices[index]: counts for index, counts in self.label_counts.items()}
        return replace(
            wide, n_samples=self.n_samples, n_refused=self.n_refused, label_counts=label_counts
        )

    def to_bytes(self) -> bytes:
        """Serialize for storage, as little-endian float64.

        First come three sizes, every array and `n_refused`. Then come the index, the number of
        label counts and those counts, for each categorical feature.
        """
        sizes = np.array([*self.moments.count.shape, self.scatter is not None])
        parts = [array.ravel() for array in (sizes, *self._arrays(), np.array(self.n_refused))]
        for index, counts in self.label_counts.items():
            parts += np.array([index, len(counts)]), counts
        return np.concatenate(parts, dtype="<f8").tobytes()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Comparison":
        """Undo `to_bytes`. Raises `ValueError` if the sizes do not match the content."""
        numbers = np.frombuffer(content, "<f8")
        groups, width, has_scatter = _whole_numbers(numbers[:3], len(numbers))
        if (1 + len(FIELDS) * (groups + has_scatter)) * width > len(numbers):
            raise ValueError("it is shorter than its sizes say")
        arrays = cls._empty(np.zeros(groups, np.intp), width, bool(has_scatter))._arrays()
        rest = numbers[3:]
        if len(rest) == sum(array.size for array in arrays) - 2 * width:
            rest = np.append(rest, np.zeros(2 * width + 1))  # 0.2.0 stored no invalid or refused
        _whole_numbers(rest[: 1 + groups], 2**53)
        for array in arrays:
            array[...], rest = rest[: array.size].reshape(array.shape), rest[array.size :]
        (n_refused,), rest, label_counts = _whole_numbers(rest[:1], 2**53), rest[1:], {}
        while len(rest):
            index, length = _whole_numbers(rest[:2], len(numbers))
            label_counts[index], rest = rest[2 : 2 + length].reshape(length), rest[2 + length :]
        return replace(cls._of_arrays(*arrays), n_refused=n_refused, label_counts=label_counts)

    @classmethod
    def _empty(cls, rows: Rows, width: int, has_scatter: bool) -> "Comparison":
        moments, deviations = Moments.empty(len(rows), width), np.zeros((3, len(rows), width))
        scatter = Scatter.empty(width) if has_scatter else None
        samples, invalid, refused = np.zeros((3, width))
        return cls(0, samples, rows, moments, deviations, invalid, refused, scatter)

    def _arrays(self) -> list[NDArray[Any]]:
        """The fields of fixed size as arrays, in stored order. `_of_arrays` is the inverse."""
        arrays = [np.array(self.n_samples), self.rows]
        arrays += self.real_samples, self.moments.state, self.deviations
        if self.scatter:
            arrays += self.scatter.means.state, self.scatter.sums
        return [*arrays, self.invalid, self.refused]

    @classmethod
    def _of_arrays(cls, *arrays: NDArray[Any]) -> "Comparison":
        n_samples, rows, samples, moments, deviations, *rest, invalid, refused = arrays
        scatter = Scatter(Moments(rest[0]), rest[1]) if rest else None
        return cls(
            int(n_samples), samples, rows, Moments(moments), deviations, invalid, refused, scatter
        )

    def _with_rows(self, rows: Rows) -> tuple[Moments, Floats]:
        """The moments and deviations of these rows, which are empty for rows that are new."""
        if len(rows) == len(self.rows):
            return self.moments, self.deviations
        shape, indices = (len(rows), len(self.real_samples)), rows.searchsorted(self.rows)
        moments, deviations = Moments.empty(*shape), np.zeros((3, *shape))
        moments.state[:, indices], deviations[:, indices] = self.moments.state, self.deviations
        return moments, deviations


def _whole_numbers(numbers: Floats, largest: int) -> list[int]:
    if not all(0 <= number <= largest and number.is_integer() for number in numbers.tolist()):
        raise ValueError("a size or a count is not a whole number in its range")
    return [int(number) for number in numbers.tolist()]


class Comparer:
    """Builds a `Comparison` a batch at a time, in memory that does not grow with the data."""

    def __init__(self, baseline: Baseline) -> None:
        self._baseline = baseline
        self._groups = _SeenGroups(baseline.statistics)
        self._summarizer = Summarizer(
            baseline.features,
            sketched=[*map(bool, baseline.sketches[0])] if baseline.sketches else False,
        )
        self._real_samples, self._invalid = np.zeros((2, len(baseline.features)))
        self._categorical, self._label_counts = baseline.categorical, dict[int, Floats]()
        self._scatters = _ScatterAccumulator()

    @property
    def sketch_bytes(self) -> int:
        return self._summarizer.sketch_bytes

    def add(
        self,
        values: NDArray[Any],
        valid_mask: NDArray[np.bool_] | None,
        groups: Rows | None,
        invalid: NDArray[np.bool_] | None = None,
    ) -> None:
        """Take `[samples, ..., features]`. `groups` gives each sample's row of the baseline.

        `invalid` marks the values that a transform would refuse. They are only counted.
        """
        values, seen = with_three_axes(values), self._groups
        samples, per_sample, _ = values.shape
        if valid_mask is not None:
            valid_mask = valid_mask.reshape(values.shape)
        self._real_samples += samples if valid_mask is None else valid_mask.any(axis=1).sum(axis=0)
        if invalid is not None:
            is_real = np.ones(values.shape, np.bool_) if valid_mask is None else valid_mask
            invalid = invalid.reshape(values.shape) & is_real
            self._invalid += invalid.sum(axis=(0, 1))
            valid_mask = is_real & ~invalid
        if valid_mask is not None:
            values = np.where(valid_mask, values, np.nan)
        if groups is None or not self._baseline.labels:
            numbers = None
            self._summarizer.add(values, valid_mask)
        else:
            numbers = seen.numbers_of(groups)
            self._summarizer.add_to_groups(values, valid_mask, numbers)
        if per_sample > 1:
            self._add_tensor(values, valid_mask, numbers)
        else:
            add_table_deviations(seen.deviations, values[:, 0], numbers, seen.reference, CLIP)

    def add_labels(self, label_counts: LabelCounts) -> None:
        """Take the labels of categorical features. In `add`, each has the value 0."""
        for index, fitted in self._categorical.items():
            counts = fitted.counts_of(label_counts.get(self._baseline.features[index], {}))
            self._label_counts[index] = self._label_counts.get(index, 0) + counts

    def result(self, n_samples: int) -> Comparison:
        """The comparison of all that was added, which was sent as `n_samples` samples."""
        labels = self._baseline.labels
        seen = self._groups
        rows_by_label = {labels[row - 1] if row else "": row for row in seen.rows}
        summary = self._summarizer.result(n_samples, list(rows_by_label))
        rows = np.array([rows_by_label[label] for label in summary.labels] or [0], np.intp)
        deviations = seen.deviations[seen.numbers[rows]]
        data_rows = slice(-len(rows), None)  # with groups, the summary's row 0 is empty
        return Comparison(
            n_samples,
            self._real_samples,
            rows,
            Moments(summary.moments.state[:, data_rows]),
            np.ascontiguousarray(deviations.swapaxes(0, 1)),
            self._invalid,
            np.zeros_like(self._invalid),
            self._scatters.result(),
            label_counts=self._label_counts,
            sketches=summary.sketches and summary.sketches[data_rows],
        )

    def _add_tensor(
        self, values: NDArray[Any], valid_mask: NDArray[np.bool_] | None, numbers: Rows | None
    ) -> None:
        """Accumulate the deviations and scatter of data shaped `[samples, values, features]`."""
        sums = sample_deviations(values, numbers, self._groups.reference, CLIP)
        numbers = np.zeros(len(sums), np.intp) if numbers is None else numbers
        np.add.at(self._groups.deviations, numbers, sums[:, :3])
        _, squares, fourth_powers, scores, score_squares, counts = sums.transpose(1, 2, 0)
        valid_counts = (
            np.full_like(counts, values.shape[1])
            if valid_mask is None
            else valid_mask.sum(axis=1).T
        )
        self._scatters.add(
            np.array([scores, score_squares, squares, fourth_powers, counts, valid_counts])
        )


class _ScatterAccumulator:
    """Buffers per-sample sums, and merges them into one `Scatter` in blocks of one size."""

    def __init__(self) -> None:
        self._held: list[Floats] = []
        self._samples = 0
        self._total: Scatter | None = None

    def add(self, by_sample: Floats) -> None:
        self._held.append(by_sample)
        self._samples += by_sample.shape[-1]
        if self._samples < _SCATTER_SAMPLES:
            return
        held = np.concatenate(self._held, axis=-1)
        cuts = range(_SCATTER_SAMPLES, self._samples + 1, _SCATTER_SAMPLES)
        *blocks, rest = np.split(held, cuts, axis=-1)
        for block in blocks:
            self._total = self._merged_with(block)
        self._held, self._samples = [rest], rest.shape[-1]

    def result(self) -> Scatter | None:
        return self._merged_with(np.concatenate(self._held, -1)) if self._samples else self._total

    def _merged_with(self, by_sample: Floats) -> Scatter:
        scatter = Scatter.of(by_sample)
        return self._total + scatter if self._total else scatter


class _SeenGroups:
    """Numbers the groups from 1 as they appear, so that absent ones cost nothing.

    The number 0 is for data without groups, which is compared with the pooled statistics.
    """

    def __init__(self, fitted: Statistics) -> None:
        self._fitted = fitted
        self.numbers = np.zeros(len(fitted.mean), np.intp)  # by row of the baseline
        self.rows: list[int] = []  # of the groups 1, 2 and so on
        # By number, as the kernel takes them.
        self.reference = _reference(fitted, np.zeros(1, np.intp))
        self.deviations = np.zeros((1, 3, fitted.mean.shape[1]))

    def numbers_of(self, rows: Rows) -> Rows:
        """The group number of each baseline row. New groups get the next free numbers."""
        if len(new := np.unique(rows[self.numbers[rows] == 0])):
            self.numbers[new] = 1 + len(self.rows) + np.arange(len(new))
            self.rows += new.tolist()
            self.reference = np.concatenate([self.reference, _reference(self._fitted, new)])
            self.deviations = np.pad(self.deviations, [(0, len(new)), (0, 0), (0, 0)])
        return self.numbers[rows]


@np.errstate(all="ignore")
def _reference(fitted: Statistics, rows: Rows) -> Floats:
    """These rows of the fit for the kernel, with the range widened for float32 rounding."""
    std, low, high = np.sqrt(fitted.var[rows]), fitted.min[rows], fitted.max[rows]
    low, high = low - float32_rounding(low, std), high + float32_rounding(high, std)
    return np.ascontiguousarray(np.stack([fitted.mean[rows], 1 / std, low, high], axis=1))
