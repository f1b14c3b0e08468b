"""Reads the cells that a format delivers as text: formatted numbers, and words for missing."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from zscale.io.batch import Batch, CellKind, Numbers
from zscale.io.notation import (
    COMMA,
    CURRENCY,
    MISSING,
    POINT,
    BareNumber,
    Notation,
    NumberStyle,
    given_decimal,
    notation_with,
)
from zscale.options import CsvOptions
from zscale.schema.schema import Column

MOST_UNITS = 5  # a column with more kinds of text beside its numbers holds codes or prose

_SAMPLED_TEXTS = 32
_IS_MISSING = re.compile(MISSING).fullmatch
_IS_SIGN = re.compile(f"{CURRENCY}|%").fullmatch
_IS_READABLE = {one.decimal: re.compile(one.pattern).fullmatch for one in (POINT, COMMA)}
_IS_ZERO_PADDED = re.compile("0[0-9]+(?:e[0-9])?").fullmatch


@dataclass
class ColumnText:
    """What one call has seen so far of a column's formatted numbers."""

    units: Counter[str] = field(default_factory=Counter)  # cells by unit; the first is the column's
    n_formatted: int = 0
    n_doubtful: int = 0  # of those, cells that may as well be codes, such as 3B or (1999)
    has_missing_word: bool = False  # such as #DIV/0!, which makes a writer store numbers as text
    decimal_marks: set[str] = field(default_factory=set)  # that some cell has proven

    def __iadd__(self, later: Self) -> Self:
        self.units.update(later.units)
        self.n_formatted += later.n_formatted
        self.n_doubtful += later.n_doubtful
        self.has_missing_word |= later.has_missing_word
        return self


TextState = dict[str, ColumnText]  # by feature


@dataclass(frozen=True, slots=True)
class TextReader:
    """The rules for text in a column of numbers. It has no state, so calls may share one."""

    style: NumberStyle
    options: CsvOptions
    fitted_decimal: str | None = None
    fitted: Mapping[str, Column] = field(default_factory=dict)  # the columns whose unit is settled

    def read(
        self,
        numbers: Numbers,
        batch: Batch,
        columns: Sequence[int],
        features: Sequence[str],
        valid_mask: NDArray[np.bool_] | None,
        state: TextState,
    ) -> Numbers:
        """`numbers`, which came from these columns, with their text cells read too."""
        if numbers.kinds is None:
            return numbers
        shape, width = numbers.kinds.shape, len(columns)
        values, kinds = None, numbers.kinds.reshape(-1, width)  # copied before the first change
        is_valid = np.broadcast_to(True if valid_mask is None else valid_mask, shape)
        for index in np.flatnonzero(kinds.max(axis=0, initial=0)).tolist():
            column, seen = columns[index], state.setdefault(features[index], ColumnText())
            rows = self._rows_to_read(batch, column, kinds[:, index], seen)
            if valid_mask is not None:
                rows = rows[is_valid[..., index].ravel()[rows]]
            if not len(rows) or self._is_prose(batch, column, rows):
                continue
            if values is None:
                values = numbers.values.reshape(-1, width).astype(np.float64)
                kinds = kinds.copy("K")
            fitted = self.fitted.get(features[index])
            self._read_rows(batch, column, rows, values[:, index], kinds[:, index], seen, fitted)
        return numbers if values is None else Numbers(values.reshape(shape), kinds.reshape(shape))

    def _rows_to_read(
        self, batch: Batch, column: int, kinds: NDArray[np.uint8], seen: ColumnText
    ) -> NDArray[np.intp]:
        is_text = kinds == CellKind.NOT_A_NUMBER.value
        options = self.options
        has_marks = options.decimal or options.thousands or "," in seen.decimal_marks
        if self.style and (has_marks or is_text.any()):
            is_text |= kinds == CellKind.NUMERIC_STRING.value  # "1.200" follows the column's marks
        return np.flatnonzero(is_text)

    def _is_prose(self, batch: Batch, column: int, rows: NDArray[np.intp]) -> bool:
        """Whether a sample shows that these cells are not worth reading one by one.

        The sample starts with the first cell, so a refusal never quotes a cell that was skipped.
        """
        if len(rows) <= 2 * _SAMPLED_TEXTS:
            return False
        texts = _texts_at(batch, column, rows[:: len(rows) // _SAMPLED_TEXTS])
        numbers = [number for text in texts if (number := self.style.bare(text))]
        if len({number.unit for number in numbers}) > MOST_UNITS:
            return True
        missing = [bool(text and _IS_MISSING(text.strip())) for text in texts]
        return not (numbers or missing[0] or sum(missing) > len(texts) // 2)

    def _read_rows(
        self,
        batch: Batch,
        column: int,
        rows: NDArray[np.intp],
        values: NDArray[np.float64],
        kinds: NDArray[np.uint8],
        seen: ColumnText,
        fitted: Column | None,
    ) -> None:
        """Overwrite these rows of a column's values and kinds, reading each distinct text once."""
        code_of: dict[str, int] = {}
        codes = np.array(
            [code_of.setdefault(t, len(code_of)) for t in _texts_at(batch, column, rows)]
        )
        numbers = {text: number for text in code_of if (number := self.style.bare(text))}
        parse = _parser(batch.notation(column) or self._notation(seen, numbers.values()))
        first_rows = rows[np.unique(codes, return_index=True)[1]]
        new_values, new_kinds = values[first_rows], kinds[first_rows]
        for (text, code), count in zip(code_of.items(), np.bincount(codes).tolist(), strict=True):
            if (number := numbers.get(text)) is None:
                if text and _IS_MISSING(text.strip()):
                    new_values[code], new_kinds[code] = np.nan, CellKind.PLAIN
                    seen.has_missing_word |= not text.isspace()
                continue
            value, kind = parse(number.text)
            is_plain = number.text == text.strip()
            if is_plain and new_kinds[code] == CellKind.NUMERIC_STRING:
                kind = kind if math.isnan(value) else CellKind.NUMERIC_STRING
            elif is_plain and not self.style.formatted:  # thousands marks are formatting too
                continue
            else:
                seen.n_formatted += count
                seen.n_doubtful += count * number.is_doubtful
            if number.unit and not _accept_unit(number.unit, count, seen, fitted):
                value, kind = math.nan, CellKind.OTHER_UNIT
            new_values[code], new_kinds[code] = value, kind
        values[rows], kinds[rows] = new_values[codes], new_kinds[codes]

    def _notation(self, seen: ColumnText, numbers: Iterable[BareNumber]) -> Notation:
        """The marks for a format that has none: the options', the column's own, or the fit's."""
        thousands = self.options.thousands
        if decimal := given_decimal(self.options.decimal, thousands):
            return notation_with(decimal, thousands, is_given=True)
        proven = seen.decimal_marks
        for number in numbers:
            marks = [mark for mark in ".," if _IS_READABLE[mark](number.text)]
            if len(marks) == 1:
                proven.update(marks)
        decimal = None if len(proven) > 1 else next(iter(proven), self.fitted_decimal)
        return notation_with(decimal, thousands)


def _texts_at(batch: Batch, column: int, rows: NDArray[np.intp]) -> list[str]:
    """These cells, with the empty text for one that is not text. An empty text becomes a space."""
    return [(cell or " ") if isinstance(cell, str) else "" for cell in batch.cells_at(column, rows)]


def _accept_unit(unit: str, count: int, seen: ColumnText, fitted: Column | None) -> bool:
    """Count some cells' unit, and tell whether it is the fit's, or else the column's first."""
    if unit in seen.units or len(seen.units) <= MOST_UNITS:
        seen.units[unit] += count
    if fitted is not None and fitted.type is not None:
        return unit == fitted.unit
    # A version without types recorded no unit, and takes any one currency or percent sign.
    return unit == next(iter(seen.units)) and (fitted is None or _IS_SIGN(unit) is not None)


def _parser(notation: Notation) -> Callable[[str], tuple[float, CellKind]]:
    """A function that reads a bare number as a CSV cell in this notation would be read."""
    is_readable = re.compile(notation.pattern).fullmatch
    replacements = str.maketrans(notation.replacements)
    unreadable = CellKind.NOT_A_NUMBER if notation.is_given else CellKind.AMBIGUOUS

    def read(text: str) -> tuple[float, CellKind]:
        if not is_readable(text):
            return math.nan, unreadable
        kind = CellKind.ZERO_PADDED if _IS_ZERO_PADDED(text) else CellKind.PLAIN
        return float(text.translate(replacements)), kind

    return read
