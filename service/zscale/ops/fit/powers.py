"""Estimates the powers of Box-Cox and Yeo-Johnson between the two passes of a fit."""

from dataclasses import replace

from zscale.ops.fit.accumulate import Accumulated
from zscale.ops.fit.plan import FitPlan
from zscale.stats.statistics import variance
from zscale.steps.power import estimate_power
from zscale.steps.pre_transforms import PRE_TRANSFORMS


def plan_second_pass(first_pass: Accumulated) -> FitPlan:
    """The first pass's plan, with the powers that its sketches of the raw values give."""
    plan, recipe = first_pass.plan, first_pass.plan.recipe
    summary = first_pass.summary.select(recipe.features_without_power(plan.schema.features))
    assert summary.sketches is not None
    powers, assumed = dict(recipe.estimated_powers or {}), []
    lows, variances = summary.moments.min[0], variance(summary.moments, ddof=0)[0]
    for name, sketch, low, var in zip(
        summary.features, summary.sketches[0], lows, variances, strict=True
    ):
        kind = recipe.of_feature(name).pre_transform
        assert kind is not None
        # The second pass refuses a value outside the domain, if its column becomes a feature.
        if sketch and sketch.count and var != 0 and (low > 0 or kind != "box_cox"):
            powers[name] = estimate_power(PRE_TRANSFORMS[kind], sketch)
        else:
            powers[name] = 1.0
            assumed.append(name)
    recipe = recipe.model_copy(update={"estimated_powers": powers})
    return replace(plan, recipe=recipe, assumed_powers=assumed)
