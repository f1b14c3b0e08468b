"""A fit's options, checked against the data's columns or against the scaler to append to."""

from collections.abc import Sequence
from typing import NamedTuple

from zscale.engine.inputs.axes import ArrangedBatch
from zscale.engine.inputs.feature_selection import select_features
from zscale.engine.inputs.layout import TableLayout
from zscale.engine.inputs.names import find_names, match_names
from zscale.engine.options import FitOptions, Recipe
from zscale.engine.scaler import recipes
from zscale.engine.scaler.compare import check_same_results
from zscale.engine.scaler.fitted import FittedScaler
from zscale.errors import Conflict, InvalidData, listed


class FitPlan(NamedTuple):
    """What is to be summarized, and how. In a new fit, the features are only candidates."""

    layout: TableLayout
    recipe: Recipe  # in a new fit, it lacks what depends on the final choice of features
    grouped: bool


def plan_new_fit(names: Sequence[str], first: ArrangedBatch, options: FitOptions) -> FitPlan:
    """`names` are those of all the data's columns, and `first` is its first batch."""
    roles = {
        option: find_names(option, [name], names, "columns")
        for option, name in options.given("group_by", "weight_column").items()
    }
    index = first.batch.index_columns
    chosen = select_features(
        names, options.features, options.exclude, roles=roles, index_columns=index
    )
    if not chosen:
        raise InvalidData(f"No column is left to be a feature; the data has {listed(names)}.")
    unused_index = index.difference(chosen, *roles.values()) if first.batch.names else ()
    layout = TableLayout(
        features=tuple(names[place] for place in sorted(chosen)),
        columns=tuple(name for place, name in enumerate(names) if place not in unused_index),
        rank=len(first.sent_shape),
        masked=options.mask is not None,
    )
    reading = options.given("feature_axis", "unseen_group")
    reading |= {option: names[place] for option, [place] in roles.items()}
    recipe = recipes.for_reading(options, layout).model_copy(update=reading)
    return FitPlan(layout, recipe, options.has_groups)


def plan_append(base: FittedScaler, options: FitOptions) -> FitPlan:
    """Raises `Conflict` if the options ask for anything but what `base` has."""
    base.check_mergeable()
    features, order = base.features, None
    if options.features is not None:
        places = match_names(options.features, features, base.layout.columns)
        order = [features[place] for place in places if place is not None]
    excluded = match_names(options.exclude or [], features, base.layout.columns)
    if any(place is not None for place in excluded) or (
        order is not None and not len(order) == len(features) == len(options.features or ())
    ):
        raise Conflict(
            f"An append keeps the features {listed(features)}, but 'features' or 'exclude' asks "
            "for others. Leave them out, or start afresh with mode 'new'."
        )
    if options.has_groups and not base.labels:
        raise Conflict(
            "The scaler was fitted without groups, so an append cannot have 'groups' or "
            "'group_by'. Start afresh with mode 'new'."
        )
    changed = recipes.changes(options, base.recipe, base.layout, order)
    asked = base.recipe.model_copy(update={name: changed[name] for name in options.given(*changed)})
    check_same_results(base.recipe, _with_given_powers(asked), features)
    return FitPlan(base.layout, base.recipe, bool(base.labels))


def _with_given_powers(recipe: Recipe) -> Recipe:
    """The recipe with estimated powers only for features that the options give none."""
    given = recipe.model_copy(update={"estimated_powers": None})
    estimated = (recipe.estimated_powers or {}).items()
    kept = {name: power for name, power in estimated if given.of_feature(name).power is None}
    return recipe.model_copy(update={"estimated_powers": kept or None})
