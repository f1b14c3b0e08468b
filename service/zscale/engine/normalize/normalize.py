"""Normalize and denormalize: scaling data by its own statistics, and undoing that."""

from typing import Any

import numpy as np

from zscale.core.norms import NormStatistics
from zscale.core.steps import CenterScale, Chain, GammaBeta
from zscale.core.steps.apply import Direction, apply
from zscale.core.summary.moments import Floats
from zscale.core.summary.statistics import SMALLEST_NORMAL
from zscale.engine.inputs.samples import INFINITE
from zscale.engine.normalize.inputs import NormInput
from zscale.engine.options import DenormalizeOptions, NormalizeOptions
from zscale.engine.scaler import gamma_beta
from zscale.engine.transform.output_types import fit_to_types, output_types, working_type
from zscale.errors import InvalidData, InvalidOption, Notice
from zscale.formats.batch import Result
from zscale.formats.source import Source
from zscale.limits import Limits

Answer = tuple[Result, dict[str, Any]]  # the data, and the other fields

_EPS_SHARE = 0.01  # of a variance; more than that shrinks the result noticeably


def normalize(source: Source, options: NormalizeOptions, limits: Limits) -> Answer:
    data = NormInput(source, options, limits)
    samples, axes = data.samples, data.axes
    norm = NormStatistics.of(
        axes.columns(samples.values),
        None if samples.real is None else axes.columns(samples.real),
        centred=options.kind != "rms",
        ddof=options.ddof,
        eps=options.eps,
    )
    held = np.isfinite(norm.center) & (norm.scale >= SMALLEST_NORMAL) & (norm.scale < np.inf)
    if not held.all():
        samples.refuse(np.isinf(samples.values), INFINITE)
        raise InvalidData(
            "The spread of some values is beyond what float64 can hold, which is about 1e-308 to "
            "1e308. Change their unit."
        )
    center, scale = axes.to_statistics_shape(norm.center), axes.to_statistics_shape(norm.scale)
    result = _apply("forward", data, center, scale, options)
    fields = {
        **options.given("kind", options.axis_option, "num_groups", "mask", "columns", "index"),
        "eps": options.eps,
        "ddof": options.ddof,
        "center": data.as_sent(center),
        "scale": data.as_sent(scale),
        "warnings": [*data.notices, *_notices(norm, options)],
    }
    fields |= {name: data.parameter(name) for name in gamma_beta.NEUTRAL if options.given(name)}
    if data.is_named or options.given("features", "exclude"):
        fields["features"] = list(samples.features)
    return result, fields


def denormalize(source: Source, options: DenormalizeOptions, limits: Limits) -> Answer:
    data = NormInput(source, options, limits)
    if not (options.scale > 0).all():
        raise InvalidOption("'scale' must be positive. Send it as normalize answered it.")
    if not data.parameter("gamma").all():
        raise InvalidOption(
            "'gamma' has a 0, which maps every value to beta, so there is no inverse."
        )
    center, scale = data.statistic("center", options.center), data.statistic("scale", options.scale)
    result = _apply("backward", data, center, scale, options)
    return result, {**options.given("columns", "index"), "warnings": data.notices}


def _apply(
    direction: Direction,
    data: NormInput,
    center: Floats,
    scale: Floats,
    options: NormalizeOptions | DenormalizeOptions,
) -> Result:
    """Run the steps, for which each set of values is a group with statistics of its own."""
    samples, real = data.samples, data.samples.real
    batch, columns, shape = samples.batch, samples.columns, samples.values.shape
    values = samples.values if real is None else np.where(real, samples.values, np.nan)
    center, scale = (array.reshape(-1, array.shape[-1]) for array in (center, scale))
    last_axes = shape[-1:]
    if options.pools_last_axes:
        values, last_axes = values.reshape(len(center), -1), shape[-len(data.axes.pooled) :]
    gamma, beta = (
        np.broadcast_to(data.parameter(name), last_axes).reshape(1, -1)
        for name in gamma_beta.NEUTRAL
    )
    steps = [CenterScale(center, scale), *GammaBeta.unless_neutral(gamma, beta)]
    chain = Chain(range(values.shape[-1]), steps)
    dtypes = output_types(batch, columns, options.dtype)
    groups = np.arange(len(center)) if len(center) > 1 else None
    scaled = apply([chain], direction, values, groups, working_type(dtypes))
    if not scaled.finite:
        samples.refuse(np.isinf(samples.values), INFINITE)
    typed = fit_to_types(samples, scaled._replace(values=scaled.values.reshape(shape)), dtypes)
    padding = None if real is None else ~real
    return Result(batch, columns.names, columns.positions, typed, dtypes, padding)


def _notices(norm: NormStatistics, options: NormalizeOptions) -> list[Notice]:
    several = norm.count > 1
    found = {
        # Whole sets of padding are usual, unless there is nothing else.
        "no_values": (
            (norm.count == 0) & ((norm.missing > 0) | ~norm.count.any()),
            "have no values, and get the centre 0 and the scale 1",
        ),
        "single_value": (
            norm.count == 1,
            "rest on one value, so its size is lost. Check 'kind' and its axis, or send more data",
        ),
        "constant_values": (
            several & (norm.spread == 0) & (options.eps == 0),
            "are of constant values, and get the scale 1",
        ),
        "large_eps": (
            several & (norm.spread < (options.eps / _EPS_SHARE) ** 0.5),
            f"have a variance under 100 times 'eps', {options.eps:g}, which shrinks their results",
        ),
    }
    return [
        Notice(code, f"{flags.sum():,} of the {len(flags):,} statistics {complaint}.")
        for code, (flags, complaint) in found.items()
        if flags.any()
    ]
