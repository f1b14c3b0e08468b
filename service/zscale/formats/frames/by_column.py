"""Reads a frame's numbers where they lie. Other columns become Arrow when first used."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from zscale.formats.arrow.batch import ColumnBatch, batch_rows, index_columns, number_type
from zscale.formats.batch import Batch, Numbers
from zscale.formats.frames.source import FrameSource
from zscale.formats.source import ReadHints

Column: TypeAlias = pa.Array | pa.ChunkedArray
_MakeArray = Callable[[int, np.dtype[Any]], NDArray[Any]]

_LARGER_IN_PLACE = 8  # batches that are read without a copy need not fit the cache


class ColumnSource(FrameSource):
    """A frame whose columns can be had one by one, as pandas' and Polars' can."""

    # The type of each column that holds plain integers or floats, and None for any other.
    number_types: list[np.dtype[Any] | None]
    categorical_columns: frozenset[int] = frozenset()

    def __init__(self, labels: Iterable[object], n_rows: int) -> None:
        super().__init__(labels, n_rows)
        self._in_numpy: dict[int, NDArray[Any] | None] = {}
        self._in_arrow: dict[int, Column] = {}

    @abstractmethod
    def to_numpy(self, column: int) -> NDArray[Any] | None:
        """A column of numbers as an array, if that takes no copy."""

    @abstractmethod
    def to_arrow(self, column: int) -> Column:
        """A column in Arrow, with null for each missing cell."""

    def as_one_array(self, columns: Sequence[int]) -> NDArray[Any] | None:
        """These columns as `[rows, columns]`, if that is quicker than one by one."""
        return None

    def in_numpy(self, column: int) -> NDArray[Any] | None:
        if column not in self._in_numpy:
            self._in_numpy[column] = self.to_numpy(column)
        return self._in_numpy[column]

    def in_arrow(self, column: int) -> Column:
        if column not in self._in_arrow:
            self._in_arrow[column] = self.to_arrow(column)
        return self._in_arrow[column]

    @cached_property
    def index_columns(self) -> frozenset[int]:
        return index_columns(self.names)

    def to_table(self) -> pa.Table:
        columns = [self.in_arrow(column) for column in range(len(self.names))]
        return pa.Table.from_arrays(columns, list(self.names))

    def batches(self, hints: ReadHints) -> Iterator[Batch]:
        step = batch_rows(len(self.names), 0)
        if self.n_rows > step and self.as_one_array(range(len(self.names))) is not None:
            step *= _LARGER_IN_PLACE

        @cache
        def whole_answer(width: int, dtype: np.dtype[Any]) -> NDArray[Any]:
            return np.empty((width, self.n_rows), dtype)

        for start in range(0, max(self.n_rows, 1), step):
            yield _Rows(self, slice(start, min(start + step, self.n_rows)), whole_answer)


class _Rows(ColumnBatch):
    """Some consecutive rows of a frame."""

    def __init__(self, frame: ColumnSource, rows: slice, whole_answer: _MakeArray) -> None:
        self._frame, self._rows, self._whole_answer = frame, rows, whole_answer
        self.names, self.shape = frame.names, (rows.stop - rows.start, len(frame.names))
        self.index_columns = frame.index_columns
        self.categorical_columns = frame.categorical_columns

    def room_for_results(self, width: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        return self._whole_answer(width, dtype)[:, self._rows].T

    def numbers(self, columns: Sequence[int]) -> Numbers:
        whole = self._frame.as_one_array(columns)
        return super().numbers(columns) if whole is None else Numbers(whole[self._rows])

    def column_numbers(self, column: int) -> Numbers:
        whole = self._frame.in_numpy(column)
        return super().column_numbers(column) if whole is None else Numbers(whole[self._rows])

    def dtypes(self, columns: Sequence[int]) -> list[np.dtype[Any]]:
        frame, plain = self._frame, self._frame.number_types
        return [
            number_type(frame.in_arrow(column).type) if (own := plain[column]) is None else own
            for column in columns
        ]

    def arrow(self, column: int) -> pa.Array:
        cells = self._frame.in_arrow(column)[self._rows]
        if isinstance(cells, pa.Array):
            return cells
        return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
