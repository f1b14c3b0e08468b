"""Turns a call's options into a stored recipe, checks that they apply, and compares recipes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from zscale.errors import InvalidOption, quoted
from zscale.options import MethodOptions, Recipe
from zscale.options.recipe import CAN_BE_OFF, FeatureRecipe
from zscale.scaler import gamma_beta
from zscale.schema.missing_values import MissingValues
from zscale.schema.names import find_names
from zscale.schema.schema import Schema
from zscale.stats.summary import Reading, Summary, different_option
from zscale.steps.methods import METHODS

_STORED_AS_GIVEN = MethodOptions.model_fields.keys() - {*gamma_beta.OPTIONS}


def changes(
    options: MethodOptions, stored: Recipe, schema: Schema, order: Sequence[str] | None = None
) -> dict[str, Any]:
    """What these options would change in a recipe. Lists of gamma and beta are in `order`."""
    features = schema.features
    gammas_and_betas = gamma_beta.to_store(options, stored, features, order or features)
    return _changes_but_gamma_beta(options, stored, schema) | gammas_and_betas


def for_reading(options: MethodOptions, schema: Schema) -> Recipe:
    """A new fit's recipe without gamma and beta, whose lists need the final choice of features."""
    return revised(Recipe(), _changes_but_gamma_beta(options, Recipe(), schema), schema.features)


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
        features[index]: (own.pre_transform, own.power)
        for own, indices in recipe.feature_sets(features).items()
        if own.pre_transform
        for index in indices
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
    options: MethodOptions, stored: Recipe, schema: Schema
) -> dict[str, Any]:
    changed = options.given(*_STORED_AS_GIVEN)
    changed |= {
        name: None for name in (*CAN_BE_OFF, "min_group_count") if changed.get(name) is False
    }
    if options.missing_values is not None:
        changed["missing_values"] = _in_one_spelling(options.missing_values, schema)
    if options.per_feature is not None:
        changed["per_feature"] = _merged(stored.per_feature or {}, options.per_feature, schema)
    return changed


def _merged(
    stored: Mapping[str, dict[str, Any]], given: Mapping[str, dict[str, Any]], schema: Schema
) -> dict[str, dict[str, Any]] | None:
    """`per_feature` with the given options on top, under the features' exact names and in order."""
    features, merged = schema.features, dict(stored)
    indices = find_names("per_feature", list(given), features, "features")
    for index, options in zip(indices, given.values(), strict=True):
        merged[features[index]] = merged.get(features[index], {}) | options
    return {name: merged[name] for name in features if merged.get(name)} or None


def _in_one_spelling(given: MissingValues, schema: Schema) -> MissingValues | None:
    """`missing_values` sorted and under the columns' exact names, so that recipes compare."""

    def ordered(values: list[Any]) -> list[Any]:
        whole = [
            int(v) if isinstance(v, float) and v % 1 == 0 and abs(v) < 2**53 else v for v in values
        ]
        return sorted(set(whole), key=lambda value: (isinstance(value, str), value))

    if not isinstance(given, dict):
        return ordered(given) or None
    indices = find_names("missing_values", list(given), schema.columns, "columns")
    named = {schema.columns[at]: v for at, v in zip(indices, given.values(), strict=True) if v}
    return {name: ordered(named[name]) for name in schema.columns if name in named} or None


_OF_SOME_METHODS = dict.fromkeys(name for method in METHODS.values() for name in method.options)
_DEFAULTS = {name: Recipe.model_fields[name].default for name in (*_OF_SOME_METHODS, "power")}


def check_applicable(recipe: Recipe, features: Sequence[str]) -> None:
    for feature, option in _unused(recipe, features)[:1]:
        own = recipe.of_feature(feature)
        if option == "power":
            users = "the 'pre_transform' 'box_cox' or 'yeo_johnson'"
        else:
            names = [repr(name) for name, method in METHODS.items() if option in method.options]
            users = f"the method {' or '.join(names)}"
        if feature is not None or not recipe.per_feature:
            found = repr(own.pre_transform if option == "power" else own.method)
            users += "" if found == "None" else f", not to {found}"
        else:
            users += ", which no feature has"
        index = "" if feature is None else f" for {quoted(feature)} in 'per_feature'"
        raise InvalidOption(f"{option!r} only applies to {users}. Leave it out{index}.")


def without_outdated(recipe: Recipe, features: Sequence[str], given: MethodOptions) -> Recipe:
    """The recipe without the inherited options that a change of method has left unused."""
    named = {option for options in (given.per_feature or {}).values() for option in options}
    changed: dict[str, Any] = {}
    per_feature = {name: dict(options) for name, options in (recipe.per_feature or {}).items()}
    for feature, option in _unused(recipe, features):
        if feature is None and not given.given(option):
            changed[option] = _DEFAULTS[option]
        elif feature is not None and option not in named:
            del per_feature[feature][option]
    changed["per_feature"] = {name: own for name, own in per_feature.items() if own} or None
    return recipe.model_copy(update=changed)


def _unused(recipe: Recipe, features: Sequence[str]) -> list[tuple[str | None, str]]:
    """Options that are set and have no effect, each after its feature, or None if it is shared."""
    in_force = recipe.feature_sets(features)
    unused: list[tuple[str | None, str]] = [
        (None, option)
        for option, default in _DEFAULTS.items()
        if getattr(recipe, option) != default and not any(_takes(own, option) for own in in_force)
    ]
    for name, options in (recipe.per_feature or {}).items():
        unused += [
            (name, option)
            for option, default in _DEFAULTS.items()
            if options.get(option, default) != default
            and not _takes(recipe.of_feature(name), option)
        ]
    return unused


def _takes(own: FeatureRecipe, option: str) -> bool:
    return own.has_power if option == "power" else option in METHODS[own.method].options


_BY_FEATURE = {*FeatureRecipe._fields, "per_feature", "estimated_powers"}


class _Difference(NamedTuple):
    option: str
    own: Any
    other: Any
    feature: str | None = None  # None if it holds for all


def check_same_results(own: Recipe, other: Recipe, features: Sequence[str]) -> None:
    """Raise `Conflict` if `other` would scale any of these features in another way."""
    for difference in _differences(own, other, features):
        if difference.option in MethodOptions.model_fields:
            raise different_option(*difference)


def different_options(one: Recipe, other: Recipe, features: Sequence[str]) -> list[str]:
    """The names of the options that differ. Powers that were estimated are no options."""
    one, other = (each.model_copy(update={"estimated_powers": None}) for each in (one, other))
    return list(dict.fromkeys(each.option for each in _differences(one, other, features)))


def _differences(one: Recipe, other: Recipe, features: Sequence[str]) -> Iterator[_Difference]:
    is_shared = not any(each.per_feature or each.estimated_powers for each in (one, other))
    for feature in [None] if is_shared else features:
        pairs = zip(one.of_feature(feature), other.of_feature(feature), strict=True)
        for option, (ours, theirs) in zip(FeatureRecipe._fields, pairs, strict=True):
            if ours != theirs:
                yield _Difference(option, ours, theirs, feature)
    for option, ours in one:
        theirs = getattr(other, option)
        if option not in _BY_FEATURE and _comparable(ours) != _comparable(theirs):
            yield _Difference(option, ours, theirs)


def _comparable(option: Any) -> Any:
    """An option, with lists of one repeated number as that number."""
    if isinstance(option, dict):
        return {key: _comparable(value) for key, value in option.items()}
    return option[0] if isinstance(option, list) and len(set(option)) == 1 else option
