"""The options `formatted_numbers` and `strip`: cells of text that are read again, as numbers."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from zscale.io.batch import Batch, CellKind, Numbers
from zscale.io.notation import (
    COMMA,
    PERCENT,
    POINT,
    BareNumber,
    Notation,
    NumberStyle,
    given_decimal,
    notation_with,
)
from zscale.options import MethodOptions
from zscale.options.reading import CsvOptions

_IS_READABLE = {each.decimal: re.compile(each.pattern).fullmatch for each in (POINT, COMMA)}
_IS_ZERO_PADDED = re.compile("0[0-9]+(?:e[0-9])?").fullmatch


def number_style(options: MethodOptions) -> NumberStyle:
    return NumberStyle(options.formatted_numbers, options.strip)


def units_conflict(units: Collection[str]) -> bool:
    """Whether one column cannot hold all these. The unit of a bare number is the empty text."""
    return len(units) > (2 if "" in units and PERCENT not in units else 1)


class FormattedCellReader:
    """Reads the batches of one call, and remembers each feature's units and decimal marks."""

    def __init__(self, style: NumberStyle, options: CsvOptions, fitted_decimal: str | None) -> None:
        self.style, self._fitted_decimal = style, fitted_decimal
        self._decimal = given_decimal(options.decimal, options.thousands)
        self._thousands = options.thousands
        self.units: dict[str, set[str]] = defaultdict(set)
        self._proven_marks: dict[str, set[str]] = defaultdict(set)

    def read(
        self,
        numbers: Numbers,
        batch: Batch,
        columns: Sequence[int],
        features: Sequence[str],
        valid_mask: NDArray[np.bool_] | None,
    ) -> Numbers:
        """`numbers`, which came from these columns, with the cells in this style read too."""
        shape, width = numbers.values.shape, len(columns)
        if not numbers.values.size:
            return numbers
        values = numbers.values.astype(np.float64).reshape(-1, width)
        kinds = np.zeros(shape, np.uint8) if numbers.kinds is None else numbers.kinds.copy()
        kinds = kinds.reshape(-1, width)
        is_valid = np.broadcast_to(True if valid_mask is None else valid_mask, shape).reshape(
            -1, width
        )
        for index, (column, feature) in enumerate(zip(columns, features, strict=True)):
            own = values[:, index], kinds[:, index], is_valid[:, index]
            units = self._read_column(batch, column, feature, *own)
            self._mark_other_units(feature, units, *own)
        if not kinds.any() and numbers.kinds is None:
            return numbers
        return Numbers(values.reshape(shape), kinds.reshape(shape))

    def _read_column(
        self,
        batch: Batch,
        column: int,
        feature: str,
        values: NDArray[np.float64],
        kinds: NDArray[np.uint8],
        valid_mask: NDArray[np.bool_],
    ) -> dict[str, list[int]]:
        """Overwrite a column's values and kinds. Returns the rows that have each unit."""
        is_text = kinds == CellKind.NOT_A_NUMBER
        notation = batch.notation(column)
        if is_text.any() or self._decimal or "," in self._proven_marks[feature]:
            is_text |= kinds == CellKind.NUMERIC_STRING  # "1.200" follows the column's marks
        rows = np.flatnonzero(is_text & valid_mask)
        cells = [cell if isinstance(cell, str) else "" for cell in batch.cells_at(column, rows)]
        found = {cell: bare for cell in set(cells) if (bare := self.style.bare(cell))}
        if not found:
            return {}
        read = _parser(notation or self._notation(feature, found.values()))
        parsed = {cell: read(bare.text) for cell, bare in found.items()}
        units = defaultdict(list)
        for row, cell in zip(rows.tolist(), cells, strict=True):
            if (bare := found.get(cell)) is None:
                continue
            value, kind = parsed[cell]
            if bare.text != cell.strip():
                units[bare.unit].append(row)
            elif kinds[row] == CellKind.NUMERIC_STRING:
                kind = kind if math.isnan(value) else CellKind.NUMERIC_STRING
            elif not self.style.formatted:  # thousands marks are formatting too
                continue
            values[row], kinds[row] = value, kind
        return units

    def _notation(self, feature: str, numbers: Iterable[BareNumber]) -> Notation:
        """The marks of a format that has none: the options', the column's own, or the fit's."""
        if self._decimal:
            return notation_with(self._decimal, self._thousands, is_given=True)
        proven = self._proven_marks[feature]
        for number in numbers:
            marks = [mark for mark in ".," if _IS_READABLE[mark](number.text)]
            if len(marks) == 1:
                proven.update(marks)
        decimal = None if len(proven) > 1 else next(iter(proven), self._fitted_decimal)
        return notation_with(decimal, self._thousands)

    def _mark_other_units(
        self,
        feature: str,
        units: dict[str, list[int]],
        values: NDArray[np.float64],
        kinds: NDArray[np.uint8],
        valid_mask: NDArray[np.bool_],
    ) -> None:
        """Mark the cells whose unit does not go with that of an earlier cell."""
        rows_of = {unit: np.array(rows) for unit, rows in units.items() if unit}
        is_bare = ~np.isnan(values) & valid_mask
        for rows in rows_of.values():
            is_bare[rows] = False
        if is_bare.any():
            rows_of[""] = np.flatnonzero(is_bare)
        seen = self.units[feature]
        for unit, rows in sorted(rows_of.items(), key=lambda entry: entry[1][0]):
            if units_conflict(seen | {unit}):
                values[rows], kinds[rows] = np.nan, CellKind.OTHER_UNIT
            else:
                seen.add(unit)


def _parser(notation: Notation) -> Callable[[str], tuple[float, CellKind]]:
    """A function that reads a bare number as a CSV cell in this notation would be read."""
    is_readable, table = (
        re.compile(notation.pattern).fullmatch,
        str.maketrans(notation.replacements),
    )
    unreadable = CellKind.NOT_A_NUMBER if notation.is_given else CellKind.AMBIGUOUS

    def read(text: str) -> tuple[float, CellKind]:
        if not is_readable(text):
            return math.nan, unreadable
        kind = CellKind.ZERO_PADDED if _IS_ZERO_PADDED(text) else CellKind.PLAIN
        return float(text.translate(table)), kind

    return read
