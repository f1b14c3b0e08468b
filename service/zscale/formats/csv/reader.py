"""A CSV file as a source of batches."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

from zscale.errors import Notice
from zscale.formats.arrow.buffers import from_texts
from zscale.formats.csv.batch import CsvBatch
from zscale.formats.csv.body import Block, Body
from zscale.formats.csv.delimiter import Choice, declared_delimiter, detect_delimiter
from zscale.formats.csv.encoding import detect_encoding
from zscale.formats.csv.layout import Layout, detect_layout
from zscale.formats.csv.marks import Marks, detect_marks, may_have_marks
from zscale.formats.csv.names import column_names
from zscale.formats.csv.outline import outline
from zscale.formats.csv.overrides import parse_overrides
from zscale.formats.csv.records import read_records
from zscale.formats.csv.text import Text
from zscale.formats.source import ReadHints, Source
from zscale.limits import Limits


@dataclass(frozen=True, slots=True)
class Dialect:
    """All that it takes to read a file's rows."""

    body: Text
    delimiter: str
    layout: Layout
    marks: Marks
    skip_footer: int | None  # None if a footer is to be recognised
    notices: list[Notice]


class CsvSource(Source):
    def __init__(self, file: BinaryIO, limits: Limits) -> None:
        self._file, self._limits = file, limits
        self._hints: ReadHints | None = None
        self._footer_lines = 0
        self.dialect: Dialect | None = None  # known once the first batch has been read

    def batches(self, hints: ReadHints) -> Iterator[CsvBatch]:
        if self.dialect is None or hints != self._hints:
            self.dialect, self._hints = _detect(self._file, hints, self._limits), hints
        dialect, layout = self.dialect, self.dialect.layout
        names = column_names(layout.header, layout.width) if layout.header else None
        body = Body(layout, dialect.delimiter, may_have_footer=dialect.skip_footer is None)
        blocks = body.blocks(read_records(dialect.body, dialect.delimiter, self._limits))
        block: Block | None = next(blocks, Block(from_texts([]), None))
        while block is not None:
            yield CsvBatch(block, dialect.marks, names, layout.has_index)
            block = next(blocks, None)
        self._footer_lines = dialect.skip_footer or body.footer_lines
        self.notices = [*dialect.notices, *filter(None, [body.notice])]

    def describe(self) -> dict[str, Any] | None:
        if self.dialect is None:
            return None
        return {
            "format": "csv",
            "delimiter": self.dialect.delimiter,
            "decimal": self.dialect.marks.decimal,
            "thousands": self.dialect.marks.thousands,
            "encoding": self.dialect.body.encoding,
            "header": len(self.dialect.layout.header),
            "skip_rows": self.dialect.layout.start,
            "skip_footer": self._footer_lines,
        }


def open_source(file: BinaryIO, limits: Limits) -> Source:
    """Nothing is read before the batches are asked for, because the call's options come first."""
    return CsvSource(file, limits)


def _detect(file: BinaryIO, hints: ReadHints, limits: Limits) -> Dialect:
    overrides, fitted = parse_overrides(hints.dialect), hints.fitted_source or {}
    text = Text(file, overrides.encoding or detect_encoding(file))
    head = text.head()
    declared = declared_delimiter(head)
    if start := max(overrides.skip_rows or 0, 1 if declared else 0):
        text = replace(text, start=start)
    if overrides.skip_footer:
        text = replace(text, stop=max(text.count_lines() - overrides.skip_footer, 0))
    if given := overrides.delimiter or declared:
        choice = Choice(given)
    else:
        choice = detect_delimiter(text.head() if start or text.stop else head, overrides, hints)
    delimiter = choice.delimiter

    rows = outline(read_records(text, delimiter, limits), hints.missing_texts)
    layout = detect_layout(rows, start, delimiter, overrides, hints)
    limits.check("max_features", layout.width, "The number of columns")
    text = replace(text, start=layout.body)
    if layout.width == 1 and text.stop is None:  # blank lines are values, but not those at the end
        text = replace(text, stop=text.count_lines())

    body = Body(layout, delimiter, may_have_footer=overrides.skip_footer is None)
    chunks = read_records(text, delimiter, limits) if may_have_marks(text, delimiter) else ()
    cells = (block.cells for block in body.blocks(chunks))
    marks = detect_marks(cells, layout.width, delimiter, overrides, fitted, hints.missing_texts)
    notices = [notice for notice in (choice.notice, layout.notice) if notice]
    return Dialect(text, delimiter, layout, marks, overrides.skip_footer, notices)
