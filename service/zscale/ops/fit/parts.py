"""What a fit must check of data in several parts: the first one settles the columns."""

from collections.abc import Sequence

from zscale.errors import Notice, listed, quoted
from zscale.io.batch import Batch
from zscale.io.source import Source
from zscale.schema.infer import ColumnTypes
from zscale.schema.names import match_names
from zscale.schema.schema import Schema


def is_of_first_part(batch: Batch) -> bool:
    return batch.origin is None or batch.origin.is_first


def note_lacking_columns(source: Source, schema: Schema, types: ColumnTypes) -> None:
    """Note each column of numbers that some part lacks, to be refused if it is a feature."""
    has_numbers = types.has_numbers
    for names, part in source.columns_of_parts.items():
        for column, index in enumerate(match_names(schema.features, names, schema.columns)):
            if index is None and has_numbers[column]:
                feature = quoted(schema.features[column])
                fault = f"{part}: It lacks the feature {feature}. Give every file every feature."
                types.faults.setdefault(column, fault)


def later_column_notices(names: Sequence[str]) -> list[Notice]:
    """A warning of the numeric columns that only later parts have."""
    message = f"Ignored, as the first file does not have it: {listed(names)}."
    remedy = "Give every file every feature, or name those to fit in 'features'."
    return [Notice("new_column", f"{message} {remedy}")] if names else []
