"""The method `robust`: subtract the median, and divide by the distance of two percentiles."""

from zscale.core.methods.base import MethodInput
from zscale.core.steps import CenterScale


def make_step(given: MethodInput) -> CenterScale:
    first, last = given.quantile_range
    low, median, high = given.quantiles([first / 100, 0.5, last / 100])
    return given.center_scale(median, (high - low) * given.varies)
