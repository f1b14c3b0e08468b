"""What the stored options `missing_values` and `unseen_group` mean for an export."""

from itertools import zip_longest
from typing import Any

import numpy as np

from zscale.scaler.fitted import FittedScaler
from zscale.schema.missing_values import Sentinel, number_in_type, numbers_among
from zscale.stats.moments import Floats
from zscale.steps import Chain


def exported_chains(fitted: FittedScaler) -> list[Chain]:
    """The steps, in which a group without values has the pooled statistics if that is allowed."""
    if fitted.has_empty_statistics and fitted.recipe.unseen_group == "pooled":
        return fitted.parameters.with_empty_groups_pooled().chains()
    return fitted.chains


def sentinels_by_feature(fitted: FittedScaler) -> list[list[Sentinel]]:
    """The entries of `missing_values` that apply to each feature."""
    given = fitted.recipe.missing_values or []
    return [given.get(name, []) if isinstance(given, dict) else given for name in fitted.features]


def missing_number_rows(fitted: FittedScaler, dtype: np.dtype[Any]) -> Floats:
    """A column for each feature, with the numbers that are missing in data of this type.

    Shorter columns are padded with NaN, which equals nothing.
    """
    numbers = [
        [number_in_type(number, dtype) for number in numbers_among(sentinels)]
        for sentinels in sentinels_by_feature(fitted)
    ]
    rows = list(zip_longest(*numbers, fillvalue=np.nan))
    return np.array(rows, np.float64).reshape(len(rows), len(numbers))
