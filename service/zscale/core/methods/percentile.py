"""The method `percentile`: the two percentiles of `quantile_range` become 0 and 1."""

from zscale.core.methods.base import MethodInput
from zscale.core.steps import CenterScale


def make_step(given: MethodInput) -> CenterScale:
    low, high = given.quantiles([percentile / 100 for percentile in given.quantile_range])
    return given.center_scale(low, (high - low) * given.varies)
