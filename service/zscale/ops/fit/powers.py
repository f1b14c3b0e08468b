"""The first of two passes, for a fit that must estimate the power of a pre-transform.

It sketches the raw values of those features alone, so its memory does not grow with the data.
"""

from dataclasses import replace
from typing import NamedTuple

from zscale.ops.fit.plan import FitPlan
from zscale.options import Recipe
from zscale.stats.statistics import variance
from zscale.stats.summary import Summary
from zscale.steps.power import estimate_power
from zscale.steps.pre_transforms import PRE_TRANSFORMS


class EstimatedPowers(NamedTuple):
    by_feature: dict[str, float]
    assumed: list[str]  # the features that were empty or constant, and so got 1


def features_without_power(plan: FitPlan) -> tuple[str, ...]:
    features = plan.schema.features
    sets = plan.recipe.feature_sets(features).items()
    indices = (i for own, indices in sets if own.has_power and own.power is None for i in indices)
    return tuple(features[index] for index in sorted(indices))


def plan_first_pass(plan: FitPlan) -> FitPlan:
    """Like `plan`, but with sketches, and with no groups and no pre-transforms."""
    reading = {"quantiles": True, "missing_values": plan.recipe.missing_values}
    schema = replace(plan.schema, features=features_without_power(plan))
    return FitPlan(schema, Recipe().model_copy(update=reading), grouped=False)


def estimate_powers(recipe: Recipe, first_pass: Summary) -> EstimatedPowers:
    assert first_pass.sketches is not None
    powers = EstimatedPowers({}, [])
    lows, variances = first_pass.moments.min[0], variance(first_pass.moments, ddof=0)[0]
    for name, sketch, low, var in zip(
        first_pass.features, first_pass.sketches[0], lows, variances, strict=True
    ):
        kind = recipe.of_feature(name).pre_transform
        assert kind is not None
        # The second pass refuses a value outside the domain, if its column becomes a feature.
        if sketch.count and var != 0 and (low > 0 or kind != "box_cox"):
            powers.by_feature[name] = estimate_power(PRE_TRANSFORMS[kind], sketch)
        else:
            powers.by_feature[name] = 1.0
            powers.assumed.append(name)
    return powers


def with_powers(plan: FitPlan, powers: EstimatedPowers) -> FitPlan:
    estimated = (plan.recipe.estimated_powers or {}) | powers.by_feature
    return plan._replace(recipe=plan.recipe.model_copy(update={"estimated_powers": estimated}))
