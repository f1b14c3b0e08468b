"""Makes a scaler from statistics that the caller gives, such as ImageNet's or a warehouse's."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from zscale.errors import InvalidOption
from zscale.limits import Limits
from zscale.options import DeriveOptions, Recipe
from zscale.scaler import gamma_beta
from zscale.scaler.checks import check_group_parameters
from zscale.scaler.derive import derived_recipe, with_selected_features
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.learn import check_known_pre_transforms, learn_known
from zscale.schema.names import flagged, numbered_names
from zscale.schema.schema import Schema
from zscale.stats.moments import FIELDS, Floats, Moments
from zscale.stats.statistics import Statistics
from zscale.stats.summary import Summary

_AGGREGATE_ROUNDING = 1e-9  # a warehouse's mean of a constant may lie just outside its extremes


def from_statistics(options: DeriveOptions, limits: Limits) -> FittedScaler:
    """A scaler with the mean and the spread that the options give."""
    names = _column_names(options)
    limits.check("max_features", len(names), "The number of features")
    check_group_parameters(len(names), limits, options)
    if not names or (options.method != "standard" and options.count is None) or options.quantiles:
        raise InvalidOption(
            "Known statistics need at least one feature and the method 'standard', and can have "
            "no 'quantiles'. With 'count', 'min' and 'max' they also serve 'minmax' and 'maxabs'. "
            "Fit the data for anything else."
        )
    values = {
        name: _by_feature(name, option, names)
        for name, option in options.given("mean", "std", "var", "count", "min", "max").items()
    }
    (spread,) = (values[name] for name in ("std", "var") if name in values)
    if (spread < 0).any():
        raise InvalidOption(f"'std' and 'var' cannot be negative: {flagged(names, spread < 0)}.")
    unit, unknown = options.max_value or 1.0, np.full((1, len(names)), np.nan)
    with np.errstate(all="ignore"):
        var = values["var"] if "var" in values else spread**2
        statistics = Statistics(unknown, unknown, values["mean"], var, unknown, unknown)
        in_data_units = replace(statistics, mean=statistics.mean * unit, var=var * unit * unit)
    smallest = np.minimum(var, in_data_units.var)
    lost = np.isinf(in_data_units.mean + in_data_units.var) | (spread > 0) & (smallest < 1e-307)
    if lost.any():
        raise InvalidOption(f"The statistics of {flagged(names, lost)} are beyond float64.")
    schema, kept = with_selected_features(Schema.of_features(names), options)
    recipe = derived_recipe(Recipe(), options, schema, grouped=False)
    if options.count is not None:
        known = replace(statistics, **{name: values[name] for name in ("count", "min", "max")})
        summary = _summary_of_aggregates(recipe, schema.features, known.select(kept))
        return FittedScaler(schema, recipe, summary).validated()
    learned = learn_known(recipe, schema.features, statistics.select(kept))
    return FittedScaler(schema, recipe, in_data_units.select(kept), learned)


def _column_names(options: DeriveOptions) -> tuple[str, ...]:
    """The names that the statistics are of. `features` gives them, unless it picks some by name."""
    statistics = options.given("mean", "std", "var").values()
    first = next((values for values in statistics if isinstance(values, list | dict)), [0.0])
    names = tuple(first) if isinstance(first, dict) else numbered_names("x", len(first))
    picks = isinstance(first, dict) and len(options.features or ()) < len(first)
    return tuple(options.columns or (names if picks else options.features or names))


def _by_feature(option: str, value: Any, names: tuple[str, ...]) -> Floats:
    """A statistic that is given as a number, a list or an object, as one row."""
    values = gamma_beta.overlay(option, value, np.full((1, len(names)), np.nan), names)
    if np.isnan(values).any():
        raise InvalidOption(f"{option!r} has no value for {flagged(names, np.isnan(values))}.")
    return values


@np.errstate(all="ignore")
def _summary_of_aggregates(recipe: Recipe, features: tuple[str, ...], known: Statistics) -> Summary:
    """A summary from count, mean, variance and extremes, which are all that merging needs."""
    count = known.count
    check_known_pre_transforms(recipe, features)
    if any(recipe.sketched(features)):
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
    return Summary(features, math.ceil(count.max()), moments)
