"""Options with an entry for each sample: `mask`, `groups` and `weights`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidData, InvalidOption, quoted
from zscale.io.array_batch import ArrayBatch
from zscale.schema.axes import ArrangedBatch
from zscale.schema.columns import FeatureColumns
from zscale.schema.missing_values import MissingValues, with_missing_as_nan
from zscale.schema.samples import Samples
from zscale.schema.schema import Schema
from zscale.stats.moments import Floats


class PerSampleOption:
    """Hands each batch its own entries, and checks that their number is that of the samples."""

    def __init__(self, option: str, array: NDArray[Any]) -> None:
        self.name, self.array, self._taken = option, array, 0

    def take(self, arranged: ArrangedBatch) -> NDArray[Any]:
        """The entries of this batch's samples."""
        if arranged.axis == 0 and len(arranged.sent_shape) > 1:
            raise InvalidOption(
                f"{self.name!r} has an entry for each sample, and samples lie along axis 0, "
                "so 'feature_axis' cannot be 0 too. Transpose the data."
            )
        start, self._taken = self._taken, self._taken + arranged.batch.shape[0]
        if self._taken > len(self.array):
            self._refuse(f"at least {self._taken:,}" if start else f"{self._taken:,}")
        return self.array[start : self._taken]

    def take_all(self) -> NDArray[Any]:
        self._taken = len(self.array)
        return self.array

    def check_all_taken(self) -> None:
        if self._taken != len(self.array):
            self._refuse(f"{self._taken:,}")

    def _refuse(self, expected: str) -> None:
        raise InvalidOption(
            f"{self.name!r} has the shape {list(self.array.shape)}; expected an entry for "
            f"each sample, of which the data has {expected}."
        )


def by_cell(
    option: PerSampleOption, arranged: ArrangedBatch, columns: FeatureColumns
) -> NDArray[Any]:
    """A mask or weights for a batch's features, as an array that broadcasts against their values.

    The option has the data's rank, in which an axis of length 1 is broadcast, or else the data's
    shape without the feature axes.
    """
    sent, axes, array = arranged.sent_shape, arranged.axes, option.array
    short = tuple(length for axis, length in enumerate(sent) if axis not in axes)
    is_streamed = 0 not in axes  # then the length of axis 0 is only known at the end
    if array.ndim == len(sent):
        pairs = list(zip(array.shape, sent, strict=True))[is_streamed:]
        fits = all(length in (1, expected) for length, expected in pairs)
        is_streamed = is_streamed and len(array) != 1
    else:
        fits = array.ndim == len(short) and array.shape[is_streamed:] == short[is_streamed:]
    if not fits:
        raise InvalidOption(
            f"{option.name!r} has the shape {list(array.shape)}; expected the data's shape "
            f"{list(sent)}, or that with 1 for any axis to broadcast, or without the feature axis, "
            f"{list(short)}."
        )
    part = option.take(arranged) if is_streamed else option.take_all()
    part = part if part.ndim == len(sent) else np.expand_dims(part, axes)
    is_by_feature = any(part.shape[axis] != 1 for axis in axes)
    if is_by_feature:
        part = np.broadcast_to(
            part, [sent[i] if i in axes else n for i, n in enumerate(part.shape)]
        )
    part = ArrayBatch(part).arranged(axes if len(axes) > 1 else arranged.axis).array
    if not is_by_feature or columns.positions == range(part.shape[-1]):
        return part
    lacking = len(columns.names) - part.shape[-1]  # features that were left out are not padding
    part = np.pad(part, [(0, 0)] * (part.ndim - 1) + [(0, lacking)], constant_values=1)
    return part[..., list(columns.positions)]


class WeightReader:
    """Finds each sample's weight, in a list or in a column."""

    def __init__(
        self,
        weights: Floats | None,
        column: str | None,
        fitted_column: str | None,
        schema: Schema,
        missing_values: MissingValues | None,
    ) -> None:
        """`missing_values` knows the column as `fitted_column`, whatever an append calls it."""
        self._listed = None if weights is None else PerSampleOption("weights", weights)
        self._column, self._fitted_column = column, fitted_column
        self._schema, self._sentinels = schema, missing_values

    def read(self, samples: Samples) -> Floats:
        """A weight for each sample, or else an array with the rank of the values."""
        if (listed := self._listed) is not None:
            if listed.array.ndim == 1 and (
                len(listed.array) > 1 or len(samples.arranged.sent_shape) > 1
            ):
                return listed.take(samples.arranged)
            weights = by_cell(listed, samples.arranged, samples.columns)
            weights = weights[..., None] if samples.columns.all_one_feature else weights
            return np.broadcast_to(weights, (*samples.stored.shape[:-1], weights.shape[-1]))
        assert self._column is not None
        return self._from_column(samples, self._column)

    def check_all_taken(self) -> None:
        if self._listed is not None:
            self._listed.check_all_taken()

    def _from_column(self, samples: Samples, name: str) -> Floats:
        batch, column = samples.batch, samples.column_of(name, self._schema)
        if column is None or len(batch.shape) > 2 or column in samples.columns.positions:
            raise InvalidData(
                f"The weights are to be in {quoted(name)}, but the data is no table with such a "
                "column beside its features. Send one, or give 'weights'."
            )
        numbers = batch.numbers([column])
        if self._sentinels:  # a weight of 0 leaves its row out, as a missing one could not
            known_as, counts = [self._fitted_column or name], numbers.values != 0
            numbers = with_missing_as_nan(
                numbers, self._sentinels, batch, [column], known_as, counts
            )
        weights = numbers.values[:, 0].astype(np.float64)
        if (unused := samples.all_padding) is not None:
            weights[unused] = 0
        for row in np.flatnonzero(~((weights >= 0) & (weights < np.inf)))[:1]:
            raise InvalidData(
                f"Column {quoted(name)} of row {samples.first_row + row + 1} holds "
                f"{quoted(batch.cells(column)[row])}; expected a weight, which is a finite "
                "number that is not negative and not among 'missing_values'."
            )
        return weights
