"""The `schema` that pandas writes beside the records with `orient="table"`."""

from collections.abc import Mapping
from typing import Any

from zscale.formats.batch import Batch


def is_table_schema(schema: object) -> bool:
    fields = schema.get("fields") if isinstance(schema, dict) else None
    return isinstance(fields, list) and all(isinstance(field, dict) for field in fields)


def apply_table_schema(batch: Batch, schema: Mapping[str, Any]) -> None:
    """Mark the batch's columns that the schema calls an index, or categories."""
    key = schema.get("primaryKey", [])
    index = set(map(str, key if isinstance(key, list) else [key]))
    categorical = {str(field.get("name")) for field in schema["fields"] if "ordered" in field}
    names = list(enumerate(batch.names or ()))
    batch.index_columns = frozenset(column for column, name in names if name in index)
    batch.categorical_columns = frozenset(column for column, name in names if name in categorical)
