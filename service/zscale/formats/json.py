"""JSON: a list that is the data, or an object with `data` and options."""

from __future__ import annotations  # or each call would evaluate those of its closure

import math
import re
from collections.abc import Iterable
from io import SEEK_END
from typing import Any, BinaryIO

import numpy as np
import simdjson
from numpy.typing import NDArray

from zscale.errors import InvalidData, InvalidOption, quoted
from zscale.formats.arrays import ArrayBatch
from zscale.formats.batch import Result
from zscale.formats.json_text import dumps, loads
from zscale.formats.layouts import lay_out, list_rows, open_values, read_list
from zscale.formats.results import passing
from zscale.formats.source import Reply, Source, WholeSource
from zscale.limits import Limits

__all__ = ["dumps", "loads", "open_source", "refuse_infinity", "write"]

_LIST_OF_NUMBERS = re.compile(rb'(?:"data"\s*:)?\s*\[[\s\[]*[-0-9]')
# An escaped bracket would upset the count of lists, and simdjson ends a key at a NUL.
_BAD_ESCAPE = re.compile(rb"\\u00(?:5[bB]|00)")
_MANY_FIELDS = 100  # simdjson finds each by a linear search


def open_source(file: BinaryIO, limits: Limits) -> Source:
    remedy = "Send NDJSON, CSV, Arrow, Parquet or npy, which are streamed"
    limits.check("max_whole_bytes", file.seek(0, SEEK_END), "The JSON's size in bytes", remedy)
    file.seek(0)
    text = file.read()
    return _open_numbers(text, limits) or _open_anything(text, limits)


def _open_anything(text: bytes, limits: Limits) -> WholeSource:
    body = loads(text)
    if not isinstance(body, dict):
        return open_values(body, limits)
    if "data" not in body:
        raise InvalidOption(
            f"`data` is missing: the body has only {quoted(list(body))}. "
            'Send {"data": [...]}, or a bare list.'
        )
    return open_values(body.pop("data"), limits, body)


def _open_numbers(text: bytes, limits: Limits) -> WholeSource | None:
    """Parse a regular array of numbers without making a Python object of each.

    None for anything else, errors too: the general reader has the last word on those.
    """
    start = 0 if text.startswith(b"[") else max(text.find(b'"data"'), 0)
    if not _LIST_OF_NUMBERS.match(text, start) or (b"\\" in text and _BAD_ESCAPE.search(text)):
        return None
    try:
        data, options, brackets = _split(simdjson.Parser().parse(text))
        array, lists = _to_array(data, limits.max_rank)
    except (ValueError, TypeError, LookupError, RuntimeError):
        return None
    if text.count(b"[") != lists + brackets:  # `as_buffer` flattened a list that stood for a cell
        return None

    def originals() -> NDArray[Any]:
        body = loads(text)
        return read_list(body["data"] if isinstance(body, dict) else body, limits).exact()

    return WholeSource(ArrayBatch(array, None, originals), options)


def _split(body: Any) -> tuple[Any, dict[str, Any], int]:
    """The data, the options, and the number of opening brackets in the options' values."""
    if isinstance(body, simdjson.Array):
        return body, {}, 0
    if len(body) > _MANY_FIELDS:
        raise ValueError("There are too many fields.")
    options, brackets = {}, 0
    for key in body:
        if key != "data":
            value = body[key]
            if isinstance(value, (simdjson.Array, simdjson.Object)):
                text: Any = value.mini  # `as_list` overruns its buffer past 2**24 items
                value, brackets = loads(text), brackets + text.count(b"[")
            options[key] = value
    if len(options) + 1 != len(body):
        raise ValueError("A key is repeated, or `data` is missing.")
    return body["data"], options, brackets


def _to_array(data: Any, max_rank: int) -> tuple[NDArray[np.float64], int]:
    """The numbers, and how many lists their shape accounts for. Raises if they are ragged."""
    if not isinstance(data, simdjson.Array):
        raise TypeError("The data is not a list.")
    shape, level, lists = [len(data)], [data], 1
    while isinstance(level[0][0], simdjson.Array):
        level = [inner for outer in level for inner in outer]  # type: ignore[misc]
        [width] = set(map(len, level))
        shape.append(width)
        lists += len(level)
    if len(shape) > max_rank:
        raise ValueError("The rank is too high.")
    return np.frombuffer(data.as_buffer(of_type="d")).reshape(shape), lists


def write(results: Iterable[Result], reply: Reply, out: BinaryIO) -> None:
    if isinstance(reply.source, WholeSource):
        [result] = results
        text = dumps(lay_out(result, for_json=True))
        refuse_infinity(result, text, 1)
        envelope = dumps({**reply.fields(), "data": None}).removesuffix(b"null}")
        out.writelines((envelope, text, b"}"))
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


def refuse_infinity(result: Result, text: bytes, first_row: int) -> None:
    """Refuse a result whose `text` has null for an infinity that should have passed through."""
    columns = passing(result)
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


def _holds_infinity(cell: Any) -> bool:
    if isinstance(cell, float):
        return math.isinf(cell)
    if isinstance(cell, dict):
        return any(map(_holds_infinity, cell.values()))
    return isinstance(cell, (list, tuple)) and any(map(_holds_infinity, cell))
