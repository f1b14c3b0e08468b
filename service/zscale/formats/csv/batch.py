"""Some rows of a CSV file, kept as text until the engine asks for numbers."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from zscale.formats.arrow.buffers import select, to_numpy
from zscale.formats.batch import Batch, Numbers
from zscale.formats.csv.dialect import NumberFormats
from zscale.formats.csv.numbers import ValuesAndKinds, read_numbers, to_plain_text
from zscale.formats.csv.rows import RowBlock
from zscale.formats.csv.string_arrays import matches, to_texts
from zscale.formats.notation import Notation
from zscale.formats.numpy.batch import FLOAT64

# Identifiers such as 007 and 12E3 stay text when they are labels.
_IDENTIFIER = r"0[0-9]+|.*[a-zA-Z].*|.{100,}"


class CsvBatch(Batch):
    """Some rows of a CSV file, with all their cells in one string array, row by row."""

    def __init__(
        self,
        block: RowBlock,
        number_formats: NumberFormats,
        names: tuple[str, ...] | None,
        has_index: bool,
    ) -> None:
        self._cells, self.blank = block
        self._number_formats = number_formats
        width = len(number_formats.notation_indices)
        self.shape = (len(self._cells) // width, width)
        self.names = names
        self.index_columns = frozenset([0] if has_index else [])

    def texts(self, columns: NDArray[np.intp]) -> pa.Array:
        """The cells of these columns, row by row."""
        height, width = self.shape
        if np.array_equal(columns, np.arange(width)):
            return self._cells
        return select(self._cells, (np.arange(height)[:, None] * width + columns).ravel())

    def numbers(self, columns: Sequence[int]) -> Numbers:
        chosen = np.fromiter(columns, np.intp, len(columns))
        shape = (self.shape[0], len(chosen))
        if 0 in shape:
            return Numbers(np.empty(shape))
        # Columns of one notation are read together: a call for each would be slow on a wide table.
        notation_indices = self._number_formats.notation_indices[chosen]
        if (notation_indices == notation_indices[0]).all():
            values, kinds = self._read(chosen)
        else:
            values, kinds = np.empty(shape), np.empty(shape, np.uint8)
            for index in set(notation_indices.tolist()):
                alike = notation_indices == index
                values[:, alike], kinds[:, alike] = self._read(chosen[alike])
        return Numbers(values, kinds if kinds.any() else None)

    def _read(self, columns: NDArray[np.intp]) -> ValuesAndKinds:
        notation = self.notation(columns[0])
        values, kinds = read_numbers(self.texts(columns), len(columns), notation)
        return values.reshape(-1, len(columns)), kinds.reshape(-1, len(columns))

    def notation(self, column: int) -> Notation:
        return self._number_formats.notations[int(self._number_formats.notation_indices[column])]

    def dtypes(self, columns: Sequence[int]) -> list[np.dtype[Any]]:
        return [FLOAT64] * len(columns)

    def cells(self, column: int) -> list[Any]:
        return [cell or None for cell in to_texts(self.arrow(column))]

    def cells_at(self, column: int, rows: NDArray[np.intp]) -> list[Any]:
        chosen = select(self._cells, rows * self.shape[1] + column)
        return [cell or None for cell in to_texts(chosen)]

    def labels(self, column: int) -> tuple[NDArray[np.intp], list[Any]]:
        encoded = pc.dictionary_encode(self.arrow(column))
        trimmed = pc.utf8_trim_whitespace(encoded.dictionary)
        labels: list[Any] = [cell or None for cell in to_texts(trimmed)]
        notation = self.notation(column)
        is_number = matches(trimmed, notation.pattern) & ~matches(trimmed, _IDENTIFIER)
        numbers = to_texts(to_plain_text(select(trimmed, is_number), notation))
        for code, number in zip(np.flatnonzero(is_number), map(Decimal, numbers), strict=True):
            labels[code] = int(number) if number == int(number) else float(number)
        return to_numpy(encoded.indices).astype(np.intp), labels

    def arrow(self, column: int) -> pa.Array:
        return self.texts(np.array([column]))
