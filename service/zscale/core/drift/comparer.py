"""Building a comparison from a stream of new values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.core.drift import deviations
from zscale.core.drift.baseline import Baseline
from zscale.core.drift.comparison import Comparison, Rows
from zscale.core.drift.design_effect import Scatter
from zscale.core.drift.deviations import Yardstick
from zscale.core.summary.moments import Floats, Moments
from zscale.core.summary.statistics import Statistics
from zscale.core.summary.summarizer import Summarizer

_SCATTERED_AT_ONCE = 2**12  # samples times features; a scatter has a high fixed cost


class Comparer:
    """Takes new data a batch at a time, in memory that does not grow with it."""

    def __init__(self, baseline: Baseline) -> None:
        self._baseline = baseline
        self._groups = _Groups(baseline.statistics)
        self._summarizer = Summarizer(
            baseline.features,
            sketched=baseline.sketches is not None,
            observer=self._groups.add_deviations,
        )
        self._pooled = Yardstick.of(baseline.statistics, 0)
        self._real_samples = np.zeros(len(baseline.features))
        self._scatters = _Scatters()

    @property
    def sketch_bytes(self) -> int:
        return self._summarizer.sketch_bytes

    def add(
        self, values: NDArray[Any], real: NDArray[np.bool_] | None, groups: Rows | None
    ) -> None:
        """Take `[samples, ..., features]`. `groups` gives each sample's row of the baseline."""
        values = values.reshape(len(values), -1, values.shape[-1])
        samples, per_sample, width = values.shape
        groups, weights = groups if self._baseline.labels else None, None
        if real is not None:
            real = real.reshape(values.shape)
            values, weights = np.where(real, values, np.nan), real.reshape(-1, width).astype(float)
        self._real_samples += samples if real is None else real.any(axis=1).sum(axis=0)
        if per_sample > 1:
            by_feature = np.ascontiguousarray(values.transpose(2, 0, 1), np.float64)
            self._add_tensor(by_feature, real, groups)
            table = by_feature.reshape(width, -1).T
        elif groups is None:
            table = np.ascontiguousarray(values[:, 0], np.float64)
            self._groups.deviations[:, 0] += deviations.of_table(table, self._pooled)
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
        own = slice(-len(rows), None)  # with groups, the summary's row 0 is empty
        return Comparison(
            n_samples,
            self._real_samples,
            rows,
            Moments(summary.moments.state[:, own]),
            self._groups.deviations[:, rows],
            self._scatters.result(),
            summary.sketches and summary.sketches[own],
        )

    def _add_tensor(
        self, by_feature: NDArray[np.float64], real: NDArray[np.bool_] | None, groups: Rows | None
    ) -> None:
        _, samples, per_sample = by_feature.shape
        real_counts = np.full((1, samples), per_sample) if real is None else real.sum(axis=1).T
        if groups is None:
            yardstick = Yardstick(*(each[None] for each in self._pooled))
        else:
            yardstick = Yardstick.of(self._baseline.statistics, groups)
        sums, by_sample = deviations.of_tensor(by_feature, real_counts, yardstick)
        if groups is None:  # those of groups are summed once they have been sorted
            self._groups.deviations[:, 0] += sums
        self._scatters.add(by_sample)


class _Scatters:
    """Holds the sums of a few samples back, until they are worth measuring."""

    def __init__(self) -> None:
        self._held: list[Floats] = []
        self._size = 0
        self._total: Scatter | None = None

    def add(self, by_sample: Floats) -> None:
        self._held.append(by_sample)
        self._size += by_sample[0].size
        if self._size >= _SCATTERED_AT_ONCE:
            self.result()

    def result(self) -> Scatter | None:
        if self._held:
            scatter = Scatter.of(np.concatenate(self._held, axis=-1))
            self._total = self._total + scatter if self._total else scatter
            self._held, self._size = [], 0
        return self._total


class _Groups:
    """Numbers the groups as they appear, so that absent ones cost the summarizer nothing."""

    def __init__(self, fitted: Statistics) -> None:
        self._fitted = fitted
        self._numbers = np.zeros(len(fitted.mean), np.intp)  # by row of the baseline
        self.seen_rows: list[int] = []  # of the groups 1, 2 and so on
        self.deviations = np.zeros((3, *fitted.mean.shape))  # by row of the baseline

    def numbers_of(self, rows: Rows) -> Rows:
        new = np.unique(rows[self._numbers[rows] == 0])
        self._numbers[new] = 1 + len(self.seen_rows) + np.arange(len(new))
        self.seen_rows += new.tolist()
        return self._numbers[rows]

    def add_deviations(self, numbers: Rows, side_by_side: NDArray[Any]) -> None:
        rows = np.array([self.seen_rows[number - 1] for number in numbers.tolist()])
        yardstick = Yardstick(*(each.ravel() for each in Yardstick.of(self._fitted, rows)))
        sums = deviations.of_table(side_by_side.astype(np.float64, copy=False), yardstick)
        self.deviations[:, rows] += sums.reshape(3, len(rows), -1)
