"""The oracle: statistics in exact arithmetic."""

import math
from fractions import Fraction

import numpy as np


def exact_moments(values, weights=None):
    """The total weight, mean and population variance of the values that are not NaN."""
    weights = np.ones(len(values)) if weights is None else weights
    counts = (np.asarray(weights) != 0) & ~np.isnan(np.asarray(values, float))
    if not counts.any():
        return 0.0, math.nan, math.nan
    values, value_unit = _as_integers(np.asarray(values)[counts])
    weights, weight_unit = _as_integers(np.asarray(weights)[counts])
    total = weights.sum()
    mean = Fraction((values * weights).sum(), total)
    var = Fraction((values**2 * weights).sum(), total) - mean**2
    return float(total * weight_unit), float(mean * value_unit), float(var * value_unit**2)


def _as_integers(floats):
    """Floats as whole multiples of one unit, which add up far faster than fractions do."""
    ratios = [float(each).as_integer_ratio() for each in floats]
    common = max(denominator for _, denominator in ratios)  # all are powers of two
    multiples = [numerator * (common // denominator) for numerator, denominator in ratios]
    return np.array(multiples, object), Fraction(1, common)


def assert_exact(count, mean, var, values, weights=None):
    """Within the accuracy that the service promises."""
    due_count, due_mean, due_var = exact_moments(values, weights)
    assert abs(count - due_count) <= 1e-12 * due_count
    if due_count:
        assert abs(mean - due_mean) <= 1e-12 * (abs(due_mean) + math.sqrt(due_var))
        assert abs(var - due_var) <= 1e-12 * due_var


def assert_close(actual, expected, tolerance=1e-12):
    actual, expected = np.array(actual, float), np.array(expected, float)
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
