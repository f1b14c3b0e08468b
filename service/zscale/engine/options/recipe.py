"""The options that decide a scaler's results, and the recipe in which it keeps them."""

from typing import Annotated

from pydantic import Field

from zscale.core.methods import MethodName
from zscale.engine.options.base import Options
from zscale.engine.options.types import (
    Affine,
    Axis,
    Ddof,
    Eps,
    GroupAffine,
    MissingValues,
    Name,
    Number,
    Percentiles,
    UnseenGroup,
)


class GammaBetaOptions(Options):
    gamma: Affine = 1.0
    """What the standardized value is multiplied by: a number, a list, or an object by feature."""
    beta: Affine = 0.0
    """What is then added, in the same forms."""
    group_gamma: GroupAffine | None = None
    """A gamma for each group's label, ahead of `gamma`."""
    group_beta: GroupAffine | None = None
    """A beta for each group's label, ahead of `beta`."""


class MethodOptions(GammaBetaOptions):
    """The options that decide a scaler's results, and so must hold for all its appends."""

    method: MethodName = "standard"
    """What gives the centre and the scale."""
    ddof: Ddof = 0
    """0 as scikit-learn and BatchNorm; 1 as pandas, Spark and `torch.std`."""
    eps: Eps = 0.0
    """Added to the variance: `scale = sqrt(var + eps)`."""
    with_mean: bool = True
    """False makes the centre 0."""
    with_std: bool = True
    """False makes the scale 1."""
    quantiles: bool = False
    """Keep a quantile sketch, which holds some of the data. Always on for `robust`."""
    quantile_range: Percentiles = (25.0, 75.0)
    """The percentiles whose distance is the scale of `robust`."""
    missing_values: MissingValues | None = None
    """More values that mean "missing": a list, or lists by column."""


class Recipe(MethodOptions):
    """The options that a scaler keeps. In it, features are named exactly, and lists are whole."""

    feature_axis: Axis | None = None
    group_by: Name | None = None
    weight_column: Name | None = None
    unseen_group: UnseenGroup = "error"
    max_value: Annotated[Number, Field(gt=0)] | None = None
