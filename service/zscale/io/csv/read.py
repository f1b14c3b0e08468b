"""A CSV file as a source of batches, whose cells stay text until they are read as numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from zscale.io.array_batch import FLOAT64
from zscale.io.arrow.buffers import from_texts, matches, select, to_numpy, to_texts
from zscale.io.batch import Batch, Numbers
from zscale.io.csv.dialect import Dialect, NumberFormats
from zscale.io.csv.formulas import Unescaper
from zscale.io.csv.numbers import ValuesAndKinds, read_numbers, to_plain_text
from zscale.io.csv.rows import RowBlock, RowReader
from zscale.io.csv.sniff import sniff_dialect
from zscale.io.csv.sniff.header import column_names
from zscale.io.csv.tokenize import read_records
from zscale.io.notation import Notation
from zscale.io.source import ReadHints, Source
from zscale.limits import Limits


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
        """Each label is trimmed text. A number keeps its digits, so `1,10` becomes `1.10`."""
        encoded = pc.dictionary_encode(self.arrow(column))
        trimmed = pc.utf8_trim_whitespace(encoded.dictionary)
        labels: list[Any] = [cell or None for cell in to_texts(trimmed)]
        notation = self.notation(column)
        is_number = matches(trimmed, notation.pattern)
        numbers = to_texts(to_plain_text(select(trimmed, is_number), notation))
        for code, number in zip(np.flatnonzero(is_number), numbers, strict=True):
            labels[code] = number
        return to_numpy(encoded.indices).astype(np.intp), labels

    def arrow(self, column: int) -> pa.Array:
        return self.texts(np.array([column]))


class CsvSource(Source):
    """A CSV file. Its dialect is detected when the batches are first read, with their hints."""

    reads_escapes = True

    def __init__(self, file: BinaryIO, limits: Limits) -> None:
        self._file, self._limits = file, limits
        self._hints: ReadHints | None = None
        self._footer_lines = 0
        self._unescaper = Unescaper(ReadHints())
        self.dialect: Dialect | None = None  # known once the first batch has been read

    def batches(self, hints: ReadHints) -> Iterator[CsvBatch]:
        if self.dialect is None or hints != self._hints:
            self.dialect, self._hints = self._sniff(hints), hints
        dialect, layout = self.dialect, self.dialect.layout
        names = column_names(layout.header, layout.width) if layout.header else None
        reader = RowReader(layout, dialect.delimiter, may_have_footer=dialect.skip_footer is None)
        chunks = read_records(dialect.data_lines, dialect.delimiter, self._limits)
        blocks = reader.blocks(self._unescaper.unescape(chunks))
        block: RowBlock | None = next(blocks, RowBlock(from_texts([]), None))
        while block is not None:
            yield CsvBatch(block, dialect.number_formats, names, layout.has_index)
            block = next(blocks, None)
        self._footer_lines = dialect.skip_footer or reader.footer_lines
        self.notices = dialect.notices

    def _sniff(self, hints: ReadHints) -> Dialect:
        self._unescaper = Unescaper(hints)
        hints = replace(hints, declares_header=self.declares_header)
        return sniff_dialect(self._file, hints, self._unescaper, self._limits)

    def describe(self) -> dict[str, Any] | None:
        if self.dialect is None:
            return None
        return {
            "format": "csv",
            "delimiter": self.dialect.delimiter,
            "decimal": self.dialect.number_formats.decimal,
            "thousands": self.dialect.number_formats.thousands,
            "encoding": self.dialect.data_lines.encoding,
            "header": len(self.dialect.layout.header),
            "skip_rows": self.dialect.layout.start,
            "skip_footer": self._footer_lines,
            **({"escape_formulas": True} if self._unescaper.found_escapes else {}),
        }


def open_source(file: BinaryIO, limits: Limits) -> Source:
    """Open a CSV file. Nothing is read yet, because detection needs the call's options."""
    return CsvSource(file, limits)
