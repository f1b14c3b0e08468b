"""Some rows of a CSV file, kept as text until the engine asks for numbers."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from zscale.formats.arrays import FLOAT64
from zscale.formats.batch import Batch, Numbers
from zscale.formats.csv.body import Block
from zscale.formats.csv.marks import Marks
from zscale.formats.csv.numbers import looks_plain, read_carefully, read_quickly
from zscale.formats.csv.strings import matches

_PROBED_CELLS = 512
# Identifiers such as 007 and 12E3 stay text when they are labels.
_IDENTIFIER = r"0[0-9]+|.*[a-zA-Z].*|.{100,}"


class CsvBatch(Batch):
    def __init__(
        self, block: Block, marks: Marks, names: tuple[str, ...] | None, has_index: bool
    ) -> None:
        self._cells, self.blank = block
        self._marks = marks
        width = len(marks.choices)
        self.shape = (len(self._cells) // width, width)
        self.names = names
        self.index_columns = frozenset([0] if has_index else [])

    def texts(self, columns: NDArray[np.intp], rows: slice = slice(None)) -> pa.Array:
        """The cells of these columns, row by row."""
        height, width = self.shape
        start, stop, _ = rows.indices(height)
        if np.array_equal(columns, np.arange(width)):
            return self._cells[start * width : stop * width]
        return self._cells.take((np.arange(start, stop)[:, None] * width + columns).ravel())

    def numbers(self, columns: Sequence[int]) -> Numbers:
        chosen = np.fromiter(columns, np.intp, len(columns))
        values = np.empty((self.shape[0], len(chosen)))
        kinds = np.zeros(values.shape, np.uint8)
        if not values.size:
            return Numbers(values)
        # Like columns are read together: a call for each would be slow on a wide table, and one
        # for all would let a column of text keep the others from the quick way.
        probe = looks_plain(self.texts(chosen, slice(_PROBED_CELLS // len(chosen) + 1)))
        groups = 2 * self._marks.choices[chosen] + probe.reshape(-1, len(chosen)).all(axis=0)
        for group in np.flatnonzero(np.bincount(groups)).tolist():
            choice, is_plain = divmod(group, 2)
            members = groups == group
            places = slice(None) if members.all() else np.flatnonzero(members)
            cells, notation = self.texts(chosen[places]), self._marks.notations[choice]
            read = read_quickly(cells, notation) if is_plain else None
            read = read or read_carefully(cells, notation)
            values[:, places], kinds[:, places] = (part.reshape(len(values), -1) for part in read)
        return Numbers(values, kinds if kinds.any() else None)

    def dtypes(self, columns: Sequence[int]) -> list[np.dtype[Any]]:
        return [FLOAT64] * len(columns)

    def cells(self, column: int) -> list[Any]:
        return [cell or None for cell in self.arrow(column).to_pylist()]

    def labels(self, column: int) -> tuple[NDArray[np.intp], list[Any]]:
        encoded = pc.dictionary_encode(self.arrow(column))
        trimmed = pc.utf8_trim_whitespace(encoded.dictionary)
        labels: list[Any] = [cell or None for cell in trimmed.to_pylist()]
        notation = self._marks.notations[self._marks.choices[column]]
        is_number = matches(trimmed, notation.pattern) & ~matches(trimmed, _IDENTIFIER)
        numbers = notation.standardized(trimmed.filter(is_number)).to_pylist()
        for code, number in zip(np.flatnonzero(is_number), map(Decimal, numbers), strict=True):
            labels[code] = int(number) if number == int(number) else float(number)
        return encoded.indices.to_numpy().astype(np.intp), labels

    def arrow(self, column: int) -> pa.Array:
        return self.texts(np.array([column]))
