"""Detects the decimal and thousands marks of each column.

`1,5` proves a decimal comma and `1.5` a decimal point, but `1,064` can be read either way. A column
with no proof of its own follows the other columns, then the earlier fit, then convention.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from zscale.io.arrow.buffers import (
    Mask,
    content,
    from_texts,
    matches,
    may_start_with,
    offsets,
    select,
    to_mask,
    to_numpy,
)
from zscale.io.batch import CellKind
from zscale.io.csv.dialect import DialectOverrides, NumberFormats
from zscale.io.csv.encoding import DecodedFile
from zscale.io.csv.numbers import read_numbers
from zscale.io.csv.tokenize import Positions
from zscale.io.notation import (
    ANY_NUMBER,
    COMMA,
    POINT,
    UNAMBIGUOUS_GROUPING,
    Notation,
    notation_with,
)

_OTHER_MARK = {".": ",", ",": "."}
_MARKS = ".," + UNAMBIGUOUS_GROUPING
_NUMERIC_SHARE = (
    0.9  # of a column's cells, are numbers, if its marks are to count for other columns
)
_FIRST_CELLS = 4096  # of a block are examined in full; the rest only if their marks differ
# Chosen so that a cell's sum is 2 only for a single point, and 3 only for a single comma.
_WEIGHTS = {".": 2, ",": 3} | dict.fromkeys(UNAMBIGUOUS_GROUPING, 4)
_INITIAL_WEIGHTS = {mark.encode()[0]: weight for mark, weight in _WEIGHTS.items()}
_BYTE_WEIGHTS = bytes(_INITIAL_WEIGHTS.get(byte, 0) for byte in range(256))

Counts = NDArray[np.intp]


class _MarkEvidence:
    """Counts, for each column, the cells that prove a decimal point or a decimal comma."""

    def __init__(self, width: int, thousands: str | None, missing_texts: Iterable[str]) -> None:
        self._width, self._thousands = width, thousands
        self._missing_texts = from_texts(
            text.encode(errors="replace").decode() for text in missing_texts
        )
        # The number of cells that can be read only with this decimal mark.
        self.proofs = {mark: np.zeros(width, np.intp) for mark in ".,"}
        self.votes = dict.fromkeys(".,", 0)  # the same, summed over the numeric columns
        self.marks: set[str] = set()  # all that occur in numeric columns
        # Which numeric columns have a point, an integer below 1000, and an ungrouped larger one.
        self._has_point, self._has_small, self._has_large = np.zeros((3, width), bool)

    @property
    def suggests_thousands(self) -> bool:
        """Whether a column has `1.064` beside `980`. Measurements would have `980.000`."""
        return bool((self._has_point & self._has_small & ~self._has_large).any())

    def add(self, cells: pa.Array) -> None:
        """Count the proofs in a block of cells, which are given row by row."""
        declared = np.zeros(len(cells), bool)
        if len(self._missing_texts):
            declared = to_mask(pc.is_in(pc.utf8_trim_whitespace(cells), self._missing_texts))
        weights = _mark_checksums(cells) * ~declared
        indices = np.flatnonzero(weights)
        if not len(indices):
            return
        is_continental = b"," in content(cells)  # affects only the speed
        values, kinds = read_numbers(cells, self._width, COMMA if is_continental else POINT)
        is_numeric = self._numeric_columns(values, kinds, declared)
        first, rest = np.split(indices, [_FIRST_CELLS])
        for mark, proofs in self._examine(cells, first, is_numeric).items():
            # Skip the cells whose only mark is the one that their column has just proved.
            columns = rest % self._width
            agrees = (weights[rest] == _WEIGHTS[mark]) & (proofs > 0)[columns]
            self.votes[mark] += int(np.count_nonzero(agrees & is_numeric[columns]))
            rest = rest[~agrees]
        if len(rest):
            self._examine(cells, rest, is_numeric)
        if not any(self.votes.values()):
            is_whole = (weights == 0) & ~declared
            for columns_with, flags in (
                (self._has_point, weights == _WEIGHTS["."]),
                (self._has_small, is_whole & (values >= 0) & (values < 1000)),
                (self._has_large, is_whole & (values >= 1000)),
            ):
                columns_with |= flags.reshape(-1, self._width).any(axis=0) & is_numeric

    def _examine(self, cells: pa.Array, indices: Positions, is_numeric: Mask) -> dict[str, Counts]:
        """Count the proofs in the cells at these positions. Returns them, by mark and column."""
        distinct = select(cells, indices).dictionary_encode()
        texts, codes = pc.utf8_trim_whitespace(distinct.dictionary), to_numpy(distinct.indices)
        is_number = matches(texts, ANY_NUMBER)[codes]
        readable = {
            mark: matches(texts, notation_with(mark, self._thousands).pattern)
            for mark in _OTHER_MARK
        }
        columns = indices % self._width
        numbers = content(select(texts, codes[is_number & is_numeric[columns]]))
        self.marks.update(mark for mark in _MARKS if mark.encode() in numbers)
        proofs = {}
        for mark, other in _OTHER_MARK.items():
            is_proof = (readable[mark] & ~readable[other])[codes]
            proofs[mark] = np.bincount(columns[is_proof], minlength=self._width)
            self.proofs[mark] += proofs[mark]
            self.votes[mark] += int(proofs[mark][is_numeric].sum())
        return proofs

    def _numeric_columns(
        self, values: NDArray[np.float64], kinds: NDArray[np.uint8], declared: Mask
    ) -> Mask:
        """Which columns hold mostly numbers, leaving out the cells that were `declared` missing."""
        is_number = ~np.isnan(values) | (kinds == CellKind.AMBIGUOUS.value)
        numbers, texts = (
            np.count_nonzero((flags & ~declared).reshape(-1, self._width), axis=0)
            for flags in (is_number, kinds == CellKind.NOT_A_NUMBER.value)
        )
        is_numeric: Mask = numbers >= _NUMERIC_SHARE * (numbers + texts)
        return is_numeric


def _mark_checksums(cells: pa.Array) -> NDArray[np.int32]:
    """The sum of `_WEIGHTS` over each cell's marks; 0 if it has none, or is surely no number."""
    data = np.frombuffer(content(cells).translate(_BYTE_WEIGHTS), np.uint8)
    before = np.zeros(len(data) + 1, np.int32)
    np.cumsum(data, dtype=np.int32, out=before[1:])
    weights: NDArray[np.int32] = np.diff(before[offsets(cells)])
    return weights * may_start_with(cells, b"0123456789+-.,")


def may_have_marks(text: DecodedFile, delimiter: str) -> bool:
    """Whether a cell may hold a mark. If none does, the rows need not be read to look for them."""
    signs = [sign.encode() for sign in _MARKS + '"' if sign != delimiter]
    return any(
        sign[:1] in chunk and sign in chunk  # one byte is much quicker to look for
        for chunk in text.chunks()
        for sign in signs
    )


def detect_number_formats(
    blocks: Iterable[pa.Array],
    width: int,
    delimiter: str,
    overrides: DialectOverrides,
    fitted: Mapping[str, Any] | None = None,
    missing_texts: Iterable[str] = (),
) -> NumberFormats:
    """Read `blocks`, which are cells row by row, as far as it takes to settle the marks.

    A column's own cells count first, then those of the other columns, then the fit's marks.
    """
    thousands = overrides.thousands
    evidence = _MarkEvidence(width, thousands, missing_texts)
    for block in blocks:
        evidence.add(block)
        if overrides.decimal or any(evidence.votes.values()):
            break

    voted = [mark for mark, votes in evidence.votes.items() if votes]
    if overrides.decimal:
        decimal: str | None = overrides.decimal
        notations = [notation_with(overrides.decimal, thousands, is_given=True)]
        notation_indices = np.zeros(width, np.intp)
    else:
        if voted:
            decimal = max(voted, key=evidence.votes.__getitem__)
            shared = _notation_from_other_columns(
                voted, delimiter if width > 1 else None, thousands
            )
        else:
            shared, decimal = _notation_by_convention(
                evidence, delimiter, width, thousands, fitted or {}
            )
        # For columns that prove no mark, the point, the comma, and both.
        notations = [shared, *(notation_with(mark, thousands) for mark in (".", ",", None))]
        proven = (evidence.proofs["."] > 0) + 2 * (evidence.proofs[","] > 0)
        notation_indices = np.array([notations.index(notation) for notation in notations])[proven]
    if thousands is None and len(voted) < 2:
        grouping = notation_with(decimal, None).grouping
        thousands = next((mark for mark in grouping if mark in evidence.marks), None)
    return NumberFormats(notations, notation_indices, decimal, thousands)


def _notation_from_other_columns(
    voted: list[str], delimiter: str | None, thousands: str | None
) -> Notation:
    """The notation for a column without proof, given the marks that other columns proved."""
    if len(voted) > 1:
        return notation_with(None, thousands)
    if voted == [","] and delimiter == ",":
        # In a comma-separated file "1,2" may be a list, so it does not prove that 1.064 is 1064.
        return notation_with(",", thousands, UNAMBIGUOUS_GROUPING)
    return notation_with(voted[0], thousands)


def _notation_by_convention(
    evidence: _MarkEvidence,
    delimiter: str,
    width: int,
    thousands: str | None,
    fitted: Mapping[str, Any],
) -> tuple[Notation, str | None]:
    """The notation and decimal mark of a file with no proof, from the fit or the delimiter."""
    decimal = fitted.get("decimal")
    is_like_the_fit = delimiter == fitted.get("delimiter")
    favours_points = delimiter != ";" or width == 1
    is_comma_separated = delimiter == "," and width > 1
    if decimal not in _OTHER_MARK:
        if not favours_points or (not is_comma_separated and evidence.suggests_thousands):
            return notation_with(None, thousands), None
        return notation_with(
            ".", thousands, UNAMBIGUOUS_GROUPING
        ), "." if "." in evidence.marks else None
    if decimal == "," and favours_points and not is_like_the_fit:
        # By convention 1.064 is about 1 here, but in the fit's notation it is 1064.
        if is_comma_separated and "," not in evidence.marks:
            return notation_with(".", thousands, UNAMBIGUOUS_GROUPING), "."
        return notation_with(
            ",", thousands, UNAMBIGUOUS_GROUPING
        ), "," if "," in evidence.marks else None
    groups_otherwise = fitted.get("thousands") not in (None, _OTHER_MARK[decimal])
    return notation_with(
        decimal, thousands, UNAMBIGUOUS_GROUPING if groups_otherwise else None
    ), decimal
