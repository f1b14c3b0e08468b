"""JSON text to Python values and back, with every number exact.

orjson does the work. The standard library takes over where orjson would refuse (`NaN`, `1e999`,
UTF-16) or lose something silently (integers past 64 bits, repeated keys).
"""

import codecs
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import orjson

from zscale.errors import InvalidInput, NotAcceptable, Unreadable, quoted
from zscale.io.array_batch import is_pandas_null
from zscale.limits import MIB

Portable = str | float | int | bool | None


def portable(cell: Any) -> Portable:
    """The cell as a str, float, int, bool or None that means the same number or group label."""
    match cell:
        case None:
            return None
        case bool() | np.bool_():
            return bool(cell)
        case np.timedelta64():  # which NumPy counts among the integers
            return str(cell)
        case int() | np.integer():
            return int(cell)
        case Decimal() if cell.is_finite() and cell == cell.to_integral_value():
            return int(cell)
        case float() | np.floating() | Decimal():
            return float(cell)
        case _ if is_pandas_null(cell):
            return None
        case datetime() if cell.time() == time() and cell.tzinfo is None:
            return cell.date().isoformat()
        case bytes():
            return cell.decode(errors="backslashreplace")
    return str(cell)


_MAX_DEPTH = 64
_TOO_DEEP = f"The JSON is nested more than {_MAX_DEPTH} deep. Flatten it."
_ALL_BUT_STRUCTURE = bytes(set(range(256)) - set(b"[{:"))
_DIGITS_AS_ZEROS = bytes(
    ord("0") if byte in b"0123456789" else byte if byte == ord(".") else ord(" ")
    for byte in range(256)
)
_LONG_DIGITS = b"0" * 19  # the shortest integer that can be past 64 bits
_KEY_END = re.compile(rb'"\s*:')
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def loads(text: bytes) -> Any:
    """Parse a document in UTF-8, UTF-16 or UTF-32. `NaN` and `Infinity` are read as floats."""
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        return _load_with_stdlib(text)
    return value if _is_lossless([value], text) else _load_with_stdlib(text)


def load_lines(text: bytes, first_line: int) -> list[Any]:
    """Parse one document from each line that is not blank."""
    lines = text.splitlines()
    try:
        values = list(map(orjson.loads, filter(bytes.strip, lines)))
        if _is_lossless(values, text):
            return values
    except orjson.JSONDecodeError:
        pass
    return [_load_with_stdlib(line, n) for n, line in enumerate(lines, first_line) if line.strip()]


def utf8_chunks(file: BinaryIO, encoding: str | None = None) -> Iterator[bytes]:
    """A file of JSON text from its start, as UTF-8 without a byte order mark."""
    file.seek(0)
    chunk, position = file.read(MIB), 0
    detected = json.detect_encoding(chunk)
    encoding = encoding if encoding and detected == "utf-8" else detected
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        while chunk:
            yield chunk if encoding == "utf-8" else decoder.decode(chunk).encode()
            position = file.seek(position + len(chunk))  # another reader may have moved it
            chunk = file.read(MIB)
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError:
        raise Unreadable(f"The text is not valid {encoding}. Send it as UTF-8.") from None


def _is_lossless(values: list[Any], text: bytes) -> bool:
    """Whether orjson surely lost nothing: no very long integer, and no repeated key.

    It may say no for a harmless text, which only costs a slower parse.
    """
    digits = text.translate(_DIGITS_AS_ZEROS)
    if _LONG_DIGITS in digits and b" " + _LONG_DIGITS in b" " + digits:
        return False
    structure = text.translate(None, _ALL_BUT_STRUCTURE)
    colons = structure.count(b":")
    keys = _count_keys(values, len(structure) - colons)
    return keys == colons or keys == len(_KEY_END.findall(text))


def _count_keys(values: Iterable[Any], containers: int) -> int:
    """Count the keys at all depths, and refuse deep nesting.

    `containers` is at least the number of lists and objects: once that many were seen, the
    leaves need no visit.
    """
    keys = 0
    for _ in range(_MAX_DEPTH + 1):
        nested: list[Any] = []
        for value in values:
            if type(value) is dict:
                keys += len(value)
                nested.append(value.values())
            elif type(value) is list:
                nested.append(value)
        if not nested:
            return keys
        containers -= len(nested)
        values = chain.from_iterable(nested) if containers else []
    raise Unreadable(_TOO_DEEP)


def _load_with_stdlib(raw: bytes, line: int | None = None) -> Any:
    """Parse with the slower standard library, which is exact, and explain what is invalid."""
    subject = "The JSON" if line is None else f"Line {line:,} of the NDJSON"
    try:
        text = raw.decode(json.detect_encoding(raw))
        value = _DECODER.decode(text)
        _count_keys([value], text.count("[") + text.count("{"))
        if _SURROGATE_ESCAPE.search(text):
            json.dumps(value, ensure_ascii=False).encode()
    except RecursionError:
        raise Unreadable(_TOO_DEEP) from None
    except InvalidInput as error:
        raise error if line is None else Unreadable(f"Line {line:,}: {error}") from None
    except UnicodeDecodeError as error:
        if line is None:  # a document may hold options, so it is decoded before they are known
            number = raw.count(b"\n", 0, error.start) + 1
            subject = f"Line {number:,} of the JSON"
        remedy = "set `encoding`" if line else "give its encoding as the Content-Type's charset"
        raise Unreadable(
            f"{subject} is not valid {error.encoding.upper()} at byte {error.start + 1:,}. "
            f"Save it as UTF-8, or {remedy}, such as cp1252."
        ) from None
    except UnicodeEncodeError as error:
        half = quoted(error.object[error.start])
        raise Unreadable(f"{subject} has half of a surrogate pair, {half}. Remove it.") from None
    except json.JSONDecodeError as error:
        raise Unreadable(f"{subject} cannot be read: {_explain(error, line)}") from None
    except ValueError:
        raise Unreadable(f"{subject} has an integer of too many digits. Quote it.") from None
    return value


def _explain(error: json.JSONDecodeError, line: int | None) -> str:
    """The cause and position of a syntax error, and how to fix it."""
    index = f"column {error.colno:,}" if line else f"line {error.lineno:,}, column {error.colno:,}"
    rest = error.doc[error.pos : error.pos + 20]
    if rest.startswith(("//", "/*", "#", "```")):
        remedy = "Remove comments and code fences."
    elif "trailing comma" in error.msg:  # from Python 3.13
        remedy = "Remove the comma."
    elif error.doc[: error.pos].rstrip().endswith(",") and rest.startswith(("]", "}")):
        remedy = "Remove the comma before it."
    elif line:
        remedy = "Put one whole value on each line."
    elif error.msg == "Extra data" and rest.startswith(("{", "[")):
        remedy = "Send one value a line as application/x-ndjson."
    else:
        remedy = "Correct it, or send the right Content-Type." if rest else "Send all of it."
    cause = error.msg.removesuffix(" at").lower()
    return f"{cause} at {index} ({quoted(rest) if rest else 'the end'}). {remedy}"


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise Unreadable(f"A JSON object has the key {quoted(key)} more than once. Keep one.")
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_refuse_repeated_keys)


def dumps(value: Any) -> bytes:
    """Strict JSON in UTF-8. NumPy arrays become lists, and NaN and infinity become null."""
    if _is_array_of_numbers(value):
        # The shortest digits of a float32 would read back as a different float64.
        native = np.float64 if value.dtype.kind == "f" else value.dtype.newbyteorder("=")
        return orjson.dumps(np.ascontiguousarray(value, native), None, orjson.OPT_SERIALIZE_NUMPY)
    try:
        return orjson.dumps(value, _to_serializable)
    except orjson.JSONEncodeError:
        return _dump_recursively(value, 2 * _MAX_DEPTH)


def dump_fields(value: Any) -> bytes:
    """JSON of zscale's own values, such as a description. Users' data needs `dumps`."""
    return orjson.dumps(value, np.ascontiguousarray, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z)


def _is_array_of_numbers(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 0 and value.dtype.kind in "fiub"


def _dump_recursively(value: Any, depth_left: int) -> bytes:
    """Write what orjson refuses: long integers, lone surrogates and keys that are not text."""
    if not depth_left:
        raise NotAcceptable("A value is nested too deeply for JSON. Accept another format.")
    if isinstance(value, Mapping):
        members = (
            dumps(str(key)) + b":" + _dump_recursively(member, depth_left - 1)
            for key, member in value.items()
        )
        return b"{" + b",".join(members) + b"}"
    if isinstance(value, list | tuple):
        return b"[" + b",".join(_dump_recursively(item, depth_left - 1) for item in value) + b"]"
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        if isinstance(value, int | str):
            return json.dumps(value).encode()
        return _dump_recursively(_to_serializable(value), depth_left - 1)


def _to_serializable(value: Any) -> Any:
    """Convert a value that orjson cannot write, such as a Decimal, to one that it can."""
    if _is_array_of_numbers(value):
        return orjson.Fragment(dumps(value))
    if isinstance(value, np.ndarray | np.generic) and (kind := value.dtype.kind) != "c":
        if kind in "fmM":
            value = value.astype(np.float64 if kind == "f" else str)
        return value.tolist()
    if isinstance(value, Decimal):
        return orjson.Fragment(str(value)) if value.is_finite() else None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return str(value)
    if isinstance(value, bytes) and value.decode(errors="ignore").encode() == value:
        return value.decode()
    raise NotAcceptable(f"JSON cannot hold {quoted(value)}. Accept Arrow or Parquet.")
