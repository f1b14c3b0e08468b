"""Hive's `key=value` folders, as columns of the files in them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from zscale.io.array_batch import FLOAT64, read_cells
from zscale.io.batch import Batch, ColumnType, Numbers
from zscale.limits import UNLIMITED, Limits

if TYPE_CHECKING:
    import pyarrow as pa

    from zscale.io.notation import Notation

FolderValue = str | None

_NULL = "__HIVE_DEFAULT_PARTITION__"


class FolderColumns:
    """The columns encoded in the paths of a folder's files. They are text, so `01` is not `1`."""

    def __init__(self, paths: Iterable[PurePath], limits: Limits = UNLIMITED) -> None:
        self._names: dict[str, None] = {}
        for path in paths:
            self._names |= dict.fromkeys(_parse_partition_path(path))
            limits.check("max_features", len(self._names), "The number of columns")

    def of(self, path: PurePath) -> dict[str, FolderValue]:
        """One file's value in each column."""
        return {**self._names, **_parse_partition_path(path)}


def _parse_partition_path(path: PurePath) -> dict[str, str | None]:
    """The decoded `key=value` pairs in the folders of a path."""
    pairs = (folder.partition("=") for folder in path.parent.parts)
    return {
        unquote(key): None if text in (_NULL, "") else unquote(text)
        for key, equals, text in pairs
        if key and equals
    }


def with_folder_columns(batch: Batch, columns: Mapping[str, FolderValue]) -> Batch:
    """Append the folder columns that the table lacks. Unnamed data is returned unchanged."""
    if batch.names is None:
        return batch
    added = {name: value for name, value in columns.items() if name not in batch.names}
    return _WithConstantColumns(batch, added) if added else batch


class _WithConstantColumns(Batch):
    """A table, and after its own columns some that hold one value in every row."""

    def __init__(self, table: Batch, added: Mapping[str, FolderValue]) -> None:
        rows, self._width = table.shape
        self._table, self._values = table, dict(enumerate(added.values(), self._width))
        self.shape, self.names = (rows, self._width + len(added)), (*(table.names or ()), *added)
        self.index_columns, self.blank = table.index_columns, table.blank

    def numbers(self, columns: Sequence[int]) -> Numbers:
        is_in_table = np.less(columns, self._width)
        if is_in_table.all():
            return self._table.numbers(columns)
        constants = read_cells(np.array([self._values.get(c) for c in columns], object))
        values, kinds = np.tile(constants.values, (self.shape[0], 1)), None
        if constants.kinds is not None and constants.kinds.any():
            kinds = np.tile(constants.kinds, (self.shape[0], 1))
        if is_in_table.any():
            table_numbers = self._table.numbers(
                [column for column in columns if column < self._width]
            )
            values[:, is_in_table] = table_numbers.values
            if table_numbers.kinds is not None:
                kinds = np.zeros(values.shape, np.uint8) if kinds is None else kinds
                kinds[:, is_in_table] = table_numbers.kinds
        return Numbers(values, kinds)

    def dtypes(self, columns: Sequence[int]) -> list[np.dtype[Any]]:
        table_dtypes = iter(
            self._table.dtypes([column for column in columns if column < self._width])
        )
        return [FLOAT64 if column in self._values else next(table_dtypes) for column in columns]

    def declared_types(self) -> Sequence[ColumnType | None]:
        added: list[ColumnType] = ["category"] * len(self._values)  # as pandas reads them
        return [*self._table.declared_types(), *added]

    def cells(self, column: int) -> list[Any]:
        if column in self._values:
            return [self._values[column]] * self.shape[0]
        return self._table.cells(column)

    def cells_at(self, column: int, rows: NDArray[np.intp]) -> list[Any]:
        if column in self._values:
            return [self._values[column]] * len(rows)
        return self._table.cells_at(column, rows)

    def notation(self, column: int) -> Notation | None:
        return None if column in self._values else self._table.notation(column)

    def labels(self, column: int) -> tuple[NDArray[np.intp], list[Any]]:
        if column in self._values:
            return np.zeros(self.shape[0], np.intp), [self._values[column]]
        return self._table.labels(column)

    def arrow(self, column: int) -> pa.Array:
        import pyarrow as pa

        return pa.array(self.cells(column)) if column in self._values else self._table.arrow(column)
