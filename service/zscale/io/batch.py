"""The data that formats and operations exchange: a `Batch` in, a `Result` out."""

from __future__ import annotations

import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidData, quoted
from zscale.kernels.arrays import Values, as_array

if TYPE_CHECKING:
    import pyarrow as pa

    from zscale.io.notation import Notation

ColumnType = Literal[
    "integer", "float", "boolean", "text", "date", "timestamp", "category", "vector", "other"
]


class CellKind(IntEnum):
    """What a cell held before it was read as a number, from which its column's type is inferred."""

    PLAIN = 0  # a number, or missing
    NOT_A_NUMBER = 1  # text, a date, a boolean or a nested value; reads as NaN
    NUMERIC_STRING = 2  # a number sent as a string, such as "1.5" in JSON
    ZERO_PADDED = 3  # a CSV cell such as 007, which is probably an identifier
    AMBIGUOUS = 4  # a CSV cell such as 1,064 whose decimal mark is unknown; reads as NaN
    ABSENT = 5  # a key that this record lacks; reads as NaN
    OTHER_UNIT = 6  # such as €7 in a column that also has $5; reads as NaN


@dataclass(slots=True)
class Numbers:
    """Cells read as numbers, with the columns on the last axis.

    They have an integer or float type and may be a view of the caller's data, so they are never
    written to. Missing cells are NaN. Infinity is kept: only the mask tells if it is padding.
    """

    stored: Values  # as they lie in memory, which is all that the kernel needs
    kinds: NDArray[np.uint8] | None = None  # a `CellKind` for each value; None if all are plain

    @property
    def values(self) -> NDArray[Any]:
        """The numbers in one array. Columns that lie apart are copied, once."""
        return as_array(self.stored)


class Origin(NamedTuple):
    """A batch's position in data that has several parts, such as files."""

    part: str  # its name, for messages
    is_first: bool  # of the parts that have rows
    first_row: int  # within the part


class Batch(ABC):
    """Some consecutive samples of a table or tensor, read-only, with columns on the last axis."""

    shape: tuple[int, ...]
    names: tuple[str, ...] | None = None  # unique; None if the data has no names
    index_columns: frozenset[int] = frozenset()  # row labels, which a fit never chooses
    blank: NDArray[np.bool_] | None = None  # CSV rows such as `,,,`, which are not samples
    origin: Origin | None = None

    @abstractmethod
    def numbers(self, columns: Sequence[int]) -> Numbers:
        """These columns, in this order, as numbers."""

    @abstractmethod
    def dtypes(self, columns: Sequence[int]) -> list[np.dtype[Any]]:
        """The type of each column: its own integer or float type, or else float64."""

    def declared_types(self) -> Sequence[ColumnType | None]:
        """The type that the format gives each column. None where only the cells can tell."""
        return [None] * self.shape[-1]

    @abstractmethod
    def cells(self, column: int) -> list[Any]:
        """A column as Python values, flattened: exact numbers, text as it was sent, or None."""

    def cells_at(self, column: int, rows: NDArray[np.intp]) -> list[Any]:
        """Some of a column's `cells`, for inspection and messages; not for output."""
        cells = self.cells(column) if len(rows) else []
        return [cells[row] for row in rows.tolist()]

    def notation(self, column: int) -> Notation | None:
        """How a column writes numbers as text, if the format says."""
        return None

    def labels(self, column: int) -> tuple[NDArray[np.intp], list[Any]]:
        """A column as a code for each row, and the cell that each code stands for.

        A missing cell is None. Equal cells may get several codes.
        """
        return encode_labels(self.cells(column))

    @abstractmethod
    def arrow(self, column: int) -> pa.Array:
        """A column of a table, unchanged, for an answer in Arrow or Parquet."""

    def output_buffer(self, width: int, dtype: np.dtype[Any]) -> NDArray[Any] | None:
        """This batch's slice of the final output array, if writing there avoids a copy."""
        return None


def list_column_type(item_type: ColumnType | None) -> ColumnType:
    """The type of a column of lists whose items have `item_type`."""
    return "vector" if item_type in ("integer", "float", "vector") else "other"


def unique_names(keys: Iterable[object]) -> tuple[str, ...]:
    """Column names as text, of which none may be repeated."""
    names = tuple(map(str, keys))
    if len(set(names)) < len(names):
        [(name, _)] = Counter(names).most_common(1)
        raise InvalidData(f"Several columns are named {quoted(name)}. Rename all but one.")
    return names


def encode_labels(cells: Sequence[Any]) -> tuple[NDArray[np.intp], list[Any]]:
    """A code for each cell, and the distinct cells that the codes stand for.

    Cells of different types are kept apart, because in Python True equals 1.
    """
    seen: dict[tuple[type, Any], int] = {}
    try:
        codes = [seen.setdefault((type(cell), cell), len(seen)) for cell in cells]
    except TypeError:  # a list or an object, which is refused later, by its row
        return np.arange(len(cells)), list(cells)
    return np.array(codes, np.intp), [cell for _, cell in seen]


@dataclass(slots=True)
class Result:
    """A batch with new values for some columns. All other cells pass through from `batch`."""

    batch: Batch
    # A name for each column, also for unnamed data. Names past the batch's width are features
    # that a named batch lacked: they are added to it, and listed in `columns`.
    names: Sequence[str]
    columns: Sequence[int]  # the columns with new values, in the order of the features
    values: NDArray[np.floating[Any]]  # shape `(*batch.shape[:-1], len(columns))`; NaN is missing
    dtypes: Sequence[np.dtype[Any]]  # the type to write each of `columns` in; its values fit it
    # True where a mask marked padding, shaped as `values`, which holds the padding's own number.
    # Formats that can hold any cell keep the original one. Only padding can be infinite.
    padding: NDArray[np.bool_] | None = None
    is_complete: bool = False  # True if the result is known to have no NaN
    is_in_output_buffer: bool = False  # `values` is the batch's `output_buffer`


def normalized_name(name: str) -> str:
    """A column name trimmed, case-folded and normalized, for when no name matches exactly.

    It also loses a leading `#`, which marks a CSV header as a comment.
    """
    bare = name.strip().lstrip("#").lstrip() or name.strip()
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", bare).casefold())
