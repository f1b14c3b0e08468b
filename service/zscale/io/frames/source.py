"""A data frame as a `Source`, and the buffers from which the answer's frame is built."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from zscale.errors import InvalidData
from zscale.io.answers import AnswerBatch
from zscale.io.arrow.batch import (
    ArrowBatch,
    ArrowFields,
    ColumnBatch,
    arrow_column_type,
    batch_rows,
    index_columns,
    number_type,
)
from zscale.io.arrow.buffers import from_numpy
from zscale.io.arrow.results import answer_schema, new_field, updated_metadata
from zscale.io.batch import Batch, ColumnType, Numbers, Result, unique_names
from zscale.io.json.text import portable
from zscale.io.results import cast_checked
from zscale.io.source import ReadHints, Source
from zscale.stats.moments import BLOCK_ROWS

Column: TypeAlias = pa.Array | pa.ChunkedArray
_MakeArray = Callable[[int, np.dtype[Any]], NDArray[Any]]

# pandas and Polars copy this many in less time than they take to hand out each column.
FEW_VALUES = 2**16
_ZERO_COPY_BATCH_FACTOR = 16  # batches that are read without a copy need not fit the cache
_TABLE_BATCH_FACTOR = 4  # less for an Arrow table, whose vectors make its batches large already

# A column that passes through keeps its field's metadata, and a rewritten one gets a new field.
_AS_SENT = b"zscale:as_sent"

_UNION_MEMBER_TYPES = {
    str: pa.large_string(),
    float: pa.float64(),
    int: pa.int64(),
    bool: pa.bool_(),
}


class ColumnBlock:
    """New columns of one type. `values` has a row for each."""

    def __init__(self, positions: list[int], values: NDArray[Any]) -> None:
        self.positions, self.values = positions, values  # the positions are those in the frame
        self._missing = None if values.dtype.kind == "f" else np.empty(values.shape, np.bool_)
        self.is_complete = True  # known to have no missing value

    def missing(self, index: int) -> NDArray[np.bool_]:
        """Where one column has no value."""
        flags: NDArray[np.bool_] = (
            np.isnan(self.values[index]) if self._missing is None else self._missing[index]
        )
        return flags

    def arrow(self, index: int) -> pa.Array:
        """One column, with nulls where it has no value."""
        return from_numpy(self.values[index], None if self.is_complete else self.missing(index))

    def write(self, result: Result, rows: slice) -> None:
        """Copy in one batch's results, unless they were written here in the first place."""
        self.is_complete &= result.is_complete
        if result.is_in_output_buffer:
            return
        is_exact = result.values.dtype == self.values.dtype or result.padding is None
        if self._missing is None and is_exact and self.positions == list(result.columns):
            self.values[:, rows] = result.values.T
            return
        indices = {column: index for index, column in enumerate(result.columns)}
        for index, column in enumerate(self.positions):
            values = result.values[:, indices[column]]
            if self._missing is not None:
                self._missing[index, rows] = missing = np.isnan(values)
                values = np.where(missing, 0, values)
            self.values[index, rows] = cast_checked(values, self.values.dtype, result, column)

    def part(self, start: int, positions: list[int]) -> "ColumnBlock":
        """Some neighbouring columns, without a copy, at these positions."""
        part, columns = copy(self), slice(start, start + len(positions))
        part.positions, part.values = positions, self.values[columns]
        part._missing = None if self._missing is None else self._missing[columns]
        return part

    def keep(self, positions: set[int]) -> None:
        """Drop all other columns."""
        kept = [position in positions for position in self.positions]
        self.positions = [position for position in self.positions if position in positions]
        self.values = self.values[kept]
        self._missing = None if self._missing is None else self._missing[kept]


class NewColumns(NamedTuple):
    """The columns that an answer changed or added."""

    names: Sequence[str]  # of all the answer's columns
    blocks: list[ColumnBlock]

    @classmethod
    def of(cls, results: Iterable[Result], n_rows: int) -> "NewColumns":
        """Collect the results for a frame's batches, of which there is at least one."""
        start, first = 0, None
        for result in results:
            if first is None:
                first, new = result.columns, cls(result.names, _blocks_for(result, n_rows))
            rows = slice(start, start := start + len(result.values))
            for block in new.blocks:
                # A feature with no statistics passes through whole, if any batch has text in it.
                if result.columns != first and not {*result.columns} >= {*block.positions}:
                    block.keep(set(result.columns))
                block.write(result, rows)
        return new

    def for_columns(self, frame_names: Sequence[str], n_read: int) -> "NewColumns":
        """Drop the index levels that were read after `frame_names`, `n_read` columns in all."""
        extra = n_read - len(frame_names)
        for block in self.blocks if extra else ():
            block.positions = [at if at < n_read else at - extra for at in block.positions]
        return NewColumns([*frame_names, *self.names[n_read:]], self.blocks)

    @property
    def positions(self) -> list[int]:
        return sorted(position for block in self.blocks for position in block.positions)

    @property
    def rewritten(self) -> list[str]:
        """The names of the new columns, in the frame's order."""
        return [self.names[position] for position in self.positions]


class FrameAnswer(NamedTuple):
    """An answer whose columns differ from the frame's. Each is in a block, built, or else kept."""

    names: Sequence[str]
    sources: Sequence[int | None]  # the frame's column that each one keeps or replaces, if any
    blocks: Sequence[ColumnBlock]
    built: Mapping[int, pa.ChunkedArray]

    @classmethod
    def of(cls, results: Iterable[Result], n_rows: int) -> "FrameAnswer":
        """Collect the results for a frame's batches, each of which has an `AnswerBatch`."""
        chunks, layouts = defaultdict[int, list[pa.Array]](list), []

        def noting_built_columns() -> Iterator[Result]:
            for result in results:
                assert isinstance(result.batch, AnswerBatch)
                layouts.append(result.batch.layout)
                for position, column in result.batch.built.items():
                    chunks[position].append(column.arrow())
                yield result

        blocks = NewColumns.of(noting_built_columns(), n_rows).blocks
        built = {position: pa.chunked_array(arrays) for position, arrays in chunks.items()}
        return cls(layouts[0].names, layouts[0].sources, blocks, built)

    @property
    def in_blocks(self) -> dict[int, tuple[ColumnBlock, int]]:
        """By position, the block that holds a column of numbers, and its index there."""
        return {at: (block, i) for block in self.blocks for i, at in enumerate(block.positions)}

    @property
    def rewritten(self) -> list[str]:
        """The names of the new columns, in the answer's order."""
        return [self.names[position] for position in sorted({*self.in_blocks, *self.built})]


class FrameSource(Source):
    """One library's frame, and the means to make a new one from results."""

    def __init__(self, labels: Iterable[object], n_rows: int) -> None:
        self.names, self.n_rows = unique_names(labels), n_rows
        if not self.names:
            raise InvalidData("The frame has no columns. Pass one with the features.")

    @abstractmethod
    def to_table(self) -> pa.Table:
        """All the columns in Arrow, with their labels as text."""

    @abstractmethod
    def with_columns(self, new: NewColumns) -> Any:
        """A frame like this one, with the new columns in their positions."""

    @abstractmethod
    def with_layout(self, answer: FrameAnswer) -> Any:
        """A frame like this one, with the answer's columns."""

    @property
    def level_names(self) -> list[str]:
        """The names of the levels of the frame's index. Only pandas has one."""
        return []

    def with_levels(self, names: Collection[str]) -> "FrameSource":
        """A copy with these of the `level_names` as its last columns."""
        return self

    def with_row_labels(self, is_wanted: Callable[[object], bool]) -> "FrameSource":
        """A copy with the index as a last column of text, if its first or last label is wanted."""
        return self

    def collect(self, results: Iterable[Result]) -> NewColumns:
        """The new columns in the results for this frame's batches."""
        return NewColumns.of(results, self.n_rows)

    @cached_property
    def table(self) -> pa.Table:
        """The columns in Arrow, each marked so that `results_in` can tell it from a new one."""
        table = self.to_table()
        fields = [f.with_metadata({**(f.metadata or {}), _AS_SENT: b"1"}) for f in table.schema]
        return pa.Table.from_arrays(table.columns, schema=pa.schema(fields, table.schema.metadata))

    def record_batches(self) -> list[pa.RecordBatch]:
        """`table` in pieces of a few MiB; at least one."""
        return _split_table(self.table)

    def with_only(self, needed: Collection[int]) -> "FrameSource":
        """A copy in which all but the `needed` columns are null, so that they take no bytes."""
        table = self.table
        columns = [c if i in needed else pa.nulls(len(table)) for i, c in enumerate(table.columns)]
        fields = [
            f if i in needed else pa.field(f.name, pa.null()) for i, f in enumerate(table.schema)
        ]
        schema = pa.schema(fields, table.schema.metadata)
        return TableSource(pa.Table.from_arrays(columns, schema=schema))

    def results_in(self, answer: pa.Table) -> Iterator[Result]:
        """The new columns in a service's answer to `table`."""
        return _results(answer, _new_columns(answer))

    def keeps_layout(self, answer: pa.Table, *, has_integers: bool) -> bool:
        """Whether a service's answer has this frame's columns, and only numbers are new in it."""
        new = (answer.field(column).type for column in _new_columns(answer))
        return tuple(answer.column_names[: len(self.names)]) == self.names and all(
            pa.types.is_floating(one) or (has_integers and pa.types.is_integer(one)) for one in new
        )

    def layout_in(self, answer: pa.Table) -> FrameAnswer:
        """The columns of a service's answer to `table`, which are not this frame's."""
        new, position_of = _new_columns(answer), {name: i for i, name in enumerate(self.names)}
        floats = [column for column in new if pa.types.is_floating(answer.field(column).type)]
        built = {column: answer.column(column) for column in set(new).difference(floats)}
        names, blocks = answer.column_names, self.collect(_results(answer, floats)).blocks
        return FrameAnswer(names, list(map(position_of.get, names)), blocks, built)


class ColumnSource(FrameSource):
    """A frame with access to single columns, as in pandas and Polars."""

    # The type of each column that holds plain integers or floats, and None for any other.
    number_types: list[np.dtype[Any] | None]

    def __init__(self, labels: Iterable[object], n_rows: int) -> None:
        super().__init__(labels, n_rows)
        self._in_numpy: dict[int, NDArray[Any] | None] = {}
        self._in_arrow: dict[int, Column] = {}
        self._views: dict[tuple[int, ...], NDArray[Any] | None] = {}

    @abstractmethod
    def declared_types(self) -> Sequence[ColumnType | None]:
        """The type of each column, from the frame's dtypes alone."""

    @abstractmethod
    def to_numpy(self, column: int) -> NDArray[Any] | None:
        """A column of numbers as an array, if that takes no copy."""

    @abstractmethod
    def to_arrow(self, column: int) -> Column:
        """A column in Arrow, with null for each missing cell."""

    @abstractmethod
    def to_view(self, columns: Sequence[int]) -> NDArray[Any] | None:
        """Columns of one plain type as `[rows, columns]`, if they lie in one array."""

    @abstractmethod
    def to_copy(self, columns: Sequence[int]) -> NDArray[Any] | None:
        """Columns of plain types as `[rows, columns]`, in their one type or else in float64."""

    def as_one_array(self, columns: Sequence[int]) -> NDArray[Any] | None:
        """These columns as `[rows, columns]`, if that is quicker than one by one."""
        if self.n_rows * len(self.names) <= FEW_VALUES:
            return None if None in self.types_of(columns) else self.to_copy(columns)
        if (key := tuple(columns)) not in self._views:
            dtypes = self.types_of(columns)
            has_one_dtype = len(dtypes) == 1 and None not in dtypes
            self._views[key] = self.to_view(columns) if has_one_dtype else None
        return self._views[key]

    def types_of(self, columns: Sequence[int]) -> set[np.dtype[Any] | None]:
        """The different `number_types` of these columns."""
        return {self.number_types[column] for column in columns}

    def in_numpy(self, column: int) -> NDArray[Any] | None:
        """`to_numpy`, cached."""
        if column not in self._in_numpy:
            self._in_numpy[column] = self.to_numpy(column)
        return self._in_numpy[column]

    def in_arrow(self, column: int) -> Column:
        """`to_arrow`, cached."""
        if column not in self._in_arrow:
            self._in_arrow[column] = self.to_arrow(column)
        return self._in_arrow[column]

    @cached_property
    def column_types(self) -> Sequence[ColumnType | None]:
        """`declared_types`, cached."""
        return self.declared_types()

    @cached_property
    def index_columns(self) -> frozenset[int]:
        return index_columns(self.names)

    def to_table(self) -> pa.Table:
        columns = [self.in_arrow(column) for column in range(len(self.names))]
        return pa.Table.from_arrays(columns, list(self.names))

    def batches(self, hints: ReadHints) -> Iterator[Batch]:
        step = self._batch_rows()

        @cache
        def output_array(width: int, dtype: np.dtype[Any]) -> NDArray[Any]:
            return np.empty((width, self.n_rows), dtype)

        for start in range(0, max(self.n_rows, 1), step):
            yield _FrameBatch(self, slice(start, min(start + step, self.n_rows)), output_array)

    def _batch_rows(self) -> int:
        """Most of a frame is read where it lies, so its batches can be larger than a file's."""
        width = len(self.names)
        if self.n_rows <= (rows := batch_rows(width, 0)):
            return rows
        if not self._holds_numbers_in_one_array():  # then a wide batch may have to be copied
            rows = min(rows, batch_rows(1, 8 * width))
        return -(-rows * _ZERO_COPY_BATCH_FACTOR // BLOCK_ROWS) * BLOCK_ROWS

    def _holds_numbers_in_one_array(self) -> bool:
        numeric = [column for column, dtype in enumerate(self.number_types) if dtype is not None]
        return self.as_one_array(numeric) is not None


class _FrameBatch(ColumnBatch):
    """Some consecutive rows of a frame."""

    def __init__(self, frame: ColumnSource, rows: slice, output_array: _MakeArray) -> None:
        self._frame, self._rows, self._output_array = frame, rows, output_array
        self.names, self.shape = frame.names, (rows.stop - rows.start, len(frame.names))
        self.index_columns = frame.index_columns

    def output_buffer(self, width: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        return self._output_array(width, dtype)[:, self._rows].T

    def numbers(self, columns: Sequence[int]) -> Numbers:
        whole = self._frame.as_one_array(columns)
        return super().numbers(columns) if whole is None else Numbers(whole[self._rows])

    def column_numbers(self, column: int) -> Numbers:
        whole = self._frame.in_numpy(column)
        return super().column_numbers(column) if whole is None else Numbers(whole[self._rows])

    def dtypes(self, columns: Sequence[int]) -> list[np.dtype[Any]]:
        frame, plain = self._frame, self._frame.number_types
        return [
            number_type(frame.in_arrow(column).type) if (dtype := plain[column]) is None else dtype
            for column in columns
        ]

    def declared_types(self) -> Sequence[ColumnType | None]:
        return self._frame.column_types

    def arrow(self, column: int) -> pa.Array:
        cells = self._frame.in_arrow(column)[self._rows]
        if isinstance(cells, pa.Array):
            return cells
        return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


class TableSource(FrameSource):
    """An Arrow table or record batch."""

    def __init__(self, frame: pa.Table | pa.RecordBatch) -> None:
        super().__init__(frame.schema.names, len(frame))
        self._frame = frame

    def to_table(self) -> pa.Table:
        return pa.table(self._frame)

    def batches(self, hints: ReadHints) -> Iterator[Batch]:
        fields = ArrowFields(self._frame.schema)
        parts = _split_table(self.to_table(), _TABLE_BATCH_FACTOR)
        return (ArrowBatch(part, fields=fields) for part in parts)

    def with_columns(self, new: NewColumns) -> pa.Table | pa.RecordBatch:
        frame = self._frame
        fields, columns = dict(enumerate(frame.schema)), dict(enumerate(frame.columns))
        new_types = {}
        for block in new.blocks:
            for index, position in enumerate(block.positions):
                columns[position] = array = block.arrow(index)
                fields[position] = new_field(
                    frame.schema, position, new.names[position], array.type
                )
                new_types[new.names[position]] = block.values.dtype
        order = range(len(columns))
        schema = pa.schema([fields[i] for i in order], updated_metadata(frame.schema, new_types))
        return type(frame).from_arrays([columns[i] for i in order], schema=schema)

    def with_layout(self, answer: FrameAnswer) -> pa.Table | pa.RecordBatch:
        frame, in_blocks, arrays = self._frame, answer.in_blocks, []
        for position, source in enumerate(answer.sources):
            if position in in_blocks:
                block, index = in_blocks[position]
                arrays.append(block.arrow(index))
            elif (built := answer.built.get(position)) is not None:
                arrays.append(built if isinstance(frame, pa.Table) else built.combine_chunks())
            else:
                arrays.append(frame.column(source))
        numbers = {position: block.values.dtype for position, (block, _) in in_blocks.items()}
        types = [array.type for array in arrays]
        schema = answer_schema(
            frame.schema, answer.names, answer.sources, types, numbers, answer.built
        )
        return type(frame).from_arrays(arrays, schema=schema)


def from_cells(cells: Sequence[Any]) -> pa.Array:
    """An Arrow array of these cells; a union array if their types differ.

    `pa.array` alone would refuse text among numbers, and read True among floats as 1.0.
    """
    if len(set(map(type, cells)) - {type(None)}) <= 1:
        with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
            return pa.array(cells)
    kinds, members = list(_UNION_MEMBER_TYPES), [list[Any]() for _ in _UNION_MEMBER_TYPES]
    codes, offsets = np.empty(len(cells), np.int8), np.empty(len(cells), np.int32)
    for row, cell in enumerate(map(_storable, cells)):
        code = kinds.index(float if cell is None else type(cell))
        codes[row], offsets[row] = code, len(members[code])
        members[code].append(cell)
    children = list(map(pa.array, members, _UNION_MEMBER_TYPES.values()))
    return pa.UnionArray.from_dense(pa.array(codes), pa.array(offsets), children)


def _new_columns(answer: pa.Table) -> list[int]:
    return [i for i, field in enumerate(answer.schema) if _AS_SENT not in (field.metadata or ())]


def _results(answer: pa.Table, columns: Sequence[int]) -> Iterator[Result]:
    """These columns of a service's answer, as results."""
    for batch in map(ArrowBatch, _split_table(answer)):
        values = batch.numbers(columns).values
        yield Result(batch, batch.names, columns, values, batch.dtypes(columns))


def _blocks_for(first: Result, n_rows: int) -> list[ColumnBlock]:
    """Allocate a block for each output dtype, or reuse the output buffer."""
    if first.is_in_output_buffer:
        assert first.values.base is not None
        return [ColumnBlock(list(first.columns), first.values.base)]
    by_type = defaultdict(list)
    for column, dtype in zip(first.columns, first.dtypes, strict=True):
        by_type[dtype].append(column)
    return [
        ColumnBlock(columns, np.empty((len(columns), n_rows), dtype))
        for dtype, columns in by_type.items()
    ]


def _split_table(table: pa.Table, factor: int = 1) -> list[pa.RecordBatch]:
    """Cut a table into record batches of a few MiB, times `factor`; at least one."""
    if not len(table):
        empty = [pa.nulls(0, field.type) for field in table.schema]
        return [pa.RecordBatch.from_arrays(empty, schema=table.schema)]
    # Each number of a vector costs a batch the time that a column does.
    in_vectors = sum(c.nbytes for c in table.columns if arrow_column_type(c.type) == "vector")
    width = table.num_columns + in_vectors // (4 * len(table))
    pieces = table.to_batches(factor * batch_rows(width, table.nbytes // len(table)))
    return [piece for piece in pieces if len(piece)]


def _storable(cell: Any) -> Any:
    """A cell as a value that Arrow can hold: valid Unicode, a float, a bool or an int64."""
    cell = portable(cell)
    if isinstance(cell, str):
        return cell.encode(errors="backslashreplace").decode()
    return str(cell) if isinstance(cell, int) and not -(2**63) <= cell < 2**63 else cell
