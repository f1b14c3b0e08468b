"""The method `quantile_normal`: the fitted values get a standard normal distribution."""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from zscale.core.methods.base import MethodInput
from zscale.core.methods.quantile_uniform import MOST_QUANTILES, quantile_curve
from zscale.core.steps import Curve, Knots
from zscale.core.summary.sketch import Sketch

_SMALLEST_FRACTION = 1e-7  # the scores of 0 and 1 would be infinite

_normal_score = lru_cache(4 * MOST_QUANTILES)(NormalDist().inv_cdf)


def make_step(given: MethodInput) -> Knots:
    return given.knots(_normal_curve)


def _normal_curve(sketch: Sketch) -> Curve:
    curve = quantile_curve(sketch)
    fractions = curve.y.clip(_SMALLEST_FRACTION, 1 - _SMALLEST_FRACTION)
    return Curve(curve.x, np.array([_normal_score(fraction) for fraction in fractions.tolist()]))
