"""The parts of a scaler that all exports read: its steps and its missing-value codes."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from zscale.errors import InvalidOption
from zscale.scaler.categories import indicator_name
from zscale.scaler.fitted import FittedScaler
from zscale.schema.missing_values import number_in_type, numbers_among
from zscale.schema.names import flagged
from zscale.stats.moments import Floats
from zscale.steps import Chain, Curve

# The curve of a group without values, on which every value interpolates to NaN.
NO_KNOTS = Curve(np.array([np.nan]), np.array([np.nan]))


def numeric_features(fitted: FittedScaler) -> Sequence[str]:
    """The features that are not categorical. Chains and rows of codes have only these."""
    return fitted.recipe.numeric(fitted.features)


def exported_chains(fitted: FittedScaler) -> list[Chain]:
    """The scaler's steps. Under `unseen_group=pooled`, empty groups get the pooled statistics."""
    parameters = fitted.parameters
    if fitted.has_empty_statistics and fitted.recipe.unseen_group == "pooled":
        parameters = parameters.with_empty_groups_pooled()
    if fitted.categories:
        numeric = [i for i, name in enumerate(fitted.features) if name not in fitted.categories]
        return parameters.select(numeric).chains() if numeric else []
    return parameters.chains()


def missing_indicators(fitted: FittedScaler) -> dict[str, str]:
    """For each feature that has a missing indicator, categorical or not, the indicator's name."""
    sets = fitted.recipe.feature_sets(fitted.features).items()
    indices = sorted(i for recipe, of_set in sets if recipe.missing_indicator for i in of_set)
    return {fitted.features[index]: indicator_name(fitted.features[index]) for index in indices}


def check_invertible(fitted: FittedScaler) -> None:
    """Raise if a gamma of 0 leaves some feature without an inverse."""
    if not (gamma := fitted.parameters.gamma).all():
        raise InvalidOption(
            f"gamma is 0 for {flagged(fitted.features, ~gamma.all(axis=0))}, which maps every "
            "value to beta, so there is no inverse. Leave the feature out with derive(exclude=...)."
        )


def missing_number_rows(fitted: FittedScaler, dtype: np.dtype[Any]) -> Floats:
    """The missing-value codes as data of this type holds them, in a column for each feature.

    Shorter columns are padded with NaN, which equals nothing.
    """
    numbers = [
        [
            number_in_type(number, dtype)
            for number in numbers_among(fitted.recipe.missing_values_of(name))
        ]
        for name in numeric_features(fitted)
    ]
    rows = list(zip_longest(*numbers, fillvalue=np.nan))
    return np.array(rows, np.float64).reshape(len(rows), len(numbers))
