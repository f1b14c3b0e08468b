"""From the options of a call to the recipe that a scaler keeps."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from zscale.core.methods import METHODS
from zscale.core.summary.reading import Reading
from zscale.core.summary.summary import Summary
from zscale.engine.inputs.layout import TableLayout
from zscale.engine.inputs.missing_values import MissingValues
from zscale.engine.inputs.names import find_names
from zscale.engine.options import MethodOptions, Recipe
from zscale.engine.options.recipe import CAN_BE_OFF
from zscale.engine.scaler import gamma_beta
from zscale.engine.scaler.applicable import check_applicable
from zscale.errors import InvalidOption

_STORED_AS_GIVEN = MethodOptions.model_fields.keys() - {*gamma_beta.OPTIONS}


def changes(
    options: MethodOptions, stored: Recipe, layout: TableLayout, order: Sequence[str] | None = None
) -> dict[str, Any]:
    """What these options would change in a recipe. Lists of gamma and beta are in `order`."""
    features = layout.features
    gammas_and_betas = gamma_beta.to_store(options, stored, features, order or features)
    return _changes_but_gamma_beta(options, stored, layout) | gammas_and_betas


def for_reading(options: MethodOptions, layout: TableLayout) -> Recipe:
    """A new fit's recipe without gamma and beta, whose lists need the final choice of features."""
    return revised(Recipe(), _changes_but_gamma_beta(options, Recipe(), layout), layout.features)


def revised(stored: Recipe, changed: Mapping[str, Any], features: Sequence[str]) -> Recipe:
    """The recipe with these changes, if they make sense together for these features."""
    recipe = stored.model_copy(update=changed)
    check_applicable(recipe, features)
    if recipe.quantiles or (user := user_of_sketch(recipe, features)) is None:
        return recipe
    if "quantiles" in changed:
        raise InvalidOption(f"{user} needs a sketch, so 'quantiles' cannot be false.")
    return recipe.model_copy(update={"quantiles": True})


def for_features(recipe: Recipe, features: Collection[str]) -> Recipe:
    """The recipe without what it says about other features by name."""
    kept = set(features)
    changed = {
        option: {name: own for name, own in by_name.items() if name in kept} or None
        for option in ("per_feature", "estimated_powers")
        if (by_name := getattr(recipe, option))
    }
    return recipe.model_copy(update=changed)


def reading_of(recipe: Recipe, features: Sequence[str], *, grouped: bool) -> Reading:
    """What a summary keeps of the recipe under which its data is read."""
    pre_transforms = {
        features[place]: (own.pre_transform, own.power)
        for own, places in recipe.feature_sets(features).items()
        if own.pre_transform
        for place in places
    }
    return Reading(grouped, recipe.group_by, recipe.missing_values, pre_transforms)


def as_read_by(recipe: Recipe, features: Sequence[str], summary: Summary, grouped: bool) -> Summary:
    """The summary of these features, for a caller who knows that it was read by this recipe."""
    return replace(summary.select(features), reading=reading_of(recipe, features, grouped=grouped))


def check_min_group_count(recipe: Recipe, *, grouped: bool) -> None:
    if recipe.min_group_count and not grouped:
        raise InvalidOption(
            "'min_group_count' only applies to groups. Leave it out, or fit with 'group_by' or "
            "'groups'."
        )


def user_of_sketch(recipe: Recipe, features: Sequence[str]) -> str | None:
    """The start of a sentence on an option that needs a sketch, if one does."""
    for own in recipe.feature_sets(features):
        if METHODS[own.method].sketch:
            return f"The method {own.method!r}"
        if own.fill == "median":
            return "The 'fill' 'median'"
    return None


def _changes_but_gamma_beta(
    options: MethodOptions, stored: Recipe, layout: TableLayout
) -> dict[str, Any]:
    changed = options.given(*_STORED_AS_GIVEN)
    changed |= {
        name: None for name in (*CAN_BE_OFF, "min_group_count") if changed.get(name) is False
    }
    if options.missing_values is not None:
        changed["missing_values"] = _in_one_spelling(options.missing_values, layout)
    if options.per_feature is not None:
        changed["per_feature"] = _merged(stored.per_feature or {}, options.per_feature, layout)
    return changed


def _merged(
    stored: Mapping[str, dict[str, Any]], given: Mapping[str, dict[str, Any]], layout: TableLayout
) -> dict[str, dict[str, Any]] | None:
    """`per_feature` with the given options on top, under the features' exact names and in order."""
    features, merged = layout.features, dict(stored)
    places = find_names("per_feature", list(given), features, "features")
    for place, options in zip(places, given.values(), strict=True):
        merged[features[place]] = merged.get(features[place], {}) | options
    return {name: merged[name] for name in features if merged.get(name)} or None


def _in_one_spelling(given: MissingValues, layout: TableLayout) -> MissingValues | None:
    """`missing_values` sorted and under the columns' exact names, so that recipes compare."""

    def ordered(values: list[Any]) -> list[Any]:
        whole = [
            int(v) if isinstance(v, float) and v % 1 == 0 and abs(v) < 2**53 else v for v in values
        ]
        return sorted(set(whole), key=lambda value: (isinstance(value, str), value))

    if not isinstance(given, dict):
        return ordered(given) or None
    places = find_names("missing_values", list(given), layout.columns, "columns")
    named = {layout.columns[at]: v for at, v in zip(places, given.values(), strict=True) if v}
    return {name: ordered(named[name]) for name in layout.columns if name in named} or None
