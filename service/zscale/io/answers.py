"""Answers whose columns differ from the request's, as an ordinary `Result` on a derived batch."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.io.array_batch import ABSENT, FLOAT64, ArrayBatch, read_cells
from zscale.io.batch import Batch, Numbers, Result
from zscale.io.python import Orientation, TableBatch

if TYPE_CHECKING:
    import pyarrow as pa


class BuiltColumn(ABC):
    """A new column that holds more than plain numbers, such as labels or vectors."""

    @abstractmethod
    def cells(self) -> list[Any]:
        """The column as Python values."""

    @abstractmethod
    def arrow(self) -> pa.Array:
        """The column as an Arrow array."""


class PythonColumn(BuiltColumn):
    """A column that is at hand as Python values."""

    def __init__(self, cells: list[Any]) -> None:
        self._cells = cells

    def cells(self) -> list[Any]:
        return self._cells

    def arrow(self) -> pa.Array:
        return ArrayBatch(object_array(self._cells)[:, None]).arrow(0)


class Layout(NamedTuple):
    """The columns of an answer."""

    names: Sequence[str]
    sources: Sequence[int | None]  # the request's column that each one keeps or replaces, if any
    columns: Sequence[int]  # those that have new numbers, in the order of the values


class Answer(NamedTuple):
    """A `Result` whose `names` and `columns` are those of a layout, and not of its batch."""

    result: Result
    layout: Layout
    built: Mapping[int, BuiltColumn] = {}  # by position in the layout

    @classmethod
    def of(cls, result: Result) -> Answer:
        """A result that keeps its batch's columns, and may add some at the end."""
        width, n_names = result.batch.shape[-1], len(result.names)
        sources = range(width) if n_names == width else [*range(width), *[None] * (n_names - width)]
        return cls(result, Layout(result.names, sources, result.columns))

    def for_writers(self) -> Result:
        """The result, on a batch that has the layout's columns."""
        result, layout = self.result, self.layout
        batch: Batch
        if isinstance(result.batch, ArrayBatch):
            batch = _rearranged(result.batch, layout, self.built, result.padding is not None)
        else:
            batch = AnswerBatch(result.batch, layout, self.built)
        numbers = result.values, result.dtypes, result.padding
        known = result.is_complete, result.is_in_output_buffer
        return Result(batch, layout.names, layout.columns, *numbers, *known)


class AnswerBatch(Batch):
    """A table whose columns are taken from the request's batch, or are new."""

    def __init__(self, sent: Batch, layout: Layout, built: Mapping[int, BuiltColumn]) -> None:
        self.sent, self.layout, self.built = sent, layout, built
        self.shape = (sent.shape[0], len(layout.names))
        self.names = None if sent.names is None else tuple(layout.names)
        self.blank, self.origin = sent.blank, sent.origin
        if index := sent.index_columns:
            self.index_columns = frozenset(i for i, s in enumerate(layout.sources) if s in index)

    def source_of(self, column: int) -> int | None:
        """The request's column that has this one's cells, or had them before they were scaled."""
        return None if column in self.built else self.layout.sources[column]

    def numbers(self, columns: Sequence[int]) -> Numbers:
        sources = [s for s in map(self.source_of, columns) if s is not None]
        if len(sources) == len(columns):
            return self.sent.numbers(sources)
        return read_cells(np.stack([object_array(self.cells(c)) for c in columns], axis=1))

    def dtypes(self, columns: Sequence[int]) -> list[np.dtype[Any]]:
        sources = map(self.source_of, columns)
        return [FLOAT64 if s is None else self.sent.dtypes([s])[0] for s in sources]

    def cells(self, column: int) -> list[Any]:
        if (source := self.source_of(column)) is not None:
            return self.sent.cells(source)
        return self.built[column].cells() if column in self.built else [None] * self.shape[0]

    def arrow(self, column: int) -> pa.Array:
        source = self.source_of(column)
        return self.built[column].arrow() if source is None else self.sent.arrow(source)


def object_array(cells: Sequence[Any]) -> NDArray[np.object_]:
    """Cells as an array of one axis, even if they are lists."""
    return np.fromiter(cells, object, len(cells))


def _rearranged(
    sent: ArrayBatch, layout: Layout, built: Mapping[int, BuiltColumn], has_padding: bool
) -> ArrayBatch:
    """A batch of the same kind and orientation, with the layout's columns."""
    exact, names = sent.exact(), layout.names
    cells = np.empty((*sent.shape[:-1], len(names)), object if built else exact.dtype)
    positions: Collection[int] = range(len(names))
    if not has_padding:  # only padding keeps the old cell of a column with new numbers
        positions = (
            set(positions).difference(layout.columns) if len(layout.columns) < len(names) else ()
        )
    for position in positions:
        if (source := layout.sources[position]) is not None:
            cells[..., position] = exact[..., source]
    for position, column in built.items():
        cells[..., position] = object_array(column.cells()).reshape(sent.shape[:-1])
    batch = sent.with_cells(cells, None if sent.names is None else tuple(names))
    if sent.index_columns:
        index = sent.index_columns
        batch.index_columns = frozenset(i for i, s in enumerate(layout.sources) if s in index)
    if isinstance(batch, TableBatch):
        if batch.keys is sent.names:
            batch.keys = names
        else:  # in process, keys need not be text
            key_of = dict(zip(sent.names or (), batch.keys, strict=True))
            batch.keys = [key_of.get(name, name) for name in names]
        if batch.orientation in (Orientation.RECORDS, Orientation.RECORD):
            batch.sent = [
                {key: cell for key, cell in zip(batch.keys, row, strict=True) if cell is not ABSENT}
                if positions
                else dict.fromkeys(batch.keys)
                for row in cells.tolist()
            ]
    return batch
