"""Which axis of the data holds the features, and moving that axis to the end."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from zscale.errors import InvalidOption, NotAcceptable, quoted
from zscale.io.array_batch import ABSENT, ArrayBatch
from zscale.io.batch import Batch, Numbers
from zscale.limits import Limits

if TYPE_CHECKING:
    import pyarrow as pa

FEATURE_AXIS_HELP = "the axis that holds the features: 1 for NCHW, -1 for NHWC or [N, T, C]"

FeatureAxis = int | tuple[int, ...]  # several are in ascending order, once counted from 0


class ArrangedBatch(NamedTuple):
    """A batch with its features on the last axis, and how it was sent."""

    batch: Batch
    sent_shape: tuple[int, ...]
    axis: int | None  # where the features were; None for a flat list of one feature
    further_axes: tuple[int, ...] = ()  # if they lay along several

    @property
    def axes(self) -> tuple[int, ...]:
        return () if self.axis is None else (self.axis, *self.further_axes)


def feature_axis(
    batch: Batch, asked: FeatureAxis | None, inherited: FeatureAxis | None, *, one_feature: bool
) -> FeatureAxis | None:
    """The axis or axes of the features, counted from 0. `inherited` is the fit's, if it applies."""
    rank, axis = len(batch.shape), asked
    if isinstance(asked, tuple):
        axis = tuple(sorted({counted_from_0("feature_axis", one, batch.shape) for one in asked}))
        if len(axis) < len(asked):
            raise InvalidOption(f"'feature_axis' is {list(asked)}, which names an axis twice.")
    elif asked is not None:
        axis = counted_from_0("feature_axis", asked, batch.shape)
    if is_table(batch):
        check_table_axis(axis)
        return 1
    if axis is None and isinstance(inherited, tuple):
        axis = inherited
    elif axis is None and isinstance(inherited, int) and -rank <= inherited < rank:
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


def check_table_axis(axis: FeatureAxis | None) -> None:
    if axis not in (None, 1):
        raise InvalidOption("A table's features are its columns, so 'feature_axis' must be 1.")


def arrange(batch: Batch, axis: FeatureAxis | None) -> ArrangedBatch:
    """The batch with this axis moved to the end, or with these axes merged into one there."""
    if isinstance(axis, tuple):
        assert isinstance(batch, ArrayBatch)
        view = batch.arranged(axis)
        view.origin = batch.origin
        return ArrangedBatch(view, batch.shape, axis[0], axis[1:])
    if (axis != len(batch.shape) - 1 or axis == 0) and isinstance(batch, ArrayBatch):
        view = batch.arranged(axis)
        view.origin = batch.origin
        return ArrangedBatch(view, batch.shape, axis)
    return ArrangedBatch(batch, batch.shape, axis)


def arrange_all(
    first: Batch, rest: Iterator[Batch], axis: FeatureAxis | None, limits: Limits
) -> Iterator[ArrangedBatch]:
    """Each of a source's batches with this axis moved to the end."""
    limits.check("max_rank", len(first.shape), "The rank of the data")
    # Batches are cut along axis 0, so each would have only some of the features that lie along it.
    if axis == 0 or (isinstance(axis, tuple) and 0 in axis):
        rest = _whole_parts(chain([first], rest), limits)
        first = next(rest)
    yield arrange(first, axis)
    for batch in rest:
        yield arrange(batch, axis)


def _whole_parts(batches: Iterator[Batch], limits: Limits) -> Iterator[Batch]:
    """One batch for each part of the data, or for all of it if it has no parts."""
    for origin, of_part in groupby(batches, lambda b: b.origin and b.origin._replace(first_row=0)):
        whole = concatenate(of_part, limits, "Put the samples on axis 0")
        whole.origin = origin
        yield whole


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
    indices = {name: index for index, name in enumerate(names)}
    ends = np.cumsum([part.shape[0] for part in parts])
    limits.check("max_whole_bytes", 8 * int(ends[-1]) * len(names), _SUBJECT)
    cells = np.full((ends[-1], len(names)), ABSENT, object)
    for part, end in zip(parts, ends, strict=True):
        cells[end - part.shape[0] : end, [indices[name] for name in part.names or ()]] = (
            part.exact()
        )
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
