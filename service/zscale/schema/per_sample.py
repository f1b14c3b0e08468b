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
        self._option, self.array, self._taken = option, array, 0

    def take(self, arranged: ArrangedBatch) -> NDArray[Any]:
        """The entries of this batch's samples."""
        if arranged.axis == 0 and len(arranged.sent_shape) > 1:
            raise InvalidOption(
                f"{self._option!r} has an entry for each sample, and samples lie along axis 0, "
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
            f"{self._option!r} has the shape {list(self.array.shape)}; expected an entry for "
            f"each sample, of which the data has {expected}."
        )


def mask_of_batch(
    mask: PerSampleOption, arranged: ArrangedBatch, columns: FeatureColumns
) -> NDArray[np.bool_]:
    """The mask of a batch's features, which broadcasts against their values."""
    sent, axis, given = arranged.sent_shape, arranged.axis, mask.array.shape
    short = sent if axis is None else sent[:axis] + sent[axis + 1 :]
    skipped = 0 if axis == 0 else 1  # a stream's length is only known at its end
    if axis and len(given) == len(sent) and given[axis] == 1:  # one flag for all features
        given = given[:axis] + given[axis + 1 :]
    if not any(len(given) == len(s) and given[skipped:] == s[skipped:] for s in (sent, short)):
        raise InvalidOption(
            f"'mask' has the shape {list(mask.array.shape)}; expected the data's shape "
            f"{list(sent)}, or that with 1 for the feature axis, or without it, {list(short)}."
        )
    part = mask.take_all() if axis == 0 else mask.take(arranged)
    if axis is not None and part.ndim < len(sent):
        return ArrayBatch(np.expand_dims(part, axis)).arranged(axis).array
    part = ArrayBatch(part).arranged(axis).array
    if columns.positions == range(part.shape[-1]) or len(given) < len(sent):
        return part
    lacking = len(columns.names) - part.shape[-1]  # features that were left out are not padding
    part = np.pad(part, [(0, 0)] * (part.ndim - 1) + [(0, lacking)], constant_values=True)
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
        if self._listed is not None:
            return self._listed.take(samples.arranged)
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
