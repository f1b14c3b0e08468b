"""Collects a frame's results in whole arrays, which a new frame can take without a copy."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from zscale.formats.arrow.buffers import from_numpy
from zscale.formats.batch import Result
from zscale.formats.results import cast_checked


class ColumnBlock:
    """New columns of one type. `values` has a row for each."""

    def __init__(self, positions: list[int], values: NDArray[Any]) -> None:
        self.positions, self.values = positions, values  # the positions are those in the frame
        self._missing = None if values.dtype.kind == "f" else np.empty(values.shape, np.bool_)
        self.is_complete = True  # known to have no missing value

    def missing(self, place: int) -> NDArray[np.bool_]:
        """Where one column has no value."""
        flags: NDArray[np.bool_] = (
            np.isnan(self.values[place]) if self._missing is None else self._missing[place]
        )
        return flags

    def arrow(self, place: int) -> pa.Array:
        """One column, with nulls where it has no value."""
        return from_numpy(self.values[place], None if self.is_complete else self.missing(place))

    def write(self, result: Result, rows: slice) -> None:
        """Copy in one batch's results, unless they were written here in the first place."""
        self.is_complete &= result.is_complete
        if result.is_in_room:
            return
        is_exact = result.values.dtype == self.values.dtype or result.padding is None
        if self._missing is None and is_exact and self.positions == list(result.columns):
            self.values[:, rows] = result.values.T
            return
        places = {column: place for place, column in enumerate(result.columns)}
        for place, column in enumerate(self.positions):
            values = result.values[:, places[column]]
            if self._missing is not None:
                self._missing[place, rows] = missing = np.isnan(values)
                values = np.where(missing, 0, values)
            self.values[place, rows] = cast_checked(values, self.values.dtype, result, column)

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
        """From the results for a frame's batches, of which there is at least one."""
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

    def for_columns(self, own: Sequence[str], read: int) -> "NewColumns":
        """For a frame with the columns `own`, which was read as the first of `read` columns."""
        extra = read - len(own)
        for block in self.blocks if extra else ():
            block.positions = [at if at < read else at - extra for at in block.positions]
        return NewColumns([*own, *self.names[read:]], self.blocks)

    @property
    def positions(self) -> list[int]:
        return sorted(position for block in self.blocks for position in block.positions)

    @property
    def rewritten(self) -> list[str]:
        """Their names, in the frame's order."""
        return [self.names[position] for position in self.positions]


def _blocks_for(first: Result, n_rows: int) -> list[ColumnBlock]:
    if first.is_in_room:
        assert first.values.base is not None
        return [ColumnBlock(list(first.columns), first.values.base)]
    by_type = defaultdict(list)
    for column, dtype in zip(first.columns, first.dtypes, strict=True):
        by_type[dtype].append(column)
    return [
        ColumnBlock(columns, np.empty((len(columns), n_rows), dtype))
        for dtype, columns in by_type.items()
    ]
