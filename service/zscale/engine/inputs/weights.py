"""How many times each sample of a fit counts."""

import numpy as np

from zscale.core.summary.moments import Floats
from zscale.engine.inputs import missing_values
from zscale.engine.inputs.layout import TableLayout
from zscale.engine.inputs.per_sample import PerSample
from zscale.engine.inputs.samples import Samples
from zscale.engine.options import FitOptions, Recipe
from zscale.errors import InvalidData, InvalidOption, quoted


class Weights:
    def __init__(self, options: FitOptions, recipe: Recipe, layout: TableLayout) -> None:
        self._listed = None if options.weights is None else PerSample("weights", options.weights)
        self._column, self._layout = options.weight_column or recipe.weight_column, layout
        self._sentinels, self._fitted_column = recipe.missing_values, recipe.weight_column
        if recipe.quantiles and (self._listed or self._column):
            raise InvalidOption(
                "A quantile sketch cannot take weights. Repeat the rows instead, or use neither "
                "'quantiles' nor the method 'robust'."
            )

    def of(self, samples: Samples) -> Floats | None:
        if self._listed is not None:
            return self._listed.take(samples.view)
        return None if self._column is None else self._from_column(samples, self._column)

    def check_all_taken(self) -> None:
        if self._listed is not None:
            self._listed.check_all_taken()

    def _from_column(self, samples: Samples, name: str) -> Floats:
        batch, column = samples.view.batch, samples.column_of(name, self._layout)
        if column is None or len(batch.shape) > 2 or column in samples.binding.columns:
            raise InvalidData(
                f"The weights are to be in {quoted(name)}, but the data is no table with such a "
                "column beside its features. Send one, or give 'weights'."
            )
        numbers = batch.numbers([column])
        if self._sentinels:  # a weight of 0 leaves its row out, as a missing one could not
            known_as, counts = [self._fitted_column or name], numbers.values != 0
            numbers = missing_values.without_sentinels(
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
