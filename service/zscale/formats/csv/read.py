"""A CSV file as a source of batches."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

from zscale.errors import Notice, Unreadable
from zscale.formats.arrow.buffers import from_texts
from zscale.formats.csv.batch import CsvBatch
from zscale.formats.csv.column_names import column_names
from zscale.formats.csv.dialect import Dialect
from zscale.formats.csv.formulas import Unescaper
from zscale.formats.csv.guessed_encoding import advice_from_fit, guess_caveat, guess_notice
from zscale.formats.csv.rows import RowBlock, RowReader
from zscale.formats.csv.sniff import sniff_dialect
from zscale.formats.csv.tokenize import read_records
from zscale.formats.source import ReadHints, Source
from zscale.limits import Limits


class CsvSource(Source):
    """A CSV file. Its dialect is detected when the batches are first read, with their hints."""

    reads_escapes = True

    def __init__(self, file: BinaryIO, limits: Limits) -> None:
        self._file, self._limits = file, limits
        self._hints: ReadHints | None = None
        self._footer_lines = 0
        self._unescaper = Unescaper(ReadHints())
        self._guess: Notice | None = None
        self.dialect: Dialect | None = None  # known once the first batch has been read

    def batches(self, hints: ReadHints) -> Iterator[CsvBatch]:
        if self.dialect is None or hints != self._hints:
            self._sniff(hints)
        assert self.dialect is not None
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
        self.notices = [*filter(None, [self._guess, *dialect.notices, reader.notice])]

    def _sniff(self, hints: ReadHints) -> None:
        is_guessing = not hints.dialect.get("encoding")
        fitted = (hints.fitted_source or {}).get("encoding")
        told = replace(hints, declares_header=self.declares_header)
        self._unescaper = Unescaper(hints)
        try:
            self.dialect = sniff_dialect(self._file, told, self._unescaper, self._limits)
        except Unreadable:  # no guess could be made, or it was wrong
            self.caveat = advice_from_fit(fitted) if is_guessing else None
            raise
        self._hints = hints
        table = replace(self.dialect.data_lines, start=self.dialect.layout.start)
        self._guess = guess_notice(table.encoding, fitted) if is_guessing else None
        self.caveat = self._guess and guess_caveat(table, fitted)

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
