"""How many times each sample of a fit counts."""

import numpy as np

from zscale.core.summary.moments import Floats
from zscale.engine.inputs.layout import TableLayout
from zscale.engine.inputs.missing_values import MissingValues, with_missing_as_nan
from zscale.engine.inputs.per_sample import PerSampleOption
from zscale.engine.inputs.samples import Samples
from zscale.errors import InvalidData, quoted


class WeightReader:
    """Finds each sample's weight, in a list or in a column."""

    def __init__(
        self,
        weights: Floats | None,
        column: str | None,
        fitted_column: str | None,
        layout: TableLayout,
        missing_values: MissingValues | None,
    ) -> None:
        """`missing_values` knows the column as `fitted_column`, whatever an append calls it."""
        self._listed = None if weights is None else PerSampleOption("weights", weights)
        self._column, self._fitted_column = column, fitted_column
        self._layout, self._sentinels = layout, missing_values

    def read(self, samples: Samples) -> Floats:
        if self._listed is not None:
            return self._listed.take(samples.arranged)
        assert self._column is not None
        return self._from_column(samples, self._column)

    def check_all_taken(self) -> None:
        if self._listed is not None:
            self._listed.check_all_taken()

    def _from_column(self, samples: Samples, name: str) -> Floats:
        batch, column = samples.batch, samples.column_of(name, self._layout)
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
