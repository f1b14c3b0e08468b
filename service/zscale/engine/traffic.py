"""Traffic: the comparison that drift makes, of the batches that transforms have served."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from typing_extensions import TypedDict  # pydantic cannot read the standard one before 3.12

from zscale.core.drift.baseline import Baseline
from zscale.core.drift.comparer import Comparer
from zscale.core.drift.comparison import Comparison
from zscale.core.drift.verdict import judge
from zscale.core.steps.apply import apply
from zscale.engine.drift import FEW_SAMPLES, SLICE_VALUES, baseline_of, measures_of
from zscale.engine.inputs.checked import CheckedBatch
from zscale.engine.scaler.fitted import FittedScaler
from zscale.engine.scaler.pre_transform import pre_transform_chains
from zscale.formats.numpy.batch import FLOAT64

MEASURES = ("mean_shift", "std_ratio", "missing_rate", "out_of_range")

# Measuring has a fixed cost of many small transforms, so a call this small is only copied, and
# measured later together with others.
_SMALL_CALL_VALUES = 2**14


class TrafficComparer:
    """Compares batches that all have the same features, as `drift` does without a sketch."""

    def __init__(self, fitted: FittedScaler, places: Sequence[int] | None) -> None:
        baseline = baseline_of(fitted)
        if places is not None:
            baseline = baseline.select(places)
        self._places, self._width = places, len(fitted.features)
        self._pre_transforms = pre_transform_chains(fitted.recipe, baseline.features)
        self._comparer, self._n_samples = Comparer(baseline), 0

    def add(self, batch: CheckedBatch) -> None:
        self._n_samples += batch.n_samples
        for values, real, groups in batch.slices(SLICE_VALUES):
            if self._pre_transforms:
                values = apply(self._pre_transforms, "forward", values, None, FLOAT64).values
            self._comparer.add(values, real, groups)

    def result(self) -> Comparison:
        """A comparison of all the fitted features, so that it merges with any other call's."""
        found = self._comparer.result(self._n_samples)
        return found if self._places is None else found.widened(self._places, self._width)


class Observation:
    """The observer of one transform. Afterwards it has either a `small_batch` or a `comparer`."""

    __slots__ = ("_fitted", "comparer", "small_batch")

    def __init__(self, fitted: FittedScaler) -> None:
        self._fitted = fitted
        self.small_batch: CheckedBatch | None = None
        self.comparer: TrafficComparer | None = None

    def add(self, batch: CheckedBatch) -> None:
        if self.comparer is None:
            values, n_samples, places, real, groups = batch
            if self.small_batch is None and values.size <= _SMALL_CALL_VALUES:
                real = None if real is None else real.copy()
                groups = None if groups is None else groups.copy()
                self.small_batch = CheckedBatch(values.copy(), n_samples, places, real, groups)
                return
            self.comparer = TrafficComparer(self._fitted, places)
            if self.small_batch is not None:
                self.comparer.add(self.small_batch)
                self.small_batch = None
        self.comparer.add(batch)


def compare_small_batches(fitted: FittedScaler, batches: Sequence[CheckedBatch]) -> Comparison:
    """One comparison of several calls' batches, which are all of one kind."""
    comparer = TrafficComparer(fitted, batches[0].places)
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
        places = np.flatnonzero(comparison.has_data).tolist()
        baseline, comparison = baseline.select(places), comparison.select(places)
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
            drifted=None if threshold is None else bool(flags[place]),
            **measures_of(found, place, MEASURES),  # type: ignore[typeddict-item]
        )
        for place, name in enumerate(baseline.features)
    }
    drifted = found.drifted or bool(found.overflowed.any())
    return TrafficReport(None if threshold is None else drifted, features)
