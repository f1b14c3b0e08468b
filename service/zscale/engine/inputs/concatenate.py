"""A source's batches as one, for operations in which every result depends on all the data."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from zscale.errors import NotAcceptable, quoted
from zscale.formats.batch import Batch, Numbers
from zscale.formats.numpy.batch import ABSENT, ArrayBatch
from zscale.limits import Limits

if TYPE_CHECKING:
    import pyarrow as pa

_SUBJECT = "The size in bytes of the data so far, which is held whole,"


def concatenate(batches: Iterable[Batch], limits: Limits, remedy: str) -> Batch:
    """`remedy` is the advice for data that is too large to hold."""
    parts: list[Batch] = []
    size = 0
    for batch in batches:
        parts.append(batch)
        size += batch.array.nbytes if isinstance(batch, ArrayBatch) else 8 * math.prod(batch.shape)
        limits.check("max_whole_bytes", size, _SUBJECT, remedy)
    if len(parts) == 1:
        return parts[0]
    arrays = [part for part in parts if isinstance(part, ArrayBatch)]
    if len(arrays) < len(parts):
        return _Stacked(parts)
    if any(part.names != parts[0].names for part in parts):
        return _by_name(arrays, limits)
    return ArrayBatch(
        np.concatenate([part.array for part in arrays]),
        parts[0].names,
        lambda: np.concatenate([part.exact() for part in arrays]),
    )


def _by_name(parts: Sequence[ArrayBatch], limits: Limits) -> ArrayBatch:
    """Records can bring new keys at any row."""
    names = tuple(dict.fromkeys(name for part in parts for name in part.names or ()))
    places = {name: place for place, name in enumerate(names)}
    ends = np.cumsum([part.shape[0] for part in parts])
    limits.check("max_whole_bytes", 8 * int(ends[-1]) * len(names), _SUBJECT)
    cells = np.full((ends[-1], len(names)), ABSENT, object)
    for part, end in zip(parts, ends, strict=True):
        cells[end - part.shape[0] : end, [places[name] for name in part.names or ()]] = part.exact()
    return ArrayBatch(cells, names)


class _Stacked(Batch):
    """Tables with the same columns, one below the other."""

    def __init__(self, parts: Sequence[Batch]) -> None:
        self._parts, first = parts, parts[0]
        self.shape = (sum(part.shape[0] for part in parts), first.shape[1])
        self.names, self.index_columns = first.names, first.index_columns
        if any(part.blank is not None for part in parts):
            self.blank = np.concatenate(
                [np.zeros(p.shape[0], np.bool_) if p.blank is None else p.blank for p in parts]
            )

    def numbers(self, columns: Sequence[int]) -> Numbers:
        read = [part.numbers(columns) for part in self._parts]
        kinds = [np.zeros(n.values.shape, np.uint8) if n.kinds is None else n.kinds for n in read]
        return Numbers(np.concatenate([n.values for n in read]), np.concatenate(kinds))

    def dtypes(self, columns: Sequence[int]) -> list[np.dtype[Any]]:
        return self._parts[0].dtypes(columns)

    def cells(self, column: int) -> list[Any]:
        return [cell for part in self._parts for cell in part.cells(column)]

    def arrow(self, column: int) -> pa.Array:
        import pyarrow as pa

        try:
            return pa.concat_arrays([part.arrow(column) for part in self._parts])
        except pa.ArrowException:
            name = self.names[column] if self.names else column
            raise NotAcceptable(
                f"Column {quoted(name)} has cells that no one Arrow array can hold. "
                "Accept JSON or CSV."
            ) from None
