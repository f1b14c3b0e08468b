"""What a transform or an inverse does with each column, worked out from the schema alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import types
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type

from zscale.errors import InvalidOption
from zscale.io.answers import Answer, AnswerBatch
from zscale.io.arrow.batch import ArrowBatch
from zscale.io.arrow.results import to_record_batch
from zscale.io.batch import Result, normalized_name
from zscale.io.source import InMemorySource
from zscale.limits import UNLIMITED
from zscale.ops.transform import Transformation
from zscale.ops.transform_plan import plan_for as cached_plan
from zscale.options import InverseOptions, TransformOptions
from zscale.scaler.fitted import FittedScaler
from zscale.schema.names import match_names
from zscale.spark._columns import check_types, is_ml_vector, may_be_nested

Options = TransformOptions | InverseOptions

_DTYPES = ("float32", "float64", "int8", "int16", "int32", "int64")


@dataclass(frozen=True)
class Plan:
    """The answer's columns by position. Only those that take part leave the JVM."""

    names: Sequence[str]
    sources: Sequence[int | None]  # the table's column that each one keeps or replaces, if any
    sent: Sequence[int]  # the table's columns that zscale reads
    rewritten: Mapping[int, types.DataType]  # with their new types
    # Features without values yet. They come back as they went, so Spark cannot prune their check.
    checked: Mapping[int, types.DataType]

    @property
    def returned(self) -> dict[int, types.DataType]:
        return {**self.rewritten, **self.checked}


def plan_for(fields: Sequence[types.StructField], fitted: FittedScaler, options: Options) -> Plan:
    if options.dtype is not None and options.dtype not in _DTYPES:
        raise InvalidOption(f"Spark has no {options.dtype}. Ask for {', '.join(_DTYPES)}.")
    names = [field.name for field in fields]
    labels, empty = _label_columns(names, fitted, options), _empty_columns(names, fitted)
    result = _dry_run(fields, fitted, options, labels)
    layout, built = Answer.of(result).layout, set[int]()
    if isinstance(result.batch, AnswerBatch):
        layout, built = result.batch.layout, set(result.batch.built)
    new_types, numbers = without_dictionaries(result).schema.types, set(result.columns)
    rewritten, checked = {}, {}
    for position, source in enumerate(layout.sources):
        old = None if source is None else fields[source].dataType
        is_number = isinstance(old, types.NumericType)
        # A feature without values may hold text or dates, which keep their type.
        if position in built or (position in numbers and (is_number or source not in empty)):
            rewritten[position] = from_arrow_type(new_types[position], prefer_timestamp_ntz=True)
        elif old and source in empty and (is_number or isinstance(old, types.StringType)):
            checked[position] = old
    replaced = (layout.sources[position] for position in numbers.intersection(rewritten))
    check_types(fields[source] for source in replaced if source is not None)
    returned = {layout.sources[position] for position in (*rewritten, *checked)}
    read = _read_columns(names, fitted, options).difference(empty)
    sent = sorted(position for position in {*read, *returned, *labels} if position is not None)
    return Plan(layout.names, layout.sources, sent, rewritten, checked)


def without_dictionaries(result: Result) -> pa.RecordBatch:
    """A result as a table, with plain values for restored categories, which Spark lacks."""
    table = to_record_batch(result)
    arrays = [
        c.dictionary_decode() if isinstance(c, pa.DictionaryArray) else c for c in table.columns
    ]
    return pa.RecordBatch.from_arrays(arrays, table.schema.names)


def _read_columns(names: Sequence[str], fitted: FittedScaler, options: Options) -> set[int | None]:
    """The columns that hold the features in use, or for an inverse their outputs."""
    wanted, nested = cached_plan(fitted, options).input.read_names, fitted.schema.nested_columns
    roots = list({nested[name].path[0] for name in wanted if name in nested})
    return {*match_names(wanted, names, fitted.schema.names), *match_names(roots, names)}


def _label_columns(names: Sequence[str], fitted: FittedScaler, options: Options) -> list[int]:
    """The columns whose names could match the group columns."""
    wanted = {*map(normalized_name, options.group_columns or fitted.recipe.group_columns)}
    alike = (position for position, name in enumerate(names) if normalized_name(name) in wanted)
    return [position for position in alike if names[position] not in fitted.features]


def _empty_columns(names: Sequence[str], fitted: FittedScaler) -> set[int]:
    empty = [fitted.features[index] for index in np.flatnonzero(np.isnan(fitted.center[0]))]
    return {at for at in match_names(empty, names, fitted.schema.names) if at is not None}


def _dry_run(
    fields: Sequence[types.StructField],
    fitted: FittedScaler,
    options: Options,
    labels: Sequence[int],
) -> Result:
    """Scale one row of nulls here, which checks the call and tells the answer's columns."""
    roots = {normalized_name(nested.path[0]) for nested in fitted.schema.nested}
    row = [pa.nulls(1, _arrow_type(f, is_nested=normalized_name(f.name) in roots)) for f in fields]
    for position in labels:
        row[position] = pa.array([next(iter(fitted.label_rows), "any")])
    batch = ArrowBatch(pa.RecordBatch.from_arrays(row, [field.name for field in fields]))
    as_padding = options.model_copy(update={"mask": np.zeros(1, np.bool_)})  # so nothing is filled
    [result] = Transformation(fitted, as_padding).results(InMemorySource(batch, {}), UNLIMITED)
    return result


def _arrow_type(field: types.StructField, *, is_nested: bool) -> pa.DataType:
    """A type that gives the same type of result as the column's."""
    if is_nested and may_be_nested(field):
        kind = field.dataType
        return pa.list_(pa.float64()) if is_ml_vector(kind) else to_arrow_type(kind, timezone="UTC")
    return pa.float32() if field.dataType == types.FloatType() else pa.float64()
