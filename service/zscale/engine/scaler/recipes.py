"""From the options of a call to the recipe that a scaler keeps."""

from collections.abc import Sequence
from typing import Any

from zscale.engine.inputs.layout import TableLayout
from zscale.engine.inputs.missing_values import Sentinels
from zscale.engine.inputs.names import find
from zscale.engine.options import MethodOptions, Recipe
from zscale.engine.scaler import gamma_beta
from zscale.errors import InvalidOption

_PLAIN = MethodOptions.__pydantic_fields__.keys() - gamma_beta.OPTIONS - {"missing_values"}


def changes(
    options: MethodOptions, stored: Recipe, layout: TableLayout, order: Sequence[str] | None = None
) -> dict[str, Any]:
    """What these options would change in a recipe. Lists of gamma and beta are in `order`."""
    changed = options.given(*_PLAIN)
    changed |= gamma_beta.to_store(options, stored, layout.features, order or layout.features)
    if options.missing_values is not None:
        changed["missing_values"] = by_exact_name(options.missing_values, layout)
    if options.method == "robust":
        changed.setdefault("quantiles", True)
    return changed


def revised(stored: Recipe, changed: dict[str, Any]) -> Recipe:
    """The recipe with these changes, if they make sense together."""
    recipe = stored.model_copy(update=changed)
    if recipe.method == "robust" and not recipe.quantiles:
        raise InvalidOption("The method 'robust' needs a sketch, so 'quantiles' cannot be false.")
    for name, method in (("eps", "standard"), ("quantile_range", "robust")):
        if recipe.method != method and getattr(recipe, name) != getattr(Recipe(), name):
            raise InvalidOption(
                f"{name!r} only applies to the method {method!r}, not to {recipe.method!r}."
            )
    return recipe


def by_exact_name(sentinels: Sentinels | None, layout: TableLayout) -> Sentinels | None:
    """Missing values in one spelling so that recipes can be compared."""

    def ordered(values: list[Any]) -> list[Any]:
        whole = [
            int(v) if isinstance(v, float) and v % 1 == 0 and abs(v) < 2**53 else v for v in values
        ]
        return sorted(set(whole), key=lambda value: (isinstance(value, str), value))

    if not isinstance(sentinels, dict):
        return ordered(sentinels or []) or None
    places = find("missing_values", list(sentinels), layout.columns, "columns")
    named = {layout.columns[at]: v for at, v in zip(places, sentinels.values(), strict=True) if v}
    return {name: ordered(named[name]) for name in layout.columns if name in named} or None
