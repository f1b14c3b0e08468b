"""Drift: whether a call's data still looks like what a scaler was fitted on."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.core.drift.comparison import Baseline, Comparison, Drift
from zscale.core.steps import Chain
from zscale.core.steps.apply import apply
from zscale.core.summary.statistics import Statistics
from zscale.engine.fit.summarize import check_summary_size
from zscale.engine.inputs.names import flagged
from zscale.engine.inputs.samples import INFINITE, Samples
from zscale.engine.options import DriftOptions
from zscale.engine.scaler.fitted import FittedScaler
from zscale.engine.scaler.inputs import ScalerInput
from zscale.engine.scaler.pre_transform import pre_transform_chains, values_outside_domains
from zscale.errors import InvalidData, Notice
from zscale.formats.numpy.batch import FLOAT64
from zscale.formats.source import Source
from zscale.limits import Limits

_SLICE_VALUES = 2**19  # bounds the copies that a comparison makes
_FEW_SAMPLES = 30


def drift(
    fitted: FittedScaler, source: Source, options: DriftOptions, limits: Limits
) -> dict[str, Any]:
    """The report. `fitted` must have been loaded with its sketches, if it has any."""
    # Groups that differ only in gamma and beta mean nothing to drift, so it needs no labels.
    has_groups = fitted.labels or options.has_groups
    data = ScalerInput(fitted, options, fitted.label_rows if has_groups else {})
    features, baseline = data.features, _baseline(fitted, data)
    pre_transforms = pre_transform_chains(fitted.recipe, features)
    comparison, n_samples = Comparison(baseline), 0
    for samples in data.samples(source, limits):
        samples.refuse(np.isinf(samples.values), INFINITE)
        n_samples += samples.count
        if pre_transforms:
            samples.values = _pre_transformed(samples, pre_transforms)
        for part in _with_samples_first(samples).slices(_SLICE_VALUES):
            comparison.add(part.values, part.real, part.groups)
            check_summary_size(comparison.sketch_bytes, limits)
    if not comparison.samples:
        raise InvalidData("The data has no rows, or only padding, so there is nothing to compare.")
    found = comparison.result(options.threshold)
    if found.overflowed.any():
        raise InvalidData(
            f"The variance of {flagged(features, found.overflowed)} is "
            "beyond what float64 can hold, which is about 1e-308 to 1e308. Check the unit."
        )
    notices = _notices(found, baseline, data, comparison.samples, options.threshold)
    return {
        "drifted": found.drifted,
        "features": {name: _feature(found, place) for place, name in enumerate(features)},
        "n_samples": n_samples,
        "warnings": [*source.notices, *data.notices, *notices],
    }


def _baseline(fitted: FittedScaler, data: ScalerInput) -> Baseline:
    sketches = None
    if fitted.summary is not None and fitted.recipe.quantiles:
        assert fitted.summary.sketches, "load it with its sketches"
        sketches = fitted.summary.select(data.features).sketches
    return Baseline(
        data.features,
        Statistics(*map(data.in_use, fitted.statistics)),
        ddof=fitted.recipe.ddof,
        labels=fitted.labels,
        sketches=sketches,
        samples=None if fitted.summary is None else fitted.n_samples,
        tensor=(fitted.layout.rank or 0) > 2,
        masked=fitted.layout.masked,
    )


def _pre_transformed(samples: Samples, chains: Sequence[Chain]) -> NDArray[Any]:
    scaled = apply(chains, "forward", samples.values, None, FLOAT64)
    if not scaled.finite:
        for flags, complaint in values_outside_domains(chains, samples.values):
            samples.refuse(flags, complaint)
        complaint = ", whose 'pre_transform' is beyond float64. Check its unit."
        samples.refuse(np.isinf(scaled.values), complaint)
    return scaled.values


def _with_samples_first(samples: Samples) -> Samples:
    """With features on axis 0 all is read as one sample, but its next axis has observations."""
    if samples.arranged.axis == 0 and samples.values.ndim > 2:
        samples.values, samples.kinds = samples.values[0], None
        samples.real = None if samples.real is None else samples.real[0]
        if samples.groups is not None:
            samples.groups = samples.groups.repeat(len(samples.values))
    return samples


def _feature(found: Drift, place: int) -> dict[str, Any]:
    report: dict[str, Any] = {"drifted": bool(found.features[place])}
    for name, values in found.measures.items():
        report[name] = float(values[place]) if math.isfinite(values[place]) else None
    if found.labels:
        drifted = np.flatnonzero(found.groups[:, place])
        report["drifted_groups"] = [found.labels[row] or None for row in drifted]
    return report


def _notices(
    found: Drift, baseline: Baseline, data: ScalerInput, n_samples: int, threshold: float
) -> list[Notice]:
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
        Notice(code, message.format(flagged(data.features, flags)))
        for code, (flags, message) in by_feature.items()
        if flags.any()
    ]
    repeats = 0 if baseline.tensor else int(np.nan_to_num(fitted.count).max())
    if (fewest := min(n_samples, max(baseline.samples or n_samples, repeats))) < _FEW_SAMPLES:
        side = "data" if fewest == n_samples else "fit"
        message = f"The {side} has few samples, {fewest}, so only a gross change can be told."
        notices.append(Notice("few_samples", message))
    return notices
