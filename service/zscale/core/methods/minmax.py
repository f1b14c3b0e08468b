"""The method `minmax`: the minimum becomes 0, and the maximum 1."""

import numpy as np

from zscale.core.methods.base import MethodInput
from zscale.core.steps import CenterScale

_CLEAR_RANGE = 1e-6  # of the mean; far more than the rounding errors of a constant can span


def make_step(given: MethodInput) -> CenterScale:
    low, high = given.statistics.min, given.statistics.max
    # Decay can take the variance to 0 and leaves the extremes, so a clear range counts by itself.
    is_clear = high - low > _CLEAR_RANGE * np.abs(given.statistics.mean)
    return given.center_scale(low, (high - low) * np.maximum(given.varies, is_clear))
