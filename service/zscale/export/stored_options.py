"""The parts of a scaler that all exports read: its steps and its missing-value codes."""

from itertools import zip_longest
from typing import Any

import numpy as np

from zscale.errors import InvalidOption
from zscale.scaler.fitted import FittedScaler
from zscale.schema.missing_values import Sentinel, number_in_type, numbers_among
from zscale.schema.names import flagged
from zscale.stats.moments import Floats
from zscale.steps import Chain, Curve

# The curve of a group without values, on which every value interpolates to NaN.
NO_KNOTS = Curve(np.array([np.nan]), np.array([np.nan]))


def exported_chains(fitted: FittedScaler) -> list[Chain]:
    """The scaler's steps. Under `unseen_group=pooled`, empty groups get the pooled statistics."""
    if fitted.has_empty_statistics and fitted.recipe.unseen_group == "pooled":
        return fitted.parameters.with_empty_groups_pooled().chains()
    return fitted.chains


def check_invertible(fitted: FittedScaler) -> None:
    """Raise if a gamma of 0 leaves some feature without an inverse."""
    if not (gamma := fitted.parameters.gamma).all():
        raise InvalidOption(
            f"gamma is 0 for {flagged(fitted.features, ~gamma.all(axis=0))}, which maps every "
            "value to beta, so there is no inverse. Leave the feature out with derive(exclude=...)."
        )


def sentinels_by_feature(fitted: FittedScaler) -> list[list[Sentinel]]:
    """The entries of `missing_values` that apply to each feature."""
    given = fitted.recipe.missing_values or []
    return [given.get(name, []) if isinstance(given, dict) else given for name in fitted.features]


def missing_number_rows(fitted: FittedScaler, dtype: np.dtype[Any]) -> Floats:
    """The missing-value codes as data of this type holds them, in a column for each feature.

    Shorter columns are padded with NaN, which equals nothing.
    """
    numbers = [
        [number_in_type(number, dtype) for number in numbers_among(sentinels)]
        for sentinels in sentinels_by_feature(fitted)
    ]
    rows = list(zip_longest(*numbers, fillvalue=np.nan))
    return np.array(rows, np.float64).reshape(len(rows), len(numbers))
