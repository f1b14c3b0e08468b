"""Fitting, in one direction: plan from the first rows, accumulate over all rows, then build."""

from zscale.errors import InvalidData, Notice, listed
from zscale.io.source import Source
from zscale.limits import UNLIMITED, Limits
from zscale.ops.fit.accumulate import accumulate
from zscale.ops.fit.build import Fit, build
from zscale.ops.fit.plan import plan_append, plan_new_fit
from zscale.ops.fit.powers import plan_second_pass
from zscale.options import FitOptions
from zscale.scaler.describe import scaler_notices
from zscale.scaler.fitted import FittedScaler

__all__ = ["Fit", "fit", "fit_source"]


def fit_source(
    source: Source,
    options: FitOptions,
    limits: Limits,
    base: FittedScaler | None = None,
    *,
    refit: bool = False,
) -> Fit:
    """Fit the source's rows alone.

    It is read once, and again to estimate a power or to count labels that its first rows lacked.

    With `base`, the result can be appended to that scaler. With `refit` too, it is a new fit that
    inherits that scaler's options.
    """
    with source.explaining_refusals():
        if base is None or refit:
            plan, batches = plan_new_fit(source, options, limits, template=base)
        else:
            plan, batches = plan_append(source, options, limits, base)
        accumulated = accumulate(source, plan, limits, batches)
        if accumulated.needs_second_pass:
            accumulated = accumulate(source, plan_second_pass(accumulated), limits)
        if late := accumulated.late_categorical:
            if not source.can_reread:
                raise InvalidData(
                    f"{listed(late)} holds labels only after its first rows, and this data can be "
                    "read only once. Give 'categorical' for it in 'per_feature', or 'exclude' it."
                )
            accumulated = accumulate(source, accumulated.plan.with_categorical(late), limits)
    return build(accumulated, limits)


def fit(
    source: Source, options: FitOptions, base: FittedScaler | None = None, *, refit: bool = False
) -> tuple[FittedScaler, list[Notice]]:
    """A new scaler, or `base` with more data, and its warnings. In process, no limit applies."""
    fitted, notices, _ = fit_source(source, options, UNLIMITED, base, refit=refit)
    if base is not None and not refit:
        fitted = base.extended(fitted)
    return fitted, [*notices, *scaler_notices(fitted)]
