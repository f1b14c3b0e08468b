"""Writes results as CSV that reads back with no options, in the request's dialect if it was CSV."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from zscale.errors import NotAcceptable, quoted
from zscale.io.answers import AnswerBatch
from zscale.io.array_batch import ArrayBatch
from zscale.io.arrow.batch import ArrowBatch
from zscale.io.arrow.buffers import (
    content,
    from_numpy,
    from_texts,
    lengths,
    matches,
    offsets,
    replace_characters,
    select,
    text_scalar,
    to_numpy,
)
from zscale.io.batch import Batch, Result
from zscale.io.csv.dialect import WHITESPACE
from zscale.io.csv.formulas import escape_formulas
from zscale.io.csv.read import CsvBatch, CsvSource
from zscale.io.notation import AMBIGUOUS_NUMBER
from zscale.io.source import AnswerContext

_CELLS_AT_ONCE = 2**17
_MISSING = "NaN"  # where an empty cell would be lost

_CAST_BY_ARROW = (pa.string(), pa.large_string(), pa.bool_())
_NOTHING, _QUOTE = map(text_scalar, ("", '"'))


@dataclass(frozen=True, slots=True)
class _OutputStyle:
    """The delimiter, decimal mark and header rows of an answer."""

    delimiter: str
    decimal: str
    header: list[list[str]]
    escapes_formulas: bool

    @property
    def is_spaced(self) -> bool:
        return self.delimiter in (WHITESPACE, " ")

    @property
    def separator(self) -> str:
        return " " if self.is_spaced else self.delimiter

    def escaped(self, cells: pa.Array) -> pa.Array:
        return escape_formulas(cells) if self.escapes_formulas else cells

    def needing_quotes(self, width: int) -> str:
        """The characters for which a cell must be quoted, in a table of this width."""
        if width == 1:  # no delimiter shows, so any could be taken for it
            return ",;|\t"
        return " \t" if self.is_spaced else self.delimiter


class _CellGrid:
    """The cells of some output rows. `indices` holds each cell's index among the strings added."""

    def __init__(self, height: int, width: int) -> None:
        self._parts = [from_texts([""])]
        self._count = 1
        self.indices = np.zeros((height, width), np.intp)

    def add(self, cells: pa.Array) -> NDArray[np.intp]:
        """Store these strings, and return their indices for use in `indices`."""
        self._parts.append(cells)
        self._count += len(cells)
        return np.arange(self._count - len(cells), self._count)

    def filled(self) -> NDArray[np.bool_]:
        return np.concatenate([lengths(part) > 0 for part in self._parts])[self.indices]

    def lines(self, delimiter: str) -> bytes:
        cells = select(pa.concat_arrays(self._parts), self.indices.ravel())
        starts = np.arange(0, len(cells) + 1, self.indices.shape[1], dtype=np.int32)
        rows = pc.binary_join(
            pa.ListArray.from_arrays(from_numpy(starts), cells), text_scalar(delimiter)
        )
        return content(pc.binary_join_element_wise(rows, text_scalar(""), text_scalar("\n")))


def write_csv(results: Iterable[Result], reply: AnswerContext, out: BinaryIO) -> None:
    """Write with the request's delimiter, or commas."""
    _write(results, reply, out, None)


def write_tsv(results: Iterable[Result], reply: AnswerContext, out: BinaryIO) -> None:
    """Write with tabs, whatever the request's delimiter was."""
    _write(results, reply, out, "\t")


def format_numbers(values: NDArray[Any], dtype: np.dtype[Any], decimal: str) -> pa.Array:
    """The shortest text that reads back as each value in this type. NaN becomes an empty cell."""
    missing = np.isnan(values)
    if dtype.kind in "iu":
        is_finite = np.isfinite(values)
        integers = np.rint(np.where(is_finite, values, 0)).astype(dtype)
        return _as_text(from_numpy(integers, ~is_finite))
    with np.errstate(over="ignore"):  # only padding overflows, and its own cell is written
        floats = values.astype(dtype, copy=False)
    if dtype.itemsize == 2:  # Arrow would write the digits of a wider type
        floats = floats.astype(str).astype(np.float64)
    cells = _as_text(from_numpy(floats, missing))
    cells = _append_where_matching(cells, floats == np.trunc(floats), "-?[0-9]+", ".0")
    # 1.064 could be read as a thousand, and 1.0640 cannot.
    data = np.frombuffer(b"    " + content(cells), np.uint8)
    cells = _append_where_matching(
        cells, data[offsets(cells)[1:]] == ord("."), AMBIGUOUS_NUMBER, "0"
    )
    return cells if decimal == "." else replace_characters(cells, ".", decimal)


def format_column(batch: Batch, column: int, decimal: str = ".") -> pa.Array:
    """The text of a column that has no new numbers. Restored labels get the `decimal` mark."""
    if isinstance(batch, AnswerBatch):
        if (source := batch.source_of(column)) is not None:
            return format_column(batch.sent, source)
        cells = batch.cells(column)
        if float in set(map(type, cells)):
            return format_numbers(np.array(cells, np.float64), np.dtype(np.float64), decimal)
        return format_cells(cells)
    if isinstance(batch, CsvBatch):
        return batch.arrow(column)
    if isinstance(batch, ArrowBatch):
        array = batch.arrow(column)
        if pa.types.is_floating(array.type):
            values = to_numpy(array)
            return format_numbers(values, values.dtype, ".")
        if pa.types.is_integer(array.type) or array.type in _CAST_BY_ARROW:
            return _as_text(array)
    return format_cells(batch.cells(column))


def format_cells(cells: list[Any]) -> pa.Array:
    """The text of Python values. Booleans, lists and dictionaries are written as JSON."""
    try:
        return from_texts(map(_format_cell, cells))
    except UnicodeError:
        raise NotAcceptable(
            "A cell holds bytes that are not text. Accept another format."
        ) from None


def quote(cells: pa.Array, specials: str, also_empty: bool = False) -> pa.Array:
    """Put quotes around the cells that hold a quote, a line end or one of these characters."""
    data = content(cells)
    present = [mark for mark in '"\r\n' + specials if mark.encode() in data]
    needs = (lengths(cells) == 0) & also_empty
    if present:
        marks = "".join(f"\\x{ord(mark):02x}" if mark.isascii() else mark for mark in present)
        needs |= matches(cells, f"(?s:.*[{marks}].*)")
    if not needs.any():
        return cells
    inner = pc.replace_substring(select(cells, needs), '"', '""')
    enclosed = pc.binary_join_element_wise(_QUOTE, inner, _QUOTE, _NOTHING)
    return pc.replace_with_mask(cells, from_numpy(needs), enclosed)


def _write(
    results: Iterable[Result], reply: AnswerContext, out: BinaryIO, delimiter: str | None
) -> None:
    style, names = None, None
    for result in results:
        result = _as_table(result)
        if style is None or names is None:
            style, names = _choose_style(result, reply, delimiter), result.names
            out.write(_header(style))
        order = _column_order(result, names)
        for lines in _lines(result, order, style):
            out.write(lines)


def _as_table(result: Result) -> Result:
    """The result in the shape that its data was sent in, with a flat list as one column."""
    batch = result.batch
    if not isinstance(batch, ArrayBatch):
        return result
    sent = batch.restored(batch.array)
    if sent.ndim > 2:
        raise NotAcceptable(f"CSV cannot hold data of rank {sent.ndim}. Accept JSON or npy.")
    if batch.array.ndim == 2:
        return result
    values = np.zeros(batch.shape)
    padding = np.ones(batch.shape, bool)  # so that other cells pass through
    values[..., list(result.columns)] = result.values
    padding[..., list(result.columns)] = False if result.padding is None else result.padding
    width = sent.shape[-1] if sent.ndim == 2 else 1
    cells, values, padding = (
        batch.restored(array).reshape(-1, width) for array in (batch.exact(), values, padding)
    )
    columns = range(width)
    dtypes = [np.result_type(*set(result.dtypes))] * len(columns)
    return Result(ArrayBatch(cells), list(map(str, columns)), columns, values, dtypes, padding)


def _choose_style(result: Result, reply: AnswerContext, delimiter: str | None) -> _OutputStyle:
    """The style of the request if that was CSV, and else commas and decimal points."""
    names = list(result.names)
    header = [] if result.batch.names is None else [names]
    style = _OutputStyle(delimiter or ",", ".", header, reply.escape_formulas is not False)
    if not isinstance(reply.source, CsvSource) or (dialect := reply.source.dialect) is None:
        return style
    header, added = dialect.layout.header, names[dialect.layout.width :]
    if header and isinstance(batch := result.batch, AnswerBatch):
        cells_of = dict(zip(batch.sent.names or (), zip(*header, strict=True), strict=True))
        by_column = [cells_of.get(name, (name, *[""] * (len(header) - 1))) for name in names]
        style = replace(style, header=list(map(list, zip(*by_column, strict=True))))
    elif header and names[: dialect.layout.width] == list(result.batch.names or ()):
        padded = [row + [""] * len(added) for row in header[1:]]
        style = replace(style, header=[header[0] + added, *padded])
    return replace(
        style,
        delimiter=delimiter or dialect.delimiter,
        decimal=dialect.number_formats.decimal or ".",
    )


def _header(style: _OutputStyle) -> bytes:
    """The encoded header lines of the answer."""
    if not style.header:
        return b""
    width = len(style.header[0])
    cells = style.escaped(format_cells([cell for row in style.header for cell in row]))
    # Unquoted, `#` could start a comment, and other delimiters could seem to be the file's.
    cells = quote(cells, style.needing_quotes(width) + "#,;|\t", style.is_spaced or width == 1)
    grid = _CellGrid(len(style.header), width)
    grid.indices[:] = grid.add(cells).reshape(-1, width)
    return grid.lines(style.separator)


def _column_order(result: Result, names: Sequence[str]) -> NDArray[np.intp]:
    """For each column of this result, its position in the header. Last comes the header's width."""
    if result.names is names or result.names == names:
        return np.arange(len(names) + 1)
    columns = {name: column for column, name in enumerate(names)}
    for name in result.names:
        if name not in columns:
            raise NotAcceptable(
                f"Column {quoted(name)} first appears after the header was written. "
                "Give it in the first record, or accept NDJSON."
            )
    return np.array([*(columns[name] for name in result.names), len(names)])


def _lines(result: Result, order: NDArray[np.intp], style: _OutputStyle) -> Iterator[bytes]:
    """The text of a result's rows, a bounded number of cells at a time."""
    height, width = result.batch.shape[0], int(order[-1])
    if not height or not width:
        return
    replaced = np.fromiter(result.columns, np.intp, len(result.columns))
    has_padding = np.zeros(len(replaced), bool) if result.padding is None else result.padding.any(0)
    passes = np.ones(len(result.names), bool)
    passes[replaced[~has_padding]] = False
    kept = np.flatnonzero(passes[: result.batch.shape[1]])
    texts = _passthrough_texts(result.batch, kept, style.decimal)
    needing_quotes = style.needing_quotes(width) + ("" if style.header else "#")
    step = max(_CELLS_AT_ONCE // width, 1)
    for start in range(0, height, step):
        rows = slice(start, min(start + step, height))
        grid = _CellGrid(rows.stop - start, width)
        cells = style.escaped(texts[start * len(kept) : rows.stop * len(kept)])
        originals = grid.add(quote(cells, needing_quotes, style.is_spaced or width == 1))
        grid.indices[:, order[kept]] = originals.reshape(rows.stop - start, len(kept))
        _add_numbers(grid, result, rows, order[replaced], style)
        _mark_missing(grid, result.batch, rows, order[replaced], style)
        yield grid.lines(style.separator)


def _passthrough_texts(batch: Batch, columns: NDArray[np.intp], decimal: str) -> pa.Array:
    """The cells of these columns, row by row."""
    if not len(columns):
        return from_texts([])
    if isinstance(batch, CsvBatch):
        return batch.texts(columns)
    if isinstance(batch, ArrayBatch) and (exact := batch.exact()).dtype.kind == "f":
        return format_numbers(exact[:, columns].ravel(), batch.dtypes([0])[0], ".")
    by_column = pa.concat_arrays([format_column(batch, c, decimal) for c in columns.tolist()])
    return select(by_column, np.arange(len(by_column)).reshape(len(columns), -1).T.ravel())


def _add_numbers(
    grid: _CellGrid, result: Result, rows: slice, columns: NDArray[np.intp], style: _OutputStyle
) -> None:
    """Put the new values of these rows into the grid. Padding keeps its original cell."""
    dtypes = set(result.dtypes)
    for dtype in dtypes:
        selection = (
            slice(None)
            if len(dtypes) == 1
            else [column_dtype == dtype for column_dtype in result.dtypes]
        )
        values = result.values[rows][:, selection]
        padding = None if result.padding is None else result.padding[rows][:, selection]
        if padding is not None:
            values = np.where(padding, np.nan, values)
        cells = format_numbers(values.ravel(), dtype, style.decimal)
        if style.decimal in style.needing_quotes(grid.indices.shape[1]):
            cells = quote(cells, style.decimal)
        indices = grid.add(cells).reshape(values.shape)
        if padding is not None:
            indices = np.where(padding, grid.indices[:, columns[selection]], indices)
        grid.indices[:, columns[selection]] = indices


def _mark_missing(
    grid: _CellGrid, batch: Batch, rows: slice, columns: NDArray[np.intp], style: _OutputStyle
) -> None:
    """Write `NaN` for missing values where an empty cell would lose a row or column on reading."""
    filled = grid.filled()
    if filled.all():
        return
    lost = np.zeros(filled.shape, bool)
    lost[:, columns] = True
    if style.header and not style.is_spaced and style.header[0][-1].strip():
        lost &= ~filled.any(axis=1, keepdims=True)
    if batch.blank is not None:
        lost[batch.blank[rows]] = False
    grid.indices[lost & ~filled] = grid.add(from_texts([_MISSING]))[0]


def _as_text(array: pa.Array) -> pa.Array:
    cells = array.cast(pa.string())
    return cells.fill_null(_NOTHING) if cells.null_count else cells


def _append_where_matching(
    cells: pa.Array, candidates: NDArray[np.bool_], pattern: str, end: str
) -> pa.Array:
    """Append `end` to the cells that are among the `candidates` and match the pattern."""
    if candidates.any():
        candidates[candidates] = matches(select(cells, candidates), pattern)
    if not candidates.any():
        return cells
    longer = pc.binary_join_element_wise(select(cells, candidates), text_scalar(end), _NOTHING)
    return pc.replace_with_mask(cells, from_numpy(candidates), longer)


def _format_cell(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    if cell is None or (isinstance(cell, float) and cell != cell):
        return ""
    if isinstance(cell, bool | list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return cell.decode() if isinstance(cell, bytes) else str(cell)
