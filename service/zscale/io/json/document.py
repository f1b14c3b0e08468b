"""A JSON document: either the data itself, or an object with `data` and options."""

from __future__ import annotations  # else each call evaluates its inner function's annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from io import SEEK_END
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidData, InvalidOption, Unreadable, quoted
from zscale.io.array_batch import ArrayBatch
from zscale.io.batch import Result
from zscale.io.json.text import dumps, loads
from zscale.io.python import (
    is_object_of,
    list_rows,
    open_values,
    read_list,
    to_original_orientation,
)
from zscale.io.results import passthrough_columns
from zscale.io.source import AnswerContext, InMemorySource, Source
from zscale.limits import Limits

try:
    import simdjson
except ModuleNotFoundError:  # in zscale-lite, and on a Python for which it has no wheel
    simdjson = None  # type: ignore[assignment]

_ARRAY_START = re.compile(rb'(?:"data"\s*:)?\s*(\[[\s\[]*)[-0-9]')
_PIECE_BYTES = 2**18  # parsed at a time, which fits the CPU cache
_SLICE_VALUES = 2**14  # written at a time


def open_source(file: BinaryIO, limits: Limits) -> Source:
    """Parse a whole document. Regular arrays of numbers take the fast path, `read_numbers`."""
    remedy = "Send NDJSON, CSV, Arrow, Parquet or npy, which are streamed"
    limits.check("max_whole_bytes", file.seek(0, SEEK_END), "The JSON's size in bytes", remedy)
    file.seek(0)
    text = file.read()
    if (numbers := read_numbers(text, limits.max_rank)) is None:
        return _open_general(text, limits)

    def originals() -> NDArray[Any]:
        body = loads(text)
        return read_list(body["data"] if isinstance(body, dict) else body, limits).exact()

    array, options = numbers
    return InMemorySource(ArrayBatch(array, None, originals), options)


def write(results: Iterable[Result], reply: AnswerContext, out: BinaryIO) -> None:
    """Write one object with `data` and the answer's other fields."""
    if isinstance(reply.source, InMemorySource):
        [result] = results
        out.write(dumps({**reply.fields(), "data": None}).removesuffix(b"null}"))
        for text in _dump_in_slices(to_original_orientation(result, for_json=True)):
            refuse_infinity(result, text, 1)
            out.write(text)
        out.write(b"}")
        return
    out.write(b'{"data":[')
    rows_done = 0
    for result in results:
        rows = list_rows(result, for_json=True)
        if len(rows):
            text = dumps(rows)
            refuse_infinity(result, text, rows_done + 1)
            out.write(b"," if rows_done else b"")
            out.write(memoryview(text)[1:-1])
            rows_done += len(rows)
    fields = reply.fields()
    out.write(b"]," + dumps(dict(fields))[1:] if fields else b"]}")


def _dump_in_slices(data: Any) -> Iterator[bytes]:
    """The text of `dumps`. A large array comes in slices, so that its text is never held whole."""
    if not isinstance(data, np.ndarray) or data.size <= _SLICE_VALUES:
        yield dumps(data)
        return
    step = max(_SLICE_VALUES * len(data) // data.size, 1)
    for start in range(0, len(data), step):
        yield b"," if start else b"["
        yield dumps(data[start : start + step])[1:-1]
    yield b"]"


def refuse_infinity(result: Result, text: bytes, first_row: int) -> None:
    """Refuse infinity in an unchanged column, which `text`, the result's JSON, shows as null."""
    columns = passthrough_columns(result)
    if not columns or b"null" not in text:
        return
    per_row = math.prod(result.batch.shape[1:-1])
    for column in columns:
        for position, cell in enumerate(result.batch.cells(column)):
            if _holds_infinity(cell):
                raise InvalidData(
                    f"Column {quoted(result.names[column])} has infinity in row "
                    f"{first_row + position // per_row:,}, which JSON cannot hold. "
                    "Replace it with null, or accept another format."
                )


def is_table_schema(schema: object) -> bool:
    """Whether this is the schema that pandas writes with `orient="table"`."""
    fields = schema.get("fields") if isinstance(schema, dict) else None
    return isinstance(fields, list) and all(isinstance(field, dict) for field in fields)


def apply_table_schema(batch: ArrayBatch, schema: Mapping[str, Any]) -> None:
    """Mark the batch's columns that the schema calls an index, or categories."""
    key = schema.get("primaryKey", [])
    index = set(map(str, key if isinstance(key, list) else [key]))
    categorical = {str(field.get("name")) for field in schema["fields"] if "ordered" in field}
    names = list(enumerate(batch.names or ()))
    batch.index_columns = frozenset(column for column, name in names if name in index)
    batch.categorical_columns = frozenset(column for column, name in names if name in categorical)


def read_numbers(text: bytes, max_rank: int) -> tuple[NDArray[np.float64], dict[str, Any]] | None:
    """The array and the options of a document whose data is a regular array of numbers.

    Returns None for any other document, also a faulty one, which the general reader then handles.
    """
    opening = _ARRAY_START.match(text) or _ARRAY_START.match(text, text.find(b'"data"'))
    if simdjson is None or opening is None or (rank := opening[1].count(b"[")) > max_rank:
        return None
    start = opening.start(1)
    next_key = text.find(b'"', start)
    stop = text.rfind(b"]", start, next_key if next_key > 0 else None) + 1
    head = text[:start]
    if b"\\" in head or head.count(b"{") > 1:  # then this `data` may be in a string or an option
        return None
    try:
        options = loads(head + b"[]" + text[stop:])
        if (options.pop("data") if head.strip() else options) != []:
            return None
        if stop - start <= _PIECE_BYTES:
            array = _parse_number_array(text[start:stop])
        else:
            array = np.concatenate(
                [*map(_parse_number_array, _split_array(text, start, stop, rank))]
            )
    except (Unreadable, ValueError, TypeError, LookupError, RuntimeError):
        return None
    return array, options or {}


def _open_general(text: bytes, limits: Limits) -> InMemorySource:
    """Parse data of any orientation through Python objects. All errors are raised from here."""
    body = loads(text)
    if not isinstance(body, dict):
        return open_values(body, limits)
    if "data" not in body:
        are_columns = is_object_of(body, list) and len(set(map(len, body.values()))) == 1
        if are_columns or is_object_of(body, dict):
            return open_values(body, limits)
        raise InvalidOption(
            f"`data` is missing: the body has only {quoted(list(body))}. "
            'Send {"data": [...]}, a bare list, or an object of columns of one length.'
        )
    is_table = isinstance(body["data"], list) and is_table_schema(body.get("schema"))
    schema = body.pop("schema") if is_table else None
    source = open_values(body.pop("data"), limits, body)
    if schema is not None and isinstance(source.batch, ArrayBatch):
        apply_table_schema(source.batch, schema)
    return source


def _holds_infinity(cell: Any) -> bool:
    if isinstance(cell, float):
        return math.isinf(cell)
    if isinstance(cell, dict):
        return any(map(_holds_infinity, cell.values()))
    return isinstance(cell, (list, tuple)) and any(map(_holds_infinity, cell))


def _split_array(text: bytes, start: int, stop: int, rank: int) -> Iterator[bytes]:
    """Cut a long array into shorter arrays of whole samples. If it is ragged, one won't parse."""
    sample_end = re.compile(rb"\]\s*" * (rank - 1) + b",")
    view, start = memoryview(text), start + 1
    while cut := sample_end.search(text, start + _PIECE_BYTES, stop):
        yield b"".join((b"[", view[start : cut.end() - 1], b"]"))
        start = cut.end()
    yield b"[" + view[start:stop]


def _parse_number_array(text: bytes) -> NDArray[np.float64]:
    """Parse nested lists of numbers. Raises if they are ragged, empty or hold anything else."""
    data: Any = simdjson.Parser().parse(text)
    shape, level, lists = [len(data)], [data], 1
    while type(level[0][0]) is simdjson.Array:
        level = [inner for outer in level for inner in outer]
        [width] = set(map(len, level))
        shape.append(width)
        lists += len(level)
    if len(text) - len(text.replace(b"[", b"")) != lists:  # a faster `text.count`
        raise ValueError("A list stands for a cell, and `as_buffer` would flatten it.")
    return np.frombuffer(data.as_buffer(of_type="d")).reshape(shape)
