"""Comparing two recipes by what they do, however their options were spelled."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from zscale.core.summary.reading import different_option
from zscale.engine.options import MethodOptions, Recipe
from zscale.engine.options.recipe import FeatureRecipe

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
