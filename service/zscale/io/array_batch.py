"""A batch held in one NumPy array: of numbers, or of Python values as JSON and lists have them."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Final, Self

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidOption, NotAcceptable, UnsupportedFormat, quoted
from zscale.io.batch import Batch, CellKind, ColumnType, Numbers

if TYPE_CHECKING:
    import pyarrow as pa


class _Absent:
    """The type of `ABSENT`."""


ABSENT: Final = _Absent()  # the cell of a key that a record lacks
FLOAT64: Final = np.dtype(np.float64)
NUMBER_PATTERN: Final = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
SPELLED_PATTERN: Final = rf"{NUMBER_PATTERN}|[+-]?inf(?:inity)?|nan"  # in any letter case

_SPELLS_NUMBER = re.compile(SPELLED_PATTERN, re.IGNORECASE | re.ASCII)
_PLAIN_TYPES = frozenset({float, int, type(None)})
_NUMBER_TYPES = (float, int, Decimal, np.integer, np.floating)
_TYPES_BY_KIND: dict[str, ColumnType | None] = {
    "i": "integer",
    "u": "integer",
    "f": "float",
    "b": "boolean",
    "U": "text",
    "T": "text",
    "O": None,
}
_ONE_CODE = np.broadcast_to(np.intp(0), 1)
_MANY_ROWS = 32  # with this many, columns are read one by one, so text slows only its own


class ArrayBatch(Batch):
    """A batch of any rank in one array. `arranged` moves the feature axis to the end.

    If the cells were parsed straight to float64, `originals` returns them as they were written (7,
    not 7.0), in the same shape. It is called at most once, when cells must pass through unchanged.
    """

    categorical_columns: frozenset[int] = frozenset()  # as pandas' `orient="table"` declares them

    def __init__(
        self,
        array: NDArray[Any],
        names: tuple[str, ...] | None = None,
        originals: Callable[[], NDArray[np.object_]] | None = None,
    ) -> None:
        self.array, self.shape, self.names = array, array.shape, names
        self._originals = originals
        self._exact = array if originals is None else None
        self._sent_shape = array.shape
        self._feature_axis: int | tuple[int, ...] = -1

    def arranged(self, feature_axis: int | tuple[int, ...] | None) -> ArrayBatch:
        """A view with this axis last. Several are merged, and None makes all the data one feature.

        Axis 0 of the view always counts samples, so data with its features there is one sample.
        """
        if isinstance(feature_axis, int) and feature_axis < 0:
            feature_axis += len(self.shape)

        def arrange(array: NDArray[Any]) -> NDArray[Any]:
            if feature_axis is None:
                return array[..., None]
            if isinstance(feature_axis, tuple):
                rank = array.ndim - len(feature_axis)
                moved = np.moveaxis(array, feature_axis, range(rank, array.ndim))
                merged = moved.reshape(*moved.shape[:rank], math.prod(moved.shape[rank:]))
                return merged[None] if 0 in feature_axis else merged
            moved = array if array.ndim == 1 else np.moveaxis(array, feature_axis, -1)
            return moved[None] if feature_axis == 0 else moved

        originals = self._originals and (lambda: arrange(self.exact()))
        view = ArrayBatch(arrange(self.array), self.names, originals)
        view._sent_shape = self.shape
        view._feature_axis = -1 if feature_axis is None else feature_axis
        return view

    def with_names(self, names: tuple[str, ...]) -> ArrayBatch:
        """The same cells with these column names."""
        return ArrayBatch(self.array, names, self._originals and self.exact)

    def with_cells(self, cells: NDArray[Any], names: tuple[str, ...] | None) -> Self:
        """A batch that is arranged as this one, but has these columns."""
        if isinstance(self._feature_axis, tuple) and cells.shape != self.shape:
            raise InvalidOption(
                "With several axes in 'feature_axis', the answer must have the data's shape. Leave "
                "out 'categorical', 'missing_indicator' and 'passthrough'."
            )
        batch = object.__new__(type(self))  # `copy` would be a twentieth of one record's time
        vars(batch).update(vars(self))
        batch.array, batch.shape, batch.names = cells, cells.shape, names
        batch._exact, batch._originals = cells, None
        if len(self._sent_shape) < cells.ndim and cells.shape[-1] != 1:
            batch._sent_shape = cells.shape  # a flat list of one feature becomes rows
        return batch

    def restored(self, array: NDArray[Any]) -> NDArray[Any]:
        """Undo `arranged` on an array that is shaped as this batch."""
        if isinstance(axes := self._feature_axis, tuple):
            merged = array[0, ...] if 0 in axes else array
            split = merged.reshape(*merged.shape[:-1], *(self._sent_shape[axis] for axis in axes))
            return np.moveaxis(split, range(-len(axes), 0), axes)
        if self._feature_axis == 0:
            sample = array[0, ...]
            return sample if sample.ndim == 1 else np.moveaxis(sample, -1, 0)
        if self._feature_axis != -1:
            return np.moveaxis(array, -1, self._feature_axis)
        return array[..., 0] if array.ndim > len(self._sent_shape) else array

    def exact(self) -> NDArray[Any]:
        """The cells as they were sent, before any conversion to float64."""
        if self._exact is None:
            assert self._originals is not None
            self._exact = self._originals()
        return self._exact

    def numbers(self, columns: Sequence[int]) -> Numbers:
        everything = columns == range(self.shape[-1])
        selected = self.array if everything else self.array[..., np.array(columns, np.intp)]
        return Numbers(selected) if selected.dtype.kind in "fiu" else read_cells(selected)

    def dtypes(self, columns: Sequence[int]) -> list[np.dtype[Any]]:
        dtype = self.array.dtype if self.array.dtype.kind in "fiu" else FLOAT64
        return [dtype if dtype.isnative else dtype.newbyteorder("=")] * len(columns)

    def declared_types(self) -> Sequence[ColumnType | None]:
        is_parsed = self._originals is not None  # then float64 is the reader's choice
        types = [None if is_parsed else numpy_column_type(self.array.dtype)] * self.shape[-1]
        for column in self.categorical_columns:
            types[column] = "category"
        return types

    def cells(self, column: int) -> list[Any]:
        cells: list[Any] = self.exact()[..., column].ravel().tolist()
        return [None if cell is ABSENT else cell for cell in cells]

    def labels(self, column: int) -> tuple[NDArray[np.intp], list[Any]]:
        if self.shape[:-1] == (1,) and self.array.dtype == object:  # one record, as in serving
            cell = self.array[0, column]
            return _ONE_CODE, [None if cell is ABSENT else cell]
        cells = self.exact()[..., column].ravel()
        return number_labels(cells) if cells.dtype.kind in "fiu" else super().labels(column)

    def arrow(self, column: int) -> pa.Array:
        import pyarrow as pa

        cells = self.exact()[..., column].ravel()
        try:
            if cells.dtype.kind in "fiu":
                return pa.array(cells.astype(cells.dtype.newbyteorder("=")))
            values = self.cells(column)
            types = set(map(type, values)) - {type(None)}
            if bool not in types or len(types) == 1:  # among floats, Arrow would make True 1.0
                return pa.array(values)
        except (pa.ArrowException, OverflowError, UnicodeError):
            pass
        name = self.names[column] if self.names else column
        raise NotAcceptable(
            f"Column {quoted(name)} has cells that no one Arrow type can hold. Accept JSON or CSV."
        )


def numpy_column_type(dtype: np.dtype[Any]) -> ColumnType | None:
    """The column type that a NumPy dtype declares; None for Python objects."""
    if dtype.kind == "M":
        return "date" if np.datetime_data(dtype)[0] in ("Y", "M", "W", "D") else "timestamp"
    return _TYPES_BY_KIND.get(dtype.kind, "other")


def number_labels(numbers: NDArray[Any]) -> tuple[NDArray[np.intp], list[Any]]:
    """`Batch.labels` of a column of numbers."""
    if not are_small_indices(numbers):
        distinct, codes = np.unique(numbers, return_inverse=True)
        return codes, [None if cell != cell else cell for cell in distinct.tolist()]
    numbers = numbers.astype(np.intp, copy=False)
    is_used = np.bincount(numbers) > 0
    return (np.cumsum(is_used) - 1).take(numbers), np.flatnonzero(is_used).tolist()


def are_small_indices(numbers: NDArray[Any]) -> bool:
    """Whether a table no longer than these numbers can encode them, with no sort and no hashing."""
    are_integers = numbers.dtype.kind in "iu" and len(numbers)
    return bool(are_integers and numbers.min() >= 0 and numbers.max() <= len(numbers))


def plain_floats(cells: Sequence[Any]) -> NDArray[np.float64] | None:
    """Cells as float64, if each is None or a Python number within its range."""
    if not _PLAIN_TYPES.issuperset(map(type, cells)):
        return None
    try:
        return np.fromiter(cells, FLOAT64, len(cells))
    except OverflowError:
        return None


def read_cells(cells: NDArray[Any]) -> Numbers:
    """Read Python values as float64. NumPy's own cast would take True and "1_0" for numbers."""
    if cells.dtype.kind not in "OUT":  # booleans, dates, bytes or complex numbers
        return Numbers(
            np.full(cells.shape, np.nan), np.full(cells.shape, CellKind.NOT_A_NUMBER, np.uint8)
        )
    flat = cells.ravel().tolist()
    if (floats := plain_floats(flat)) is not None:
        return Numbers(floats.reshape(cells.shape))
    values, kinds = np.empty(len(flat)), np.zeros(len(flat), np.uint8)
    step = cells.shape[-1] if cells.ndim > 1 and len(cells) >= _MANY_ROWS else 1
    for start in range(step):
        part = slice(start, None, step)
        if (floats := plain_floats(flat[part])) is not None:
            values[part] = floats
        elif step > 1 and (sparse := _floats_and_absent(flat[part])) is not None:
            values[part], kinds[part] = sparse
        else:
            values[part], kinds[part] = zip(*map(_read_cell, flat[part]), strict=True)
    return Numbers(values.reshape(cells.shape), kinds.reshape(cells.shape))


def _floats_and_absent(cells: list[Any]) -> tuple[NDArray[np.float64], NDArray[Any]] | None:
    """The values and kinds of a column of numbers that some records lack, or else None."""
    if _Absent not in map(type, cells):
        return None
    floats = plain_floats([None if cell is ABSENT else cell for cell in cells])
    is_absent = np.array([cell is ABSENT for cell in cells])
    return None if floats is None else (floats, is_absent * CellKind.ABSENT.value)


def is_pandas_null(cell: object) -> bool:
    """Whether this is `pandas.NA` or `pandas.NaT`, checked without importing pandas."""
    return type(cell).__name__ in ("NAType", "NaTType")


def _read_cell(cell: Any) -> tuple[float, CellKind]:
    if cell is None:
        return math.nan, CellKind.PLAIN
    if cell is ABSENT:
        return math.nan, CellKind.ABSENT
    if isinstance(cell, str) and _SPELLS_NUMBER.fullmatch(text := cell.strip()):
        return float(text), CellKind.NUMERIC_STRING
    if not isinstance(cell, _NUMBER_TYPES) or isinstance(cell, (bool, np.timedelta64)):
        return math.nan, CellKind.PLAIN if is_pandas_null(cell) else CellKind.NOT_A_NUMBER
    try:
        return float(cell), CellKind.PLAIN
    except OverflowError:
        return (math.inf if cell > 0 else -math.inf), CellKind.PLAIN


def tensor_as_array(value: Any) -> Any:
    """A tensor's values as an array. Anything that is no tensor is returned as it is.

    NumPy itself refuses a tensor that requires gradients, is on another device, or has a type
    such as bfloat16. Those types become float32, which holds all their values.
    """
    torch = sys.modules.get("torch")  # no tensor can exist before its library is loaded
    if torch is None or not isinstance(value, torch.Tensor):
        return value
    if value.layout != torch.strided:
        raise UnsupportedFormat("The data is a sparse PyTorch tensor. Convert it with to_dense().")
    if value.is_floating_point() and value.element_size() < 4 and value.dtype != torch.float16:
        value = value.float()
    return value.numpy(force=True)
