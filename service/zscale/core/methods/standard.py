"""The method `standard`: subtract the mean, and divide by the standard deviation."""

import numpy as np

from zscale.core.methods.base import MethodInput
from zscale.core.steps import CenterScale


def make_step(given: MethodInput) -> CenterScale:
    statistics = given.statistics
    return given.center_scale(statistics.mean, np.sqrt(statistics.var + given.eps))
