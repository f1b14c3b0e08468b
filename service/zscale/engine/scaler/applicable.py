"""Which options apply to which features. One that applies to none is refused, not ignored."""

from collections.abc import Sequence
from typing import Any

from zscale.core.methods import METHODS
from zscale.engine.options import MethodOptions, Recipe
from zscale.engine.options.recipe import FeatureRecipe
from zscale.errors import InvalidOption, quoted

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
        place = "" if feature is None else f" for {quoted(feature)} in 'per_feature'"
        raise InvalidOption(f"{option!r} only applies to {users}. Leave it out{place}.")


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
