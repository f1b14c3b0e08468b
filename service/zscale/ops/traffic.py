"""Traffic: the comparison that drift makes, of the batches that transforms have served."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from typing_extensions import TypedDict  # pydantic cannot read the standard one before 3.12

from zscale.drift.baseline import Baseline
from zscale.drift.comparison import Comparer, Comparison
from zscale.drift.verdict import judge
from zscale.io.array_batch import FLOAT64
from zscale.ops.drift import FEW_SAMPLES, SLICE_VALUES, baseline_of, measures_of
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.pre_transform import pre_transform_chains
from zscale.schema.samples import CheckedBatch
from zscale.steps.apply import apply

MEASURES = ("mean_shift", "std_ratio", "missing_rate", "out_of_range")

# Measuring has a fixed cost of many small transforms, so a call this small is only copied, and
# measured later together with others.
_SMALL_CALL_VALUES = 2**14


class TrafficComparer:
    """Compares batches that all have the same features, as `drift` does without a sketch."""

    def __init__(self, fitted: FittedScaler, indices: Sequence[int] | None) -> None:
        baseline = baseline_of(fitted)
        if indices is not None:
            baseline = baseline.select(indices)
        self._indices, self._width = indices, len(fitted.features)
        self._pre_transforms = pre_transform_chains(fitted.recipe, baseline.features)
        self._comparer, self._n_samples = Comparer(baseline), 0

    def add(self, batch: CheckedBatch) -> None:
        self._n_samples += batch.n_samples
        for values, valid_mask, groups in batch.slices(SLICE_VALUES):
            if self._pre_transforms:
                values = apply(self._pre_transforms, "forward", values, None, FLOAT64).values
            self._comparer.add(values, valid_mask, groups)

    def result(self) -> Comparison:
        """A comparison of all the fitted features, so that it merges with any other call's."""
        found = self._comparer.result(self._n_samples)
        return found if self._indices is None else found.widened(self._indices, self._width)


class Observation:
    """The observer of one transform. Afterwards it has either a `small_batch` or a `comparer`."""

    __slots__ = ("_fitted", "comparer", "small_batch")

    def __init__(self, fitted: FittedScaler) -> None:
        self._fitted = fitted
        self.small_batch: CheckedBatch | None = None
        self.comparer: TrafficComparer | None = None

    def add(self, batch: CheckedBatch) -> None:
        if self.comparer is None:
            values, n_samples, indices, valid_mask, groups, label_counts = batch
            if self.small_batch is None and values.size <= _SMALL_CALL_VALUES:
                valid_mask = None if valid_mask is None else valid_mask.copy()
                groups = None if groups is None else groups.copy()
                self.small_batch = CheckedBatch(
                    values.copy(), n_samples, indices, valid_mask, groups, label_counts
                )
                return
            self.comparer = TrafficComparer(self._fitted, indices)
            if self.small_batch is not None:
                self.comparer.add(self.small_batch)
                self.small_batch = None
        self.comparer.add(batch)


def compare_small_batches(fitted: FittedScaler, batches: Sequence[CheckedBatch]) -> Comparison:
    """One comparison of several calls' batches, which are all of one kind."""
    comparer = TrafficComparer(fitted, batches[0].indices)
    comparer.add(CheckedBatch.joined(batches))
    return comparer.result()


class FeatureTraffic(TypedDict):
    """How one feature of the served rows differs from what was fitted."""

    drifted: bool | None
    mean_shift: float | None
    std_ratio: float | None
    missing_rate: float | None
    out_of_range: float | None


class TrafficReport(NamedTuple):
    """The verdict on some traffic, and the measures of the features that it had."""

    drifted: bool | None
    features: dict[str, FeatureTraffic]


def report(
    baseline: Baseline,
    comparison: Comparison,
    threshold: float | None,
    *,
    with_measures: bool = True,
) -> TrafficReport:
    """The verdicts, unless `threshold` is None, and the measures that reveal no served value."""
    if not comparison.has_data.any():  # only padding was served
        return TrafficReport(None if threshold is None else False, {})
    if not comparison.has_data.all():
        indices = np.flatnonzero(comparison.has_data).tolist()
        baseline, comparison = baseline.select(indices), comparison.select(indices)
    found = judge(baseline, comparison, threshold or 0)
    # The mean of a few values gives them away. Each feature counts by itself, because most rows
    # of a period may lack it.
    enough_samples = (comparison.real_samples >= FEW_SAMPLES) & with_measures
    enough_values = enough_samples & (comparison.moments.count.sum(axis=0) >= FEW_SAMPLES)
    shown = dict.fromkeys(MEASURES, enough_values) | {"missing_rate": enough_samples}
    found = found._replace(
        measures={name: np.where(shown[name], found.measures[name], np.nan) for name in MEASURES}
    )
    # `/drift` refuses a variance beyond float64. These rows were served, and are far from any fit.
    flags = found.features | found.overflowed
    features = {
        name: FeatureTraffic(
            drifted=None if threshold is None else bool(flags[index]),
            **measures_of(found, index, MEASURES),  # type: ignore[typeddict-item]
        )
        for index, name in enumerate(baseline.features)
    }
    drifted = found.drifted or bool(found.overflowed.any())
    return TrafficReport(None if threshold is None else drifted, features)
