"""How one CSV file is written: what `sniff` finds out, and what reading and writing follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np
from numpy.typing import NDArray

from zscale.errors import Notice
from zscale.formats.csv.decode import DecodedFile
from zscale.formats.csv.numbers import Notation

WHITESPACE: Final = "whitespace"  # the delimiter that stands for runs of spaces and tabs


@dataclass(frozen=True, slots=True)
class TableLayout:
    start: int  # the first line of the header or, without one, of the data
    data_start: int  # the first line after the header
    header: list[list[str]]  # its rows, each as wide as the table
    width: int
    # How many cells a row has with its trailing separators, if another number would be suspect.
    padded_width: int | None = None
    has_index: bool = False
    notice: Notice | None = None


@dataclass(frozen=True, slots=True)
class NumberFormats:
    notations: Sequence[Notation]
    notation_indices: NDArray[np.intp]  # which of them each column has
    decimal: str | None  # those of the file as a whole; None where nothing settled them
    thousands: str | None


@dataclass(frozen=True, slots=True)
class Dialect:
    """All that it takes to read a file's rows."""

    data_lines: DecodedFile  # the lines below the header
    delimiter: str
    layout: TableLayout
    number_formats: NumberFormats
    skip_footer: int | None  # None if a footer is to be recognised
    notices: list[Notice]
