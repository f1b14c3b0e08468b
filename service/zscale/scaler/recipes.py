"""Turns a call's options into a stored recipe, checks that they apply, and compares recipes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from zscale.errors import Conflict, InvalidOption, listed, quoted
from zscale.options import MethodOptions, Recipe
from zscale.options.recipe import (
    CAN_BE_OFF,
    NOT_OPTIONS,
    NUMERIC_OPTIONS,
    FeatureOptions,
    FeatureRecipe,
)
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
_CATEGORY_OPTIONS = ("categorical", "categories", "min_category_count", "unseen_category")
_COMPARED_BY_FEATURE = {*FeatureOptions.model_fields, "per_feature", "quantiles", *NOT_OPTIONS}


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
        passing = (column.name for column in schema.columns if column.role == "passthrough")
        if ignored := [name for name in passing if name in options.per_feature]:
            raise InvalidOption(
                f"The option 'per_feature' names {listed(ignored)}, which is no feature. To fit "
                "it, name it in 'features' or make it 'categorical'. To leave it out, list it in "
                "'exclude' and not in 'per_feature'."
            )
        changes["per_feature"] = _merged_per_feature(stored, options.per_feature, schema.features)
    return stored.model_copy(update=changes)


def with_gamma_beta(
    stored: Recipe, options: MethodOptions, features: Sequence[str], listed: Sequence[str] | None
) -> Recipe:
    """The recipe with a call's gamma and beta. Lists follow `listed`, the call's `features`."""
    order = features
    if listed is not None:
        order = [features[index] for index in find_names("features", listed, features, "features")]
    numeric, order = stored.numeric(features), stored.numeric(order)
    return stored.model_copy(update=gamma_beta.to_store(options, stored, numeric, order))


def with_categorical(recipe: Recipe, features: Sequence[str], names: Collection[str]) -> Recipe:
    """The recipe in which these of the features, and no others, are categorical."""
    changed = recipe.model_copy(
        update={"categorical_features": tuple(name for name in features if name in names)}
    )
    return _with_gamma_beta_for(changed, recipe.numeric(features), changed.numeric(features))


def for_features(recipe: Recipe, old: Sequence[str], new: Sequence[str]) -> Recipe:
    """The recipe of the features `old`, rewritten for the features `new`.

    What it says about a feature follows that feature's name. A new feature gets the shared options.
    """
    if old == new:
        return recipe
    moves, changes = _moves(old, new), dict[str, Any]()
    for option in ("per_feature", "estimated_powers"):
        if by_name := getattr(recipe, option):
            moved = {new[to]: by_name[old[index]] for index, to in moves if old[index] in by_name}
            changes[option] = moved or None
    for option in ("kept_sketches", "categorical_features"):
        if names := set(getattr(recipe, option)):
            changes[option] = tuple(new[to] for index, to in moves if old[index] in names)
    changed = recipe.model_copy(update=changes)
    return _with_gamma_beta_for(changed, recipe.numeric(old), changed.numeric(new))


def _moves(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """The old and the new index of each name that both have, in the new order."""
    moves = [(index, to) for index, to in enumerate(match_names(old, new)) if to is not None]
    return sorted(moves, key=lambda move: move[1])


def _with_gamma_beta_for(recipe: Recipe, old: Sequence[str], new: Sequence[str]) -> Recipe:
    """The recipe with its lists of gammas and betas rewritten for the numeric features `new`."""
    if old == new:
        return recipe
    moves = _moves(old, new)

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
        if in_force.encoding is not None:
            users += ", not to a categorical feature"
        elif feature is not None or not (recipe.per_feature or recipe.categorical_features):
            actual = in_force.pre_transform if option == "power" else in_force.method
            users += "" if actual is None else f", not to {actual!r}"
        else:
            users += ", which no feature has"
        where = "" if feature is None else f" for {quoted(feature)} in 'per_feature'"
        raise InvalidOption(f"{option!r} only applies to {users}. Leave it out{where}.")


def check_category_options(recipe: Recipe, features: Sequence[str], options: MethodOptions) -> None:
    """Refuse options for labels on numbers, and the reverse. `options` are the call's own."""
    categorical = set(recipe.categorical_features)
    for name in [*(recipe.per_feature or ()), *categorical]:
        if (recipe.of_feature(name).encoding is not None) != (name in categorical):
            raise InvalidOption(
                f"Whether {quoted(name)} is 'categorical' cannot be changed without data, since "
                "the statistics are of either its numbers or its labels. Fit again."
            )
    for name, entry in (recipe.per_feature or {}).items():
        barred = set(NUMERIC_OPTIONS) - {"fill"} if name in categorical else _CATEGORY_OPTIONS
        unused = [option for option in barred if entry.get(option, False) is not False]
        is_label = isinstance(fill := entry.get("fill"), str) and fill not in ("mean", "median")
        if name not in categorical and is_label:
            raise InvalidOption(
                f"The 'fill' of {quoted(name)} in 'per_feature' should be 'mean', 'median', a "
                f"number or false. Only a 'categorical' feature takes the label {quoted(fill)}."
            )
        if unused:
            kind = "numeric" if name in categorical else "'categorical'"
            raise InvalidOption(
                f"{min(unused)!r} only applies to {kind} features, and {quoted(name)} is none. "
                "Leave it out in 'per_feature'."
            )
    for option, value in options.given(*_CATEGORY_OPTIONS).items():
        if not categorical and value not in (False, "error"):
            raise InvalidOption(
                f"{option!r} only applies to text, boolean and categorical columns, and no feature "
                "is one. Leave it out or, to encode numbers as labels, fit with 'categorical' for "
                "those columns in 'per_feature'."
            )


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
        if option in MethodOptions.model_fields or option == "categories":
            where = "" if feature is None else f" of {quoted(feature)}"
            needs_data = option in ("pre_transform", "power") or (option == "quantiles" and theirs)
            needs_data = needs_data or (option == "categorical" and None in (ours, theirs))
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
        name = features[index]
        # Options for a feature's numbers mean nothing for its labels, nor the reverse.
        was_categorical = name in stored.categorical_features
        keeps_kind = bool(entry.get("categorical", was_categorical)) == was_categorical
        merged[name] = merged.get(name, {}) | entry if keeps_kind else entry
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
    if recipe.encoding is not None:
        return False
    return recipe.has_power if option == "power" else option in METHODS[recipe.method].options


class _Difference(NamedTuple):
    option: str
    ours: Any
    theirs: Any
    feature: str | None = None  # None if it holds for all


def _differences(one: Recipe, other: Recipe, features: Sequence[str]) -> Iterator[_Difference]:
    """Compare two recipes by what they do, however their options were spelled."""
    is_shared = not any(
        r.per_feature or r.estimated_powers or r.categorical_features for r in (one, other)
    )
    for feature in [None] if is_shared else features:
        ours, theirs = one.of_feature(feature).as_options(), other.of_feature(feature).as_options()
        for option in {"categorical": None, **ours, **theirs}:
            if ours.get(option) != theirs.get(option):
                yield _Difference(option, ours.get(option), theirs.get(option), feature)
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
