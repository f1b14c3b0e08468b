"""Whether two scalers fit together, and merging those that do."""

from collections.abc import Sequence
from typing import Literal

from zscale.errors import Conflict, Notice, listed, quoted
from zscale.io.labels import check_distinct_numbers
from zscale.options import DeriveOptions, Recipe
from zscale.options.recipe import FeatureOptions
from zscale.scaler import derive, gamma_beta, recipes
from zscale.scaler.fitted import FittedScaler


def merged(one: FittedScaler, other: FittedScaler) -> FittedScaler:
    """The scaler of both one's data. Raises `Conflict` unless they have the same options."""
    _check_mergeable(one, other)
    summary = other.complete_summary().select(one.features)
    types = {name: kind for name in other.categories if (kind := other.schema.label_type(name))}
    schema = one.schema.merged(other.schema).with_label_types(types)
    return one.extended(FittedScaler(schema, one.recipe, summary))


def as_addition(
    pushed: FittedScaler, base: FittedScaler, new_features: Literal["ignore", "add"] | None
) -> tuple[FittedScaler, Sequence[str]]:
    """A scaler that was fitted elsewhere, in the form that `base.extended` takes.

    Also returns its features that are left out. Raises `Conflict` unless it fits `base`; it may
    have further features only if `new_features` says what to do with them.
    """
    summary, known = pushed.complete_summary(), set(base.schema.names)
    new = [name for name in pushed.features if name not in known] if new_features else []
    is_wider = 0 < len(new) < len(pushed.features)
    shared = derive.from_scaler(pushed, DeriveOptions(exclude=new)) if is_wider else pushed
    # A scaler can have a gamma or beta only for its own groups, and a day may lack some group.
    recipe = gamma_beta.for_labels(base.recipe, pushed.label_rows) if pushed.labels else base.recipe
    _check_mergeable(base.with_recipe(recipe), shared)
    schema, recipe = base.schema.merged(pushed.schema), base.recipe
    if new and new_features == "add":
        added = set(new)
        schema = schema.with_added_features([c for c in pushed.schema.columns if c.name in added])
        schema = schema.with_nested(pushed.schema.nested)
        recipe = recipes.for_features(recipe, base.features, schema.features)
        categorical = {*recipe.categorical_features, *added.intersection(pushed.categories)}
        recipe = recipes.with_categorical(recipe, schema.features, categorical)
        recipe, new = _with_recipes_of(pushed, recipe, new), []
    return FittedScaler(schema, recipe, summary.select(schema.features)), new


def is_append_compatible(one: FittedScaler | None, other: FittedScaler | None) -> bool:
    """Whether data that was read for an append to one scaler may be appended to the other."""
    if one is None or other is None:
        return one is other
    same_schema = one.schema.merged(other.schema) == other.schema.merged(one.schema)
    same_powers = one.recipe.estimated_powers == other.recipe.estimated_powers
    return same_schema and same_powers and not differences(one, other)


def differences(one: FittedScaler, other: FittedScaler) -> list[str]:
    """The names of the options that differ, and "features" or "groups" if those do."""
    names = recipes.different_options(one.recipe, other.recipe, one.features)
    names += ["groups"] * (bool(one.labels) != bool(other.labels))
    return ["features"] * (one.features != other.features) + names


def new_column_notices(names: Sequence[str]) -> list[Notice]:
    """The warning about numeric columns that an append left out, if there are any."""
    message = (
        f"Ignored, as the first fit did not have it: {listed(names)}. Pass new_features='add' to "
        "make it a feature, or name it in 'exclude'."
    )
    return [Notice("new_column", message)] if names else []


def _check_mergeable(one: FittedScaler, other: FittedScaler) -> None:
    """Raise `Conflict` unless the two have the same features and treat them the same way."""
    ours, theirs = one.complete_summary(), other.complete_summary()
    if set(one.features) != set(other.features):
        raise Conflict(
            f"Only scalers with the same features merge: one has {listed(one.features)}, "
            f"the other {listed(other.features)}."
        )
    if one.schema.has_other_feature_shape(other.schema):
        shapes = one.schema.feature_shape, other.schema.feature_shape
        raise Conflict(
            f"One scaler's features have the shape {list(shapes[0])} and the other's "
            f"{list(shapes[1])}, so the same name means different features."
        )
    ungrouped = theirs if ours.labels else ours
    if bool(ours.labels) != bool(theirs.labels) and ungrouped.moments.count.any():
        raise Conflict("A scaler with groups cannot merge with one that has none.")
    group_by, other_group_by = one.recipe.group_by, other.recipe.group_by
    if group_by and other_group_by and group_by != other_group_by:
        raise Conflict(
            f"One scaler has the 'group_by' {quoted(group_by)} and the other "
            f"{quoted(other_group_by)}, so the same label may mean different groups. If the "
            "column was only renamed, first give both one name, with "
            f"derive(group_by={quoted(group_by)}) or 'from_version'."
        )
    for column in other.schema.columns:
        unit = one.schema.by_name.get(column.name, column).unit
        if unit and column.unit and unit != column.unit:
            raise Conflict(
                f"One scaler has {quoted(column.name)} in {quoted(unit)} and the other in "
                f"{quoted(column.unit)}. Convert the data to one unit, and fit it again."
            )
    if {one.schema.numeric_labels, other.schema.numeric_labels} == {True, False}:
        check_distinct_numbers([*one.labels, *other.labels])
    for name in one.categories.keys() & other.categories.keys():
        if one.schema.has_typed_labels(name) != other.schema.has_typed_labels(name):
            check_distinct_numbers([*one.categories[name].codes, *other.categories[name].codes])
    reordered = recipes.for_features(other.recipe, other.features, one.features)
    recipes.check_same_results(one.recipe, reordered, one.features)


def _with_recipes_of(pushed: FittedScaler, recipe: Recipe, added: Sequence[str]) -> Recipe:
    """The recipe with the added features' entries in `per_feature`, and their estimated powers."""
    of_added = recipes.for_features(pushed.recipe, pushed.features, added)
    by_name = {
        option: (getattr(recipe, option) or {}) | (getattr(of_added, option) or {}) or None
        for option in ("per_feature", "estimated_powers")
    }
    recipe = recipe.model_copy(update=by_name)
    shared = {
        option: getattr(of_added, option) for option in (*FeatureOptions.model_fields, "quantiles")
    }
    recipes.check_same_results(recipe, recipe.model_copy(update=shared), added)
    return recipe
