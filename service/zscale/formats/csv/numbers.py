"""Cells to numbers, in a notation that is already known."""

from dataclasses import dataclass
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from zscale.formats.batch import Kind
from zscale.formats.csv.strings import as_mask, content, lengths, matches, offsets, swapped

SPACES: Final = " \u00a0\u2009\u202f"
SURE_GROUPING: Final = SPACES + "'\u2019"  # never a decimal mark
SIGN: Final = "[+\u2212-]?"
TWO_WAYS: Final = SIGN + "[1-9][0-9]{0,2}[.,][0-9]{3}"  # a fraction, or a thousand times as much
MISSING: Final = r"(?i:|na|n/a|#n/a|<na>|null|[+-]?nan)|\?|\*\*\*|[" + "\u2013\u2014-]"

_USUAL_MISSING = ["", "NA", "N/A", "#N/A", "null", "NULL", "NaN", "nan", "?", "-", "***"]

Read = tuple[NDArray[np.float64], NDArray[np.uint8]]  # values, and the `Kind` of each


@dataclass(frozen=True, slots=True)
class Notation:
    """How a column writes its numbers."""

    decimal: str | None  # None if that is not settled
    grouping: str = SURE_GROUPING  # every character that may part thousands
    is_given: bool = False  # by the call: then a number in another notation is just text

    @property
    def pattern(self) -> str:
        wholes = [f"[1-9][0-9]{{0,2}}(?:[{_escaped(mark)}][0-9]{{3}})+" for mark in self.grouping]
        whole = "(?:" + "|".join(["[0-9]+", *wholes]) + ")"
        digits = {
            None: whole,
            ".": rf"{whole}(?:\.[0-9]*)?|\.[0-9]+",
            ",": f"{whole}(?:,[0-9]+)?|,[0-9]+",
        }[self.decimal]
        return f"{SIGN}(?:(?:{digits})(?:[eE]{SIGN}[0-9]+)?|(?i:inf|infinity))"

    def standardized(self, numbers: pa.Array) -> pa.Array:
        """Cells that match the pattern, as a program would write them."""
        present = content(numbers)
        changes = {**dict.fromkeys(self.grouping, ""), "\u2212": "-"}
        for old, new in changes.items():
            if old.encode() in present:
                numbers = pc.replace_substring(numbers, old, new)
        return swapped(numbers, ",", ".") if self.decimal == "," else numbers


def _escaped(mark: str) -> str:
    return "\\" + mark if mark in "\\[]^" else mark


POINT: Final = Notation(".", "," + SURE_GROUPING)
COMMA: Final = Notation(",", "." + SURE_GROUPING)
ANY_NUMBER: Final = f"{POINT.pattern}|{COMMA.pattern}"


def looks_plain(cells: pa.Array) -> NDArray[np.bool_]:
    """Which cells give hope that `read_quickly` can read their columns."""
    return matches(cells, rf" *(?:[+-]?[0-9]*[.,]?[0-9]*(?:[eE][+-]?[0-9]+)?|{MISSING}) *")


def read_quickly(cells: pa.Array, notation: Notation) -> Read | None:
    """Arrow's own cast, or None unless it gives just what `read_carefully` would."""
    data = content(cells)
    if notation.decimal != "." and b"." in data:
        return None
    if b" " in data:
        cells = pc.utf8_trim_whitespace(cells)
    if notation.decimal == ",":
        if b"," in data and _has_bare_comma(cells):
            return None
        cells = swapped(cells, ",", ".")
    missing = as_mask(pc.is_in(cells, pa.array(_USUAL_MISSING)))
    values = np.full(len(cells), np.nan)
    try:
        if missing.any():
            values[~missing] = pc.cast(cells.filter(~missing), pa.float64()).to_numpy()
        else:
            values[:] = pc.cast(cells, pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    if np.count_nonzero(np.isnan(values)) != np.count_nonzero(missing):  # such as "nan(1)"
        return None
    return values, _zero_padded(cells).astype(np.uint8) * np.uint8(Kind.ZERO_PADDED)


def _has_bare_comma(cells: pa.Array) -> bool:
    """`5.` is a number, but `5,` is the start of a list."""
    data = content(cells)
    return b",e" in data or b",E" in data or bool(as_mask(pc.ends_with(cells, ",")).any())


def read_carefully(cells: pa.Array, notation: Notation) -> Read:
    cells = pc.utf8_trim_whitespace(cells)
    values = np.full(len(cells), np.nan)
    kinds = np.full(len(cells), Kind.FOREIGN, np.uint8)
    readable = matches(cells, f"{ANY_NUMBER}|{notation.pattern}|{MISSING}")
    if not readable.any():
        return values, kinds
    places, cells = np.flatnonzero(readable), cells.filter(readable)
    is_number = matches(cells, notation.pattern)
    numbers = notation.standardized(cells.filter(is_number))
    values[places[is_number]] = pc.cast(numbers, pa.float64()).to_numpy()
    if not notation.is_given:
        kinds[places] = Kind.UNSETTLED
    kinds[places[is_number | matches(cells, MISSING)]] = Kind.PLAIN
    kinds[places[_zero_padded(cells)]] = Kind.ZERO_PADDED
    return values, kinds


def _zero_padded(cells: pa.Array) -> NDArray[np.bool_]:
    data, starts = np.frombuffer(content(cells) + b"  ", np.uint8), offsets(cells)[:-1]
    padded: NDArray[np.bool_] = (
        (data[starts] == ord("0")) & (data[starts + 1] >= ord("0")) & (lengths(cells) > 1)
    )
    if padded.any():
        padded[padded] = as_mask(pc.ascii_is_decimal(cells.filter(padded)))
    return padded
