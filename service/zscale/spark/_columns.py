"""Converts a Spark data frame's columns to batches that zscale reads.

Only the columns that a call reads leave the JVM. They travel under their positions, because
Spark takes dots and backticks in a name for syntax.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from math import nan

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import Column, DataFrame, functions, types

from zscale.errors import InvalidData, InvalidOption, quoted
from zscale.io.arrow.batch import ArrowBatch
from zscale.io.batch import Batch, unique_names
from zscale.io.source import ReadHints, Source
from zscale.options import FitOptions, ScaleOptions


@dataclass(frozen=True)
class Columns:
    """A table's names, and the positions of the columns that are sent to Python."""

    names: Sequence[str]
    sent: Sequence[int]

    def of(self, df: DataFrame) -> list[Column]:
        """The sent columns of `by_position(df)`."""
        return [readable(df, position) for position in self.sent]

    def partition(self, pieces: Iterable[Sequence[pa.Array]]) -> Source | None:
        """A task's pieces of the sent columns, as the whole table. None if there are no pieces."""
        batches = map(self._batch, pieces)
        first = next(batches, None)
        return None if first is None else _Partition(chain([first], batches))

    def _batch(self, arrays: Sequence[pa.Array]) -> ArrowBatch:
        sent, empty = dict(zip(self.sent, arrays, strict=True)), pa.nulls(len(arrays[0]))
        whole = [sent.get(position, empty) for position in range(len(self.names))]
        return ArrowBatch(pa.RecordBatch.from_arrays(whole, list(self.names)))


class _Partition(Source):
    """One task's batches, which can be read only once."""

    def __init__(self, batches: Iterator[Batch]) -> None:
        self._batches = batches

    def batches(self, hints: ReadHints) -> Iterator[Batch]:
        return self._batches


def alias(position: int) -> str:
    return f"c{position}"


def by_position(df: DataFrame) -> DataFrame:
    """The table with aliases for names, and with arrays for ML vectors, which Arrow lacks."""
    table = df.toDF(*map(alias, range(len(df.columns))))
    for position, field in enumerate(df.schema.fields):
        if is_ml_vector(field.dataType):
            from pyspark.ml.functions import vector_to_array

            column = functions.col(alias(position))
            array = functions.when(column.isNotNull(), vector_to_array(column))
            table = table.withColumn(f"{alias(position)}_array", array)
    return table


def readable(df: DataFrame, position: int) -> Column:
    """A column of `by_position(df)` in the form that zscale reads, under its alias."""
    suffix = "_array" if is_ml_vector(df.schema.fields[position].dataType) else ""
    return functions.col(alias(position) + suffix).alias(alias(position))


def is_ml_vector(data_type: types.DataType) -> bool:
    return type(data_type).__name__ == "VectorUDT"


def as_ml_vector(array: Column) -> Column:
    """An array as an ML vector, which has NaN for a missing value."""
    from pyspark.ml.functions import array_to_vector

    filled = functions.transform(array, lambda item: functions.coalesce(item, functions.lit(nan)))
    return functions.when(array.isNotNull(), array_to_vector(filled))


def may_be_nested(field: types.StructField) -> bool:
    kind = field.dataType
    return isinstance(kind, (types.ArrayType, types.StructType)) or is_ml_vector(kind)


def checked_names(df: DataFrame, options: FitOptions | ScaleOptions) -> tuple[str, ...]:
    if not isinstance(df, DataFrame):
        raise InvalidData(f"The data is a {type(df).__name__}. Pass a DataFrame of pyspark.sql.")
    for name, value in options.given("groups", "weights", "mask").items():
        if isinstance(value, str):  # one label for all rows
            continue
        raise InvalidOption(
            f"{name!r} goes by position, and Spark's rows have no order. Use columns with "
            "'group_by' and 'weight_column', and null for padding."
        )
    return unique_names(df.columns)


def may_be_feature(field: types.StructField) -> bool:
    return isinstance(field.dataType, (types.NumericType, types.StringType, types.NullType))


def check_types(features: Iterable[types.StructField]) -> None:
    for field in features:
        if not may_be_feature(field):
            raise InvalidData(
                f"Column {quoted(field.name)} has the type {quoted(field.dataType.simpleString())}"
                ", which is no number. Cast it, or leave it out."
            )


def in_partition(message: object) -> str:
    """A message with the partition whose rows it counts, since those are not the table's."""
    partition = TaskContext.get().partitionId()
    return f"In Spark partition {partition}, counting only its own rows: {message}"
