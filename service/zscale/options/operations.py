"""The options of fit, derive, transform, inverse, drift and histograms."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from zscale.options.base import Options
from zscale.options.reading import ApplyOptions, ReadOptions
from zscale.options.recipe import GammaBetaOptions, MethodOptions
from zscale.options.types import (
    Affine,
    Axis,
    Clip,
    FloatType,
    GroupBy,
    IntegerType,
    MissingValues,
    Name,
    Names,
    NamesByName,
    Number,
    Passthrough,
    UnseenCategory,
    UnseenGroup,
    Weights,
)


class FitOptions(MethodOptions, ReadOptions):
    exclude: Names | None = None
    """Columns that are not to be features."""
    weights: Weights | None = None
    """How many times each sample counts; or each value, in any shape that `mask` takes."""
    weight_column: Name | None = None
    """The column that holds each sample's weight."""
    new_features: Literal["ignore", "add"] = "ignore"
    """What an append or a partition does with a numeric column that the first fit did not have."""

    @model_validator(mode="after")
    def _one_source_of_weights(self) -> Self:
        if self.weights is not None and self.weight_column is not None:
            raise ValueError("give either 'weights' or 'weight_column', not both")
        return self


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


class ScaleOptions(GammaBetaOptions, ApplyOptions):
    exclude: Names | None = None
    """Work on all features but these, such as the target."""
    scale_as: NamesByName | None = None
    """By column, the feature to treat it as. Only these columns are changed, and any `features`."""
    warnings: Any = None
    """Ignored, so that an answer can be sent back as it is."""


class TransformOptions(ScaleOptions):
    dtype: FloatType | None = None
    """The type of the output. By default, float32 for float16 and float32, else float64."""
    clip: Clip | None = None
    """Bounds on the standardized value, before gamma and beta, in place of the stored ones:
    `c`, `[low, high]` with null for an open end, or false for none."""
    missing_values: MissingValues | None = None
    """An empty list, for all columns or by column, says that a value such as -999 is real."""
    unseen_category: UnseenCategory | None = None
    """What a label gets that the fit has not seen, in place of the stored choice."""
    passthrough: Passthrough = True
    """The other columns to keep: all, a list of some that come first, or false for exactly the
    scaler's outputs, in their order."""


class InverseOptions(ScaleOptions):
    dtype: Literal[FloatType, IntegerType] | None = None
    """The type of the output. An integer type rounds to the nearest."""
    spread: bool = False
    """The values are standard deviations, such as a model predicts: `x = y / |gamma| * scale`."""


Threshold = Annotated[Number, Field(ge=0, le=1e6)]


class DriftOptions(ApplyOptions):
    threshold: Threshold = 0.1
    """The smallest change that counts: in standard deviations, or as a fraction."""


_Range = Annotated[list[Number], Field(min_length=2, max_length=2)]


class HistogramOptions(Options):
    features: Names | None = None
    """These features only."""
    group: Name | None = None
    """A group's label. By default, all rows together."""
    bins: Annotated[int, Field(ge=1, le=1000)] = 20
    """How many bins of equal width each feature gets."""
    ranges: dict[str, _Range] | None = None
    """`[low, high]` by feature, in place of its extremes. Values outside are not counted."""
    standardized: bool = False
    """Count the fitted values as a transform gives them back, after the whole recipe."""
