"""What a scaler learns from statistics that were given, and come with no summary of any data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zscale.core.summary.statistics import Statistics
from zscale.engine.options import Recipe
from zscale.engine.scaler.compare import different_options
from zscale.engine.scaler.fitted import FittedScaler
from zscale.engine.scaler.learn import Learned, fill_values, learn
from zscale.errors import InvalidOption

_DECIDE_CENTER_AND_SCALE = {"method", "eps", "with_mean", "with_std", "quantile_range"}


def learn_known(recipe: Recipe, features: Sequence[str], given: Statistics) -> Learned:
    """`given` describes the data divided by the recipe's `max_value`."""
    unit = recipe.max_value or 1.0
    for own in recipe.feature_sets(features):
        if own.method != "standard" or own.fill == "median" or np.isnan(given.var).any():
            raise InvalidOption("That version's known statistics are too few for these options.")
        if (own.has_power and own.power is None) or (own.pre_transform and recipe.max_value):
            raise InvalidOption(
                "Known statistics with a 'pre_transform' describe its results, so they need its "
                "'power' if it has one, and cannot have 'max_value'."
            )
    learned = learn(recipe, features, given)
    with np.errstate(over="ignore"):
        center, scale = learned.center * unit, learned.scale * unit
    if np.isinf(scale).any():
        raise InvalidOption("The scale times 'max_value' is beyond float64.")
    return Learned(
        center, scale, fill_values(recipe, features, replace(given, mean=given.mean * unit))
    )


def relearn_known(source: FittedScaler, recipe: Recipe) -> Learned:
    """For another recipe. Centre and scale stay if they can, as they may be all that is known."""
    features, known = source.features, source.statistics
    if not _DECIDE_CENTER_AND_SCALE.isdisjoint(different_options(source.recipe, recipe, features)):
        unit = recipe.max_value or 1.0
        given = replace(known, mean=known.mean / unit, var=known.var / unit / unit)
        return learn_known(recipe, features, given)
    for own, places in recipe.feature_sets(features).items():
        if own.fill == "median" or (own.fill == "mean" and np.isnan(known.mean[:, places]).any()):
            raise InvalidOption(f"That version's {own.fill} is not known. Give 'fill' a number.")
    return replace(source.learned, fill=fill_values(recipe, features, known))
