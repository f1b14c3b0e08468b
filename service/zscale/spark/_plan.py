"""What a transform or an inverse does with each column, worked out from the schema alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import types

from zscale.errors import InvalidOption
from zscale.io.arrow.batch import ArrowBatch
from zscale.io.batch import normalized_name
from zscale.io.source import InMemorySource
from zscale.limits import UNLIMITED
from zscale.ops.transform import Transformation
from zscale.options import InverseOptions, TransformOptions
from zscale.scaler.fitted import FittedScaler
from zscale.schema.names import match_names
from zscale.spark._columns import check_types

Options = TransformOptions | InverseOptions

_SPARK_TYPES = {
    "float32": types.FloatType(),
    "float64": types.DoubleType(),
    "int8": types.ByteType(),
    "int16": types.ShortType(),
    "int32": types.IntegerType(),
    "int64": types.LongType(),
}


@dataclass(frozen=True)
class Plan:
    """The columns that take part, by position. The others stay in the JVM."""

    rewritten: Mapping[int, types.DataType]  # with their new types
    # Features without values yet. They come back as they went, so Spark cannot prune their check.
    checked: Mapping[int, types.DataType]
    labels: Sequence[int]  # what the engine might take for the column of the groups
    added: Mapping[str, types.DataType]  # by name: absent features, which come last and are null

    @property
    def returned(self) -> dict[int, types.DataType]:
        return {**self.rewritten, **self.checked}


def plan_for(fields: Sequence[types.StructField], fitted: FittedScaler, options: Options) -> Plan:
    if options.dtype is not None and options.dtype not in _SPARK_TYPES:
        raise InvalidOption(f"Spark has no {options.dtype}. Ask for {', '.join(_SPARK_TYPES)}.")
    names = [field.name for field in fields]
    labels, empty = _label_columns(names, fitted, options), _empty_columns(names, fitted)
    written = _dry_run(fields, fitted, options, labels)
    rewritten, checked = {}, {}
    for place, field in enumerate(fields):
        is_number = isinstance(field.dataType, types.NumericType)
        # A feature without values may hold text or dates, which keep their type.
        if field.name in written and (is_number or place not in empty):
            rewritten[place] = written[field.name]
        elif place in empty and (is_number or isinstance(field.dataType, types.StringType)):
            checked[place] = field.dataType
    check_types(fields[place] for place in rewritten)
    added = {name: kind for name, kind in written.items() if name not in names}
    return Plan(rewritten, checked, labels, added)


def _label_columns(names: Sequence[str], fitted: FittedScaler, options: Options) -> list[int]:
    wanted = {*map(normalized_name, options.group_columns or fitted.recipe.group_columns)}
    alike = (place for place, name in enumerate(names) if normalized_name(name) in wanted)
    return [place for place in alike if names[place] not in fitted.features]


def _empty_columns(names: Sequence[str], fitted: FittedScaler) -> set[int]:
    empty = [fitted.features[place] for place in np.flatnonzero(np.isnan(fitted.center[0]))]
    return {place for place in match_names(empty, names, fitted.schema.names) if place is not None}


def _dry_run(
    fields: Sequence[types.StructField],
    fitted: FittedScaler,
    options: Options,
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
    as_padding = options.model_copy(update={"mask": np.zeros(1, np.bool_)})  # so nothing is filled
    [result] = Transformation(fitted, as_padding).results(InMemorySource(batch, {}), UNLIMITED)
    written = zip(result.columns, result.dtypes, strict=True)
    return {result.names[column]: _SPARK_TYPES[dtype.name] for column, dtype in written}
