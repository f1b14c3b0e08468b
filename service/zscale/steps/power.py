"""Estimating the power of Box-Cox or Yeo-Johnson from a quantile sketch."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from zscale.stats.moments import Floats
from zscale.stats.sketch import Sketch
from zscale.steps.pre_transforms import BoxCox, PreTransform, YeoJohnson, nonzero

_LARGEST_EXPONENT = 300  # the squares of results up to e**300 still add up in float64
_PRECISION = 1e-7  # of a power; rounding hides the likelihood's peak below that
_ROUND_TRIP = 1e-9  # standard deviations within which the fitted values must come back
_LARGEST_RESULT = 1e100  # leaves the variance room for larger values in later appends
_BISECTIONS = 30
_GOLDEN = (math.sqrt(5) - 1) / 2


@np.errstate(all="ignore")
def estimate_power(kind: type[PreTransform], sketch: Sketch) -> float:
    """The maximum-likelihood power, limited to what float64 can invert.

    The values must vary, and lie in the domain.
    """
    values, counts = sketch.points()
    weights = counts / sketch.count
    if kind is BoxCox:
        best_power = _box_cox_mle(np.log(values), weights)
    elif values[0] >= 0:
        best_power = _box_cox_mle(np.log1p(values), weights)
    elif values[-1] <= 0:
        best_power = 2 - _box_cox_mle(np.log1p(-values), weights)
    else:
        best_power = _yeo_johnson_mle(values, weights)

    with_extremes, weights = np.append(values, sketch.quantiles([0, 1])), np.append(weights, [0, 0])
    is_usable = partial(_is_usable, kind, values=with_extremes, weights=weights)
    if is_usable(best_power):
        return best_power
    # At the power 1 Box-Cox subtracts 1, which erases values in a tiny unit. At 0 they stay.
    usable = 0.0 if kind is BoxCox and not is_usable(1.0) and is_usable(0.0) else 1.0
    unusable = best_power
    for _ in range(_BISECTIONS):
        middle = (usable + unusable) / 2
        if is_usable(middle):
            usable = middle
        else:
            unusable = middle
    return usable


def _box_cox_mle(logarithms: Floats, weights: Floats) -> float:
    """The maximum-likelihood power of Box-Cox, from the values' logarithms.

    After dividing the values by their geometric mean, it is the power that minimizes the variance.
    That division also preserves the precision of values far from 1.
    """
    centred = logarithms - weights @ logarithms
    if not centred.any():
        return 1.0

    def variance(power: float) -> float:
        factor = nonzero(np.array(power))
        return _variance(np.expm1(centred * factor) / factor, weights)

    bound = _LARGEST_EXPONENT / np.abs(centred).max()
    return _golden_section_search(variance, -bound, bound)


def _yeo_johnson_mle(values: Floats, weights: Floats) -> float:
    """The maximum-likelihood power of Yeo-Johnson, for values of both signs."""
    logarithms = np.copysign(np.log1p(np.abs(values)), values)
    mean_logarithm = float(weights @ logarithms)

    def cost(power: float) -> float:
        """The negative log-likelihood of one value, up to a constant."""
        results = _step(YeoJohnson, power).forward(values, np.empty_like(values))
        return float(np.log(_variance(results, weights))) / 2 - (power - 1) * mean_logarithm

    bound = _LARGEST_EXPONENT / np.abs(logarithms).max()
    return _golden_section_search(cost, 1 - bound, 1 + bound)


def _is_usable(kind: type[PreTransform], power: float, values: Floats, weights: Floats) -> bool:
    """Whether the results fit float64, and are far enough apart to give the values back."""
    step = _step(kind, power)
    results = step.forward(values, np.empty_like(values))
    if not np.abs(results).max() <= max(_LARGEST_RESULT, np.abs(values).max()):
        return False
    # Subtracting the centre, scaling, and undoing both may each round a result.
    rounding = 4 * np.spacing(np.maximum(np.abs(results), abs(weights @ results)))
    moved = np.stack([results - rounding, results + rounding])
    error = np.abs(step.backward(moved, moved) - values).max()
    unit = np.abs(values).max()  # keeps the squares in range
    return bool(error / unit <= _ROUND_TRIP * math.sqrt(_variance(values / unit, weights)))


def _step(kind: type[PreTransform], power: float) -> PreTransform:
    return kind(np.array(power), slack=np.array(0.0))


def _variance(values: Floats, weights: Floats) -> float:
    """The weighted variance. The weights must sum to 1."""
    return float(weights @ (values - weights @ values) ** 2)


def _golden_section_search(function: Callable[[float], float], low: float, high: float) -> float:
    """Find the argument that minimizes a function with one minimum between the bounds."""
    left, right = high - _GOLDEN * (high - low), low + _GOLDEN * (high - low)
    at_left, at_right = function(left), function(right)
    while high - low > _PRECISION * max(abs(low), abs(high), 1):
        if at_left < at_right:
            high, right, at_right = right, left, at_left
            left = high - _GOLDEN * (high - low)
            at_left = function(left)
        else:
            low, left, at_left = left, right, at_right
            right = low + _GOLDEN * (high - low)
            at_right = function(right)
    return float(low + high) / 2
