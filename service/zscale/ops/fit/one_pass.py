"""One pass over a fit's data, as its plan says."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from zscale.errors import InvalidOption, Notice
from zscale.io.source import Source
from zscale.limits import Limits
from zscale.ops.fit.accumulate import SampleAccumulator
from zscale.ops.fit.parts import note_lacking_columns
from zscale.ops.fit.plan import FitPlan
from zscale.ops.fit.powers import features_without_power, plan_first_pass
from zscale.options import FitOptions, Recipe
from zscale.scaler import recipes
from zscale.scaler.checks import check_summary_size
from zscale.schema import align
from zscale.schema.axes import ArrangedBatch
from zscale.schema.groups import GroupReader
from zscale.schema.infer import ColumnTypes
from zscale.schema.per_sample import WeightReader
from zscale.schema.reader import Reader
from zscale.schema.schema import Schema
from zscale.stats.summary import MOMENT_BYTES, Summary


@dataclass
class SummarizedData:
    """A summary, with what else a scaler is built from. In a new fit, features are candidates."""

    recipe: Recipe
    schema: Schema
    types: ColumnTypes
    summary: Summary
    notices: list[Notice]
    # It serves `estimate_powers` alone, and the data must be read again.
    needs_second_pass: bool = False
    assumed_powers: Sequence[str] = ()  # the features whose power could not be estimated
    new_columns: Sequence[str] = ()  # numeric ones that an append ignored

    def __iadd__(self, later: "SummarizedData") -> "SummarizedData":
        """Take in another part of the same table."""
        self.types += later.types
        self.summary += later.summary
        self.notices += [notice for notice in later.notices if notice not in self.notices]
        return self


def summarize_batches(
    source: Source,
    batches: Iterator[ArrangedBatch],
    plan: FitPlan,
    options: FitOptions,
    limits: Limits,
) -> SummarizedData:
    """If the plan lacks a power, this gathers only what is needed to estimate that."""
    reader = reader_for_plan(plan, options)
    if not features_without_power(plan):
        return _summarize(source, batches, plan, reader, limits)
    if reader.weights is not None:
        raise InvalidOption(
            "A power is estimated from a quantile sketch, which cannot take weights. Give 'power'."
        )
    if not source.can_reread:
        raise InvalidOption(
            "Estimating a power takes two passes, and this data can be read only once. Give "
            "'power', or pass data that can be read again, such as a folder or a LazyFrame."
        )
    sketching = plan_first_pass(plan)
    sketch_reader = replace(reader_for_plan(sketching, options), formatted=reader.formatted)
    found = _summarize(source, batches, sketching, sketch_reader, limits)
    return replace(found, recipe=plan.recipe, schema=plan.schema, needs_second_pass=True)


def reader_for_plan(plan: FitPlan, options: FitOptions) -> Reader:
    schema, recipe, grouped = plan
    reader = align.reader_for(schema, options, recipe, groups=None)
    if grouped:
        # A plain list is meant for measurements: 0 or -1 is as good a label as any.
        by_column = recipe.missing_values if isinstance(recipe.missing_values, dict) else {}
        reader.groups = GroupReader(
            options.groups,
            options.group_columns or recipe.group_columns,
            schema,
            known={},
            unknown="new",
            allow_missing=(options.unseen_group or recipe.unseen_group) == "pooled",
            missing_values=[by_column.get(name, ()) for name in recipe.group_columns],
        )
    column = options.weight_column or recipe.weight_column
    if options.weights is not None or column:
        if recipe.quantiles:
            raise InvalidOption(
                "A quantile sketch cannot take weights. Repeat the rows instead, or use neither "
                "'quantiles', nor a 'method' or 'fill' that needs a median or other quantiles."
            )
        reader.weights = WeightReader(
            options.weights, column, recipe.weight_column, schema, recipe.missing_values
        )
    return reader


def _summarize(
    source: Source, batches: Iterator[ArrangedBatch], plan: FitPlan, reader: Reader, limits: Limits
) -> SummarizedData:
    schema, recipe, grouped = plan
    accumulator, groups = SampleAccumulator(schema.features, recipe), reader.groups
    labels, row_bytes = {} if groups is None else groups.new, MOMENT_BYTES * len(schema.features)
    for samples in reader.read(batches, limits):
        size = (1 + len(labels)) * row_bytes + (0 if groups is None else groups.label_bytes)
        for part in accumulator.slices(samples):
            check_summary_size(size + accumulator.sketch_bytes, limits)
            accumulator.add(part)
    if reader.formatted is not None:
        accumulator.types.units = {name: reader.formatted.units[name] for name in schema.features}
    note_lacking_columns(source, schema, accumulator.types)
    reading = recipes.reading_of(recipe, schema.features, grouped=grouped)
    summary = replace(accumulator.result(list(labels)), reading=reading)
    schema = replace(schema, source=source.describe())
    return SummarizedData(recipe, schema, accumulator.types, summary, list(source.notices))
