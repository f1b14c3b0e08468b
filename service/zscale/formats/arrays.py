"""A batch held in one NumPy array: of numbers, or of Python values as JSON and lists have them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Final

import numpy as np
from numpy.typing import NDArray

from zscale.errors import NotAcceptable
from zscale.formats.batch import Batch, Kind, Numbers

if TYPE_CHECKING:
    import pyarrow as pa


class _Absent:
    """The type of `ABSENT`."""


ABSENT: Final = _Absent()  # the cell of a key that a record lacks
FLOAT64: Final = np.dtype(np.float64)
NUMBER_PATTERN: Final = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"

_SPELLS_NUMBER = re.compile(rf"{NUMBER_PATTERN}|[+-]?inf(?:inity)?|nan", re.IGNORECASE)
_PLAIN_TYPES = frozenset({float, int, type(None)})


class ArrayBatch(Batch):
    """Data of any rank. `arranged` moves its feature axis to the end, where the engine wants it.

    `originals` serves numbers that were parsed straight to float64: it gives the cells as they
    were written, in the same shape, and is only called if some have to pass through.
    """

    def __init__(
        self,
        array: NDArray[Any],
        names: tuple[str, ...] | None = None,
        originals: Callable[[], NDArray[np.object_]] | None = None,
    ) -> None:
        self.array, self.shape, self.names = array, array.shape, names
        self._originals = originals
        self._sent_shape, self._feature_axis = array.shape, -1

    def arranged(self, feature_axis: int | None) -> ArrayBatch:
        """A view with this axis last; None makes all the data one feature.

        Axis 0 of the view always counts samples, so data with its features there is one sample.
        """

        def arrange(array: NDArray[Any]) -> NDArray[Any]:
            if feature_axis is None:
                return array[..., None]
            moved = np.moveaxis(array, feature_axis, -1)
            return moved[None] if feature_axis == 0 else moved

        originals = self._originals
        view = ArrayBatch(
            arrange(self.array), self.names, originals and (lambda: arrange(originals()))
        )
        view._sent_shape = self.shape
        view._feature_axis = -1 if feature_axis is None else feature_axis
        return view

    def restored(self, array: NDArray[Any]) -> NDArray[Any]:
        """Undo `arranged` on an array that is shaped as this batch."""
        if self._feature_axis == 0:
            return np.moveaxis(array[0, ...], -1, 0)
        if self._feature_axis != -1:
            return np.moveaxis(array, -1, self._feature_axis)
        return array[..., 0] if array.ndim > len(self._sent_shape) else array

    def exact(self) -> NDArray[Any]:
        """The cells as they were sent."""
        return self.array if self._originals is None else self._originals()

    def numbers(self, columns: Sequence[int]) -> Numbers:
        everything = columns == range(self.shape[-1])
        chosen = self.array if everything else self.array[..., list(columns)]
        return Numbers(chosen) if chosen.dtype.kind in "fiu" else read_cells(chosen)

    def dtypes(self, columns: Sequence[int]) -> list[np.dtype[Any]]:
        own = self.array.dtype
        return [own.newbyteorder("=") if own.kind in "fiu" else FLOAT64] * len(columns)

    def cells(self, column: int) -> list[Any]:
        cells: list[Any] = self.exact()[..., column].ravel().tolist()
        return [None if cell is ABSENT else cell for cell in cells]

    def labels(self, column: int) -> tuple[NDArray[np.intp], list[Any]]:
        cells = self.exact()[..., column].ravel()
        if cells.dtype.kind not in "fiu":
            return super().labels(column)
        distinct, codes = np.unique(cells, return_inverse=True)
        return codes, distinct.tolist()

    def arrow(self, column: int) -> pa.Array:
        import pyarrow as pa

        cells = self.exact()[..., column].ravel()
        try:
            if cells.dtype.kind in "fiu":
                return pa.array(cells.astype(cells.dtype.newbyteorder("=")))
            return pa.array(self.cells(column))
        except (pa.ArrowException, OverflowError, UnicodeError):
            name = self.names[column] if self.names else column
            raise NotAcceptable(
                f"Column {name!r} has cells that no one Arrow type can hold. Accept JSON or CSV."
            ) from None


def read_cells(cells: NDArray[Any]) -> Numbers:
    """Read Python values as float64. NumPy's own cast would take True and "1_0" for numbers."""
    flat = cells.ravel().tolist()
    if cells.dtype.kind == "O" and _PLAIN_TYPES.issuperset(map(type, flat)):
        try:
            return Numbers(cells.astype(np.float64))
        except OverflowError:
            pass
    if cells.dtype.kind in "mM":  # `tolist` gives the finest of these as integers
        flat = list(cells.ravel())
    read = np.array([_read_cell(cell) for cell in flat], np.float64).reshape(*cells.shape, 2)
    return Numbers(read[..., 0], read[..., 1].astype(np.uint8))


def _read_cell(cell: object) -> tuple[float, Kind]:
    if cell is None:
        return math.nan, Kind.PLAIN
    if cell is ABSENT:
        return math.nan, Kind.ABSENT
    if isinstance(cell, str) and _SPELLS_NUMBER.fullmatch(cell.strip()):
        return float(cell), Kind.SPELLED
    is_number = isinstance(cell, int | float | Decimal | np.integer | np.floating)
    if not is_number or isinstance(cell, bool | np.timedelta64):
        return math.nan, Kind.FOREIGN
    try:
        return float(cell), Kind.PLAIN  # type: ignore[arg-type]
    except OverflowError:
        return math.inf, Kind.PLAIN
