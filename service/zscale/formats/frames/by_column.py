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

# pandas and Polars copy this many in less time than they take to hand out each column.
FEW_VALUES = 2**16
_LARGER_IN_PLACE = 16  # batches that are read without a copy need not fit the cache


class ColumnSource(FrameSource):
    """A frame whose columns can be had one by one, as pandas' and Polars' can."""

    # The type of each column that holds plain integers or floats, and None for any other.
    number_types: list[np.dtype[Any] | None]
    categorical_columns: frozenset[int] = frozenset()

    def __init__(self, labels: Iterable[object], n_rows: int) -> None:
        super().__init__(labels, n_rows)
        self._in_numpy: dict[int, NDArray[Any] | None] = {}
        self._in_arrow: dict[int, Column] = {}
        self._views: dict[tuple[int, ...], NDArray[Any] | None] = {}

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
            is_alike = len(dtypes) == 1 and None not in dtypes
            self._views[key] = self.to_view(columns) if is_alike else None
        return self._views[key]

    def types_of(self, columns: Sequence[int]) -> set[np.dtype[Any] | None]:
        """The different `number_types` of these columns."""
        return {self.number_types[column] for column in columns}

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
        if self.n_rows > step and self._holds_numbers_in_one_array():
            step *= _LARGER_IN_PLACE

        @cache
        def whole_answer(width: int, dtype: np.dtype[Any]) -> NDArray[Any]:
            return np.empty((width, self.n_rows), dtype)

        for start in range(0, max(self.n_rows, 1), step):
            yield _Rows(self, slice(start, min(start + step, self.n_rows)), whole_answer)

    def _holds_numbers_in_one_array(self) -> bool:
        numeric = [column for column, own in enumerate(self.number_types) if own is not None]
        return self.as_one_array(numeric) is not None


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
