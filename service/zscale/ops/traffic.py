"""Traffic: the comparison that drift makes, of the batches that transforms have served."""

import logging
from base64 import b64decode
from collections.abc import Sequence
from types import TracebackType
from typing import NamedTuple, NotRequired, Protocol, Self

import numpy as np
from typing_extensions import TypedDict  # pydantic cannot read the standard one before 3.12

from zscale.drift.baseline import Baseline
from zscale.drift.comparison import Comparer, Comparison
from zscale.drift.validation import check_comparison
from zscale.drift.verdict import Flags, judge
from zscale.errors import InvalidData, InvalidOption
from zscale.io.array_batch import FLOAT64
from zscale.io.source import Source
from zscale.limits import MIB, Limits
from zscale.ops.drift import FEW_SAMPLES, SLICE_VALUES, baseline_of, compare, measures_of
from zscale.options import ApplyOptions
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.pre_transform import pre_transform_chains
from zscale.schema.samples import CheckedBatch, Samples
from zscale.stats.label_counts import label_bytes
from zscale.steps.apply import apply

log = logging.getLogger(__name__)

MEASURES = ("mean_shift", "std_ratio", "missing_rate", "out_of_range")
_LABEL_MEASURES = ("unseen_rate", "distance")

# Groups times features. A period takes about 100 bytes for each, and is rewritten at every flush.
MOST_MONITORED_CELLS = 250_000
_LABELS_PER_CELL = 12

HELD_BYTES = MIB // 2  # of small batches of one kind; measuring these takes about a millisecond
OBJECT_BYTES = 400  # about what Python adds to the numbers of a batch
_FAILED = "Recording traffic failed; the transform is not affected"

# Measuring has a fixed cost of many small transforms, so a call this small is only copied, and
# measured later together with others.
_SMALL_CALL_VALUES = 2**14


def monitored_cells(fitted: FittedScaler) -> int:
    """The size of a period's summary: groups times features, with labels counting for less."""
    labels = sum(len(categories.codes) for categories in fitted.categories.values())
    return fitted.center.size + labels // _LABELS_PER_CELL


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
        self._comparer.add_labels(batch.label_counts or {})

    def result(self) -> Comparison:
        """A comparison of all the fitted features, so that it merges with any other call's."""
        found = self._comparer.result(self._n_samples)
        return found if self._indices is None else found.widened(self._indices, self._width)


class Sink(Protocol):
    """Keeps what a `Recording` has seen."""

    def add_small_batch(self, batch: CheckedBatch) -> None: ...
    def add_comparison(self, comparison: Comparison) -> None: ...


class Recording:
    """Observes one transform, inside a `with`. Its rows count only if the block succeeds.

    It never raises: a fault of its own must not fail the transform.
    """

    __slots__ = ("_comparer", "_fitted", "_has_failed", "_sink", "_small_batch", "is_recorded")

    def __init__(self, fitted: FittedScaler, sink: Sink) -> None:
        self._fitted, self._sink, self._has_failed = fitted, sink, False
        self._small_batch: CheckedBatch | None = None
        self._comparer: TrafficComparer | None = None
        self.is_recorded = False  # whether the sink got the call's rows

    def __enter__(self) -> Self:
        return self

    def __call__(self, samples: Samples, indices: Sequence[int] | None) -> None:
        if self._has_failed:
            return
        try:
            if self._comparer is None:
                if self._small_batch is None and samples.values.size <= _SMALL_CALL_VALUES:
                    self._small_batch = CheckedBatch.of(samples, indices, copy=True)
                    return
                self._comparer = TrafficComparer(self._fitted, indices)
                if self._small_batch is not None:
                    self._comparer.add(self._small_batch)
            self._comparer.add(CheckedBatch.of(samples, indices))
        except Exception:
            self._has_failed = True
            log.exception(_FAILED)

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            if error is not None or self._has_failed:
                if isinstance(error, InvalidData):
                    self._sink.add_comparison(_refusal(self._fitted, error))
            elif self._comparer:
                self._sink.add_comparison(self._comparer.result())
                self.is_recorded = True
            elif self._small_batch:
                self._sink.add_small_batch(self._small_batch)
                self.is_recorded = True
        except Exception:
            log.exception(_FAILED)


def _refusal(fitted: FittedScaler, error: InvalidData) -> Comparison:
    """A refusal that names no feature, such as one of unreadable data, counts once against each."""
    refused = np.array([error.faulty_values.get(name, 0) for name in fitted.features], np.float64)
    return Comparison.of_refusal(refused if refused.any() else refused + 1)


def held_bytes(batch: CheckedBatch) -> int:
    """About how much memory a small batch takes while it waits."""
    size = batch.values.nbytes + OBJECT_BYTES
    return size + label_bytes(batch.label_counts) if batch.label_counts else size


def compare_reported(
    fitted: FittedScaler, source: Source, options: ApplyOptions, limits: Limits, sink: Sink
) -> Comparison:
    """Compare data that was served elsewhere with the fit. Only a refusal goes to `sink`."""
    with Recording(fitted, sink):
        _, comparison, indices, _ = compare(fitted, source, options, limits, baseline_of(fitted))
    return comparison if indices is None else comparison.widened(indices, len(fitted.features))


def read_summary(fitted: FittedScaler, text: str) -> Comparison:
    """The comparison that a client sent in base64. Raises unless some data could have given it."""
    try:
        comparison = Comparison.from_bytes(b64decode(text, validate=True))
        check_comparison(comparison, baseline_of(fitted))
    except ValueError as fault:
        raise InvalidOption(
            f"The 'summary' is not one of this version's traffic: {fault}. Let a scaler from "
            "client.pull(report=True) send it."
        ) from None
    return comparison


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
    unseen_rate: NotRequired[float | None]
    distance: NotRequired[float | None]


class TrafficReport(NamedTuple):
    """The verdict on some traffic, and the measures of the features that it had."""

    drifted: bool
    features: dict[str, FeatureTraffic]


def report(
    baseline: Baseline,
    comparison: Comparison,
    threshold: float | None,
    flagged: Flags | None = None,
    *,
    with_measures: bool = True,
) -> TrafficReport:
    """One period's verdicts, and the measures that reveal no served value.

    `flagged` has the verdicts of the monitor's rule. With a `threshold`, the period is also judged
    by itself, as `drift` would.
    """
    width, present = len(baseline.features), np.flatnonzero(comparison.has_data).tolist()
    flags = np.zeros(width, np.bool_) if flagged is None else flagged.copy()
    names = MEASURES + _LABEL_MEASURES * bool(baseline.categories)
    measures = {name: np.full(width, np.nan) for name in names}
    if present:
        selected = baseline, comparison
        if len(present) < width:
            selected = baseline.select(present), comparison.select(present)
        found = judge(*selected, threshold or 0)
        # `/drift` refuses a variance beyond float64. These rows were served, far from any fit.
        flags[present] |= found.overflowed | (found.features & (threshold is not None))
        # The mean of a few values gives them away. Each feature counts by itself, because most
        # rows of a period may lack it.
        values = comparison.moments.count.sum(axis=0)
        counts = {
            "missing_rate": comparison.real_samples,
            "out_of_range": values + comparison.invalid,
        }
        for name in names if with_measures else ():
            measures[name][present] = found.measures[name]
            is_few = np.minimum(counts.get(name, values), comparison.real_samples) < FEW_SAMPLES
            measures[name][is_few] = np.nan
    features = {
        baseline.features[index]: FeatureTraffic(
            drifted=bool(flags[index]),
            **measures_of(measures, index),  # type: ignore[typeddict-item]
        )
        for index in np.flatnonzero(comparison.has_data | flags).tolist()
    }
    return TrafficReport(bool(flags.any()), features)
