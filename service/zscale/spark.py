"""Fit and apply scalers on Spark's executors, which need zscale too. Needs the extra `spark`.

Only the columns that a call reads leave the JVM. They travel under their positions, because
Spark takes dots and backticks in a name for syntax.
"""

import pickle
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import Column, DataFrame, functions, types

from zscale.engine import affine, recipes
from zscale.engine.fit import conclude
from zscale.engine.fitted import Fitted
from zscale.engine.matching import folded, match
from zscale.engine.options import FitOptions, InverseOptions, ScaleOptions, TransformOptions
from zscale.engine.survey import Survey, survey
from zscale.engine.transform import Transformation
from zscale.errors import Error, InvalidData, InvalidOption, quoted
from zscale.formats.arrow_batch import ArrowBatch
from zscale.formats.arrow_results import to_record_batch
from zscale.formats.batch import Batch, unique_names
from zscale.formats.source import Hints, Source, WholeSource
from zscale.limits import UNLIMITED
from zscale.local.calls import warn
from zscale.local.keywords import FitKeywords, InverseKeywords, TransformKeywords
from zscale.local.scaler import Scaler

__all__ = ["fit", "inverse", "transform"]

_Outcome = Survey | Error  # an error travels as a value, or Spark would retry it and wrap it
_OUTCOMES = "place long, outcome binary"
_FAN_IN, _LEVELS = 32, 2  # so the driver gets one summary for each 1,024 partitions

_MAY_HOLD_NUMBERS = (types.NumericType, types.StringType, types.NullType)
_SPARK_TYPES = {
    "float32": types.FloatType(),
    "float64": types.DoubleType(),
    "int8": types.ByteType(),
    "int16": types.ShortType(),
    "int32": types.IntegerType(),
    "int64": types.LongType(),
}


def fit(df: DataFrame, **options: Unpack[FitKeywords]) -> Scaler:
    """Summarize each partition where it lies, and merge the summaries in the partitions' order."""
    parsed = FitOptions.parse(options)
    names = _checked_names(df, parsed)
    parsed, nothing = _plan_fit(df, names, parsed)
    read = {*nothing.layout.features, nothing.recipe.group_by, nothing.recipe.weight_column}
    columns = _Columns(names, [place for place, name in enumerate(names) if name in read])
    outcomes = _by_position(df).select(*map(_column, columns.sent))
    outcomes = outcomes.mapInArrow(partial(_survey_partition, columns, parsed), _OUTCOMES)
    for _ in range(_LEVELS):
        parents = outcomes.withColumn("parent", functions.expr(f"place div {_FAN_IN}"))
        outcomes = parents.groupBy("parent").applyInArrow(_merge_siblings, _OUTCOMES)
    rows = outcomes.collect()
    found = _merged(rows) if rows else nothing
    if isinstance(found, Error):
        raise found
    fitted, notices = conclude(found, parsed, UNLIMITED)
    warn(notices)
    return Scaler(fitted)


def transform(df: DataFrame, scaler: Scaler, **options: Unpack[TransformKeywords]) -> DataFrame:
    """`Scaler.transform`, lazily. A faulty value fails the job that reaches it."""
    return _scaled(df, scaler, TransformOptions.parse(options))


def inverse(df: DataFrame, scaler: Scaler, **options: Unpack[InverseKeywords]) -> DataFrame:
    """Undo a `transform` that had the same options."""
    return _scaled(df, scaler, InverseOptions.parse(options))


@dataclass(frozen=True)
class _Columns:
    """A table's names, and the positions of the columns that are sent to Python."""

    names: Sequence[str]
    sent: Sequence[int]

    def batch(self, arrays: Sequence[pa.Array]) -> ArrowBatch:
        """The whole table, in which the other columns are empty."""
        sent, empty = dict(zip(self.sent, arrays, strict=True)), pa.nulls(len(arrays[0]))
        whole = [sent.get(place, empty) for place in range(len(self.names))]
        return ArrowBatch(pa.RecordBatch.from_arrays(whole, list(self.names)))


class _Partition(Source):
    """It can be read only once, which is enough for a table with a schema."""

    def __init__(self, batches: Iterator[Batch]) -> None:
        self._batches = batches

    def batches(self, hints: Hints) -> Iterator[Batch]:
        return self._batches


def _checked_names(df: DataFrame, options: FitOptions | ScaleOptions) -> tuple[str, ...]:
    if not isinstance(df, DataFrame):
        raise InvalidData(f"The data is a {type(df).__name__}. Pass a DataFrame of pyspark.sql.")
    for name in options.given("groups", "weights", "mask"):
        raise InvalidOption(
            f"{name!r} goes by position, and Spark's rows have no order. Use columns with "
            "'group_by' and 'weight_column', and null for padding."
        )
    return unique_names(df.columns)


def _check_types(fields: Iterable[types.StructField]) -> None:
    for field in fields:
        if not isinstance(field.dataType, _MAY_HOLD_NUMBERS):
            raise InvalidData(
                f"Column {quoted(field.name)} has the type {quoted(field.dataType.simpleString())}"
                ", which is no number. Cast it, or leave it out."
            )


def _by_position(df: DataFrame) -> DataFrame:
    return df.toDF(*(f"c{place}" for place in range(len(df.columns))))


def _column(place: int) -> Column:
    return functions.col(f"c{place}")


def _placed(message: object) -> str:
    """The engine counts the rows that it is given, which are not all of the table's."""
    partition = TaskContext.get().partitionId()
    return f"In Spark partition {partition}, counting only its own rows: {message}"


def _plan_fit(
    df: DataFrame, names: Sequence[str], options: FitOptions
) -> tuple[FitOptions, Survey]:
    """The options without the columns that types rule out, and the survey of no rows."""
    fields = dict(zip(names, df.schema.fields, strict=True))
    source = WholeSource(ArrowBatch(pa.record_batch(dict.fromkeys(names, pa.nulls(0)))), {})
    if options.features is None:
        others = [n for n in names if not isinstance(fields[n].dataType, _MAY_HOLD_NUMBERS)]
        excluded = survey(source, options, UNLIMITED).layout.ignored
        options = options.model_copy(update={"exclude": list({*excluded, *others})})
    nothing = survey(source, options, UNLIMITED)
    recipe, layout = nothing.recipe, nothing.layout
    _check_types(fields[n] for n in (*layout.features, recipe.weight_column) if n is not None)
    if options.features or not affine.has_list(options):  # else the data decides a list's length
        recipes.revised(recipe, recipes.changes(options, recipe, layout))
    return options, nothing


def _survey_partition(
    columns: _Columns, options: FitOptions, pieces: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    batches = (columns.batch(piece.columns) for piece in pieces)
    if (first := next(batches, None)) is None:
        return
    outcome: _Outcome
    try:
        outcome = survey(_Partition(chain([first], batches)), options, UNLIMITED)
    except Error as error:
        outcome = type(error)(_placed(error))
    else:
        for notes in (outcome.tally.texts, outcome.tally.faults):
            notes.update({column: _placed(note) for column, note in notes.items()})
    yield _as_row(TaskContext.get().partitionId(), outcome)


def _merge_siblings(siblings: pa.Table) -> pa.Table:
    return pa.table(_as_row(siblings["parent"][0].as_py(), _merged(siblings.to_pylist())))


def _as_row(place: int, outcome: _Outcome) -> pa.RecordBatch:
    return pa.record_batch({"place": [place], "outcome": [pickle.dumps(outcome)]})


def _merged(rows: Iterable[Mapping[str, Any]]) -> _Outcome:
    """The sum of some surveys, or the first error. Their order fixes the sum's last bits."""
    outcomes = (pickle.loads(r["outcome"]) for r in sorted(rows, key=lambda row: row["place"]))
    total: _Outcome = next(outcomes)
    if isinstance(total, Error):
        return total
    for later in outcomes:
        if isinstance(later, Error):
            return later
        total += later
    return total


def _scaled(df: DataFrame, scaler: Scaler, options: TransformOptions | InverseOptions) -> DataFrame:
    names, fields = _checked_names(df, options), df.schema.fields
    if not isinstance(scaler, Scaler):
        raise InvalidOption("Pass a Scaler, from zscale.spark.fit, zscale.fit or Client.pull.")
    if options.dtype is not None and options.dtype not in _SPARK_TYPES:
        raise InvalidOption(f"Spark has no {options.dtype}. Ask for {', '.join(_SPARK_TYPES)}.")
    fitted = scaler._fitted
    if fitted.summary is not None:  # every task gets a copy, and none needs the sketches
        fitted = replace(fitted, summary=replace(fitted.summary, sketches=None))
    labels = _label_columns(names, fitted, options)
    new_types = _rehearse(fields, fitted, options, labels)
    unfilled = _unfilled_columns(names, fitted)
    new = [p for p, name in enumerate(names) if name in new_types and p not in unfilled]
    _check_types(fields[place] for place in new)
    # Features without values are routed through Python too, so that Spark cannot prune their check.
    checked = [p for p in unfilled if isinstance(fields[p].dataType, _MAY_HOLD_NUMBERS)]
    is_number = {p for p in checked if isinstance(fields[p].dataType, types.NumericType)}
    new += [place for place in is_number if names[place] in new_types]
    returned = {p: fields[p].dataType for p in checked} | {p: new_types[names[p]] for p in new}
    table, answer = _by_position(df), [_column(place) for place in range(len(names))]
    if returned:
        columns = _Columns(names, sorted({*returned, *labels}))
        schema = types.StructType([types.StructField(f"c{p}", t) for p, t in returned.items()])
        scale = _udf(fitted, options, columns, {p: p in new for p in returned}, schema)
        table = table.withColumn("new", scale(functions.struct(*map(_column, columns.sent))))
        answer = [table["new"][f"c{p}"] if p in returned else old for p, old in enumerate(answer)]
    absent = {name: kind for name, kind in new_types.items() if name not in names}
    answer += [functions.lit(None).cast(kind) for kind in absent.values()]
    return table.select(*answer).toDF(*names, *absent)


def _label_columns(names: Sequence[str], fitted: Fitted, options: ScaleOptions) -> list[int]:
    """The columns that the engine might take for that of the groups."""
    if (wanted := options.group_by or fitted.recipe.group_by) is None:
        return []
    alike = (place for place, name in enumerate(names) if folded(name) == folded(wanted))
    return [place for place in alike if names[place] not in fitted.features]


def _unfilled_columns(names: Sequence[str], fitted: Fitted) -> list[int]:
    unfilled = [fitted.features[place] for place in np.flatnonzero(np.isnan(fitted.center[0]))]
    return [place for place in match(unfilled, names, fitted.layout.columns) if place is not None]


def _rehearse(
    fields: Sequence[types.StructField],
    fitted: Fitted,
    options: TransformOptions | InverseOptions,
    labels: Sequence[int],
) -> dict[str, types.DataType]:
    """Scale one row of nulls here, which checks the call and tells the new columns' types."""
    row = [
        pa.nulls(1, pa.float32() if field.dataType == types.FloatType() else pa.float64())
        for field in fields
    ]
    for place in labels:
        row[place] = pa.array([next(iter(fitted.label_rows), "any")])
    batch = ArrowBatch(pa.RecordBatch.from_arrays(row, [field.name for field in fields]))
    [result] = Transformation(fitted, options).results(WholeSource(batch, {}), UNLIMITED)
    written = zip(result.columns, result.dtypes, strict=True)
    return {result.names[column]: _SPARK_TYPES[dtype.name] for column, dtype in written}


def _udf(
    fitted: Fitted,
    options: TransformOptions | InverseOptions,
    columns: _Columns,
    is_new: Mapping[int, bool],
    schema: types.StructType,
) -> Any:
    fields = schema.names

    def scale(pieces: Iterator[pa.Array]) -> Iterator[pa.Array]:
        batches = (columns.batch(piece.flatten()) for piece in pieces)
        if (first := next(batches, None)) is None:
            return
        call = Transformation(fitted, options)
        try:
            for result in call.results(_Partition(chain([first], batches)), UNLIMITED):
                answer = to_record_batch(result)
                arrays = [answer[p] if new else result.batch.arrow(p) for p, new in is_new.items()]
                yield pa.StructArray.from_arrays(arrays, fields)
        except Error as error:
            raise type(error)(_placed(error)) from None
        warn(notice._replace(message=_placed(notice.message)) for notice in call.notices)

    # Spark moves a deterministic function ahead of joins, to rows that it would have to refuse.
    return functions.arrow_udf(scale, schema).asNondeterministic()
