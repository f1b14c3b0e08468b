"""Which decimal and thousands marks a file uses."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from zscale.formats.csv.numbers import (
    ANY_NUMBER,
    COMMA,
    MISSING,
    POINT,
    SPACES,
    SURE_GROUPING,
    Notation,
)
from zscale.formats.csv.overrides import Overrides
from zscale.formats.csv.strings import as_mask, content, matches

_OTHER_MARK = {".": ",", ",": "."}
_NUMERIC_SHARE = 0.9  # of a column's cells, before its marks say anything about other columns


@dataclass(frozen=True, slots=True)
class Marks:
    notations: Sequence[Notation]
    choices: NDArray[np.intp]  # which of them each column has
    decimal: str | None  # those of the file as a whole; None where nothing settled them
    thousands: str | None


class _Evidence:
    """What the cells seen so far show, column by column."""

    def __init__(self, width: int, thousands: str | None, missing_texts: Iterable[str]) -> None:
        self._width, self._thousands = width, thousands
        self._missing_texts = pa.array([text.encode(errors="replace") for text in missing_texts])
        # The number of cells that can be read only with this decimal mark.
        self.proofs = {mark: np.zeros(width, np.intp) for mark in ".,"}
        self.votes = dict.fromkeys(".,", 0)  # the same, summed over the numeric columns
        self.marks: set[str] = set()  # all that occur in numeric columns

    def add(self, cells: pa.Array) -> None:
        data = content(cells)
        if not any(mark.encode() in data for mark in ".," + SURE_GROUPING):
            return
        cells = pc.utf8_trim_whitespace(cells)
        declared = as_mask(pc.is_in(cells, self._missing_texts.cast(pa.string())))
        is_number = matches(cells, ANY_NUMBER) & ~declared
        filled = self._by_column(~(matches(cells, MISSING) | declared))
        is_numeric = self._by_column(is_number) >= _NUMERIC_SHARE * filled
        numbers = content(cells.filter(is_number & np.resize(is_numeric, len(cells))))
        self.marks.update(mark for mark in ".," + SURE_GROUPING if mark.encode() in numbers)
        readable = {
            mark: matches(cells, _notation(mark, self._thousands).pattern) & ~declared
            for mark in ".,"
        }
        for mark, other in _OTHER_MARK.items():
            proofs = self._by_column(readable[mark] & ~readable[other])
            self.proofs[mark] += proofs
            self.votes[mark] += int(proofs[is_numeric].sum())

    def _by_column(self, mask: NDArray[np.bool_]) -> NDArray[np.intp]:
        counts: NDArray[np.intp] = np.count_nonzero(mask.reshape(-1, self._width), axis=0)
        return counts


def detect_marks(
    blocks: Iterable[pa.Array],
    width: int,
    delimiter: str,
    overrides: Overrides,
    fitted: Mapping[str, Any] | None = None,
    missing_texts: Iterable[str] = (),
) -> Marks:
    """Read `blocks`, which are cells row by row, as far as it takes to settle the marks.

    A column's own cells count first, then those of the other columns, then the fit's marks.
    """
    thousands = overrides.thousands
    evidence = _Evidence(width, thousands, missing_texts)
    for block in blocks:
        evidence.add(block)
        if overrides.decimal or any(evidence.votes.values()):
            break

    voted = [mark for mark, votes in evidence.votes.items() if votes]
    if overrides.decimal:
        decimal: str | None = overrides.decimal
        notations = [_notation(overrides.decimal, thousands, is_given=True)]
        choices = np.zeros(width, np.intp)
    else:
        if voted:
            decimal = max(voted, key=evidence.votes.__getitem__)
            shared = _by_vote(voted, delimiter if width > 1 else None, thousands)
        else:
            shared, decimal = _by_custom(evidence, delimiter, width, thousands, fitted or {})
        # For columns that prove no mark, the point, the comma, and both.
        notations = [shared, *(_notation(mark, thousands) for mark in (".", ",", None))]
        proven = (evidence.proofs["."] > 0) + 2 * (evidence.proofs[","] > 0)
        choices = np.array([notations.index(notation) for notation in notations])[proven]
    if thousands is None and len(voted) < 2:
        grouping = _notation(decimal, None).grouping
        thousands = next((mark for mark in grouping if mark in evidence.marks), None)
    return Marks(notations, choices, decimal, thousands)


def _by_vote(voted: list[str], delimiter: str | None, thousands: str | None) -> Notation:
    """The notation of a column that shows none of its own, where other columns do."""
    if len(voted) > 1:
        return _notation(None, thousands)
    if voted == [","] and delimiter == ",":
        # Among commas, "1,2" may be a list: too little to make 1.064 a thousand elsewhere.
        return _notation(",", thousands, SURE_GROUPING)
    return _notation(voted[0], thousands)


def _by_custom(
    evidence: _Evidence,
    delimiter: str,
    width: int,
    thousands: str | None,
    fitted: Mapping[str, Any],
) -> tuple[Notation, str | None]:
    """The notation and the decimal mark of a file that settles nothing itself."""
    decimal = fitted.get("decimal")
    is_like_the_fit = delimiter == fitted.get("delimiter")
    favours_points = delimiter != ";" or width == 1
    if decimal not in _OTHER_MARK:
        if not favours_points:
            return _notation(None, thousands), None
        return _notation(".", thousands, SURE_GROUPING), "." if "." in evidence.marks else None
    if decimal == "," and favours_points and not is_like_the_fit:
        # Custom says that 1.064 is a fraction, and the fit that it is a thousand.
        if delimiter == "," and width > 1 and "," not in evidence.marks:
            return _notation(".", thousands, SURE_GROUPING), "."
        return _notation(",", thousands, SURE_GROUPING), "," if "," in evidence.marks else None
    groups_otherwise = fitted.get("thousands") not in (None, _OTHER_MARK[decimal])
    return _notation(decimal, thousands, SURE_GROUPING if groups_otherwise else None), decimal


def _notation(
    decimal: str | None, thousands: str | None, grouping: str | None = None, is_given: bool = False
) -> Notation:
    """A notation that groups by `thousands` if given, else by `grouping`, else in any usual way."""
    if thousands is not None:
        grouping = SPACES if thousands and thousands in SPACES else thousands
    elif grouping is None:
        grouping = {".": POINT.grouping, ",": COMMA.grouping}.get(decimal or "", SURE_GROUPING)
    return Notation(decimal, grouping, is_given)
