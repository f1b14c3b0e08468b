"""The method `maxabs`: divide by the largest magnitude, which keeps zeros and signs."""

import numpy as np

from zscale.core.methods.base import MethodInput
from zscale.core.steps import CenterScale


def make_step(given: MethodInput) -> CenterScale:
    largest = np.maximum(np.abs(given.statistics.min), np.abs(given.statistics.max))
    return given.center_scale(largest * 0, largest)
