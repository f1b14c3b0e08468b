"""Some rows of a CSV file, kept as text until the engine asks for numbers."""

from collections import defaultdict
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
from zscale.formats.csv.numbers import Notation, looks_plain, read_carefully, read_quickly
from zscale.formats.csv.strings import matches

_PROBED_CELLS = 512
# Identifiers such as 007 and 12E3 stay text when they are labels.
_IDENTIFIER = r"0[0-9]+|.*[a-zA-Z].*|.{100,}"


class CsvBatch(Batch):
    def __init__(
        self,
        block: Block,
        notations: Sequence[Notation],
        names: tuple[str, ...] | None,
        has_index: bool = False,
    ) -> None:
        self._cells, self.blank = block
        self._notations = notations
        self.shape = (len(self._cells) // len(notations), len(notations))
        self.names = names
        self.index_columns = frozenset([0] if has_index else [])

    def texts(self, columns: Sequence[int], rows: int | None = None) -> pa.Array:
        """The cells of these columns, row by row, in all rows or the first few."""
        height, width = self.shape
        height = height if rows is None else min(rows, height)
        if len(columns) == width and list(columns) == list(range(width)):
            return self._cells[: height * width]
        places = np.arange(height)[:, None] * width + np.asarray(columns, np.intp)
        return self._cells.take(places.ravel())

    def numbers(self, columns: Sequence[int]) -> Numbers:
        height = self.shape[0]
        values = np.empty((height, len(columns)))
        kinds = np.zeros(values.shape, np.uint8)
        if not values.size:
            return Numbers(values)
        # Like columns are read together: a call for each would be slow on a wide table, and one
        # for all would let a column of text keep the others from the quick way.
        probe = looks_plain(self.texts(columns, rows=_PROBED_CELLS // len(columns) + 1))
        groups = defaultdict(list)
        for place, is_plain in enumerate(np.all(probe.reshape(-1, len(columns)), axis=0)):
            groups[self._notations[columns[place]], is_plain].append(place)
        for (notation, is_plain), places in groups.items():
            cells = self.texts([columns[place] for place in places])
            read = (is_plain and read_quickly(cells, notation)) or read_carefully(cells, notation)
            where = slice(None) if len(groups) == 1 else places
            values[:, where], kinds[:, where] = (part.reshape(height, -1) for part in read)
        return Numbers(values, kinds if kinds.any() else None)

    def dtypes(self, columns: Sequence[int]) -> list[np.dtype[Any]]:
        return [FLOAT64] * len(columns)

    def cells(self, column: int) -> list[Any]:
        return [cell or None for cell in self.arrow(column).to_pylist()]

    def labels(self, column: int) -> tuple[NDArray[np.intp], list[Any]]:
        encoded = pc.dictionary_encode(self.arrow(column))
        trimmed = pc.utf8_trim_whitespace(encoded.dictionary)
        labels: list[Any] = [cell or None for cell in trimmed.to_pylist()]
        notation = self._notations[column]
        is_number = matches(trimmed, notation.pattern) & ~matches(trimmed, _IDENTIFIER)
        numbers = notation.standardized(trimmed.filter(is_number)).to_pylist()
        for code, number in zip(np.flatnonzero(is_number), map(Decimal, numbers), strict=True):
            labels[code] = int(number) if number == int(number) else float(number)
        return encoded.indices.to_numpy().astype(np.intp), labels

    def arrow(self, column: int) -> pa.Array:
        return self.texts([column])
