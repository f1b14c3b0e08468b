"""A fit's options, checked against the data's columns or against the scaler to append to."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from zscale.errors import Conflict, InvalidData, listed
from zscale.options import FitOptions, Recipe
from zscale.options.types import as_names
from zscale.scaler import recipes
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.recipes import check_same_results
from zscale.schema.axes import ArrangedBatch
from zscale.schema.names import find_names, match_names, select_features
from zscale.schema.schema import Schema


class FitPlan(NamedTuple):
    """What is to be summarized, and how. In a new fit, the features are only candidates."""

    schema: Schema
    recipe: Recipe  # in a new fit, it lacks what depends on the final choice of features
    grouped: bool


def plan_new_fit(names: Sequence[str], first: ArrangedBatch, options: FitOptions) -> FitPlan:
    """`names` are those of all the data's columns, and `first` is its first batch."""
    roles = {
        "group_by": find_names("group_by", options.group_columns, names, "columns"),
        "weight_column": find_names(
            "weight_column", as_names(options.weight_column), names, "columns"
        ),
    }
    index = first.batch.index_columns
    chosen = select_features(
        names, options.features, options.exclude, roles=roles, index_columns=index
    )
    if not chosen:
        raise InvalidData(f"No column is left to be a feature; the data has {listed(names)}.")
    unused_index = index.difference(chosen, *roles.values()) if first.batch.names else ()
    schema = Schema(
        features=tuple(names[place] for place in sorted(chosen)),
        columns=tuple(name for place, name in enumerate(names) if place not in unused_index),
        rank=len(first.sent_shape),
        masked=options.mask is not None,
    )
    reading = options.given("feature_axis", "unseen_group")
    for option, indices in roles.items():
        if exact := [names[place] for place in indices]:
            reading[option] = exact if len(exact) > 1 else exact[0]
    recipe = recipes.for_reading(options, schema).model_copy(update=reading)
    recipes.check_min_group_count(recipe, grouped=options.has_groups)
    return FitPlan(schema, recipe, options.has_groups)


def plan_like(base: FittedScaler) -> FitPlan:
    """The plan by which `base` read its data. Raises `Conflict` for known statistics."""
    base.check_mergeable()
    return FitPlan(base.schema, base.recipe, bool(base.labels))


def plan_append(plan: FitPlan, options: FitOptions, added: Sequence[str] = ()) -> FitPlan:
    """Raises `Conflict` if the options ask for anything but what `plan` has.

    The features that this append has `added` may still get options of their own.
    """
    schema, stored, grouped = plan
    features, order = schema.features, None
    if options.features is not None:
        indices = match_names(options.features, features, schema.columns)
        order = [features[index] for index in indices if index is not None]
    excluded = match_names(options.exclude or [], features, schema.columns)
    if any(index is not None for index in excluded) or (
        order is not None and not len(order) == len(features) == len(options.features or ())
    ):
        raise Conflict(
            f"An append keeps the features {listed(features)}, but 'features' or 'exclude' asks "
            "for others. Leave them out, add a new column with new_features='add', or start "
            "afresh with mode 'new'."
        )
    if options.has_groups and not grouped:
        raise Conflict(
            "The scaler was fitted without groups, so an append cannot have 'groups' or "
            "'group_by'. Start afresh with mode 'new'."
        )
    _check_group_columns(stored.group_columns, options.group_columns)
    changed = recipes.changes(options, stored, schema, order)
    asked = stored.model_copy(update={name: changed[name] for name in options.given(*changed)})
    if own := {name: each for name, each in (asked.per_feature or {}).items() if name in added}:
        stored = _with_added_recipes(stored, own, features)
    check_same_results(stored, _with_given_powers(asked), features)
    return FitPlan(schema, stored, grouped)


def _check_group_columns(stored: Sequence[str], given: Sequence[str]) -> None:
    """Columns may have been renamed. But moved, added or left out, they would give other labels."""
    kept = set(stored).intersection(given)
    if any(len(stored) != len(given) or stored.index(name) != given.index(name) for name in kept):
        raise Conflict(
            f"The fitted labels are made of {listed(stored)}, in that order, but 'group_by' is "
            f"{listed(given)}. Leave it out, or start afresh with mode 'new'."
        )


def _with_added_recipes(
    stored: Recipe, added: Mapping[str, dict[str, Any]], features: Sequence[str]
) -> Recipe:
    """The recipe with these entries in `per_feature`, for the features that an append adds."""
    recipe = recipes.revised(
        stored, {"per_feature": {**(stored.per_feature or {}), **added}}, features
    )
    if recipe.quantiles and not stored.quantiles:
        raise Conflict(
            f"{recipes.user_of_sketch(recipe, features)} needs a sketch, which this scaler does "
            "not keep. Give the new feature another recipe, or start afresh with mode 'new'."
        )
    return recipe


def _with_given_powers(recipe: Recipe) -> Recipe:
    """The recipe with estimated powers only for features that the options give none."""
    given = recipe.model_copy(update={"estimated_powers": None})
    estimated = (recipe.estimated_powers or {}).items()
    kept = {name: power for name, power in estimated if given.of_feature(name).power is None}
    return recipe.model_copy(update={"estimated_powers": kept or None})
