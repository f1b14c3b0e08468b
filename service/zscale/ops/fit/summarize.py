"""Summarizing a fit's data: for a new scaler, every column that may turn out to be a feature."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, takewhile

from zscale.errors import InvalidData, InvalidInput
from zscale.io.source import ReadHints, Source
from zscale.limits import Limits
from zscale.ops.fit.append import summarize_append
from zscale.ops.fit.new_columns import NewColumns
from zscale.ops.fit.one_pass import SummarizedData, reader_for_plan, summarize_batches
from zscale.ops.fit.parts import is_of_first_part, later_column_notices
from zscale.ops.fit.plan import plan_new_fit
from zscale.ops.fit.powers import EstimatedPowers, estimate_powers, with_powers
from zscale.options import FitOptions
from zscale.scaler.fitted import FittedScaler
from zscale.schema.axes import ArrangedBatch, arrange_all, feature_axis
from zscale.schema.columns import column_names
from zscale.schema.formatted_numbers import number_style
from zscale.schema.missing_values import missing_texts

NO_ROWS = "The data has no rows, so there is nothing to fit."


class _MoreNames(Exception):
    """Records can bring new keys at any row, and the first batch did not have them all."""


def summarize(
    source: Source,
    options: FitOptions,
    limits: Limits,
    base: FittedScaler | None = None,
    powers: EstimatedPowers | None = None,
) -> SummarizedData:
    """Read data for a new scaler, or for an append to `base`.

    A new fit that must estimate powers reads the source twice, unless it is given `powers`.
    """
    with source.explaining_refusals():
        if base is not None:
            return summarize_append(source, options, limits, base)
        found = summarize_once(source, options, limits, powers)
        if not found.needs_second_pass:
            return found
        powers = estimate_powers(found.recipe, found.summary)
        return summarize_once(source, options, limits, powers)


def summarize_once(
    source: Source, options: FitOptions, limits: Limits, powers: EstimatedPowers | None = None
) -> SummarizedData:
    """Read a new fit's data once: to estimate powers from if some are lacking, else for good."""
    texts = missing_texts(options.missing_values)
    hints = ReadHints(options.dialect, missing_texts=texts, number_style=number_style(options))
    try:
        return _summarize_new(source, hints, options, limits, powers, all_names=None)
    except _MoreNames:
        names: dict[str, None] = {}
        for batch in takewhile(is_of_first_part, source.batches(hints)):
            names |= dict.fromkeys(batch.names or ())
            limits.check("max_features", len(names), "The number of columns")
        return _summarize_new(source, hints, options, limits, powers, tuple(names))


def _summarize_new(
    source: Source,
    hints: ReadHints,
    options: FitOptions,
    limits: Limits,
    powers: EstimatedPowers | None,
    all_names: Sequence[str] | None,
) -> SummarizedData:
    as_sent = source.batches(hints)
    sent = next(as_sent)
    if sent.shape == (0,):
        raise InvalidData(NO_ROWS)
    is_flat = len(sent.shape) == 1 and len(options.columns or ()) < 2
    axis = feature_axis(sent, options.feature_axis, None, one_feature=is_flat)
    rest = arrange_all(sent, as_sent, axis, limits)
    first = next(rest)
    width = first.batch.shape[-1]
    limits.check("max_features", width, "The number of columns")
    names = all_names or column_names(first.batch, options.columns)
    names = names or [f"x{column}" for column in range(width)]
    if all_names is None and sent.names is not None:
        rest = _with_no_other_names(rest, set(names))
    try:
        plan = plan_new_fit(names, first, options)
    except InvalidInput:
        for arranged in rest if sent.names is not None else ():
            if not is_of_first_part(arranged.batch):  # till then, a name may be still to come
                break
        raise
    plan = plan if powers is None else with_powers(plan, powers)
    later_columns = NewColumns(plan, options, reader_for_plan(plan, options), limits)
    rest = rest if sent.origin is None else later_columns.watch(rest)
    found = summarize_batches(source, chain([first], rest), plan, options, limits)
    found.notices += later_column_notices(later_columns.numeric())
    return found if powers is None else replace(found, assumed_powers=powers.assumed)


def _with_no_other_names(
    batches: Iterator[ArrangedBatch], names: set[str]
) -> Iterator[ArrangedBatch]:
    for arranged in batches:
        if is_of_first_part(arranged.batch) and not names.issuperset(arranged.batch.names or ()):
            raise _MoreNames
        yield arranged
