"""A fit: each partition is summarized where it lies, and the summaries are added in a tree."""

import pickle
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, functions, types

from zscale.errors import Error, InvalidData, listed
from zscale.io.arrow.batch import ArrowBatch
from zscale.io.batch import ColumnType
from zscale.io.source import InMemorySource, Source
from zscale.limits import UNLIMITED
from zscale.local.calls import warn
from zscale.local.docstrings import lists_options
from zscale.local.keywords import FitKeywords
from zscale.local.scaler import Scaler
from zscale.ops.fit.accumulate import Accumulated, accumulate
from zscale.ops.fit.build import build
from zscale.ops.fit.plan import FitPlan, plan_new_fit
from zscale.ops.fit.powers import plan_second_pass
from zscale.options import FitOptions
from zscale.scaler import gamma_beta, recipes
from zscale.scaler.describe import scaler_notices
from zscale.spark._columns import (
    Columns,
    by_position,
    check_types,
    checked_names,
    in_partition,
    is_ml_vector,
    may_be_feature,
    may_be_nested,
)

# An error travels as a value, or Spark would retry it and wrap it.
_Outcome = Accumulated | Error
_OUTCOMES = "position long, outcome binary"
_FIRST_ROWS = 1000
_FAN_IN, _LEVELS = 32, 2  # so the driver gets one summary for each 1,024 partitions
_COLUMN_TYPES: list[tuple[Any, ColumnType]] = [
    (types.NumericType, "float"),
    (types.StringType, "text"),
    (types.BooleanType, "boolean"),
    (types.DateType, "date"),
    ((types.TimestampType, types.TimestampNTZType), "timestamp"),
]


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
    no_rows = InMemorySource(ArrowBatch(pa.record_batch(dict.fromkeys(names, pa.nulls(0)))), {})
    plan = _plan(df, _first_rows(df, names, parsed) or no_rows, parsed)
    sent = {column.name for column in plan.schema.columns if column.role != "passthrough"}
    sent.update(nested.path[0] for nested in plan.finder.nested)
    columns = Columns(names, [index for index, name in enumerate(names) if name in sent])
    empty = accumulate(no_rows, plan, UNLIMITED)  # refuses options before any task runs

    def read_all(plan: FitPlan) -> Accumulated:
        rows = _outcomes(df, columns, plan).collect()
        accumulated = _merged(rows) if rows else empty
        if isinstance(accumulated, Error):
            raise accumulated
        return accumulated

    accumulated = read_all(plan)
    if accumulated.needs_second_pass:
        accumulated = read_all(plan_second_pass(accumulated))
    if late := accumulated.late_categorical:
        accumulated = read_all(accumulated.plan.with_categorical(late))
    fitted, notices, _ = build(accumulated, UNLIMITED)
    warn([*notices, *scaler_notices(fitted)])
    return Scaler(fitted)


def _first_rows(df: DataFrame, names: Sequence[str], options: FitOptions) -> Source | None:
    """Some rows of the columns whose role their type does not settle, if there are any.

    They show the length of a vector, and whether strings are labels or formatted numbers.
    """
    label_types = (types.StringType, types.BooleanType) if options.categorical else ()
    named = [*(options.features or ()), *options.group_columns, options.weight_column or ""]
    unsettled = [
        position
        for position, (name, field) in enumerate(zip(names, df.schema.fields, strict=True))
        if isinstance(field.dataType, label_types)
        or (
            may_be_nested(field)
            and (not options.features or any(n.startswith(name) for n in named))
        )
        if name not in (options.exclude or ())
    ]
    if not unsettled:
        return None
    columns = Columns(names, unsettled)
    rows = by_position(df).select(*columns.of(df)).limit(_FIRST_ROWS).toArrow()
    return columns.partition([[column.combine_chunks() for column in rows.columns]])


def _plan(df: DataFrame, first_rows: Source, options: FitOptions) -> FitPlan:
    """The plan that every task follows. A column whose type holds no numbers stays in the JVM."""
    plan, _ = plan_new_fit(first_rows, options, UNLIMITED)
    fields = dict(zip(df.columns, df.schema.fields, strict=True))
    plan.finder.close(fields)  # every task must find the same columns
    columns, categorical = [], plan.recipe.categorical_features
    for column in plan.schema.columns:
        if (field := fields.get(column.name)) is None:  # it is nested
            columns.append(column)
            continue
        typed = column._replace(type=_column_type(field.dataType))
        is_ruled_out = (
            column.role == "feature" and options.features is None and not may_be_feature(field)
        )
        is_ruled_out = is_ruled_out and column.name not in categorical
        columns.append(typed.passed_through("not_numeric") if is_ruled_out else typed)
    numeric = {c.name for c in columns if c.role in ("feature", "weight")}.difference(categorical)
    check_types(field for name, field in fields.items() if name in numeric)
    schema = replace(plan.schema, columns=tuple(columns))
    if not schema.features:
        raise InvalidData(
            f"No column is left to be a feature; the data has {listed(schema.names)}."
        )
    recipe = recipes.for_features(plan.recipe, plan.schema.features, schema.features)
    # Without `features`, the data decides how long a list of gammas must be.
    if options.features or not gamma_beta.has_list(options):
        options = plan.options_for(schema.features)
        recipes.with_gamma_beta(recipe, options, schema.features, options.features)
    return replace(plan, schema=schema, recipe=recipe)


def _column_type(data_type: types.DataType) -> ColumnType | None:
    match data_type:
        case types.NullType():
            return None
        case types.IntegralType() | types.DecimalType(scale=0):
            return "integer"
        case types.ArrayType(elementType=types.NumericType()):
            return "vector"
        case _ if is_ml_vector(data_type):
            return "vector"
    return next((name for kind, name in _COLUMN_TYPES if isinstance(data_type, kind)), "other")


def _outcomes(df: DataFrame, columns: Columns, plan: FitPlan) -> DataFrame:
    sent = by_position(df).select(*columns.of(df))
    outcomes = sent.mapInArrow(partial(_summarize_partition, columns, plan), _OUTCOMES)
    for _ in range(_LEVELS):
        parents = outcomes.withColumn("parent", functions.expr(f"position div {_FAN_IN}"))
        outcomes = parents.groupBy("parent").applyInArrow(_merge_siblings, _OUTCOMES)
    return outcomes


def _summarize_partition(
    columns: Columns,
    plan: FitPlan,
    pieces: Iterator[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    if (source := columns.partition(piece.columns for piece in pieces)) is None:
        return
    outcome: _Outcome
    try:
        outcome = accumulate(source, plan, UNLIMITED)
    except Error as error:
        outcome = type(error)(in_partition(error))
    else:
        for profile in outcome.profiles:
            profile.reword_notes(in_partition)
    yield _as_row(TaskContext.get().partitionId(), outcome)


def _merge_siblings(siblings: pa.Table) -> pa.Table:
    return pa.table(_as_row(siblings["parent"][0].as_py(), _merged(siblings.to_pylist())))


def _as_row(position: int, outcome: _Outcome) -> pa.RecordBatch:
    return pa.record_batch({"position": [position], "outcome": [pickle.dumps(outcome)]})


def _merged(rows: Iterable[Mapping[str, Any]]) -> _Outcome:
    """The sum of some summaries, or the first error. Their order fixes the sum's last bits."""
    outcomes = (pickle.loads(r["outcome"]) for r in sorted(rows, key=lambda row: row["position"]))
    total: _Outcome = next(outcomes)
    if isinstance(total, Error):
        return total
    for later in outcomes:
        if isinstance(later, Error):
            return later
        total += later
    return total
