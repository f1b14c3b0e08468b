"""How one CSV file is written, and the options of a call that override its detection."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidOption, Notice, quoted
from zscale.io.csv.encoding import DecodedFile
from zscale.io.notation import Notation, given_decimal
from zscale.io.source import text_encoding

WHITESPACE: Final = "whitespace"  # the delimiter that stands for runs of spaces and tabs

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t"}


@dataclass(frozen=True, slots=True)
class CsvLayout:
    """Where the table lies in the file, and its header and width. Lines count from 0."""

    start: int  # the first line of the header or, without one, of the data
    data_start: int  # the first line after the header
    header: list[list[str]]  # its rows, each as wide as the table
    width: int
    # If set, a row must have `width` cells or, with trailing separators, exactly this many.
    padded_width: int | None = None
    has_index: bool = False
    notice: Notice | None = None


@dataclass(frozen=True, slots=True)
class NumberFormats:
    """The decimal and thousands marks of each column, and those of the file as a whole."""

    notations: Sequence[Notation]
    notation_indices: NDArray[np.intp]  # for each column, its index in `notations`
    decimal: str | None  # of the file as a whole; None if unknown
    thousands: str | None


@dataclass(frozen=True, slots=True)
class Dialect:
    """Everything that is needed to read the rows of one file."""

    data_lines: DecodedFile  # the lines below the header
    delimiter: str
    layout: CsvLayout
    number_formats: NumberFormats
    skip_footer: int | None  # None if a footer is to be detected while reading
    notices: list[Notice]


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
        encoding=text_encoding(dialect.get("encoding")),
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


def _delimiter(value: str | None) -> str | None:
    if value is None or value == WHITESPACE:
        return value
    delimiter = _DELIMITER_NAMES.get(value, value)
    if not is_delimiter(delimiter):
        expected = "'tab', 'whitespace', or one character that is no part of a number or a quote"
        raise _invalid("delimiter", value, expected)
    return delimiter


def _count(option: str, value: int | None) -> int | None:
    if value is not None and value < 0:
        raise _invalid(option, value, "a number of lines, 0 or more")
    return None if value is None else int(value)


def _invalid(option: str, value: object, expected: str) -> InvalidOption:
    return InvalidOption(f"`{option}` is {quoted(value)}, but must be {expected}.")
