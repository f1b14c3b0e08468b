"""A scaler that was fitted elsewhere, as an append or a partition."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from zscale.ops.fit.build import Contribution
from zscale.ops.fit.new_columns import ignored_notices, with_new_features
from zscale.ops.fit.plan import FitPlan, plan_like
from zscale.options import DeriveOptions, Recipe
from zscale.options.recipe import FeatureRecipe
from zscale.scaler import derive, gamma_beta, recipes
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.recipes import check_same_results


def contribution_of_scaler(
    pushed: FittedScaler, base: FittedScaler | None, new_features: Literal["ignore", "add"] | None
) -> tuple[Contribution, Sequence[str]]:
    """What the scaler adds to `base`, and its features that are ignored.

    Raises `Conflict` unless it fits. It may have further features only if `new_features` is given.
    """
    summary = pushed.whole_summary()
    if base is None:
        return Contribution(pushed.recipe, pushed.schema, summary, []), ()
    known = set(base.schema.columns)
    new = [name for name in pushed.features if name not in known] if new_features else []
    is_wider = 0 < len(new) < len(pushed.features)
    shared = derive.from_scaler(pushed, DeriveOptions(exclude=new)) if is_wider else pushed
    # A scaler can have a gamma or beta only for its own groups, and a day may lack some group.
    expected = (
        gamma_beta.for_labels(base.recipe, pushed.label_rows) if pushed.labels else base.recipe
    )
    replace(base, recipe=expected).check_same_as(shared)
    plan, ignored = plan_like(base), new
    if new and new_features == "add":
        plan, ignored = _with_features_of(pushed.recipe, plan, new), []
    schema = replace(plan.schema, masked=base.schema.masked or pushed.schema.masked)
    summary = summary.select(schema.features)
    return Contribution(plan.recipe, schema, summary, ignored_notices(ignored)), ignored


def _with_features_of(pushed: Recipe, plan: FitPlan, names: Sequence[str]) -> FitPlan:
    """The new features bring their own entries in `per_feature`, and their estimated powers."""
    plan, own = with_new_features(plan, names), recipes.for_features(pushed, names)
    by_name = {
        option: (getattr(plan.recipe, option) or {}) | (getattr(own, option) or {}) or None
        for option in ("per_feature", "estimated_powers")
    }
    recipe = plan.recipe.model_copy(update=by_name)
    for_all = {option: getattr(pushed, option) for option in FeatureRecipe._fields}
    check_same_results(recipe, recipe.model_copy(update=for_all), names)
    return plan._replace(recipe=recipe)
