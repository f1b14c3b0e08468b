"""Drift: whether a call's data still looks like what a scaler was fitted on."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.drift.baseline import Baseline
from zscale.drift.categories import FittedLabels
from zscale.drift.comparison import Comparer, Comparison
from zscale.drift.verdict import Drift, judge
from zscale.errors import InvalidData, Notice
from zscale.io.array_batch import FLOAT64
from zscale.io.batch import CellKind
from zscale.io.source import Source
from zscale.limits import Limits
from zscale.ops.scaler_input import ScalerInput
from zscale.options import ApplyOptions, DriftOptions
from zscale.scaler.checks import check_summary_size
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.pre_transform import pre_transform_chains, values_outside_domains
from zscale.schema.names import flagged
from zscale.schema.samples import INFINITE, CheckedBatch, Flags, Samples
from zscale.schema.totals import TotalsFilter
from zscale.stats.moments import Floats
from zscale.steps import Chain
from zscale.steps.apply import apply

SLICE_VALUES = 2**18  # bounds the copies that a comparison makes
FEW_SAMPLES = 30


def baseline_of(
    fitted: FittedScaler,
    *,
    sketches: bool = False,
    faded_samples: float | None = None,
) -> Baseline:
    """What data is compared with.

    Args:
        fitted: The scaler.
        sketches: Compare shapes too, for the features whose sketches it has loaded.
        faded_samples: With a `half_life`, its samples counted with the weights of their partitions.
    """
    summary, samples = fitted.summary, None
    if summary is not None:
        samples = np.full(len(fitted.features), faded_samples or float(summary.n_samples))
        totals = summary.moments.count[0] + summary.moments.missing[0]
        if not fitted.schema.masked and totals.any():  # a feature with less was added later
            samples *= totals / totals.max()
    return Baseline(
        fitted.features,
        fitted.group_statistics,
        ddof=fitted.recipe.ddof,
        labels=fitted.labels,
        sketches=fitted.group_sketches() if sketches else None,
        samples=samples,
        tensor=(fitted.schema.rank or 0) > 2,
        masked=fitted.schema.masked,
        categories={
            name: FittedLabels(
                dict.fromkeys(known.codes, 0.0) | {**fitted.label_counts.get(name, {})}
            )
            for name, known in fitted.categories.items()
        },
    )


class Compared(NamedTuple):
    """A call's data, measured against the baseline of the features that it chose."""

    baseline: Baseline
    comparison: Comparison
    indices: Sequence[int] | None  # of those features among the fitted ones; None for all
    notices: list[Notice]


def compare(
    fitted: FittedScaler, source: Source, options: ApplyOptions, limits: Limits, baseline: Baseline
) -> Compared:
    """Read the data as a transform does, but count the values that it could read and refuses."""
    # Groups that differ only in gamma and beta mean nothing to drift, so it needs no labels.
    has_groups = fitted.labels or options.has_groups
    data = ScalerInput(fitted, options, fitted.label_rows if has_groups else {})
    if data.indices is not None:
        baseline = baseline.select(data.indices)
    pre_transforms = pre_transform_chains(fitted.recipe, data.features)
    comparer, n_samples, totals = Comparer(baseline), 0, TotalsFilter(options)
    for samples in data.samples(
        source, options, limits, allow_other_units=True, totals_filter=totals
    ):
        samples.refuse(np.isinf(samples.values), INFINITE)
        totals.add(samples)
        n_samples += samples.count
        invalid = _invalid_values(samples, data, pre_transforms)
        if pre_transforms:
            samples.stored = _pre_transformed(samples, pre_transforms, invalid)
        batch, start = CheckedBatch.of(samples, data.indices), 0
        invalid = None if invalid is None else invalid.reshape(batch.values.shape)
        for values, valid_mask, groups in batch.slices(SLICE_VALUES):
            rows, start = slice(start, start + len(values)), start + len(values)
            comparer.add(values, valid_mask, groups, None if invalid is None else invalid[rows])
            check_summary_size(comparer.sketch_bytes, limits)
        comparer.add_labels(batch.label_counts or {})
    comparison = comparer.result(n_samples)
    if not comparison.has_data.any():
        raise InvalidData("The data has no rows, or only padding, so there is nothing to compare.")
    notices = [*source.notices, *data.notices, *totals.notices]
    return Compared(baseline, comparison, data.indices, notices)


def drift(
    fitted: FittedScaler,
    source: Source,
    options: DriftOptions,
    limits: Limits,
    baseline: Baseline | None = None,
) -> dict[str, Any]:
    """The report. By default the baseline is the scaler's own, with its sketches."""
    baseline = baseline or baseline_of(fitted, sketches=True)
    baseline, comparison, _, notices = compare(fitted, source, options, limits, baseline)
    found, names = judge(baseline, comparison, options.threshold), baseline.features
    if found.overflowed.any():
        raise InvalidData(
            f"The variance of {flagged(names, found.overflowed)} is "
            "beyond what float64 can hold, which is about 1e-308 to 1e308. Check the unit."
        )
    return {
        "drifted": found.drifted,
        "features": {name: _feature(found, index) for index, name in enumerate(names)},
        "n_samples": comparison.n_samples,
        "warnings": [*notices, *_notices(found, baseline, comparison, options.threshold)],
    }


def measures_of(measures: Mapping[str, Floats], index: int) -> dict[str, float | None]:
    """The measures of one feature, with None for those that have no finite value."""
    values = {name: float(by_feature[index]) for name, by_feature in measures.items()}
    return {name: value if math.isfinite(value) else None for name, value in values.items()}


def _invalid_values(samples: Samples, data: ScalerInput, chains: Sequence[Chain]) -> Flags | None:
    """Flags for another unit, a far code such as -999, or a value outside a pre-transform."""
    found = [flags for flags, _ in values_outside_domains(chains, samples.values)]
    if samples.kinds is not None:
        found.append(samples.kinds == CellKind.OTHER_UNIT)
    for index, codes in data.far_codes(samples, samples.values).items():
        found.append(np.zeros(samples.values.shape, np.bool_))
        found[-1][..., index] = codes.flags
    flags = np.any(found, axis=0)
    return np.asarray(flags) if flags.any() else None


def _pre_transformed(
    samples: Samples, chains: Sequence[Chain], invalid: Flags | None
) -> NDArray[Any]:
    values = samples.values if invalid is None else np.where(invalid, np.nan, samples.values)
    scaled = apply(chains, "forward", values, None, FLOAT64)
    if not scaled.finite:
        complaint = ", whose 'pre_transform' is beyond float64. Check its unit."
        samples.refuse(np.isinf(scaled.values), complaint)
    return scaled.values


def _feature(found: Drift, index: int) -> dict[str, Any]:
    report: dict[str, Any] = {"drifted": bool(found.features[index])}
    report |= measures_of(found.measures, index)
    if found.labels:
        drifted = np.flatnonzero(found.groups[:, index])
        report["drifted_groups"] = [found.labels[row] or None for row in drifted]
    return report


def _notices(
    found: Drift, baseline: Baseline, comparison: Comparison, threshold: float
) -> list[Notice]:
    n_samples = int(comparison.real_samples.max())
    fitted, missing_rate = baseline.statistics, found.measures["missing_rate"]
    by_feature = {
        "empty_feature": (
            np.isnan(fitted.mean[0]),
            "The fit had no values for {}, so only the missing rate is compared.",
        ),
        "unknown_missing_rate": (
            np.isnan(fitted.missing[0]) & (missing_rate > threshold),
            "Many values of {} are missing. Known statistics have no missing rate to compare "
            "that with, so only a rate of over half counts as drift.",
        ),
        "invalid_values": (
            comparison.invalid > 0,
            "A transform would refuse some values of {}: they have another unit, are a code such "
            "as -999, or lie outside the domain of the 'pre_transform'.",
        ),
    }
    notices = [
        Notice(code, message.format(flagged(baseline.features, flags)))
        for code, (flags, message) in by_feature.items()
        if flags.any()
    ]
    repeats = 0 if baseline.tensor else int(np.nan_to_num(fitted.count).max())
    fitted_samples = n_samples if baseline.samples is None else round(baseline.samples.max())
    if (fewest := min(n_samples, max(fitted_samples or n_samples, repeats))) < FEW_SAMPLES:
        side = "data" if fewest == n_samples else "fit"
        message = f"The {side} has few samples, {fewest}, so only a gross change can be told."
        notices.append(Notice("few_samples", message))
    return notices
