"""Finds the features among each batch's columns, and remembers where they last were."""

from collections.abc import Sequence
from dataclasses import dataclass

from zscale.engine.inputs.axes import ArrangedBatch
from zscale.engine.inputs.columns import (
    FeatureColumns,
    column_names,
    find_by_name,
    find_by_position,
)

_BYTES_PER_NAME = 200  # of ordinary length, with its position
_SPARE_NAMES = 32


@dataclass(slots=True)
class ColumnFinder:
    """Threads may share one. Its fields are those of the same names in `Reader`."""

    features: Sequence[str]
    table: Sequence[str]
    known_columns: Sequence[str]
    given_names: list[str] | None
    any_shape: bool
    # The last names, or the last width of data without names, and what was found for them.
    _last: tuple[Sequence[str] | int, FeatureColumns] | None = None

    @property
    def nbytes(self) -> int:
        """The most that it remembers, so that a caller cannot fill a cache with long names."""
        return _BYTES_PER_NAME * (2 * max(len(self.known_columns), len(self.table)) + _SPARE_NAMES)

    def find(self, arranged: ArrangedBatch) -> FeatureColumns:
        names = column_names(arranged.batch, self.given_names)
        key, last = arranged.batch.shape[-1] if names is None else names, self._last
        if last is not None and last[0] == key:
            return last[1]
        if names is None:
            found = find_by_position(arranged, self.features, self.table, any_shape=self.any_shape)
        else:
            found = find_by_name(names, self.features, self.known_columns)
        if sum(map(len, found.names)) + _BYTES_PER_NAME // 2 * len(found.names) <= self.nbytes:
            self._last = key, found
        return found
