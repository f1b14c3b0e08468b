"""A fit: each partition is summarized where it lies, and the summaries are added in a tree."""

import pickle
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Unpack

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, functions, types

from zscale.errors import Error, Notice, listed
from zscale.io.arrow.batch import ArrowBatch
from zscale.io.source import InMemorySource
from zscale.limits import UNLIMITED
from zscale.local.calls import warn
from zscale.local.docstrings import lists_options
from zscale.local.keywords import FitKeywords
from zscale.local.scaler import Scaler
from zscale.ops.fit.build import build_scaler
from zscale.ops.fit.one_pass import SummarizedData
from zscale.ops.fit.powers import EstimatedPowers, estimate_powers
from zscale.ops.fit.summarize import summarize, summarize_once
from zscale.options import FitOptions
from zscale.scaler import gamma_beta, recipes
from zscale.spark._columns import (
    Columns,
    by_position,
    check_types,
    checked_names,
    in_partition,
    may_be_feature,
)

# An error travels as a value, or Spark would retry it and wrap it.
_Outcome = SummarizedData | Error
_OUTCOMES = "place long, outcome binary"
_FAN_IN, _LEVELS = 32, 2  # so the driver gets one summary for each 1,024 partitions


@lists_options(FitOptions)
def fit(df: DataFrame, **options: Unpack[FitKeywords]) -> Scaler:
    """Summarize each partition where it lies, and merge the summaries in the partitions' order.

    Args:
        df: The table. Only the columns that the fit reads leave the JVM.

    Returns:
        The scaler, with the statistics that `zscale.fit` gives for the same rows.

    Raises:
        InvalidOption: An option is wrong, or goes by position, as `mask`, `groups` and
            `weights` do. Spark's rows have no order.
        InvalidData: No right statistics can be made. The message names the partition.

    Example:
        scaler = zscale.spark.fit(spark.read.parquet("loans"), exclude="id")
    """
    parsed = FitOptions.parse(options)
    names = checked_names(df, parsed)
    list_notices = _list_column_notices(df, parsed)
    parsed, nothing = _dry_run(df, names, parsed)
    read = {*nothing.schema.features, *nothing.recipe.group_columns, nothing.recipe.weight_column}
    columns = Columns(names, [place for place, name in enumerate(names) if name in read])

    def read_all(powers: EstimatedPowers | None) -> SummarizedData:
        rows = _outcomes(df, columns, parsed, powers).collect()
        found = _merged(rows) if rows else nothing
        if isinstance(found, Error):
            raise found
        return found

    found = read_all(powers=None)
    if found.needs_second_pass:
        found = read_all(estimate_powers(found.recipe, found.summary))
    fitted, notices = build_scaler(found, parsed)
    warn([*list_notices, *notices])
    return Scaler(fitted)


def _list_column_notices(df: DataFrame, options: FitOptions) -> list[Notice]:
    """Columns of lists never leave the JVM, so only the schema can tell of them."""
    names = [
        field.name
        for field in df.schema.fields
        if isinstance(field.dataType, types.ArrayType)
        and isinstance(field.dataType.elementType, types.NumericType)
        and field.name not in (options.exclude or ())
    ]
    message = f"Ignored, as the cells are lists: {listed(names)}. Give each entry a column."
    return [Notice("list_column", message)] if names and options.features is None else []


def _dry_run(
    df: DataFrame, names: Sequence[str], options: FitOptions
) -> tuple[FitOptions, SummarizedData]:
    """The options without the columns that types rule out, and the summary of no rows."""
    fields = dict(zip(names, df.schema.fields, strict=True))
    source = InMemorySource(ArrowBatch(pa.record_batch(dict.fromkeys(names, pa.nulls(0)))), {})
    if options.features is None:
        others = [name for name in names if not may_be_feature(fields[name])]
        excluded = summarize(source, options, UNLIMITED).schema.ignored
        options = options.model_copy(update={"exclude": list({*excluded, *others})})
    nothing = summarize(source, options, UNLIMITED)
    recipe, schema = nothing.recipe, nothing.schema
    check_types(fields[n] for n in (*schema.features, recipe.weight_column) if n is not None)
    # Without `features`, the data decides how long a list of gammas must be.
    if options.features or not gamma_beta.has_list(options):
        recipes.revised(recipe, recipes.changes(options, recipe, schema), schema.features)
    return options, nothing


def _outcomes(
    df: DataFrame, columns: Columns, options: FitOptions, powers: EstimatedPowers | None
) -> DataFrame:
    sent = by_position(df).select(*columns.aliases)
    outcomes = sent.mapInArrow(partial(_summarize_partition, columns, options, powers), _OUTCOMES)
    for _ in range(_LEVELS):
        parents = outcomes.withColumn("parent", functions.expr(f"place div {_FAN_IN}"))
        outcomes = parents.groupBy("parent").applyInArrow(_merge_siblings, _OUTCOMES)
    return outcomes


def _summarize_partition(
    columns: Columns,
    options: FitOptions,
    powers: EstimatedPowers | None,
    pieces: Iterator[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    if (source := columns.partition(piece.columns for piece in pieces)) is None:
        return
    outcome: _Outcome
    try:
        outcome = summarize_once(source, options, UNLIMITED, powers)
    except Error as error:
        outcome = type(error)(in_partition(error))
    else:
        outcome.types.reword_notes(in_partition)
    yield _as_row(TaskContext.get().partitionId(), outcome)


def _merge_siblings(siblings: pa.Table) -> pa.Table:
    return pa.table(_as_row(siblings["parent"][0].as_py(), _merged(siblings.to_pylist())))


def _as_row(place: int, outcome: _Outcome) -> pa.RecordBatch:
    return pa.record_batch({"place": [place], "outcome": [pickle.dumps(outcome)]})


def _merged(rows: Iterable[Mapping[str, Any]]) -> _Outcome:
    """The sum of some summaries, or the first error. Their order fixes the sum's last bits."""
    outcomes = (pickle.loads(r["outcome"]) for r in sorted(rows, key=lambda row: row["place"]))
    total: _Outcome = next(outcomes)
    if isinstance(total, Error):
        return total
    for later in outcomes:
        if isinstance(later, Error):
            return later
        total += later
    return total
