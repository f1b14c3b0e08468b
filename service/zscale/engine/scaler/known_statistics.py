"""What a scaler learns from statistics that were given, and not measured."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zscale.core.summary.moments import FIELDS, Moments
from zscale.core.summary.statistics import Statistics
from zscale.core.summary.summary import Summary
from zscale.engine.inputs.layout import TableLayout
from zscale.engine.inputs.names import flagged
from zscale.engine.options import Recipe
from zscale.engine.scaler.compare import different_options
from zscale.engine.scaler.fitted import FittedScaler
from zscale.engine.scaler.learn import Learned, fill_values, learn
from zscale.errors import InvalidOption

_DECIDE_CENTER_AND_SCALE = {"method", "eps", "with_mean", "with_std", "quantile_range"}
_AGGREGATE_ROUNDING = 1e-9  # a warehouse's mean of a constant may lie just outside its extremes


def learn_known(recipe: Recipe, features: Sequence[str], given: Statistics) -> Learned:
    """`given` describes the data divided by the recipe's `max_value`."""
    unit = recipe.max_value or 1.0
    for own in recipe.feature_sets(features):
        if own.method != "standard" or own.fill == "median":
            option = "'fill' 'median'" if own.method == "standard" else f"method {own.method!r}"
            raise InvalidOption(
                f"Known statistics are too few for the {option}. Leave it out, or fit the data."
            )
    if np.isnan(given.var).any():
        raise InvalidOption(
            "That version's known statistics are too few for these options. Leave them out, or "
            "fit the data."
        )
    _check_pre_transforms(recipe, features)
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


@np.errstate(all="ignore")
def scaler_of_aggregates(recipe: Recipe, layout: TableLayout, known: Statistics) -> FittedScaler:
    """Count, mean, variance and extremes make a whole summary, so this scaler merges."""
    features, count = layout.features, known.count
    _check_pre_transforms(recipe, features)
    if recipe.quantiles:
        raise InvalidOption("Known statistics have no quantiles for that 'method' or 'fill'.")
    slack = _AGGREGATE_ROUNDING * np.maximum(np.abs(known.min), np.abs(known.max))
    is_single = (count == 1) & (known.min == known.max)
    m2 = np.where(known.min == known.max, 0, known.var * (count - recipe.ddof))
    faults = {
        f"'count' must be above the 'ddof' of {recipe.ddof}": (count <= recipe.ddof) & ~is_single,
        "'count' or the variance is too large": (count >= 2**62) | np.isinf(m2),
        "'mean' must lie between 'min' and 'max'": (known.min > known.max)
        | (np.abs(known.mean - known.mean.clip(known.min, known.max)) > slack),
        "The standard deviation cannot exceed the distance from 'min' to 'max'": known.std
        > known.max - known.min + slack,
        "The variance cannot be 0 if 'min' and 'max' differ": (m2 == 0)
        & (known.max - known.min > slack),
    }
    for rule, flags in faults.items():
        if flags.any():
            raise InvalidOption(f"{rule}. Check the statistics of {flagged(features, flags)}.")
    state = dict.fromkeys(FIELDS, np.zeros_like(count))
    state |= {"count": count, "mean": known.mean.clip(known.min, known.max), "m2": m2}
    moments = Moments(np.stack([*(state | {"min": known.min, "max": known.max}).values()]))
    summary = Summary(features, math.ceil(count.max()), moments)
    return FittedScaler.of_summary(recipe, layout, summary)


def _check_pre_transforms(recipe: Recipe, features: Sequence[str]) -> None:
    for own in recipe.feature_sets(features):
        if (own.has_power and own.power is None) or (own.pre_transform and recipe.max_value):
            raise InvalidOption(
                "Known statistics with a 'pre_transform' describe its results, so they need its "
                "'power' if it has one, and cannot have 'max_value'."
            )
