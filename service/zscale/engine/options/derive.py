"""The options that make a scaler from another one, or from known statistics."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from zscale.engine.options.recipe import MethodOptions
from zscale.engine.options.types import (
    Affine,
    Axis,
    GroupBy,
    Names,
    Number,
    UnseenGroup,
)


class DeriveOptions(MethodOptions):
    mean: Affine | None = None
    """Known means: a list, or an object by feature."""
    std: Affine | None = None
    """Known standard deviations, in the form of `mean`."""
    var: Affine | None = None
    """Known variances, instead of `std`."""
    count: Affine | None = None
    """How many values the known statistics describe. With `min` and `max`, the scaler merges."""
    min: Affine | None = None
    """Known minima, with `count` and `max`."""
    max: Affine | None = None
    """Known maxima, with `count` and `min`."""
    max_value: Annotated[Number, Field(gt=0)] | None = None
    """The known statistics describe the data divided by this, such as 255 for images."""
    columns: Names | None = None
    """Names for known statistics that are lists."""
    features: Names | None = None
    """Keep these features only. For known statistics, it names them as `columns` does."""
    exclude: Names | None = None
    """Leave these features out."""
    feature_axis: Axis | None = None
    """The axis that holds the features. With known statistics, for any rank from 3."""
    group_by: GroupBy | None = None
    """The column that holds each sample's group, or several."""
    unseen_group: UnseenGroup | None = None
    """What a sample gets if its group is absent, null or unknown."""

    @model_validator(mode="after")
    def _whole_statistics(self) -> Self:
        spreads = len(self.given("std", "var"))
        if spreads != (self.mean is not None):
            raise ValueError("known statistics are 'mean' and one of 'std' and 'var'")
        n_given = len(self.given("count", "min", "max"))
        if n_given and (n_given < 3 or self.mean is None or self.max_value is not None):
            raise ValueError(
                "'count', 'min' and 'max' go together, with 'mean' and without 'max_value'"
            )
        return self
