"""Summarizing a partition's data, with the same bits whether it arrives first or later."""

from dataclasses import replace

from zscale.io.source import Source
from zscale.limits import Limits
from zscale.ops.fit.build import contribution
from zscale.ops.fit.one_pass import SummarizedData
from zscale.ops.fit.summarize import summarize
from zscale.options import FitOptions
from zscale.scaler.fitted import FittedScaler


def summarize_partition(
    source: Source, options: FitOptions, limits: Limits, base: FittedScaler | None
) -> SummarizedData:
    """As `summarize`, but a first partition is read again if some column is no feature.

    A new fit measures all the candidates side by side, and an append only the features. How sums
    are rounded depends on that number of columns.
    """
    found = summarize(source, options, limits, base)
    if base is not None:
        return found
    recipe, schema, summary, _ = contribution(found, options, limits)
    if schema.features == found.schema.features:
        return found
    as_append = summarize(source, options, limits, FittedScaler.of_summary(recipe, schema, summary))
    return replace(found, summary=as_append.summary)
