"""Comparing a stream of new values with fitted statistics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.core.drift.design_effect import WithinSampleCorrelation, effective_count
from zscale.core.drift.distances import Distances, distances, float32_rounding
from zscale.core.drift.rule import (
    CLIP,
    LEVEL,
    Evidence,
    SampleStatistics,
    mean_of_groups,
    p_values_of_drift,
)
from zscale.core.summary.moments import Floats, Moments
from zscale.core.summary.sketch import SketchRow
from zscale.core.summary.statistics import Statistics
from zscale.core.summary.summarizer import Summarizer
from zscale.core.summary.summary import Summary

Flags = NDArray[np.bool_]

_RANK_ERROR = 0.001  # of a sketch that is no longer exact
_SIZE_OF_KNOWN_STATISTICS = (
    1e15  # the size of a fit whose statistics were given, and so are taken as exact
)


@dataclass(frozen=True, slots=True)
class Baseline:
    """What was fitted. As in a summary, row 0 pools all the data and each label has a row."""

    features: Sequence[str]
    statistics: Statistics
    ddof: int
    labels: Sequence[str]
    sketches: Sequence[SketchRow] | None
    samples: int | None  # how many were sent; None if the statistics were given
    tensor: bool = False  # a sample held many values of each feature
    masked: bool = False


class Drift(NamedTuple):
    """The outcome of a comparison."""

    drifted: bool
    features: Flags
    labels: tuple[str, ...]  # of the groups with data; "" is for rows compared with the pooled fit
    groups: Flags  # [labels, features]: where a group has drifted on its own
    measures: dict[str, Floats]  # a value for each feature; not finite where there is none
    overflowed: Flags  # the features whose new variance float64 cannot hold


class Comparison:
    """Takes new data a batch at a time, in memory that does not grow with it."""

    def __init__(self, baseline: Baseline) -> None:
        self._baseline, fitted = baseline, baseline.statistics
        width, self._std = fitted.mean.shape[1], fitted.std
        self._low = fitted.min - float32_rounding(fitted.min, self._std)
        self._high = fitted.max + float32_rounding(fitted.max, self._std)
        self._summarizer = Summarizer(baseline.features, sketched=baseline.sketches is not None)
        self._sums = np.zeros((3, *fitted.mean.shape))  # out of range, excess, excess squared
        # Of the standardized values, their squares, and being missing.
        self._correlations = [WithinSampleCorrelation(width) for _ in range(3)]
        self._samples, self._tensor = np.zeros(width), False

    @property
    def sketch_bytes(self) -> int:
        return self._summarizer.sketch_bytes

    @property
    def samples(self) -> int:
        """How many have come that were not all padding."""
        return int(self._samples.max())

    @np.errstate(all="ignore")
    def add(
        self, values: NDArray[Any], real: Flags | None, groups: NDArray[np.intp] | None
    ) -> None:
        """Take `[samples, ..., features]`. `groups` gives each sample's row of the baseline."""
        values = np.ascontiguousarray(values, np.float64).reshape(len(values), -1, values.shape[-1])
        real = None if real is None else real.reshape(values.shape)
        groups = groups if self._baseline.labels else None
        _, per_sample, width = values.shape
        self._summarizer.add(
            values.reshape(-1, width),
            None if real is None else real.reshape(-1, width).astype(np.float64),
            None if groups is None else 1 + groups.repeat(per_sample),
        )
        real = np.ones(values.shape, np.bool_) if real is None else real
        present = real & ~np.isnan(values)
        rows = np.zeros((1, 1), np.intp) if groups is None else groups[:, None]
        z = (values - self._baseline.statistics.mean[rows]) / self._std[rows]
        z[np.isnan(z)] = 0
        excess = (np.minimum(z**2, CLIP**2) - 1) * present
        outside = ((values < self._low[rows]) | (values > self._high[rows])) & present
        for sums, signal in zip(self._sums, (outside, excess, excess**2), strict=True):
            if groups is None:
                sums[0] += signal.sum(axis=(0, 1))
            else:
                cells = (rows * width + np.arange(width)).ravel()
                np.add.at(sums.reshape(-1), cells, signal.sum(axis=1, dtype=np.float64).ravel())
        self._samples += real.any(axis=1).sum(axis=0)
        if per_sample > 1:
            self._tensor = True
            signals = (z, present), (excess, present), (present.astype(np.float64), real)
            for dependence, (signal, used) in zip(self._correlations, signals, strict=True):
                dependence.add(signal, used)

    @np.errstate(all="ignore")
    def result(self, threshold: float) -> Drift:
        baseline = self._baseline
        labels = ["", *baseline.labels] if baseline.labels else []
        summary = self._summarizer.result(self.samples, labels)
        own_rows = {label: row for row, label in enumerate(["", *baseline.labels])}
        rows = [own_rows[label] for label in summary.labels] or [0]
        # With groups, the new data's row 0 pools them, and each is compared by itself.
        groups = slice(-len(rows), None)
        moments = Moments(summary.moments.state[:, groups])
        old, new = self._sides(rows, moments, summary)
        fitted_std, count = self._std[rows], moments.count
        outside, excess, excess_squared = self._sums[:, rows] / count
        outside[np.isnan(old.min)] = np.nan
        psi, ks, area, error = self._distances(rows, summary.sketches and summary.sketches[groups])
        wasserstein = _relative(area, fitted_std)
        evidence = Evidence(old, new, outside, excess, excess_squared, ks - error, wasserstein)
        by_group, by_feature = p_values_of_drift(evidence, threshold)
        shifts = _relative(evidence.shift, fitted_std)
        return Drift(
            drifted=bool(by_feature.min() * len(by_feature) < LEVEL),
            features=by_feature < LEVEL,
            labels=summary.labels,
            groups=by_group < LEVEL,
            measures={
                "mean_shift": mean_of_groups(shifts, count),
                "std_ratio": _std_ratio(shifts, new.std, fitted_std, count, baseline.ddof),
                "missing_rate": moments.missing.sum(0) / (count + moments.missing).sum(0),
                "out_of_range": mean_of_groups(outside, count),
                "psi": mean_of_groups(psi, count),
                "ks": mean_of_groups(ks, count),
                "wasserstein": mean_of_groups(wasserstein, count),
            },
            overflowed=np.isnan(new.std).sum(axis=0, where=count > 0) > 0,
        )

    def _sides(
        self, rows: list[int], moments: Moments, summary: Summary
    ) -> tuple[SampleStatistics, SampleStatistics]:
        baseline, fitted = self._baseline, self._baseline.statistics
        z, squares, gaps = self._correlations
        of_values = np.maximum(z.correlation(variance=1), squares.correlation())
        correlations = of_values, gaps.correlation()
        total = summary.moments.count[0] + summary.moments.missing[0]
        per_sample = total / self._samples if self._tensor else np.ones(1)
        new = _sample_statistics(
            Statistics.of(moments, 0), slice(None), 1, per_sample, *correlations
        )
        if baseline.samples is None:
            countless = np.full(fitted.mean[rows].shape, _SIZE_OF_KNOWN_STATISTICS)
            old = _sample_statistics(fitted, rows, 1, np.ones(1), *correlations)
            return old._replace(size=countless), new
        per_sample = (fitted.count[0] + fitted.missing[0]) / baseline.samples
        # Weights count as repeats, unless they are shares: a sample is worth at least one value.
        counted = baseline.masked & (fitted.count % 1 == 0).all(axis=0)
        unit = np.where(counted, 1, np.minimum(per_sample, 1))
        old = _sample_statistics(
            fitted, rows, unit, per_sample if baseline.tensor else unit, *correlations
        )
        count = fitted.count[rows]
        return old._replace(std=old.std * np.sqrt((1 - baseline.ddof / count).clip(0))), new

    def _distances(self, rows: list[int], sketches: Sequence[SketchRow] | None) -> Floats:
        """The `Distances` of each group and feature, and the most that `ks` may be off by."""
        found = np.full((len(rows), self._std.shape[1], len(Distances._fields) + 1), np.nan)
        if self._baseline.sketches and sketches:
            for place, feature in np.ndindex(found.shape[:2]):
                old, new = self._baseline.sketches[rows[place]][feature], sketches[place][feature]
                if old.count and new.count:
                    error = _RANK_ERROR * (2 - old.exact - new.exact)
                    std = self._std[rows[place], feature]
                    found[place, feature] = *distances(old, new, std), error
        return np.moveaxis(found, -1, 0)


def _sample_statistics(
    statistics: Statistics,
    rows: list[int] | slice,
    unit: Floats | float,
    per_sample: Floats,
    of_values: Floats,
    of_gaps: Floats,
) -> SampleStatistics:
    """`unit` is the weight of one value. The last two are correlations within a sample."""
    count, missing = statistics.count[rows] / unit, statistics.missing[rows] / unit
    return SampleStatistics(
        size=effective_count(count, per_sample * count / (count + missing), of_values),
        mean=statistics.mean[rows],
        std=statistics.std[rows],
        min=statistics.min[rows],
        max=statistics.max[rows],
        missing_rate=missing / (count + missing),
        size_with_missing=effective_count(count + missing, per_sample, of_gaps),
    )


def _relative(amount: Floats, std: Floats) -> Floats:
    """In standard deviations. For a constant, nothing is 0 of them, and all else is infinite."""
    return np.where(amount == 0, 0, amount / std)


def _std_ratio(shifts: Floats, new: Floats, fitted: Floats, count: Floats, ddof: int) -> Floats:
    """The standard deviation of the new values, each standardized by its own group."""
    weights = np.where(fitted > 0, count, 0)
    between = shifts - mean_of_groups(shifts, weights)
    spreads = np.hypot(new / fitted, between)
    largest = np.fmax.reduce(np.where(weights > 0, spreads, 0))  # keeps the squares in range
    pooled = largest * np.sqrt(mean_of_groups(_relative(spreads, largest) ** 2, weights))
    total = weights.sum(axis=0)
    still_constant = np.fmax.reduce(new + fitted) == 0
    return np.where(still_constant, 1, pooled * np.sqrt(total / (total - ddof)))
