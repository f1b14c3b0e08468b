"""NDJSON: one record or row on each line, read and written a batch at a time."""

from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

from zscale.errors import InvalidData
from zscale.io.batch import Batch, Result
from zscale.io.json.document import refuse_infinity
from zscale.io.json.text import dumps, load_lines, utf8_chunks
from zscale.io.python import list_rows, read_list
from zscale.io.source import AnswerContext, ReadHints, Source, text_encoding
from zscale.limits import Limits


class NdjsonSource(Source):
    """An NDJSON file, read about a MiB of lines at a time. All its rows must have one shape."""

    def __init__(self, file: BinaryIO, limits: Limits) -> None:
        self._file, self._limits = file, limits

    def batches(self, hints: ReadHints) -> Iterator[Batch]:
        row, first = 1, None
        for values in self._values(text_encoding(hints.dialect.get("encoding"))):
            batch = read_list(values, self._limits, row)
            first = first or _describe_rows(batch)
            if _describe_rows(batch) != first:
                raise InvalidData(
                    f"The data is ragged: row {row:,} is {_describe_rows(batch)}, but row 1 is "
                    f"{first}. Give all rows one shape, with null for what is missing."
                )
            yield batch
            row += len(values)
        if first is None:
            yield read_list([], self._limits)

    def _values(self, encoding: str | None) -> Iterator[list[Any]]:
        line = 1
        for text in self._whole_lines(encoding):
            if values := load_lines(text, line):
                yield values
            line += text.count(b"\n") or text.count(b"\r")

    def _whole_lines(self, encoding: str | None) -> Iterator[bytes]:
        """The file in chunks that each end at the end of a line."""
        unfinished = bytearray()
        for chunk in utf8_chunks(self._file, encoding):
            end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
            if end:
                yield bytes(unfinished) + chunk[:end]
                unfinished.clear()
            unfinished += chunk[end:]
            self._limits.check("max_whole_bytes", len(unfinished), "A line's size in bytes")
        yield bytes(unfinished)


def _describe_rows(batch: Batch) -> str:
    if batch.names is not None:
        return "a record"
    shape = " x ".join(map(str, batch.shape[1:]))
    return f"a list of {shape}" if shape else "a single value"


def open_source(file: BinaryIO, limits: Limits) -> Source:
    return NdjsonSource(file, limits)


def write(results: Iterable[Result], reply: AnswerContext, out: BinaryIO) -> None:
    """Write each row or record on a line of its own."""
    rows_done = 0
    for result in results:
        rows = list_rows(result, for_json=True)
        lines = map(dumps, rows if isinstance(rows, list) else rows.tolist())
        text = b"\n".join([*lines, b""])
        refuse_infinity(result, text, rows_done + 1)
        out.write(text)
        rows_done += len(rows)
