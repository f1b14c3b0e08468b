"""Derives a scaler from another one: the same statistics, with other options or fewer features."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zscale.errors import InvalidOption
from zscale.limits import UNLIMITED, Limits
from zscale.options import DeriveOptions, Recipe
from zscale.scaler import gamma_beta, recipes
from zscale.scaler.checks import check_group_parameters, check_outputs
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.learn import Learned, fill_values, learn_known, small_groups
from zscale.schema.names import flagged, select_features
from zscale.schema.nested import expand_options
from zscale.schema.schema import Schema

_LAYOUT_OPTIONS = ("feature_axis", "group_by", "unseen_group", "max_value")
_DECIDE_CENTER_AND_SCALE = {
    *("method", "eps", "with_mean", "with_std", "quantile_range", "ddof", "min_group_count")
}


def from_scaler(
    source: FittedScaler, options: DeriveOptions, limits: Limits = UNLIMITED
) -> FittedScaler:
    """The scaler with these options. It keeps what it has learned unless they change that."""
    if unsuited := list(options.given("columns", "max_value")):
        raise InvalidOption(f"{unsuited[0]!r} only goes with known statistics.")
    options = expand_options(options, source.schema.nested, source.features)
    schema, kept = with_selected_features(source.schema, options)
    if options.feature_axis is not None:
        schema = replace(schema, feature_axes=(), feature_shape=())
    features = schema.features
    options = gamma_beta.with_stored_labels(options, source.labels)
    gamma_beta.check_labels(options, source.labels)
    if options.given(*gamma_beta.OPTIONS):
        check_group_parameters(len(features), limits, source.recipe, options)
    stored = recipes.for_features(source.recipe, source.features, features)
    recipe = derived_recipe(stored, options, schema, grouped=bool(source.labels))
    if source.summary is not None:
        recipe = _keeping_sketches(recipe, stored, features, options)
    schema = schema.with_group_columns(recipe.group_columns)
    changed = set(recipes.different_options(stored, recipe, features))
    for name in sorted(changed & {"pre_transform", "power"}, reverse=True):
        raise InvalidOption(
            f"{name!r} cannot be changed without data, since the statistics are those of the "
            "pre-transformed values. Leave it out, or fit again."
        )
    sketched = recipe.sketched(features)
    if (lacking := np.greater(sketched, stored.sketched(features))).any():
        raise InvalidOption(
            f"That version kept no quantile sketch of {flagged(features, lacking)}. Fit again "
            "with 'quantiles'."
        )
    learned = _select_learned(source.learned, kept)
    if source.summary is None:
        return _from_known(source, schema, recipe, kept, changed)
    summary = source.summary.select(features, sketched if source.summary.sketches else None)
    categories = {
        name: source.categories[name]
        for name in recipe.categorical_features
        if recipe.of_feature(name).encoding == stored.of_feature(name).encoding
    }
    derived = FittedScaler(schema, recipe, summary, None, categories)
    if changed & _DECIDE_CENTER_AND_SCALE:
        return _checked(derived, limits)
    if "fill" in changed:
        needs_sketch = any(one.fill == "median" for one in recipe.feature_sets(features))
        sketches = derived.complete_summary().sketches if needs_sketch else None
        fill = fill_values(recipe, features, derived.statistics, sketches)
        learned = replace(learned, fill=fill).pooled_where(small_groups(recipe, summary))
    return _checked(FittedScaler(schema, recipe, summary, learned, categories), limits)


def _checked(derived: FittedScaler, limits: Limits) -> FittedScaler:
    check_outputs(len(derived.outputs), limits)
    return derived


def with_selected_features(schema: Schema, options: DeriveOptions) -> tuple[Schema, list[int]]:
    """The schema with the features that `features` and `exclude` leave, and their old indices."""
    if options.features == []:
        raise InvalidOption("'features' is empty. Name some, or leave it out for all.")
    names = schema.features
    kept = sorted(select_features(names, options.features, options.exclude, what="features"))
    if not kept:
        raise InvalidOption("'features' and 'exclude' leave no feature.")
    if len(kept) < len(names):
        listed = options.features is not None
        schema = schema.with_features_only({names[index] for index in kept}, listed=listed)
    return schema, kept


def derived_recipe(
    stored: Recipe, options: DeriveOptions, schema: Schema, *, grouped: bool
) -> Recipe:
    """The stored recipe with these options on top. Raises if they do not fit the schema."""
    recipe = recipes.with_options(stored, options, schema)
    recipes.check_category_options(recipe, schema.features, options)
    recipe = recipes.with_gamma_beta(recipe, options, schema.features, options.features)
    recipe = recipe.model_copy(update=options.given(*_LAYOUT_OPTIONS))
    recipe = recipes.without_unused(recipe, schema.features, options)
    recipes.check_applicable(recipe, schema.features)
    recipes.check_min_group_count(recipe, grouped=grouped)
    check_fits_schema(recipe, schema)
    return recipe


def check_fits_schema(recipe: Recipe, schema: Schema) -> None:
    """Refuse options that no fit could have stored with this schema."""
    if not set(recipe.group_columns).isdisjoint(schema.features):
        raise InvalidOption("'group_by' cannot name a feature.")
    axis, rank = recipe.feature_axis, schema.rank
    if axis is not None and rank is not None and not -rank <= axis < rank:
        raise InvalidOption(
            f"'feature_axis' is {axis}, but it is inherited by data of the fitted rank, {rank}, "
            f"which has the axes 0 to {rank - 1} (or {-rank} to -1)."
        )


def _keeping_sketches(
    recipe: Recipe, stored: Recipe, features: Sequence[str], options: DeriveOptions
) -> Recipe:
    """The recipe with the sketches that it no longer needs, unless `quantiles=false` drops them."""
    recipe = recipe.model_copy(update={"kept_sketches": ()})
    if options.given("quantiles"):
        return recipe
    unneeded = np.flatnonzero(np.greater(stored.sketched(features), recipe.sketched(features)))
    return recipe.model_copy(
        update={"kept_sketches": tuple(features[i] for i in unneeded.tolist())}
    )


def _select_learned(learned: Learned, kept: Sequence[int]) -> Learned:
    """What was learned about these features, without the arrays that none of them uses."""
    if len(kept) == learned.center.shape[1]:
        return learned
    learned = learned.map_arrays(lambda array: array.take(kept, axis=1))
    if learned.fill is not None and np.isnan(learned.fill).all():
        learned = replace(learned, fill=None)
    return learned if learned.all_curves() else replace(learned, curves=None)


def _from_known(
    source: FittedScaler, schema: Schema, recipe: Recipe, kept: Sequence[int], changed: set[str]
) -> FittedScaler:
    """Derive from known statistics, keeping centre and scale if the options allow."""
    if "ddof" in changed:
        raise InvalidOption(
            "Known statistics have no count, so their 'ddof' cannot be changed. Fit the data."
        )
    features, known = schema.features, source.statistics.select(kept)
    if changed & _DECIDE_CENTER_AND_SCALE:
        unit = recipe.max_value or 1.0
        as_given = replace(known, mean=known.mean / unit, var=known.var / unit / unit)
        return FittedScaler(schema, recipe, known, learn_known(recipe, features, as_given))
    for in_force, indices in recipe.feature_sets(features).items():
        fill = in_force.fill
        if fill == "median" or (fill == "mean" and np.isnan(known.mean[:, indices]).any()):
            raise InvalidOption(f"That version's {fill} is not known. Give 'fill' a number.")
    learned = _select_learned(source.learned, kept)
    return FittedScaler(
        schema, recipe, known, replace(learned, fill=fill_values(recipe, features, known))
    )
