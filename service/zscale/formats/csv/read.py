"""A CSV file as a source of batches."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from zscale.formats.arrow.buffers import from_texts
from zscale.formats.csv.batch import CsvBatch
from zscale.formats.csv.column_names import column_names
from zscale.formats.csv.dialect import Dialect
from zscale.formats.csv.rows import RowBlock, RowReader
from zscale.formats.csv.sniff import sniff_dialect
from zscale.formats.csv.tokenize import read_records
from zscale.formats.source import ReadHints, Source
from zscale.limits import Limits


class CsvSource(Source):
    """A CSV file. Its dialect is detected when the batches are first read, with their hints."""

    def __init__(self, file: BinaryIO, limits: Limits) -> None:
        self._file, self._limits = file, limits
        self._hints: ReadHints | None = None
        self._footer_lines = 0
        self.dialect: Dialect | None = None  # known once the first batch has been read

    def batches(self, hints: ReadHints) -> Iterator[CsvBatch]:
        if self.dialect is None or hints != self._hints:
            self.dialect, self._hints = sniff_dialect(self._file, hints, self._limits), hints
        dialect, layout = self.dialect, self.dialect.layout
        names = column_names(layout.header, layout.width) if layout.header else None
        reader = RowReader(layout, dialect.delimiter, may_have_footer=dialect.skip_footer is None)
        blocks = reader.blocks(read_records(dialect.data_lines, dialect.delimiter, self._limits))
        block: RowBlock | None = next(blocks, RowBlock(from_texts([]), None))
        while block is not None:
            yield CsvBatch(block, dialect.number_formats, names, layout.has_index)
            block = next(blocks, None)
        self._footer_lines = dialect.skip_footer or reader.footer_lines
        self.notices = [*dialect.notices, *filter(None, [reader.notice])]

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
        }


def open_source(file: BinaryIO, limits: Limits) -> Source:
    """Open a CSV file. Nothing is read yet, because detection needs the call's options."""
    return CsvSource(file, limits)
