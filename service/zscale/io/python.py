"""Lists and dictionaries (rows, records, columns or tensors) to batches, and results back."""

from __future__ import annotations  # else each call evaluates its inner function's annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from itertools import chain
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidData, listed, quoted
from zscale.io.array_batch import ABSENT, ArrayBatch, plain_floats
from zscale.io.batch import Batch, Result, unique_names
from zscale.io.nested import Nested
from zscale.io.results import (
    all_cells,
    as_float_array,
    new_cells,
    replaces_all_columns,
    restore_axes,
)
from zscale.io.source import InMemorySource, ReadHints
from zscale.limits import Limits

_B = TypeVar("_B", bound=ArrayBatch)
_LISTS = (list, tuple, range, np.ndarray)
_NUMPY_MAX_RANK = 64
_SPLIT_KEYS = frozenset({"columns", "index", "data"})

Objects = Mapping[Any, Mapping[Any, Any]]

_IS_NUMBER_OR_INSTANT = re.compile(r"-?[0-9]+|[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]+Z?").fullmatch
_IS_YEAR = re.compile(r"1[89][0-9]{2}|20[0-9]{2}|2100").fullmatch  # as often a column as a row


class Orientation(Enum):
    """How a table with column names is arranged in lists and dictionaries; pandas' `orient`."""

    RECORDS = auto()  # [{"a": 1}, {"a": 2}]
    RECORD = auto()  # {"a": 1}
    COLUMNS = auto()  # {"a": [1, 2]}
    INDEXED = auto()  # {"a": {"0": 1, "1": 2}}, which pandas writes by default
    SPLIT = auto()  # {"columns": ["a"], "index": [0, 1], "data": [[1], [2]]}


class TableBatch(ArrayBatch):
    """A table of Python values that remembers its orientation, so the answer can have the same."""

    orientation: Orientation
    sent: Any  # the caller's own values; one record is kept as a list of one
    keys: Sequence[Any]  # the names as they were sent, which in process need not be text
    row_keys: Sequence[Any] | None = None  # if the records were the values of an object


class ObjectSource(InMemorySource):
    """An object of lists or of objects. How to read it depends on `orient` and on the fit."""

    def __init__(self, data: Objects, limits: Limits, options: Mapping[str, Any]) -> None:
        self.data, self._limits, self.options = data, limits, options

    def batches(self, hints: ReadHints) -> Iterator[Batch]:
        data, orient = self.data, hints.dialect.get("orient")
        if orient is None and any(_is_one_record(data, one) for one in hints.fitted_nested):
            self.batch = _read_records([data], Orientation.RECORD, self._limits)
        elif not is_object_of(data, dict):
            self.batch = _read_lists(data, self._limits)
        elif (orient or _detect_orient(data, hints.fitted_names)) == "index":
            self.batch = _read_indexed_rows(data, self._limits)
        else:
            self.batch = _read_indexed_columns(data, self._limits)
        return super().batches(hints)


def open_values(
    data: Any, limits: Limits, options: Mapping[str, Any] | None = None
) -> InMemorySource:
    """Open rows, records, one record, an object of columns, a flat list or a nested tensor."""
    if isinstance(data, (dict, Mapping)):
        first = next(iter(data.values()), None)
        are_lists = _length(first) is not None and None not in map(_length, data.values())
        if are_lists or is_object_of(data, dict):
            return ObjectSource(data, limits, options or {})
        return InMemorySource(_read_records([data], Orientation.RECORD, limits), options or {})
    if _length(data) is not None:
        return InMemorySource(read_list(data, limits), options or {})
    raise InvalidData(
        f"`data` is {quoted(data)}. Send a list of rows, records or numbers, or an object."
    )


def is_object_of(data: Mapping[Any, Any], value_type: type) -> bool:
    """Whether an object has values, and all of them are of this type."""
    first = next(iter(data.values()), None)
    return isinstance(first, value_type) and all(isinstance(v, value_type) for v in data.values())


def read_list(items: Sequence[Any], limits: Limits, first_row: int = 1) -> ArrayBatch:
    """Read records, or lists nested to any rank. `first_row` is the number of the first item."""
    types = set(map(type, items))
    record_types = [item_type for item_type in types if issubclass(item_type, dict)]
    if record_types:
        if len(record_types) < len(types):
            _refuse_mixture(items, first_row)
        return _read_records(items, Orientation.RECORDS, limits)
    if any(issubclass(item_type, _LISTS) for item_type in types):
        return _batch(ArrayBatch, *_flatten(items, limits, first_row), None)
    return _batch(ArrayBatch, items, [len(items)], None)


def to_values(results: Iterable[Result]) -> Any:
    """The answer to `open_values`, in the same orientation. A missing result is None."""
    [result] = results
    return to_original_orientation(result, for_json=False)


def to_original_orientation(result: Result, *, for_json: bool) -> Any:
    """A result arranged as its data was sent. Data that was no dictionary becomes a list of rows.

    With `for_json`, arrays and NaN may stay, since `dumps` writes them as lists and null.
    """
    batch = result.batch
    if isinstance(batch, TableBatch) and batch.row_keys is not None:
        return dict(zip(batch.row_keys, list_rows(result, for_json=for_json), strict=True))
    if not isinstance(batch, TableBatch) or batch.orientation is Orientation.RECORDS:
        return list_rows(result, for_json=for_json)
    if batch.orientation is Orientation.RECORD:
        return list_rows(result, for_json=for_json)[0]
    keys, cells = _keys(result), _cells(result, for_json)
    if batch.orientation is Orientation.SPLIT:
        return {**batch.sent, "columns": list(keys), "data": cells.tolist()}
    columns = dict(zip(keys, cells.T.tolist(), strict=True))
    if batch.orientation is Orientation.COLUMNS:
        return columns
    index = next(iter(batch.sent.values()))
    return {key: dict(zip(index, column, strict=True)) for key, column in columns.items()}


def list_rows(result: Result, *, for_json: bool) -> Any:
    """A result as a list: of records if it has column names, else nested as it was sent."""
    batch = result.batch
    if batch.names is None:
        cells = restore_axes(result, _cells(result, for_json))
        return cells if for_json and cells.dtype.kind == "f" else cells.tolist()
    keys = _keys(result)
    if not isinstance(batch, TableBatch) or batch.orientation not in (
        Orientation.RECORDS,
        Orientation.RECORD,
    ):
        return [dict(zip(keys, row, strict=True)) for row in _cells(result, for_json).tolist()]
    features = keys if result.columns == range(len(keys)) else [keys[i] for i in result.columns]
    values = as_float_array(result) if for_json or result.is_complete else None
    rows = (new_cells(result) if values is None else values).tolist()
    records = list(map(dict, batch.sent))  # copies, which keep each record's own order of keys
    for record, row in zip(records, rows, strict=True):
        record.update(zip(features, row, strict=True))
    return records


def _length(item: Any) -> int | None:
    """The length of a list, or None for a cell."""
    if not isinstance(item, _LISTS) or (isinstance(item, np.ndarray) and not item.ndim):
        return None
    return len(item)


def _flatten(items: Sequence[Any], limits: Limits, first_row: int) -> tuple[list[Any], list[int]]:
    """The cells and the shape of nested lists. A list in a row of plain values is one cell."""
    shape = [len(items)]
    while True:
        lengths = list(map(_length, items))
        width = lengths[0]
        if width is None or lengths.count(width) < len(lengths):
            _refuse_ragged(lengths, len(items) // shape[0], first_row)
        shape.append(width)
        limits.check("max_rank", len(shape), "The rank of the data", "Use fewer axes")
        if len(shape) > _NUMPY_MAX_RANK:
            raise InvalidData("The lists are nested too deeply for an array. Use fewer axes.")
        items = list(chain.from_iterable(items))
        if not width or any(_length(item) is None for item in items[:width]):
            return items, shape


def _refuse_ragged(lengths: list[int | None], per_row: int, first_row: int) -> NoReturn:
    odd = next((i for i, length in enumerate(lengths) if length != lengths[0]), 0)
    actual, expected = (
        "a single value" if length is None else f"a list of {length:,}"
        for length in (lengths[odd], lengths[0])
    )
    raise InvalidData(
        f"The data is ragged: row {first_row + odd // per_row:,} has {actual} where row "
        f"{first_row:,} has {expected}. Give all rows one shape, with null for what is missing."
    )


def _refuse_mixture(items: Sequence[Any], first_row: int) -> NoReturn:
    is_record = [isinstance(item, dict) for item in items]
    odd = is_record.index(False)
    raise InvalidData(
        f"Row {first_row + odd:,} is {quoted(items[odd])}, but row "
        f"{first_row + is_record.index(True):,} is a record. Send every row as an object."
    )


def _read_records(
    records: Sequence[Mapping[Any, Any]], orientation: Orientation, limits: Limits
) -> TableBatch:
    keys = tuple(records[0])
    if len(records) == 1:
        cells = list(records[0].values())
    elif all(tuple(record) == keys for record in records):
        cells = list(chain.from_iterable(record.values() for record in records))
    else:
        keys = tuple(dict.fromkeys(chain.from_iterable(records)))
        gaps = len(records) * len(keys) - sum(map(len, records))
        subject = "The memory in bytes for keys that some records lack"
        limits.check("max_whole_bytes", 8 * gaps, subject, "Send records with the same keys")
        cells = [record.get(key, ABSENT) for record in records for key in keys]
    return _table(cells, len(records), keys, orientation, records, limits)


def _is_one_record(data: Mapping[Any, Any], nested: Nested) -> bool:
    """Whether an object has one such vector or field, and not a column of them."""
    value = data.get(nested.path[0])
    if len(nested.path) > 1:
        return isinstance(value, dict) and nested.path[1] in value
    for _ in nested.shape:
        if value is None or _length(value) is None:
            return False
        value = next((item for item in value if item is not None), None)
    return value is not None and _length(value) is None


def _read_lists(data: Mapping[Any, Any], limits: Limits) -> TableBatch:
    """Read a dictionary of lists: columns, or pandas' `split` orientation."""
    if {"columns", "data"} <= data.keys() <= _SPLIT_KEYS and None not in map(_length, data["data"]):
        return _read_split(data, limits)
    return _read_columns(data, Orientation.COLUMNS, data, limits)


def _read_indexed_columns(data: Objects, limits: Limits) -> TableBatch:
    first_key, index = next(iter(data.items()))
    columns = {}
    for key, column in data.items():
        if column.keys() != index.keys():
            raise InvalidData(
                f"The columns {quoted(first_key)} and {quoted(key)} have different row labels. "
                "Give all the same ones, with null for what is missing, or set `orient` to "
                "'index' if they are rows."
            )
        columns[key] = [column[label] for label in index]
    return _read_columns(columns, Orientation.INDEXED, data, limits)


def _read_indexed_rows(data: Objects, limits: Limits) -> TableBatch:
    batch = _read_records(list(data.values()), Orientation.RECORDS, limits)
    batch.row_keys = list(data)
    return batch


def _read_columns(
    columns: Mapping[Any, Any], orientation: Orientation, sent: Any, limits: Limits
) -> TableBatch:
    keys = tuple(columns)
    rows = len(columns[keys[0]])
    for key, column in columns.items():
        if len(column) != rows:
            raise InvalidData(
                f"Column {quoted(key)} has {len(column):,} values, but {quoted(keys[0])} has "
                f"{rows:,}. Give all columns one length, with null for what is missing."
            )
    cells = list(chain.from_iterable(zip(*columns.values(), strict=True)))
    return _table(cells, rows, keys, orientation, sent, limits)


def _read_split(data: Mapping[Any, Any], limits: Limits) -> TableBatch:
    keys, rows = tuple(data["columns"]), data["data"]
    for number, row in enumerate(rows, 1):
        if len(row) != len(keys):
            raise InvalidData(
                f"Row {number:,} has {len(row):,} values, but `columns` has {len(keys):,} names. "
                "Give each row a value for each column."
            )
    unique_names(keys)
    return _table(list(chain.from_iterable(rows)), len(rows), keys, Orientation.SPLIT, data, limits)


def _table(
    cells: list[Any],
    rows: int,
    keys: tuple[Any, ...],
    orientation: Orientation,
    sent: Any,
    limits: Limits,
) -> TableBatch:
    """Build a table from its cells, which are listed row by row."""
    limits.check("max_features", len(keys), "The number of columns")
    try:
        "".join(keys)  # the quickest way to learn that all are text
        names = keys
    except TypeError:
        names = unique_names(keys)
    batch = _batch(TableBatch, cells, (rows, len(keys)), names)
    batch.orientation, batch.sent, batch.keys = orientation, sent, keys
    return batch


def _batch(
    kind: type[_B], cells: Sequence[Any], shape: Sequence[int], names: tuple[str, ...] | None
) -> _B:
    """A batch of float64 if all cells are numbers or None, and else one of Python objects."""

    def originals() -> NDArray[np.object_]:
        return np.fromiter(cells, object, len(cells)).reshape(shape)

    floats = plain_floats(cells)
    if floats is None:
        return kind(originals(), names)
    return kind(floats.reshape(shape), names, originals)


def _keys(result: Result) -> Sequence[Any]:
    """The column names as the caller sent them, followed by those of any added columns."""
    if not isinstance(result.batch, TableBatch):
        return result.names
    keys = result.batch.keys
    return keys if len(keys) == len(result.names) else [*keys, *result.names[len(keys) :]]


def _cells(result: Result, for_json: bool) -> NDArray[Any]:
    """Every column of the result: as floats if no NaN has to become None, else as objects."""
    keeps_floats = (for_json or result.is_complete) and replaces_all_columns(result)
    values = as_float_array(result) if keeps_floats else None
    return all_cells(result) if values is None else values


def _detect_orient(data: Objects, fitted_names: Sequence[str]) -> str:
    """pandas' `orient` for an object of objects, if its keys or the fit's names settle it."""
    outer, inner = list(map(str, data)), list(map(str, next(iter(data.values()))))
    fitted = set(fitted_names)
    if fitted.isdisjoint(outer) != fitted.isdisjoint(inner):
        return "index" if fitted.isdisjoint(outer) else "columns"
    if _are_row_labels(inner) and not all(map(str.isdigit, outer)):
        return "columns"
    raise InvalidData(
        f"The data is an object of objects, whose keys {listed(outer)} could be columns or rows. "
        "Set `orient` to 'columns', which pandas writes by default, or to 'index' for rows."
    )


def _are_row_labels(keys: list[str]) -> bool:
    """Whether the keys are all integers or timestamps, and not all years."""
    return all(map(_IS_NUMBER_OR_INSTANT, keys)) and not (keys and all(map(_IS_YEAR, keys)))
