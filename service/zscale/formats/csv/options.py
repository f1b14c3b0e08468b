"""Checks the CSV options of a call, such as `delimiter` and `header`, which override detection."""

import codecs
import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from zscale.errors import InvalidOption, quoted
from zscale.formats.csv.dialect import WHITESPACE
from zscale.formats.notation import given_decimal

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t"}
# Python counts these as text encodings, but they are ways to escape text, not to save it.
_ESCAPES = {"idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape"}


@dataclass(frozen=True, slots=True)
class DialectOverrides:
    """The CSV options that a call gave. What is None is detected."""

    delimiter: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = None
    header: int | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None


def parse_overrides(dialect: Mapping[str, Any]) -> DialectOverrides:
    """Check and normalize the options. Raises `InvalidOption` for a value that cannot work."""
    decimal, thousands = dialect.get("decimal"), dialect.get("thousands")
    if decimal not in (None, ".", ","):
        raise _invalid("decimal", decimal, "'.' or ','")
    if thousands and (not _is_mark(thousands) or thousands == decimal):
        raise _invalid("thousands", thousands, "empty, or one character that is not `decimal`")
    return DialectOverrides(
        delimiter=_delimiter(dialect.get("delimiter")),
        decimal=given_decimal(decimal, thousands),
        thousands=thousands,
        encoding=_encoding(dialect.get("encoding")),
        header=_count("header", dialect.get("header")),
        skip_rows=_count("skip_rows", dialect.get("skip_rows")),
        skip_footer=_count("skip_footer", dialect.get("skip_footer")),
    )


def is_delimiter(character: str) -> bool:
    """Whether a character can separate cells."""
    return _is_mark(character) and character != "."


def _is_mark(character: str) -> bool:
    """Whether a character can separate cells or thousands: no letter, digit, sign or quote."""
    if len(character) != 1 or "\ud800" <= character <= "\udfff":
        return False
    return not character.isalnum() and character not in '+-"\r\n\0'


def _delimiter(given: str | None) -> str | None:
    if given is None or given == WHITESPACE:
        return given
    delimiter = _DELIMITER_NAMES.get(given, given)
    if not is_delimiter(delimiter):
        expected = "'tab', 'whitespace', or one character that is no part of a number or a quote"
        raise _invalid("delimiter", given, expected)
    return delimiter


def _encoding(given: str | None) -> str | None:
    if given is None:
        return None
    try:
        io.TextIOWrapper(io.BytesIO(), given)  # refuses codecs such as zlib
        name = codecs.lookup(given).name
    except (LookupError, ValueError):
        name = None
    if name is None or name in _ESCAPES:
        raise _invalid("encoding", given, "a text encoding, such as 'utf-8' or 'cp1252'")
    return name


def _count(option: str, given: int | None) -> int | None:
    if given is not None and given < 0:
        raise _invalid(option, given, "a number of lines, 0 or more")
    return None if given is None else int(given)


def _invalid(option: str, given: object, expected: str) -> InvalidOption:
    return InvalidOption(f"`{option}` is {quoted(given)}, but must be {expected}.")
