"""Where the features are in a call's data: on which axis, and in which columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from zscale.engine.inputs.concatenate import whole
from zscale.engine.inputs.names import match
from zscale.engine.options import ReadOptions
from zscale.errors import InvalidData, InvalidOption, listed
from zscale.formats.batch import Batch
from zscale.formats.numpy.batch import ArrayBatch
from zscale.limits import Limits


@dataclass(frozen=True)
class TableLayout:
    """The table that was fitted."""

    features: tuple[str, ...]
    columns: tuple[str, ...]  # the features and all the rest, in the table's order
    rank: int | None = 2  # None if any rank from 3 inherits the feature axis
    masked: bool = False
    source: Mapping[str, Any] | None = field(default=None, compare=False)  # the CSV dialect

    @cached_property
    def ignored(self) -> list[str]:
        features = set(self.features)
        return [name for name in self.columns if name not in features]


class Arranged(NamedTuple):
    """A batch with its features on the last axis."""

    batch: Batch
    sent_shape: tuple[int, ...]
    axis: int | None  # where they were; None for a flat list of one feature


class Binding(NamedTuple):
    """Which columns of a batch hold the features in use."""

    names: Sequence[str]  # of the batch's columns, and then of the features that it lacks
    columns: Sequence[int]  # one for each feature, unless `all_one_feature`
    by_name: bool
    all_one_feature: bool = False  # every column holds the one feature


def feature_axis(
    batch: Batch, options: ReadOptions, inherited: int | None, *, one_feature: bool
) -> int | None:
    """The axis of the features, counted from 0. `inherited` is the fit's, if it applies."""
    rank, axis = len(batch.shape), options.feature_axis
    if axis is not None and not -rank <= axis < rank:
        raise InvalidOption(
            f"'feature_axis' is {axis}, but data of shape {list(batch.shape)} has the axes "
            f"0 to {rank - 1} (or {-rank} to -1)."
        )
    if batch.names is not None or not isinstance(batch, ArrayBatch):
        if axis not in (None, 1, -1):
            raise InvalidOption("A table's features are its columns, so 'feature_axis' must be 1.")
        return 1
    if axis is None and inherited is not None and -rank <= inherited < rank:
        axis = inherited
    if axis is not None:
        return axis % rank
    if rank == 1:
        return None if one_feature else 0
    if rank > 2 and not one_feature:
        raise InvalidOption(
            f"Data of shape {list(batch.shape)} needs 'feature_axis', the axis that holds the "
            "features: 1 for NCHW, -1 for NHWC or [N, T, C]."
        )
    return rank - 1


def arranged(
    first: Batch, rest: Iterator[Batch], axis: int | None, limits: Limits
) -> Iterator[Arranged]:
    """The batches with this axis moved to the end."""
    limits.check("max_rank", len(first.shape), "The rank of the data")
    # Batches are cut along axis 0, so with the features there no batch stands alone.
    batches = chain([first], rest)
    for batch in [whole(batches, limits, "Put the samples on axis 0")] if axis == 0 else batches:
        if isinstance(batch, ArrayBatch) and (axis != len(batch.shape) - 1 or axis == 0):
            yield Arranged(batch.arranged(axis), batch.shape, axis)
        else:
            yield Arranged(batch, batch.shape, axis)


def own_names(batch: Batch, options: ReadOptions) -> Sequence[str] | None:
    """The names that the data brings or the call gives it."""
    if options.columns is None:
        return batch.names
    if batch.names is not None and list(batch.names) != options.columns:
        raise InvalidOption(
            f"'columns' is for data without names, but this data has {listed(batch.names)}."
        )
    if len(options.columns) != batch.shape[-1]:
        raise InvalidOption(
            f"'columns' has {len(options.columns)} names, but the data has {batch.shape[-1]} "
            "columns. Give one name for each."
        )
    return tuple(options.columns)


def bind_by_name(names: Sequence[str], features: Sequence[str], layout: TableLayout) -> Binding:
    if names == features:
        return Binding(names, range(len(names)), by_name=True)
    all_names, columns = list(names), []
    for feature, column in zip(features, match(features, names, layout.columns), strict=True):
        columns.append(len(all_names) if column is None else column)
        if column is None:
            all_names.append(feature)
    return Binding(all_names, columns, by_name=True)


def bind_by_position(
    view: Arranged, features: Sequence[str], table: Sequence[str], *, any_shape: bool
) -> Binding:
    """Unnamed data is the features alone, or else has all the columns of `table`."""
    width = view.batch.shape[-1]
    if width == len(features):
        return Binding(features, range(width), by_name=False)
    if any_shape and width:
        names = [f"x{column}" for column in range(width)]
        return Binding(names, range(width), by_name=False, all_one_feature=True)
    if width == len(table):
        places = {name: column for column, name in enumerate(table)}
        return Binding(table, [places[name] for name in features], by_name=False)
    expected = f"{len(features)}, for the features {listed(features)}"
    if len(table) != len(features):
        expected += f", or {len(table)} as in the fitted table"
    if len(view.sent_shape) > 2:
        raise InvalidData(
            f"Axis {view.axis} of data of shape {list(view.sent_shape)} has length {width}; "
            f"expected {expected}. Check 'feature_axis'."
        )
    raise InvalidData(
        f"Each row has {width} values; expected {expected}. Send those, or name the columns."
    )
