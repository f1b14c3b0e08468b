"""Transform and inverse: one Arrow function over the columns that take part."""

from collections.abc import Iterator
from typing import Unpack

import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types

from zscale.errors import Error, InvalidOption
from zscale.io.arrow.results import to_record_batch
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
from zscale.spark._columns import Columns, alias, by_position, checked_names, in_partition
from zscale.spark._plan import Options, Plan, plan_for


@lists_options(TransformOptions)
def transform(df: DataFrame, scaler: Scaler, **options: Unpack[TransformKeywords]) -> DataFrame:
    """Standardize a table on the executors, as `Scaler.transform` does.

    Args:
        df: The table. Columns that are no features pass through, and never leave the JVM.
        scaler: From `zscale.spark.fit`, `zscale.fit` or `Client.pull`.

    Returns:
        A lazy table with the same columns. A faulty value fails the job that reaches it.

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
        A lazy table with the same columns. A faulty value fails the job that reaches it.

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
    table = by_position(df)
    answer = list(table.columns)
    if plan.returned:
        columns = Columns(names, sorted({*plan.returned, *plan.labels}))
        table = table.withColumn("new", _new_columns(fitted, options, columns, plan))
        for place in plan.returned:
            answer[place] = f"new.{alias(place)}"
    nulls = [functions.lit(None).cast(kind) for kind in plan.added.values()]
    return table.select(*answer, *nulls).toDF(*names, *plan.added)


def _for_tasks(scaler: Scaler) -> FittedScaler:
    """Every task gets a copy, and none needs the sketches."""
    if not isinstance(scaler, Scaler):
        raise InvalidOption("Pass a Scaler, from zscale.spark.fit, zscale.fit or Client.pull.")
    return scaler._fitted.without_sketches()


def _new_columns(fitted: FittedScaler, options: Options, columns: Columns, plan: Plan) -> Column:
    """A struct of the columns that come back."""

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
    udf = functions.arrow_udf(scale, schema).asNondeterministic()
    return udf(functions.struct(*columns.aliases))


def _as_struct(result: Result, plan: Plan) -> pa.StructArray:
    answer = to_record_batch(result)
    arrays = [*map(answer.column, plan.rewritten), *map(result.batch.arrow, plan.checked)]
    return pa.StructArray.from_arrays(arrays, list(map(alias, plan.returned)))
