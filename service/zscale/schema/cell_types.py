"""Tells a column's type from some of its cells, for formats that declare none."""

import re
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import numpy as np

from zscale.io.array_batch import ArrayBatch, is_pandas_null
from zscale.io.batch import Batch, ColumnType
from zscale.io.notation import MISSING, Notation

_SAMPLED_ROWS = 256
_DATE = r"\d{4}-\d\d-\d\d"
_TEXT_TYPES: dict[ColumnType, re.Pattern[str]] = {
    "boolean": re.compile("true|false", re.IGNORECASE),
    "date": re.compile(_DATE),
    "timestamp": re.compile(
        rf"{_DATE}[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)? ?(?:Z|[+-]\d\d(?::?\d\d)?)?"
    ),
}
_ZERO_PADDED = re.compile("0[0-9]+")


def sample_type(batch: Batch, column: int) -> ColumnType | None:
    """The type of a column, from cells spread over the batch. None if they are all missing."""
    if isinstance(batch, ArrayBatch) and batch.array.dtype.kind in "fiu":
        values = batch.array[..., column]
        if np.isnan(values).all():
            return None
        return "float" if (np.floor(values) < values).any() else "integer"
    rows = np.arange(0, batch.shape[0], batch.shape[0] // _SAMPLED_ROWS + 1)
    return type_of_cells(batch.cells_at(column, rows), batch.notation(column))


def type_of_cells(cells: Iterable[Any], notation: Notation | None) -> ColumnType | None:
    """The narrowest type that holds these cells. `notation` is given if numbers are text too."""
    types = {_type_of_cell(cell, notation) for cell in cells} - {None}
    if len(types) < 2:
        return next(iter(types), None)
    if types == {"integer", "float"}:
        return "float"
    if types == {"date", "timestamp"}:
        return "timestamp"
    return "other" if types & {"vector", "other"} else "text"


def _type_of_cell(cell: Any, notation: Notation | None) -> ColumnType | None:
    match cell:
        case str():
            return _type_of_text(cell.strip(), notation)
        case bool() | np.bool_():
            return "boolean"
        case int() | np.integer():
            return "integer"
        case float() | Decimal() | np.floating():
            return None if cell != cell else "integer" if float(cell).is_integer() else "float"
        case _ if cell is None or is_pandas_null(cell):
            return None
        case datetime() | np.datetime64():
            return "timestamp"
        case date():
            return "date"
        case [*items] if type_of_cells(items, None) in ("integer", "float", "vector"):
            return "vector"
    return "other"


def _type_of_text(text: str, notation: Notation | None) -> ColumnType | None:
    if notation is not None:
        if not text or re.fullmatch(MISSING, text):
            return None
        if re.fullmatch(notation.pattern, text) and not _ZERO_PADDED.fullmatch(text):
            return _type_of_cell(float(text.translate(str.maketrans(notation.replacements))), None)
    return next((name for name, pattern in _TEXT_TYPES.items() if pattern.fullmatch(text)), "text")
