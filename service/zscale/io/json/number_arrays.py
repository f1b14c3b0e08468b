"""The fast path for JSON arrays of numbers, which makes no Python object for each number.

It reads a piece at a time, which fits the CPU cache and lets other threads run.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.errors import Unreadable
from zscale.io.json.text import loads

try:
    import simdjson
except ModuleNotFoundError:  # in zscale-lite, and on a Python for which it has no wheel
    simdjson = None  # type: ignore[assignment]

_START = re.compile(rb'(?:"data"\s*:)?\s*(\[[\s\[]*)[-0-9]')
_PIECE_BYTES = 2**18


def read_numbers(text: bytes, max_rank: int) -> tuple[NDArray[np.float64], dict[str, Any]] | None:
    """The array and the options of a document whose data is a regular array of numbers.

    Returns None for any other document, also a faulty one, which the general reader then handles.
    """
    found = _START.match(text) or _START.match(text, text.find(b'"data"'))
    if simdjson is None or found is None or (rank := found[1].count(b"[")) > max_rank:
        return None
    start = found.start(1)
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
            array = _parse(text[start:stop])
        else:
            array = np.concatenate([*map(_parse, _pieces(text, start, stop, rank))])
    except (Unreadable, ValueError, TypeError, LookupError, RuntimeError):
        return None
    return array, options or {}


def _pieces(text: bytes, start: int, stop: int, rank: int) -> Iterator[bytes]:
    """Cut a long array into shorter arrays of whole samples. If it is ragged, one won't parse."""
    sample_end = re.compile(rb"\]\s*" * (rank - 1) + b",")
    view, start = memoryview(text), start + 1
    while cut := sample_end.search(text, start + _PIECE_BYTES, stop):
        yield b"".join((b"[", view[start : cut.end() - 1], b"]"))
        start = cut.end()
    yield b"[" + view[start:stop]


def _parse(text: bytes) -> NDArray[np.float64]:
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
