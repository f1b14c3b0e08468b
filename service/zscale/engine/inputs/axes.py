"""Which axis of the data holds the features, and moving that axis to the end."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from typing import NamedTuple

from zscale.engine.inputs.concatenate import concatenate
from zscale.errors import InvalidOption
from zscale.formats.batch import Batch
from zscale.formats.numpy.batch import ArrayBatch
from zscale.limits import Limits

FEATURE_AXIS_HELP = "the axis that holds the features: 1 for NCHW, -1 for NHWC or [N, T, C]"


class ArrangedBatch(NamedTuple):
    """A batch with its features on the last axis, and how it was sent."""

    batch: Batch
    sent_shape: tuple[int, ...]
    axis: int | None  # where the features were; None for a flat list of one feature


def feature_axis(
    batch: Batch, given: int | None, inherited: int | None, *, one_feature: bool
) -> int | None:
    """The axis of the features, counted from 0. `inherited` is the fit's, if it applies."""
    rank = len(batch.shape)
    axis = None if given is None else counted_from_0("feature_axis", given, batch.shape)
    if is_table(batch):
        check_table_axis(axis)
        return 1
    if axis is None and inherited is not None and -rank <= inherited < rank:
        axis = inherited % rank
    if axis is not None:
        return axis
    if rank == 1:
        return None if one_feature else 0
    if rank > 2 and not one_feature:
        raise InvalidOption(
            f"Data of shape {list(batch.shape)} needs 'feature_axis', {FEATURE_AXIS_HELP}."
        )
    return rank - 1


def counted_from_0(option: str, axis: int, shape: Sequence[int]) -> int:
    """The axis that an option gives, which data of this shape must have."""
    rank = len(shape)
    if not -rank <= axis < rank:
        raise InvalidOption(
            f"{option!r} is {axis}, but data of shape {list(shape)} has the axes "
            f"0 to {rank - 1} (or {-rank} to -1)."
        )
    return axis % rank


def is_table(batch: Batch) -> bool:
    """Whether the batch has rows and columns, and is no bare array."""
    return batch.names is not None or not isinstance(batch, ArrayBatch)


def check_table_axis(axis: int | None) -> None:
    if axis not in (None, 1):
        raise InvalidOption("A table's features are its columns, so 'feature_axis' must be 1.")


def arrange(batch: Batch, axis: int | None) -> ArrangedBatch:
    """The batch with this axis moved to the end."""
    if (axis != len(batch.shape) - 1 or axis == 0) and isinstance(batch, ArrayBatch):
        view = batch.arranged(axis)
        view.origin = batch.origin
        return ArrangedBatch(view, batch.shape, axis)
    return ArrangedBatch(batch, batch.shape, axis)


def arrange_all(
    first: Batch, rest: Iterator[Batch], axis: int | None, limits: Limits
) -> Iterator[ArrangedBatch]:
    """Each of a source's batches with this axis moved to the end."""
    limits.check("max_rank", len(first.shape), "The rank of the data")
    if axis == 0:  # batches are cut along axis 0, so each would have only some of the features
        rest = _whole_parts(chain([first], rest), limits)
        first = next(rest)
    yield arrange(first, axis)
    for batch in rest:
        yield arrange(batch, axis)


def _whole_parts(batches: Iterator[Batch], limits: Limits) -> Iterator[Batch]:
    """One batch for each part of the data, or for all of it if it has no parts."""
    for origin, own in groupby(batches, lambda b: b.origin and b.origin._replace(first_row=0)):
        whole = concatenate(own, limits, "Put the samples on axis 0")
        whole.origin = origin
        yield whole
