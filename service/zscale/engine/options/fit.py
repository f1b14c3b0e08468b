"""The options of a fit."""

from typing import Literal, Self

from pydantic import model_validator

from zscale.engine.options.reading import ReadOptions
from zscale.engine.options.recipe import MethodOptions
from zscale.engine.options.types import (
    Name,
    Names,
    Weights,
)


class FitOptions(MethodOptions, ReadOptions):
    exclude: Names | None = None
    """Columns that are not to be features."""
    weights: Weights | None = None
    """How many times each sample counts."""
    weight_column: Name | None = None
    """The column that holds each sample's weight."""
    new_features: Literal["ignore", "add"] = "ignore"
    """What an append or a partition does with a numeric column that the first fit did not have."""

    @model_validator(mode="after")
    def _one_source_of_weights(self) -> Self:
        if self.weights is not None and self.weight_column is not None:
            raise ValueError("give either 'weights' or 'weight_column', not both")
        return self
