"""Building a comparison from a stream of new values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.core.drift import deviations
from zscale.core.drift.baseline import Baseline
from zscale.core.drift.comparison import Comparison, Rows
from zscale.core.drift.design_effect import Scatter
from zscale.core.drift.deviations import Yardstick
from zscale.core.summary.moments import Moments
from zscale.core.summary.summarizer import Summarizer


class Comparer:
    """Takes new data a batch at a time, in memory that does not grow with it."""

    def __init__(self, baseline: Baseline) -> None:
        self._baseline = baseline
        groups, width = baseline.statistics.mean.shape
        self._summarizer = Summarizer(baseline.features, sketched=baseline.sketches is not None)
        self._pooled = Yardstick.of(baseline.statistics, 0)
        self._deviations = np.zeros((3, groups, width))
        self._real_samples = np.zeros(width)
        self._scatter: Scatter | None = None
        # The summarizer numbers groups as they appear, so that absent ones cost it nothing.
        self._numbers = np.zeros(groups, np.intp)
        self._seen_rows: list[int] = []

    @property
    def sketch_bytes(self) -> int:
        return self._summarizer.sketch_bytes

    def add(
        self, values: NDArray[Any], real: NDArray[np.bool_] | None, groups: Rows | None
    ) -> None:
        """Take `[samples, ..., features]`. `groups` gives each sample's row of the baseline."""
        values = values.reshape(len(values), -1, values.shape[-1])
        real = None if real is None else real.reshape(values.shape)
        groups = groups if self._baseline.labels else None
        samples, per_sample, width = values.shape
        table = np.ascontiguousarray(values, np.float64).reshape(-1, width)
        self._summarizer.add(
            table,
            None if real is None else real.reshape(-1, width).astype(np.float64),
            None if groups is None else self._numbers_of(groups).repeat(per_sample),
        )
        self._real_samples += samples if real is None else real.any(axis=1).sum(axis=0)
        if groups is None and real is None and per_sample == 1:
            self._deviations[:, 0] += deviations.of_table(table, self._pooled)
        else:
            self._add_by_sample(values, real, groups)

    def result(self, n_samples: int) -> Comparison:
        """The comparison of all that was added, which was sent as `n_samples` samples."""
        labels = self._baseline.labels
        rows_by_label = {labels[row - 1] if row else "": row for row in self._seen_rows}
        summary = self._summarizer.result(n_samples, list(rows_by_label))
        rows = np.array([rows_by_label[label] for label in summary.labels] or [0], np.intp)
        own = slice(-len(rows), None)  # with groups, the summary's row 0 only pools them
        return Comparison(
            n_samples,
            self._real_samples,
            rows,
            Moments(summary.moments.state[:, own]),
            self._deviations[:, rows],
            self._scatter,
            summary.sketches and summary.sketches[own],
        )

    def _numbers_of(self, groups: Rows) -> Rows:
        new = np.unique(groups[self._numbers[groups] == 0])
        self._numbers[new] = 1 + len(self._seen_rows) + np.arange(len(new))
        self._seen_rows += new.tolist()
        return self._numbers[groups]

    def _add_by_sample(
        self, values: NDArray[Any], real: NDArray[np.bool_] | None, groups: Rows | None
    ) -> None:
        if groups is None:
            sums, scatter = deviations.by_sample(values, real, self._pooled)
            self._deviations[:, 0] += [each.sum(axis=0) for each in sums]
        else:
            rows, places = np.unique(groups, return_inverse=True)
            by_group = Yardstick.of(self._baseline.statistics, rows)
            yardstick = Yardstick(*(array.take(places, axis=0) for array in by_group))
            sums, scatter = deviations.by_sample(values, real, yardstick)
            width = values.shape[-1]
            cells = (places[:, None] * width + np.arange(width)).ravel()
            for total, each in zip(self._deviations, sums, strict=True):
                total[rows] += np.bincount(cells, each.ravel()).reshape(-1, width)
        if scatter:
            self._scatter = self._scatter + scatter if self._scatter else scatter
