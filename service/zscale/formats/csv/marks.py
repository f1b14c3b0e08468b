"""Which decimal and thousands marks a file uses."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from zscale.formats.arrow_buffers import Mask, from_texts, may_start_with, select, to_mask, to_numpy
from zscale.formats.batch import Kind
from zscale.formats.csv.numbers import (
    ANY_NUMBER,
    COMMA,
    POINT,
    SPACES,
    SURE_GROUPING,
    Notation,
    read_numbers,
)
from zscale.formats.csv.overrides import Overrides
from zscale.formats.csv.strings import content, matches, offsets
from zscale.formats.csv.text import Text

_OTHER_MARK = {".": ",", ",": "."}
_MARKS = ".," + SURE_GROUPING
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
        self._missing_texts = from_texts(
            text.encode(errors="replace").decode() for text in missing_texts
        )
        # The number of cells that can be read only with this decimal mark.
        self.proofs = {mark: np.zeros(width, np.intp) for mark in ".,"}
        self.votes = dict.fromkeys(".,", 0)  # the same, summed over the numeric columns
        self.marks: set[str] = set()  # all that occur in numeric columns

    def add(self, cells: pa.Array) -> None:
        declared = np.zeros(len(cells), bool)
        if len(self._missing_texts):
            declared = to_mask(pc.is_in(pc.utf8_trim_whitespace(cells), self._missing_texts))
        places = np.flatnonzero(_may_be_marked_numbers(cells) & ~declared)
        if not len(places):
            return
        distinct = select(cells, places).dictionary_encode()
        texts, codes = pc.utf8_trim_whitespace(distinct.dictionary), to_numpy(distinct.indices)
        is_number = matches(texts, ANY_NUMBER)[codes]
        readable = {
            mark: matches(texts, _notation(mark, self._thousands).pattern) for mark in _OTHER_MARK
        }
        columns = places % self._width
        is_numeric = self._numeric_columns(cells, declared)
        numbers = content(select(texts, codes[is_number & is_numeric[columns]]))
        self.marks.update(mark for mark in _MARKS if mark.encode() in numbers)
        for mark, other in _OTHER_MARK.items():
            is_proof = (readable[mark] & ~readable[other])[codes]
            proofs = np.bincount(columns[is_proof], minlength=self._width)
            self.proofs[mark] += proofs
            self.votes[mark] += int(proofs[is_numeric].sum())

    def _numeric_columns(self, cells: pa.Array, declared: Mask) -> Mask:
        is_continental = b"," in content(cells)  # either finds the same numbers, but one sooner
        values, kinds = read_numbers(cells, self._width, COMMA if is_continental else POINT)
        is_number = ~np.isnan(values) | (kinds == Kind.UNSETTLED.value)
        numbers, texts = (
            np.count_nonzero((flags & ~declared).reshape(-1, self._width), axis=0)
            for flags in (is_number, kinds == Kind.FOREIGN.value)
        )
        is_numeric: Mask = numbers >= _NUMERIC_SHARE * (numbers + texts)
        return is_numeric


def _may_be_marked_numbers(cells: pa.Array) -> Mask:
    """False for cells that surely are no number with a mark in it, and so show nothing."""
    text = content(cells)
    present = {mark.encode()[0] for mark in _MARKS if mark.encode() in text}
    if not present:
        return np.zeros(len(cells), bool)
    data = np.frombuffer(text, np.uint8)
    marks_before = np.zeros(len(data) + 1, np.int32)
    np.cumsum(np.any([data == byte for byte in present], axis=0), out=marks_before[1:])
    has_mark: Mask = np.diff(marks_before[offsets(cells)]) > 0
    return has_mark & may_start_with(cells, b"0123456789+-.,")


def may_have_marks(text: Text, delimiter: str) -> bool:
    """Whether a cell may hold a mark. If none does, the rows need not be read to look for them."""
    signs = [sign.encode() for sign in _MARKS + '"' if sign != delimiter]
    return any(
        sign[:1] in chunk and sign in chunk  # one byte is much quicker to look for
        for chunk in text.chunks()
        for sign in signs
    )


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
