"""How a data frame's columns reach the engine.

Only the columns that a call reads leave the JVM. They travel under their positions, because
Spark takes dots and backticks in a name for syntax.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, types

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

    @property
    def aliases(self) -> list[str]:
        return list(map(alias, self.sent))

    def partition(self, pieces: Iterable[Sequence[pa.Array]]) -> Source | None:
        """A task's pieces of the sent columns, as the whole table. None if there are no pieces."""
        batches = map(self._batch, pieces)
        first = next(batches, None)
        return None if first is None else _Partition(chain([first], batches))

    def _batch(self, arrays: Sequence[pa.Array]) -> ArrowBatch:
        sent, empty = dict(zip(self.sent, arrays, strict=True)), pa.nulls(len(arrays[0]))
        whole = [sent.get(place, empty) for place in range(len(self.names))]
        return ArrowBatch(pa.RecordBatch.from_arrays(whole, list(self.names)))


class _Partition(Source):
    """It can be read only once, which is enough for a table with a schema."""

    def __init__(self, batches: Iterator[Batch]) -> None:
        self._batches = batches

    def batches(self, hints: ReadHints) -> Iterator[Batch]:
        return self._batches


def alias(place: int) -> str:
    return f"c{place}"


def by_position(df: DataFrame) -> DataFrame:
    return df.toDF(*map(alias, range(len(df.columns))))


def checked_names(df: DataFrame, options: FitOptions | ScaleOptions) -> tuple[str, ...]:
    if not isinstance(df, DataFrame):
        raise InvalidData(f"The data is a {type(df).__name__}. Pass a DataFrame of pyspark.sql.")
    for name, given in options.given("groups", "weights", "mask").items():
        if isinstance(given, str):  # one label for all rows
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
    """The engine counts the rows that it is given, which are not all of the table's."""
    partition = TaskContext.get().partitionId()
    return f"In Spark partition {partition}, counting only its own rows: {message}"
