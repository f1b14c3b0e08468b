"""Transform and inverse: one Arrow function over the columns that take part."""

from collections.abc import Callable, Iterator
from itertools import starmap
from typing import Unpack

import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types

from zscale.errors import Error, InvalidOption
from zscale.io.batch import Result
from zscale.io.formats import ONLY_FOR_CSV
from zscale.limits import UNLIMITED
from zscale.local.calls import warn
from zscale.local.docstrings import lists_options
from zscale.local.keywords import InverseKeywords, TransformKeywords
from zscale.local.scaler import Scaler
from zscale.ops.transform import Transformation
from zscale.options import InverseOptions, TransformOptions
from zscale.scaler.fitted import FittedScaler
from zscale.spark._columns import (
    Columns,
    alias,
    as_ml_vector,
    by_position,
    checked_names,
    in_partition,
    is_ml_vector,
)
from zscale.spark._plan import Options, Plan, plan_for, without_dictionaries


@lists_options(TransformOptions)
def transform(df: DataFrame, scaler: Scaler, **options: Unpack[TransformKeywords]) -> DataFrame:
    """Standardize a table on the executors, as `Scaler.transform` does.

    Args:
        df: The table. Columns that are no features pass through, and never leave the JVM.
        scaler: From `zscale.spark.fit`, `zscale.fit` or `Client.pull`.

    Returns:
        A lazy table. A faulty value fails the job that reaches it.

    Raises:
        InvalidOption: An option is wrong, or goes by position.
        InvalidData: The schema lacks a feature, or gives one a type that is no number.

    Example:
        zscale.spark.transform(df, scaler, clip=5).write.parquet("scaled")
    """
    return _scaled(df, scaler, TransformOptions.parse(options))


@lists_options(InverseOptions)
def inverse(df: DataFrame, scaler: Scaler, **options: Unpack[InverseKeywords]) -> DataFrame:
    """Undo a `transform` that had the same options.

    Args:
        df: The table. Columns that are no features pass through, and never leave the JVM.
        scaler: From `zscale.spark.fit`, `zscale.fit` or `Client.pull`.

    Returns:
        A lazy table. A faulty value fails the job that reaches it.

    Raises:
        InvalidOption: An option is wrong, or goes by position.
        InvalidData: The schema lacks a feature, or gives one a type that is no number.

    Example:
        prices = zscale.spark.inverse(predictions, scaler, features="price")
    """
    return _scaled(df, scaler, InverseOptions.parse(options))


def _scaled(df: DataFrame, scaler: Scaler, options: Options) -> DataFrame:
    names, fitted = checked_names(df, options), _for_tasks(scaler)
    if options.escape_formulas:
        raise InvalidOption(ONLY_FOR_CSV)
    plan = plan_for(df.schema.fields, fitted, options)
    table, returned, fields = by_position(df), plan.returned, df.schema.fields
    if returned:
        columns = Columns(names, plan.sent or [0])  # absent features still need the number of rows
        new = _new_columns(fitted, options, columns, plan)(functions.struct(*columns.of(df)))
        table = table.withColumn("new", new)

    def answer_column(position: int, source: int | None) -> Column:
        if source is not None and position not in returned:
            return functions.col(alias(source))
        column = functions.col(f"new.{alias(position)}")
        was_vector = source is not None and is_ml_vector(fields[source].dataType)
        return as_ml_vector(column) if was_vector else column

    return table.select(*starmap(answer_column, enumerate(plan.sources))).toDF(*plan.names)


def _for_tasks(scaler: Scaler) -> FittedScaler:
    """The scaler without its sketches, since every task gets a copy and none needs them."""
    if not isinstance(scaler, Scaler):
        raise InvalidOption("Pass a Scaler, from zscale.spark.fit, zscale.fit or Client.pull.")
    return scaler._fitted.without_sketches()


def _new_columns(
    fitted: FittedScaler, options: Options, columns: Columns, plan: Plan
) -> Callable[[Column], Column]:
    """A function from a struct of the sent columns to one of those that come back."""

    def scale(pieces: Iterator[pa.Array]) -> Iterator[pa.Array]:
        if (source := columns.partition(piece.flatten() for piece in pieces)) is None:
            return
        call = Transformation(fitted, options)
        try:
            for result in call.results(source, UNLIMITED):
                yield _as_struct(result, plan)
        except Error as error:
            raise type(error)(in_partition(error)) from None
        warn(notice._replace(message=in_partition(notice.message)) for notice in call.notices)

    schema = types.StructType([types.StructField(alias(p), t) for p, t in plan.returned.items()])
    # Spark moves a deterministic function ahead of joins, to rows that it would have to refuse.
    udf: Callable[[Column], Column] = functions.arrow_udf(scale, schema).asNondeterministic()
    return udf


def _as_struct(result: Result, plan: Plan) -> pa.StructArray:
    answer = without_dictionaries(result)
    arrays = [*map(answer.column, plan.rewritten), *map(result.batch.arrow, plan.checked)]
    return pa.StructArray.from_arrays(arrays, list(map(alias, plan.returned)))
