"""Summarizing a partition's data, with the same bits whether it arrives first or later."""

from dataclasses import replace

from zscale.engine.fit.build import contribution
from zscale.engine.fit.one_pass import SummarizedData
from zscale.engine.fit.summarize import summarize
from zscale.engine.options import FitOptions
from zscale.engine.scaler.fitted import FittedScaler
from zscale.formats.source import Source
from zscale.limits import Limits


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
    recipe, layout, summary, _ = contribution(found, options, limits)
    if layout.features == found.layout.features:
        return found
    as_append = summarize(source, options, limits, FittedScaler.of_summary(recipe, layout, summary))
    return replace(found, summary=as_append.summary)
