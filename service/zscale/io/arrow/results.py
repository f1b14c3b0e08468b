"""Results as Arrow record batches."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, cast

import numpy as np
import pyarrow as pa

from zscale.errors import NotAcceptable, quoted
from zscale.io.answers import AnswerBatch
from zscale.io.arrow.batch import ArrowBatch, pandas_metadata
from zscale.io.arrow.buffers import from_numpy
from zscale.io.batch import Result
from zscale.io.results import cast_checked, passthrough_columns, to_array
from zscale.limits import MIB

_LOOKAHEAD_BYTES = 32 * MIB
_FIELD_ID = b"PARQUET:field_id"
# Other programs' copies of the schema, which they would trust over the new types.
_STALE_METADATA = (b"org.apache.spark", b"huggingface", b"parquet.avro", b"avro.", b"iceberg.")


def to_record_batch(result: Result) -> pa.RecordBatch:
    """A result as a table. Other columns keep their types, and missing results are nulls."""
    batch = result.batch
    if len(batch.shape) != 2:
        return _from_tensor(result)
    by_column = result.values.T
    if by_column.strides[-1] != by_column.itemsize:
        by_column = np.ascontiguousarray(by_column)
    arrays = {column: batch.arrow(column) for column in passthrough_columns(result)}
    for column, values, dtype in zip(result.columns, by_column, result.dtypes, strict=True):
        missing = None if result.is_complete else np.isnan(values)
        present = values if dtype.kind == "f" or missing is None else np.where(missing, 0, values)
        arrays[column] = from_numpy(cast_checked(present, dtype, result, column), missing)
    columns = [arrays[column] for column in range(len(arrays))]
    sent, sources = batch, cast(Sequence[int | None], range(len(columns)))
    if isinstance(batch, AnswerBatch):
        sent, sources = batch.sent, batch.layout.sources
    if not isinstance(sent, ArrowBatch):
        return pa.RecordBatch.from_arrays(columns, names=list(result.names))
    schema = answer_schema(
        sent.record_batch.schema,
        result.names,
        sources,
        [array.type for array in columns],
        dict(zip(result.columns, result.dtypes, strict=True)),
        batch.built if isinstance(batch, AnswerBatch) else (),
    )
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def answer_schema(
    sent: pa.Schema,
    names: Sequence[str],
    sources: Sequence[int | None],
    types: Sequence[pa.DataType],
    numbers: Mapping[int, np.dtype[Any]],
    built: Collection[int],
) -> pa.Schema:
    """The schema of an answer, whose columns keep or replace these `sources` of the request.

    `numbers` has the types of the columns with new numbers, and `built` lists the other new ones.
    """
    fields = [
        new_field(sent, len(sent) if source is None else source, name, arrow_type)
        if position in numbers or position in built
        else sent.field(source)
        for position, (name, source, arrow_type) in enumerate(
            zip(names, sources, types, strict=True)
        )
    ]
    new_types = {names[position]: dtype for position, dtype in numbers.items()}
    stale = {*sent.names}.difference(names).union(names[position] for position in built)
    return pa.schema(fields, updated_metadata(sent, new_types, stale))


def new_field(sent: pa.Schema, column: int, name: str, arrow_type: pa.DataType) -> pa.Field:
    """The field of a column with new values. It keeps only the id by which Iceberg finds it."""
    metadata = sent.field(column).metadata if column < len(sent) else None
    if not metadata or _FIELD_ID not in metadata:
        return pa.field(name, arrow_type)
    return pa.field(name, arrow_type, metadata={_FIELD_ID: metadata[_FIELD_ID]})


def _from_tensor(result: Result) -> pa.RecordBatch:
    """Unnamed data of rank 1 or 2 as a table, with the columns x0, x1 and so on."""
    array = to_array(result)
    if array.ndim > 2:
        raise NotAcceptable(f"A table cannot hold data of rank {array.ndim}. Accept npy or JSON.")
    columns = np.atleast_2d(array.T)
    is_one_feature = len(columns) == len(result.names) == 1
    names = result.names if is_one_feature else [f"x{i}" for i in range(len(columns))]
    return pa.RecordBatch.from_arrays([from_numpy(c, np.isnan(c)) for c in columns], list(names))


def updated_metadata(
    sent: pa.Schema, new_types: Mapping[str, np.dtype[Any]], stale: Collection[str] = ()
) -> dict[bytes, bytes] | None:
    """The request's schema metadata, with the pandas entry updated to the new column types.

    The `stale` columns, which are gone or hold something else, lose their part of that entry.
    """
    kept = {
        key: value
        for key, value in (sent.metadata or {}).items()
        if key != b"pandas" and not key.startswith(_STALE_METADATA)
    }
    if pandas_entry := pandas_metadata(sent):
        entries = {
            str(each.get("field_name", each.get("name"))): each for each in pandas_entry["columns"]
        }
        entries = {name: entry for name, entry in entries.items() if name not in stale}
        for name, dtype in new_types.items():
            entry = entries.setdefault(name, {"name": name, "field_name": name})
            entry.update(pandas_type=dtype.name, numpy_type=dtype.name, metadata=None)
        kept[b"pandas"] = json.dumps({**pandas_entry, "columns": list(entries.values())}).encode()
    return kept or None


def with_one_schema(results: Iterable[Result]) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """One schema for all results, and the results as record batches of that schema.

    Batches of NDJSON may differ in their columns and types. The schema is chosen to hold the first
    32 MiB of them, and a later batch that does not fit it is refused.
    """
    batches = map(to_record_batch, results)
    head, size = [], 0
    for batch in batches:
        head.append(batch)
        if (size := size + batch.nbytes) > _LOOKAHEAD_BYTES:
            break
    schema = head[0].schema
    for batch in head:
        if not batch.schema.equals(schema):
            schema = _merge_schemas(schema, batch.schema)
    return schema, (_cast_to_schema(batch, schema) for batch in chain(head, batches))


def _merge_schemas(schema: pa.Schema, other: pa.Schema) -> pa.Schema:
    try:
        return pa.unify_schemas([schema, other], promote_options="permissive")
    except pa.ArrowException:
        pass
    for field in other:  # again, one by one, to name the column
        try:
            pa.unify_schemas([schema, pa.schema([field])], promote_options="permissive")
        except pa.ArrowException:
            break
    raise _schema_change_error(field.name)


def _cast_to_schema(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """A batch in this schema, with nulls for the columns that it lacks."""
    if batch.schema.equals(schema):
        return batch
    sent = dict(zip(batch.schema.names, batch.columns, strict=True))
    columns = []
    for number, field in enumerate(_merge_schemas(schema, batch.schema)):
        if number >= len(schema) or field.type != schema.field(number).type:
            raise _schema_change_error(field.name)
        try:
            columns.append(sent.get(field.name, pa.nulls(len(batch), field.type)).cast(field.type))
        except pa.ArrowException:
            raise _schema_change_error(field.name) from None
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _schema_change_error(name: str) -> NotAcceptable:
    return NotAcceptable(
        f"Column {quoted(name)} first appears, or changes its type, partway through the data, "
        "and Arrow and Parquet need one schema. Accept NDJSON or JSON."
    )
