"""Turns a call's options into a stored recipe, checks that they apply, and compares recipes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from zscale.errors import Conflict, InvalidOption, quoted
from zscale.options import MethodOptions, Recipe
from zscale.options.recipe import CAN_BE_OFF, NOT_OPTIONS, FeatureRecipe
from zscale.scaler import gamma_beta
from zscale.schema.missing_values import MissingValues, for_columns
from zscale.schema.names import find_names, match_names
from zscale.schema.schema import Schema
from zscale.steps.methods import METHODS

_STORED_AS_GIVEN = MethodOptions.model_fields.keys() - {*gamma_beta.OPTIONS}
# The options that only some methods or pre-transforms take, with their defaults.
_CONDITIONAL_OPTIONS = {
    name: Recipe.model_fields[name].default
    for name in (*(name for method in METHODS.values() for name in method.options), "power")
}
_COMPARED_BY_FEATURE = {*FeatureRecipe._fields, "per_feature", "quantiles", *NOT_OPTIONS}


def with_options(stored: Recipe, options: MethodOptions, schema: Schema) -> Recipe:
    """The recipe with a call's options on top, apart from gamma and beta.

    A list of gammas needs the final choice of features, so `with_gamma_beta` applies those.
    """
    changes = options.given(*_STORED_AS_GIVEN)
    turned_off = (name for name in (*CAN_BE_OFF, "min_group_count") if changes.get(name) is False)
    changes |= dict.fromkeys(turned_off)
    if options.missing_values is not None:
        changes["missing_values"] = _canonical_missing_values(options.missing_values, schema)
    if options.per_feature is not None:
        changes["per_feature"] = _merged_per_feature(stored, options.per_feature, schema.features)
    return stored.model_copy(update=changes)


def with_gamma_beta(
    stored: Recipe, options: MethodOptions, features: Sequence[str], listed: Sequence[str] | None
) -> Recipe:
    """The recipe with a call's gamma and beta. Lists follow `listed`, the call's `features`."""
    order = features
    if listed is not None:
        order = [features[index] for index in find_names("features", listed, features, "features")]
    return stored.model_copy(update=gamma_beta.to_store(options, stored, features, order))


def for_features(recipe: Recipe, old: Sequence[str], new: Sequence[str]) -> Recipe:
    """The recipe of the features `old`, rewritten for the features `new`.

    What it says about a feature follows that feature's name. A new feature gets the shared options.
    """
    if old == new:
        return recipe
    moves = [(index, to) for index, to in enumerate(match_names(old, new)) if to is not None]
    moves.sort(key=lambda move: move[1])

    def reordered(value: Any, neutral: float) -> Any:
        if isinstance(value, dict):
            return {label: reordered(of_group, neutral) for label, of_group in value.items()}
        if not isinstance(value, list):
            return value
        values = [neutral] * len(new)
        for index, to in moves:
            values[to] = value[index]
        return values

    changes = {
        option: reordered(getattr(recipe, option), neutral)
        for parameter, neutral in gamma_beta.NEUTRAL.items()
        for option in (parameter, f"group_{parameter}")
    }
    for option in ("per_feature", "estimated_powers"):
        if by_name := getattr(recipe, option):
            changes[option] = {
                new[to]: by_name[old[i]] for i, to in moves if old[i] in by_name
            } or None
    if kept := set(recipe.kept_sketches):
        changes["kept_sketches"] = tuple(new[to] for index, to in moves if old[index] in kept)
    return recipe.model_copy(update=changes)


def check_applicable(recipe: Recipe, features: Sequence[str]) -> None:
    """Refuse an option that is set and has no effect on any of these features."""
    for feature, option in _unused_options(recipe, features)[:1]:
        in_force = recipe.of_feature(feature)
        if option == "power":
            users = "the 'pre_transform' 'box_cox' or 'yeo_johnson'"
        else:
            names = [repr(name) for name, method in METHODS.items() if option in method.options]
            users = f"the method {' or '.join(names)}"
        if feature is not None or not recipe.per_feature:
            actual = in_force.pre_transform if option == "power" else in_force.method
            users += "" if actual is None else f", not to {actual!r}"
        else:
            users += ", which no feature has"
        where = "" if feature is None else f" for {quoted(feature)} in 'per_feature'"
        raise InvalidOption(f"{option!r} only applies to {users}. Leave it out{where}.")


def check_min_group_count(recipe: Recipe, *, grouped: bool) -> None:
    if recipe.min_group_count and not grouped:
        raise InvalidOption(
            "'min_group_count' only applies to groups. Leave it out, or fit with 'group_by' or "
            "'groups'."
        )


def without_unused(recipe: Recipe, features: Sequence[str], options: MethodOptions) -> Recipe:
    """The recipe without the inherited options that a change of method has left unused.

    Those that the call itself gives in `options` stay, for `check_applicable` to refuse.
    """
    named = {option for entry in (options.per_feature or {}).values() for option in entry}
    changes: dict[str, Any] = {}
    per_feature = {name: dict(entry) for name, entry in (recipe.per_feature or {}).items()}
    for feature, option in _unused_options(recipe, features):
        if feature is None and not options.given(option):
            changes[option] = _CONDITIONAL_OPTIONS[option]
        elif feature is not None and option not in named:
            del per_feature[feature][option]
    changes["per_feature"] = {name: entry for name, entry in per_feature.items() if entry} or None
    return recipe.model_copy(update=changes)


def check_same_results(stored: Recipe, other: Recipe, features: Sequence[str]) -> None:
    """Raise `Conflict` if `other` would scale any of these features differently."""
    for option, ours, theirs, feature in _differences(stored, other, features):
        if option in MethodOptions.model_fields:
            where = "" if feature is None else f" of {quoted(feature)}"
            needs_data = option in ("pre_transform", "power") or (option == "quantiles" and theirs)
            remedy = "" if needs_data else " change it first with derive() or 'from_version',"
            raise Conflict(
                f"The option {option!r}{where} is {quoted(theirs)}, but the scaler to merge with "
                f"has {quoted(ours)}. Use the same,{remedy} or start afresh with mode 'new'."
            )


def different_options(one: Recipe, other: Recipe, features: Sequence[str]) -> list[str]:
    """The names of the options that differ. Estimated powers are not options, and may differ."""
    one, other = (recipe.model_copy(update={"estimated_powers": None}) for recipe in (one, other))
    return list(dict.fromkeys(option for option, *_ in _differences(one, other, features)))


def _merged_per_feature(
    stored: Recipe, entries: Mapping[str, dict[str, Any]], features: Sequence[str]
) -> dict[str, dict[str, Any]] | None:
    """`per_feature` with these entries on top, under the features' exact names and in order."""
    merged = dict(stored.per_feature or {})
    indices = find_names("per_feature", list(entries), features, "features")
    for index, entry in zip(indices, entries.values(), strict=True):
        merged[features[index]] = merged.get(features[index], {}) | entry
    return {name: merged[name] for name in features if merged.get(name)} or None


def _canonical_missing_values(option: MissingValues, schema: Schema) -> MissingValues | None:
    """`missing_values` sorted and under the columns' exact names, so that recipes compare."""

    def ordered(values: list[Any]) -> list[Any]:
        whole = [
            int(v) if isinstance(v, float) and v % 1 == 0 and abs(v) < 2**53 else v for v in values
        ]
        return sorted(set(whole), key=lambda value: (isinstance(value, str), value))

    if not isinstance(option, dict):
        return ordered(option)
    indices = find_names("missing_values", list(option), schema.names, "columns")
    by_name = {schema.names[i]: v for i, v in zip(indices, option.values(), strict=True)}
    return {name: ordered(by_name[name]) for name in schema.names if name in by_name} or None


def _unused_options(recipe: Recipe, features: Sequence[str]) -> list[tuple[str | None, str]]:
    """The options that are set and have no effect, as (feature, option). None means shared."""
    in_force = recipe.feature_sets(features)
    unused: list[tuple[str | None, str]] = [
        (None, option)
        for option, default in _CONDITIONAL_OPTIONS.items()
        if getattr(recipe, option) != default and not any(_takes(one, option) for one in in_force)
    ]
    for name, entry in (recipe.per_feature or {}).items():
        unused += [
            (name, option)
            for option, default in _CONDITIONAL_OPTIONS.items()
            if entry.get(option, default) != default and not _takes(recipe.of_feature(name), option)
        ]
    return unused


def _takes(recipe: FeatureRecipe, option: str) -> bool:
    return recipe.has_power if option == "power" else option in METHODS[recipe.method].options


class _Difference(NamedTuple):
    option: str
    ours: Any
    theirs: Any
    feature: str | None = None  # None if it holds for all


def _differences(one: Recipe, other: Recipe, features: Sequence[str]) -> Iterator[_Difference]:
    """Compare two recipes by what they do, however their options were spelled."""
    is_shared = not any(recipe.per_feature or recipe.estimated_powers for recipe in (one, other))
    for feature in [None] if is_shared else features:
        pairs = zip(one.of_feature(feature), other.of_feature(feature), strict=True)
        for option, (ours, theirs) in zip(FeatureRecipe._fields, pairs, strict=True):
            if ours != theirs:
                yield _Difference(option, ours, theirs, feature)
    if one.quantiles != other.quantiles or one.kept_sketches != other.kept_sketches:
        sketched = one.sketched(features), other.sketched(features)
        if sketched[0] != sketched[1]:
            yield _Difference("quantiles", all(sketched[0]), all(sketched[1]))
    for option, value in one:
        values = [value, getattr(other, option)]
        if option == "missing_values":  # an empty list changes no result
            values = [for_columns(v, v if isinstance(v, dict) else ()) for v in values]
        # `formatted_numbers` only decides what is refused, so the numbers merge either way.
        is_compared = option not in _COMPARED_BY_FEATURE and option != "formatted_numbers"
        if is_compared and _comparable(values[0]) != _comparable(values[1]):
            yield _Difference(option, values[0], values[1])


def _comparable(option: Any) -> Any:
    """An option's value, with a list of one repeated number reduced to that number."""
    if isinstance(option, dict):
        return {key: _comparable(value) for key, value in option.items()}
    return option[0] if isinstance(option, list) and len(set(option)) == 1 else option
