"""How one CSV file is written: what `sniff` finds out, and what reading and writing follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np
from numpy.typing import NDArray

from zscale.errors import Notice
from zscale.formats.csv.decode import DecodedFile
from zscale.formats.notation import Notation

WHITESPACE: Final = "whitespace"  # the delimiter that stands for runs of spaces and tabs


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
