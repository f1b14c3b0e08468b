"""Which columns of a batch hold a scaler's features: found by name, or else by position."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from zscale.errors import InvalidData, InvalidOption, listed
from zscale.io.batch import Batch
from zscale.schema.axes import ArrangedBatch
from zscale.schema.names import match_names, numbered_names

_IS_NUMBERED = re.compile("(?:column_)?[0-9]+").fullmatch


class FeatureColumns(NamedTuple):
    """Where the features in use are in a batch."""

    names: Sequence[str]  # of the batch's columns, and then of the features that it lacks
    positions: Sequence[int]  # in `names`: one for each feature, unless `all_one_feature`
    by_name: bool
    all_one_feature: bool = False  # every column holds the one feature


def column_names(batch: Batch, given: list[str] | None) -> Sequence[str] | None:
    """The names that the data brings, or that the option `columns` gives it."""
    if given is None:
        return batch.names
    if batch.names is not None and list(batch.names) != given:
        raise InvalidOption(
            f"'columns' is for data without names, but this data has {listed(batch.names)}."
        )
    if len(given) != batch.shape[-1]:
        raise InvalidOption(
            f"'columns' has {len(given)} names, but the data has {batch.shape[-1]} "
            "columns. Give one name for each."
        )
    return tuple(given)


def find_by_name(
    names: Sequence[str], features: Sequence[str], fitted_columns: Sequence[str]
) -> FeatureColumns:
    """A feature that the data lacks gets a position past its last column."""
    if names == features:
        return FeatureColumns(names, range(len(names)), by_name=True)
    all_names, positions = list(names), []
    indices = match_names(features, _as_fitted(names, fitted_columns), fitted_columns)
    for feature, located in zip(features, indices, strict=True):
        positions.append(len(all_names) if located is None else located)
        if located is None:
            all_names.append(feature)
    return FeatureColumns(all_names, positions, by_name=True)


def _as_fitted(names: Sequence[str], fitted_columns: Sequence[str]) -> Sequence[str]:
    """A fit on an array calls its columns x0, x1; pandas calls them 0, 1, and Polars column_0."""
    if len(names) != len(fitted_columns) or not all(map(_IS_NUMBERED, names)):
        return names
    renamed = [f"x{name.removeprefix('column_')}" for name in names]
    is_array = set(renamed) == set(fitted_columns) == set(numbered_names("x", len(names)))
    return renamed if is_array else names


def find_by_position(
    arranged: ArrangedBatch, features: Sequence[str], table: Sequence[str], *, any_shape: bool
) -> FeatureColumns:
    """Unnamed data is the features alone, or else has all the columns of `table`.

    With `any_shape` there is one feature, and every value of the data belongs to it.
    """
    width = arranged.batch.shape[-1]
    if width == len(features):
        return FeatureColumns(features, range(width), by_name=False)
    if any_shape and width:
        names = [f"x{column}" for column in range(width)]
        return FeatureColumns(names, range(width), by_name=False, all_one_feature=True)
    if width == len(table):
        indices = {name: column for column, name in enumerate(table)}
        return FeatureColumns(table, [indices[name] for name in features], by_name=False)
    expected = f"{len(features)}, for the features {listed(features)}"
    if len(table) != len(features):
        expected += f", or {len(table)} as in the fitted table"
    if len(arranged.sent_shape) > 2:
        raise InvalidData(
            f"Axis {arranged.axis} of data of shape {list(arranged.sent_shape)} has length "
            f"{width}; expected {expected}. Check 'feature_axis'."
        )
    raise InvalidData(
        f"Each row has {width} values; expected {expected}. Send those, or name the columns."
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
            located = find_by_position(
                arranged, self.features, self.table, any_shape=self.any_shape
            )
        else:
            located = find_by_name(names, self.features, self.known_columns)
        if sum(map(len, located.names)) + _BYTES_PER_NAME // 2 * len(located.names) <= self.nbytes:
            self._last = key, located
        return located
