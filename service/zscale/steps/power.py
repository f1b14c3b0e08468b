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
_HALVINGS = 30
_GOLDEN = (math.sqrt(5) - 1) / 2


@np.errstate(all="ignore")
def estimate_power(kind: type[PreTransform], sketch: Sketch) -> float:
    """The likeliest power that float64 can carry. The values must vary, and lie in the domain."""
    values, counts = sketch.points()
    shares = counts / sketch.count
    if kind is BoxCox:
        likeliest = _likeliest_box_cox(np.log(values), shares)
    elif values[0] >= 0:
        likeliest = _likeliest_box_cox(np.log1p(values), shares)
    elif values[-1] <= 0:
        likeliest = 2 - _likeliest_box_cox(np.log1p(-values), shares)
    else:
        likeliest = _likeliest_yeo_johnson(values, shares)

    with_extremes, shares = np.append(values, sketch.quantiles([0, 1])), np.append(shares, [0, 0])
    is_usable = partial(_is_usable, kind, values=with_extremes, shares=shares)
    if is_usable(likeliest):
        return likeliest
    # At the power 1 Box-Cox subtracts 1, which erases values in a tiny unit. At 0 they stay.
    usable = 0.0 if kind is BoxCox and not is_usable(1.0) and is_usable(0.0) else 1.0
    unusable = likeliest
    for _ in range(_HALVINGS):
        middle = (usable + unusable) / 2
        if is_usable(middle):
            usable = middle
        else:
            unusable = middle
    return usable


def _likeliest_box_cox(logarithms: Floats, shares: Floats) -> float:
    """Divided by their geometric mean, the values are likeliest at the smallest variance.

    That division also keeps the digits of values that lie far from 1.
    """
    centred = logarithms - shares @ logarithms
    if not centred.any():
        return 1.0

    def variance(power: float) -> float:
        factor = nonzero(np.array(power))
        return _variance(np.expm1(centred * factor) / factor, shares)

    bound = _LARGEST_EXPONENT / np.abs(centred).max()
    return _minimum(variance, -bound, bound)


def _likeliest_yeo_johnson(values: Floats, shares: Floats) -> float:
    """For values of both signs."""
    logarithms = np.copysign(np.log1p(np.abs(values)), values)
    mean_logarithm = float(shares @ logarithms)

    def cost(power: float) -> float:
        """The negative log-likelihood of one value, but for a constant."""
        results = _step(YeoJohnson, power).forward(values, np.empty_like(values))
        return float(np.log(_variance(results, shares))) / 2 - (power - 1) * mean_logarithm

    bound = _LARGEST_EXPONENT / np.abs(logarithms).max()
    return _minimum(cost, 1 - bound, 1 + bound)


def _is_usable(kind: type[PreTransform], power: float, values: Floats, shares: Floats) -> bool:
    """Whether the results fit float64, and are far enough apart to give the values back."""
    step = _step(kind, power)
    results = step.forward(values, np.empty_like(values))
    if not np.abs(results).max() <= max(_LARGEST_RESULT, np.abs(values).max()):
        return False
    # Subtracting the centre, scaling, and undoing both may each round a result.
    rounding = 4 * np.spacing(np.maximum(np.abs(results), abs(shares @ results)))
    moved = np.stack([results - rounding, results + rounding])
    error = np.abs(step.backward(moved, moved) - values).max()
    unit = np.abs(values).max()  # keeps the squares in range
    return bool(error / unit <= _ROUND_TRIP * math.sqrt(_variance(values / unit, shares)))


def _step(kind: type[PreTransform], power: float) -> PreTransform:
    return kind(np.array(power), slack=np.array(0.0))


def _variance(values: Floats, shares: Floats) -> float:
    return float(shares @ (values - shares @ values) ** 2)


def _minimum(function: Callable[[float], float], low: float, high: float) -> float:
    """Golden-section search, for a function with one minimum between the bounds."""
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
