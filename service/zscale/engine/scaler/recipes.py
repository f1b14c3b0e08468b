"""From the options of a call to the recipe that a scaler keeps, and comparing recipes."""

from collections.abc import Mapping, Sequence
from typing import Any

from zscale.core.methods import METHODS
from zscale.core.summary.reading import Reading, different_option
from zscale.engine.inputs.layout import TableLayout
from zscale.engine.inputs.missing_values import MissingValues
from zscale.engine.inputs.names import find_names
from zscale.engine.options import MethodOptions, Recipe
from zscale.engine.scaler import gamma_beta
from zscale.errors import InvalidOption

_STORED_AS_GIVEN = MethodOptions.model_fields.keys() - {*gamma_beta.OPTIONS, "missing_values"}
_OF_SOME_METHODS = dict.fromkeys(name for method in METHODS.values() for name in method.options)


def changes(
    options: MethodOptions, stored: Recipe, layout: TableLayout, order: Sequence[str] | None = None
) -> dict[str, Any]:
    """What these options would change in a recipe. Lists of gamma and beta are in `order`."""
    gammas_and_betas = gamma_beta.to_store(
        options, stored, layout.features, order or layout.features
    )
    return _changes_of_reading(options, layout) | gammas_and_betas


def for_reading(options: MethodOptions, layout: TableLayout) -> Recipe:
    """A new fit's recipe without gamma and beta, whose lists need the final choice of features."""
    return revised(Recipe(), _changes_of_reading(options, layout))


def revised(stored: Recipe, changed: dict[str, Any]) -> Recipe:
    """The recipe with these changes, if they make sense together."""
    recipe = stored.model_copy(update=changed)
    method = METHODS[recipe.method]
    if method.sketch and not recipe.quantiles:
        raise InvalidOption(
            f"The method {recipe.method!r} needs a sketch, so 'quantiles' cannot be false."
        )
    for name in _OF_SOME_METHODS:
        if name not in method.options and getattr(recipe, name) != getattr(Recipe(), name):
            users = " or ".join(repr(key) for key, each in METHODS.items() if name in each.options)
            raise InvalidOption(
                f"{name!r} only applies to the method {users}, not to {recipe.method!r}."
            )
    return recipe


def reading_of(recipe: Recipe, *, grouped: bool) -> Reading:
    """What a summary keeps of the recipe under which its data is read."""
    return Reading(grouped, recipe.group_by, recipe.missing_values)


def check_same(recipe: Recipe, options: Mapping[str, Any]) -> None:
    """Raise `Conflict` for any of these options that would change the recipe's results."""
    for name in filter(options.__contains__, MethodOptions.model_fields):
        own, given = getattr(recipe, name), options[name]
        if _comparable(own) != _comparable(given):
            raise different_option(name, own, given)


def differences(one: Recipe, other: Recipe) -> list[str]:
    """The names of the options that differ."""
    return [name for name, value in one if _comparable(value) != _comparable(getattr(other, name))]


def _changes_of_reading(options: MethodOptions, layout: TableLayout) -> dict[str, Any]:
    changed = options.given(*_STORED_AS_GIVEN)
    if options.missing_values is not None:
        changed["missing_values"] = _in_one_spelling(options.missing_values, layout)
    if METHODS[options.method].sketch:
        changed.setdefault("quantiles", True)
    return changed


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


def _comparable(option: Any) -> Any:
    """An option, with lists of one repeated number as that number."""
    if isinstance(option, dict):
        return {key: _comparable(value) for key, value in option.items()}
    return option[0] if isinstance(option, list) and len(set(option)) == 1 else option
