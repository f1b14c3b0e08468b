"""Writes large JSON a piece at a time, so that other threads can run in between.

orjson holds the GIL for as long as it writes, even if it only copies a fragment.
`b"".join` releases it, so a whole text is best made by joining these pieces.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import orjson

from zscale.io.json.text import dumps

PIECE_VALUES = 2**14


def dump_in_pieces(data: Any) -> Iterator[bytes]:
    """The same text as `dumps`, in several pieces if `data` is a large array."""
    if not isinstance(data, np.ndarray) or data.size <= PIECE_VALUES:
        yield dumps(data)
        return
    step = max(PIECE_VALUES * len(data) // data.size, 1)
    for start in range(0, len(data), step):
        yield b"," if start else b"["
        yield dumps(data[start : start + step])[1:-1]
    yield b"]"


def object_in_pieces(members: Mapping[str, Any]) -> Iterator[bytes]:
    """An object. A value that is an iterator stands for the JSON text that it yields."""
    yield b"{"
    for index, (name, value) in enumerate(members.items()):
        yield b"%s%s:" % (b"," if index else b"", orjson.dumps(name))
        yield from value if isinstance(value, Iterator) else [dump_whole(value)]
    yield b"}"


def merged_in_pieces(objects: Iterable[Mapping[str, Any]]) -> Iterator[bytes]:
    """One object with the members of all of these, which must not be empty."""
    yield b"{"
    for index, members in enumerate(objects):
        yield (b"," if index else b"") + dump_whole(members)[1:-1]
    yield b"}"


def list_in_pieces(items: Iterable[Any]) -> Iterator[bytes]:
    """Yield the text of a JSON list, an item at a time."""
    yield b"["
    for index, item in enumerate(items):
        yield (b"," if index else b"") + dump_whole(item)
    yield b"]"


def dump_whole(value: Any) -> bytes:
    """For zscale's own values. Users' data needs `dumps`, which takes more types."""
    return orjson.dumps(value, np.ascontiguousarray, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z)
