"""The method `minmax`: the minimum becomes 0, and the maximum 1."""

from zscale.core.methods.base import MethodInput
from zscale.core.steps import CenterScale


def make_step(given: MethodInput) -> CenterScale:
    low, high = given.statistics.min, given.statistics.max
    return given.center_scale(low, (high - low) * given.varies)
