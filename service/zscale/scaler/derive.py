"""Scalers that are made without data: from another scaler, or from known statistics."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from zscale.errors import InvalidOption
from zscale.limits import UNLIMITED, Limits
from zscale.options import DeriveOptions, GammaBetaOptions, Recipe
from zscale.scaler import gamma_beta, recipes
from zscale.scaler.checks import check_group_parameters
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.learn import Learned, fill_values, learn
from zscale.scaler.recipes import different_options, without_outdated
from zscale.schema.names import find_names, flagged, select_features
from zscale.schema.schema import Schema
from zscale.stats.moments import FIELDS, Floats, Moments
from zscale.stats.statistics import Statistics
from zscale.stats.summary import Summary

_STORED_LAYOUT = ("feature_axis", "group_by", "unseen_group", "max_value")


class Derivation(NamedTuple):
    """A scaler with the features to keep, and the recipe that it is to get. Both are checked."""

    source: FittedScaler
    recipe: Recipe

    def summary(self) -> Summary:
        """The source's, without sketches if the recipe keeps none."""
        summary = self.source.whole_summary()
        return summary if self.recipe.quantiles else replace(summary, sketches=None)

    def scaler(self) -> FittedScaler:
        source, recipe = self
        if source.summary is not None:
            return FittedScaler.of_summary(recipe, source.schema, self.summary())
        return replace(source, recipe=recipe, learned=relearn_known(source, recipe))


def from_statistics(options: DeriveOptions, limits: Limits) -> FittedScaler:
    """A scaler with the mean and the spread that the options give."""
    names = _names(options)
    limits.check("max_features", len(names), "The number of features")
    check_group_parameters(len(names), limits, options)
    if not names or (options.method != "standard" and options.count is None) or options.quantiles:
        raise InvalidOption(
            "Known statistics need at least one feature and the method 'standard', and can have "
            "no 'quantiles'. With 'count', 'min' and 'max' they also serve 'minmax' and 'maxabs'. "
            "Fit the data for anything else."
        )
    values = {
        name: _by_feature(name, given, names)
        for name, given in options.given("mean", "std", "var", "count", "min", "max").items()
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
    kept = _kept(names, options)
    schema = Schema(tuple(names[index] for index in kept), names, rank=None)
    recipe = _recipe(Recipe(), options, schema)
    recipes.check_min_group_count(recipe, grouped=False)
    if options.count is not None:
        known = replace(statistics, **{name: values[name] for name in ("count", "min", "max")})
        return checked(scaler_of_aggregates(recipe, schema, known.select(kept)))
    learned = learn_known(recipe, schema.features, statistics.select(kept))
    return checked(FittedScaler(recipe, schema, None, in_data_units.select(kept), learned))


def from_scaler(
    source: FittedScaler, options: DeriveOptions, limits: Limits = UNLIMITED
) -> FittedScaler:
    """The same statistics, read with other options."""
    return derivation(source, options, limits).scaler()


def derivation(source: FittedScaler, options: DeriveOptions, limits: Limits) -> Derivation:
    """The first half of `from_scaler`, for a caller who may bring another summary."""
    if unsuited := list(options.given("columns", "max_value")):
        raise InvalidOption(f"{unsuited[0]!r} only goes with known statistics.")
    source = _with_features(source, _kept(source.features, options))
    gamma_beta.check_labels(options, source.labels)
    if options.given(*gamma_beta.OPTIONS):
        check_group_parameters(len(source.features), limits, source.recipe, options)
    recipe = _recipe(source.recipe, options, source.schema)
    recipes.check_min_group_count(recipe, grouped=bool(source.labels))
    _check_same_pre_transforms(source, recipe)
    if recipe.quantiles and not source.recipe.quantiles:
        raise InvalidOption("That version kept no quantile sketch. Fit again with 'quantiles'.")
    if source.summary is None and recipe.ddof != source.recipe.ddof:
        raise InvalidOption(
            "Known statistics have no count, so their 'ddof' cannot be changed. Fit the data."
        )
    checked(replace(source, recipe=recipe))
    return Derivation(source, recipe)


def _check_same_pre_transforms(source: FittedScaler, recipe: Recipe) -> None:
    for name in different_options(source.recipe, recipe, source.features):
        if name in ("pre_transform", "power"):
            raise InvalidOption(
                f"{name!r} cannot be changed without data, since the statistics are those of the "
                "pre-transformed values. Leave it out, or fit again."
            )


def _names(options: DeriveOptions) -> tuple[str, ...]:
    """What known statistics are of. `features` names them, unless it picks some by name."""
    given = options.given("mean", "std", "var").values()
    each = next((values for values in given if isinstance(values, list | dict)), [0.0])
    own = list(each) if isinstance(each, dict) else [f"x{i}" for i in range(len(each))]
    picks = isinstance(each, dict) and len(options.features or ()) < len(each)
    return tuple(options.columns or (own if picks else options.features or own))


def _by_feature(option: str, given: Any, names: tuple[str, ...]) -> Floats:
    values = gamma_beta.overlay(option, given, np.full((1, len(names)), np.nan), names)
    if np.isnan(values).any():
        raise InvalidOption(f"{option!r} has no value for {flagged(names, np.isnan(values))}.")
    return values


def _recipe(stored: Recipe, options: DeriveOptions, schema: Schema) -> Recipe:
    names = schema.features
    order = [names[i] for i in find_names("features", options.features or names, names, "features")]
    changed = recipes.changes(options, stored, schema, order) | options.given(*_STORED_LAYOUT)
    recipe = without_outdated(stored.model_copy(update=changed), names, options)
    return recipes.revised(recipe, options.given("quantiles"), names)


def _kept(names: Sequence[str], options: DeriveOptions) -> list[int]:
    """The places of the features that `features` and `exclude` leave."""
    if options.features == []:
        raise InvalidOption("'features' is empty. Name some, or leave it out for all.")
    kept = select_features(names, options.features, options.exclude, what="features")
    if not kept:
        raise InvalidOption("'features' and 'exclude' leave no feature.")
    return sorted(kept)


def _with_features(source: FittedScaler, kept: list[int]) -> FittedScaler:
    names = source.features
    if len(kept) == len(names):
        return source

    def narrow(given: Any) -> Any:
        if isinstance(given, dict):
            return {label: narrow(value) for label, value in given.items()}
        return [given[index] for index in kept] if isinstance(given, list) else given

    schema = replace(source.schema, features=tuple(names[index] for index in kept))
    changed = {name: narrow(getattr(source.recipe, name)) for name in GammaBetaOptions.model_fields}
    return FittedScaler(
        recipes.for_features(source.recipe, schema.features).model_copy(update=changed),
        schema,
        source.summary and source.summary.select(schema.features),
        source.statistics.select(kept),
        source.learned.map_arrays(lambda array: array[:, kept]),
    )


def checked(fitted: FittedScaler) -> FittedScaler:
    """Refuse options that no fit could have stored with this layout."""
    if not set(fitted.recipe.group_columns).isdisjoint(fitted.features):
        raise InvalidOption("'group_by' cannot name a feature.")
    axis, rank = fitted.recipe.feature_axis, fitted.schema.rank
    if axis is not None and rank is not None and not -rank <= axis < rank:
        raise InvalidOption(
            f"'feature_axis' is {axis}, but it is inherited by data of the fitted rank, {rank}, "
            f"which has the axes 0 to {rank - 1} (or {-rank} to -1)."
        )
    return fitted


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
    for own, indices in recipe.feature_sets(features).items():
        if own.fill == "median" or (own.fill == "mean" and np.isnan(known.mean[:, indices]).any()):
            raise InvalidOption(f"That version's {own.fill} is not known. Give 'fill' a number.")
    return replace(source.learned, fill=fill_values(recipe, features, known))


@np.errstate(all="ignore")
def scaler_of_aggregates(recipe: Recipe, schema: Schema, known: Statistics) -> FittedScaler:
    """Count, mean, variance and extremes make a whole summary, so this scaler merges."""
    features, count = schema.features, known.count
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
    return FittedScaler.of_summary(recipe, schema, summary)


def _check_pre_transforms(recipe: Recipe, features: Sequence[str]) -> None:
    for own in recipe.feature_sets(features):
        if (own.has_power and own.power is None) or (own.pre_transform and recipe.max_value):
            raise InvalidOption(
                "Known statistics with a 'pre_transform' describe its results, so they need its "
                "'power' if it has one, and cannot have 'max_value'."
            )
