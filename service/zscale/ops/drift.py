"""Drift: whether a call's data still looks like what a scaler was fitted on."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.drift.baseline import Baseline, PartitionHistory
from zscale.drift.comparison import Comparer
from zscale.drift.verdict import Drift, judge
from zscale.errors import InvalidData, Notice
from zscale.io.array_batch import FLOAT64
from zscale.io.source import Source
from zscale.limits import Limits
from zscale.ops.scaler_input import ScalerInput
from zscale.options import DriftOptions
from zscale.scaler.checks import check_summary_size
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.pre_transform import pre_transform_chains, values_outside_domains
from zscale.schema.names import flagged
from zscale.schema.samples import INFINITE, CheckedBatch, Samples
from zscale.steps import Chain
from zscale.steps.apply import apply

SLICE_VALUES = 2**18  # bounds the copies that a comparison makes
FEW_SAMPLES = 30


def baseline_of(
    fitted: FittedScaler,
    *,
    sketches: bool = False,
    faded_samples: float | None = None,
    partitions: PartitionHistory | None = None,
) -> Baseline:
    """What data is compared with.

    Args:
        fitted: The scaler.
        sketches: Compare shapes too, for the features whose sketches it has loaded.
        faded_samples: With a `half_life`, its samples counted with the weights of their partitions.
        partitions: Judge data as one more of these, in place of row by row.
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
        partitions=partitions,
    )


def drift(
    fitted: FittedScaler,
    source: Source,
    options: DriftOptions,
    limits: Limits,
    baseline: Baseline | None = None,
) -> dict[str, Any]:
    """The report. By default the baseline is the scaler's own, with its sketches."""
    # Groups that differ only in gamma and beta mean nothing to drift, so it needs no labels.
    has_groups = fitted.labels or options.has_groups
    data = ScalerInput(fitted, options, fitted.label_rows if has_groups else {})
    baseline = baseline or baseline_of(fitted, sketches=True)
    if data.indices is not None:
        baseline = baseline.select(data.indices)
    pre_transforms = pre_transform_chains(fitted.recipe, data.features)
    comparer, n_samples = Comparer(baseline), 0
    for samples in data.samples(source, options, limits):
        samples.refuse(np.isinf(samples.values), INFINITE)
        n_samples += samples.count
        if pre_transforms:
            samples.values = _pre_transformed(samples, pre_transforms)
        for part in CheckedBatch.of(samples, data.indices).slices(SLICE_VALUES):
            comparer.add(*part)
            check_summary_size(comparer.sketch_bytes, limits)
    comparison = comparer.result(n_samples)
    if not comparison.has_data.any():
        raise InvalidData("The data has no rows, or only padding, so there is nothing to compare.")
    found = judge(baseline, comparison, options.threshold)
    if found.overflowed.any():
        raise InvalidData(
            f"The variance of {flagged(data.features, found.overflowed)} is "
            "beyond what float64 can hold, which is about 1e-308 to 1e308. Check the unit."
        )
    notices = _notices(found, baseline, int(comparison.real_samples.max()), options.threshold)
    return {
        "drifted": found.drifted,
        "features": {name: _feature(found, index) for index, name in enumerate(data.features)},
        "n_samples": n_samples,
        "warnings": [*source.notices, *data.notices, *notices],
    }


def measures_of(found: Drift, index: int, names: Iterable[str]) -> dict[str, float | None]:
    """These measures of one feature, with None for those that have no finite value."""
    values = {name: float(found.measures[name][index]) for name in names}
    return {name: value if math.isfinite(value) else None for name, value in values.items()}


def _pre_transformed(samples: Samples, chains: Sequence[Chain]) -> NDArray[Any]:
    scaled = apply(chains, "forward", samples.values, None, FLOAT64)
    if not scaled.finite:
        for flags, complaint in values_outside_domains(chains, samples.values):
            samples.refuse(flags, complaint)
        complaint = ", whose 'pre_transform' is beyond float64. Check its unit."
        samples.refuse(np.isinf(scaled.values), complaint)
    return scaled.values


def _feature(found: Drift, index: int) -> dict[str, Any]:
    report: dict[str, Any] = {"drifted": bool(found.features[index])}
    report |= measures_of(found, index, found.measures)
    if found.labels:
        drifted = np.flatnonzero(found.groups[:, index])
        report["drifted_groups"] = [found.labels[row] or None for row in drifted]
    return report


def _notices(found: Drift, baseline: Baseline, n_samples: int, threshold: float) -> list[Notice]:
    fitted, missing_rate = baseline.statistics, found.measures["missing_rate"]
    by_feature = {
        "empty_feature": (
            np.isnan(fitted.mean[0]),
            "The fit had no values for {}, so only the missing rate is compared.",
        ),
        "unknown_missing_rate": (
            np.isnan(fitted.missing[0]) & (missing_rate > threshold),
            "Many values of {} are missing. Known statistics have no missing rate to compare "
            "that with, so it is no part of the verdict.",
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
