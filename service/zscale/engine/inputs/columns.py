"""Which columns of a batch hold a scaler's features: found by name, or else by position."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from zscale.engine.inputs.axes import ArrangedBatch
from zscale.engine.inputs.names import match_names, numbered_names
from zscale.errors import InvalidData, InvalidOption, listed
from zscale.formats.batch import Batch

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
    places = match_names(features, _as_fitted(names, fitted_columns), fitted_columns)
    for feature, found in zip(features, places, strict=True):
        positions.append(len(all_names) if found is None else found)
        if found is None:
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
        places = {name: column for column, name in enumerate(table)}
        return FeatureColumns(table, [places[name] for name in features], by_name=False)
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
