"""The pass over a fit's data. It summarizes every column that may turn out to be a feature."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from zscale.core.summary.summary import MOMENT_BYTES, Summary
from zscale.engine.fit.accumulate import SampleAccumulator
from zscale.engine.fit.plan import FitPlan, plan_append, plan_new_fit
from zscale.engine.fit.powers import (
    EstimatedPowers,
    estimate_powers,
    features_without_power,
    plan_first_pass,
)
from zscale.engine.inputs import like_fitted
from zscale.engine.inputs.axes import ArrangedBatch, arrange_all, feature_axis
from zscale.engine.inputs.column_types import ColumnTypes
from zscale.engine.inputs.columns import column_names
from zscale.engine.inputs.groups import GroupReader
from zscale.engine.inputs.layout import TableLayout
from zscale.engine.inputs.missing_values import missing_texts
from zscale.engine.inputs.reader import Reader
from zscale.engine.inputs.weights import WeightReader
from zscale.engine.options import FitOptions, Recipe
from zscale.engine.scaler import recipes
from zscale.engine.scaler.fitted import FittedScaler
from zscale.errors import InvalidData, InvalidInput, InvalidOption, Notice
from zscale.formats.source import ReadHints, Source
from zscale.limits import Limits

NO_ROWS = "The data has no rows, so there is nothing to fit."


@dataclass
class SummarizedData:
    """A summary, with what else a scaler is built from. In a new fit, features are candidates."""

    recipe: Recipe
    layout: TableLayout
    types: ColumnTypes
    summary: Summary
    notices: list[Notice]
    is_for_powers: bool = (
        False  # it serves `estimate_powers` alone, and the data must be read again
    )
    assumed_powers: Sequence[str] = ()  # the features whose power could not be estimated

    def __iadd__(self, later: "SummarizedData") -> "SummarizedData":
        """Take in another part of the same table."""
        self.types += later.types
        self.summary += later.summary
        self.notices += [notice for notice in later.notices if notice not in self.notices]
        return self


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
    if base is not None:
        plan = plan_append(base, options)
        reader, axis = _reader(plan, options), plan.recipe.feature_axis
        batches = like_fitted.open_batches(source, reader, plan.layout, axis, options, limits)
        found = _summarize_batches(source, batches, plan, reader, limits)
        found.notices += like_fitted.mask_notices(plan.layout, options)
        return found
    found = summarize_once(source, options, limits, powers)
    if not found.is_for_powers:
        return found
    return summarize_once(source, options, limits, estimate_powers(found.recipe, found.summary))


def summarize_once(
    source: Source, options: FitOptions, limits: Limits, powers: EstimatedPowers | None = None
) -> SummarizedData:
    """Read a new fit's data once: to estimate powers from if some are lacking, else for good."""
    hints = ReadHints(options.dialect, missing_texts=missing_texts(options.missing_values))
    try:
        return _summarize_new(source, hints, options, limits, powers, all_names=None)
    except _MoreNames:
        names: dict[str, None] = {}
        for batch in source.batches(hints):
            names |= dict.fromkeys(batch.names or ())
            limits.check("max_features", len(names), "The number of columns")
        return _summarize_new(source, hints, options, limits, powers, tuple(names))


def check_summary_size(size: int, limits: Limits) -> None:
    remedy = "Use fewer groups or features, or no sketch"
    limits.check("max_summary_bytes", size, "The summary's size in bytes", remedy)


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
        for _ in rest if sent.names is not None else ():
            pass  # a name that an option gives may be still to come
        raise
    batches = chain([first], rest)
    if powers is not None:
        plan = plan._replace(
            recipe=plan.recipe.model_copy(update={"estimated_powers": powers.by_feature})
        )
    reader = _reader(plan, options)
    if not features_without_power(plan):
        found = _summarize_batches(source, batches, plan, reader, limits)
        return replace(found, assumed_powers=powers.assumed) if powers else found
    if reader.weights is not None:
        raise InvalidOption(
            "A power is estimated from a quantile sketch, which cannot take weights. Give 'power'."
        )
    sketching = plan_first_pass(plan)
    found = _summarize_batches(source, batches, sketching, _reader(sketching, options), limits)
    return replace(found, recipe=plan.recipe, layout=plan.layout, is_for_powers=True)


def _with_no_other_names(
    batches: Iterator[ArrangedBatch], names: set[str]
) -> Iterator[ArrangedBatch]:
    for arranged in batches:
        if not names.issuperset(arranged.batch.names or ()):
            raise _MoreNames
        yield arranged


def _reader(plan: FitPlan, options: FitOptions) -> Reader:
    layout, recipe, grouped = plan
    reader = like_fitted.reader_for(layout, options, recipe.missing_values, groups=None)
    if grouped:
        # A plain list is meant for measurements: 0 or -1 is as good a label as any.
        by_column = recipe.missing_values if isinstance(recipe.missing_values, dict) else {}
        reader.groups = GroupReader(
            options.groups,
            options.group_by or recipe.group_by,
            layout,
            known={},
            unknown="new",
            allow_missing=(options.unseen_group or recipe.unseen_group) == "pooled",
            missing_values=by_column.get(recipe.group_by or "", ()),
        )
    column = options.weight_column or recipe.weight_column
    if options.weights is not None or column:
        if recipe.quantiles:
            raise InvalidOption(
                "A quantile sketch cannot take weights. Repeat the rows instead, or use neither "
                "'quantiles', nor a 'method' or 'fill' that needs a median or other quantiles."
            )
        reader.weights = WeightReader(
            options.weights, column, recipe.weight_column, layout, recipe.missing_values
        )
    return reader


def _summarize_batches(
    source: Source, batches: Iterator[ArrangedBatch], plan: FitPlan, reader: Reader, limits: Limits
) -> SummarizedData:
    layout, recipe, grouped = plan
    accumulator = SampleAccumulator(layout.features, recipe)
    labels = {} if reader.groups is None else reader.groups.new
    row_bytes = MOMENT_BYTES * len(layout.features)
    for samples in reader.read(batches, limits):
        for part in accumulator.slices(samples):
            check_summary_size((1 + len(labels)) * row_bytes + accumulator.sketch_bytes, limits)
            accumulator.add(part)
    reading = recipes.reading_of(recipe, layout.features, grouped=grouped)
    summary = replace(accumulator.result(list(labels)), reading=reading)
    layout = replace(layout, source=source.describe())
    return SummarizedData(recipe, layout, accumulator.types, summary, list(source.notices))
