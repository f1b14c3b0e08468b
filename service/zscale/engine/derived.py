"""Scalers that are made without data: from another scaler, or from known statistics."""

from dataclasses import astuple, replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from zscale.core.moments import Floats
from zscale.core.statistics import Statistics, center_and_spread
from zscale.engine import affine, recipes
from zscale.engine.fitted import Fitted, settled
from zscale.engine.layout import Layout
from zscale.engine.matching import find, flagged
from zscale.engine.option_types import Affine, Axis, Name, Names, Number
from zscale.engine.options import AffineOptions, MethodOptions, Recipe, UnseenGroup
from zscale.errors import InvalidOption
from zscale.limits import Limits

_READINGS = ("method", "eps", "with_mean", "with_std", "quantile_range", "max_value")
_STORED_LAYOUT = ("feature_axis", "group_by", "unseen_group", "max_value")


class DeriveOptions(MethodOptions):
    mean: Affine | None = None
    """Known means: a list, or an object by feature."""
    std: Affine | None = None
    """Known standard deviations, in the form of `mean`."""
    var: Affine | None = None
    """Known variances, instead of `std`."""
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
    group_by: Name | None = None
    """The column that holds each sample's group."""
    unseen_group: UnseenGroup | None = None
    """What a sample gets if its group is absent, null or unknown."""

    @model_validator(mode="after")
    def _whole_statistics(self) -> Self:
        spreads = len(self.given("std", "var"))
        if spreads != (self.mean is not None):
            raise ValueError("known statistics are 'mean' and one of 'std' and 'var'")
        return self


def from_statistics(options: DeriveOptions, limits: Limits) -> Fitted:
    """A scaler with the mean and the spread that the options give."""
    mean = options.mean
    count = len(mean) if isinstance(mean, list | dict) else 1
    own_names = list(mean) if isinstance(mean, dict) else [f"x{i}" for i in range(count)]
    names = tuple(options.columns or options.features or own_names)
    limits.check("max_features", len(names), "The number of features")
    if not names or options.method != "standard" or options.quantiles:
        raise InvalidOption(
            "Known statistics need at least one feature and the method 'standard', and can have "
            "no 'quantiles'. Fit the data for anything else."
        )
    values = {
        name: _by_feature(name, given, names)
        for name, given in options.given("mean", "std", "var").items()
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
    layout = Layout(names, names, rank=None)
    recipe = _recipe(Recipe(), options, layout, None)
    known = Fitted(recipe, layout, None, None, in_data_units, *_readings(statistics, recipe))
    return _checked(_narrowed(known, options))


def from_scaler(source: Fitted, options: DeriveOptions) -> Fitted:
    """The same statistics, read with other options."""
    if unsuited := list(options.given("columns", "max_value")):
        raise InvalidOption(f"{unsuited[0]!r} only goes with known statistics.")
    source = _narrowed(source, options)
    order = options.features and [
        source.features[i] for i in find("features", options.features, source.features, "features")
    ]
    recipe = _recipe(source.recipe, options, source.layout, order)
    if recipe.quantiles and not source.recipe.quantiles:
        raise InvalidOption("That version kept no quantile sketch. Fit again with 'quantiles'.")
    if source.summary is not None:
        summary = source.whole_summary()
        summary = summary if recipe.quantiles else replace(summary, sketches=None)
        return _checked(Fitted.of_summary(recipe, source.layout, source.n_samples or 0, summary))
    if all(getattr(recipe, name) == getattr(source.recipe, name) for name in _READINGS):
        return _checked(replace(source, recipe=recipe))
    unit, known = recipe.max_value or 1.0, source.statistics
    as_given = replace(known, mean=known.mean / unit, var=known.var / unit / unit)
    if recipe.method != "standard" or np.isnan(known.var).any():
        raise InvalidOption("That version's known statistics are too few for these options.")
    center, scale = _readings(as_given, recipe)
    return _checked(replace(source, recipe=recipe, center=center, scale=scale))


def _by_feature(option: str, given: Any, names: tuple[str, ...]) -> Floats:
    values = affine.overlay(option, given, np.full((1, len(names)), np.nan), names)
    if np.isnan(values).any():
        raise InvalidOption(f"{option!r} has no value for {flagged(names, np.isnan(values))}.")
    return values


def _recipe(
    stored: Recipe, options: DeriveOptions, layout: Layout, order: list[str] | None
) -> Recipe:
    changed = recipes.changes(options, stored, layout, order) | options.given(*_STORED_LAYOUT)
    if changed.get("method", stored.method) != stored.method:
        changed = {name: getattr(Recipe(), name) for name in ("eps", "quantile_range")} | changed
    return recipes.revised(stored, changed)


def _readings(known: Statistics, recipe: Recipe) -> tuple[Floats, Floats]:
    center, scale = settled(recipe, *center_and_spread("standard", known, recipe.eps))
    unit = recipe.max_value or 1.0
    with np.errstate(over="ignore"):
        if np.isinf(scale * unit).any():
            raise InvalidOption("The scale times 'max_value' is beyond float64.")
    return center * unit, scale * unit


def _narrowed(source: Fitted, options: DeriveOptions) -> Fitted:
    """With only the features that `features` and `exclude` leave."""
    names = source.features
    places = set(find("features", options.features or names, names, "features"))
    kept = sorted(places - {*find("exclude", options.exclude or [], names, "features")})
    if not kept:
        raise InvalidOption("'features' and 'exclude' leave no feature.")
    if len(kept) == len(names):
        return source

    def narrow(given: Any) -> Any:
        if isinstance(given, dict):
            return {label: narrow(value) for label, value in given.items()}
        return [given[place] for place in kept] if isinstance(given, list) else given

    layout = replace(source.layout, features=tuple(names[place] for place in kept))
    changed = {name: narrow(getattr(source.recipe, name)) for name in AffineOptions.model_fields}
    changed["missing_values"] = recipes.by_exact_name(source.recipe.missing_values, layout)
    return Fitted(
        source.recipe.model_copy(update=changed),
        layout,
        source.n_samples,
        source.summary and source.summary.select(kept),
        Statistics(*(array[:, kept] for array in astuple(source.statistics))),
        source.center[:, kept],
        source.scale[:, kept],
    )


def _checked(fitted: Fitted) -> Fitted:
    if fitted.recipe.group_by in fitted.features:
        raise InvalidOption("'group_by' cannot name a feature.")
    fitted.check_groups()
    return fitted
