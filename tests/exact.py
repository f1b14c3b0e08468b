"""The oracle: statistics in exact arithmetic."""

import math
from fractions import Fraction

import numpy as np


def exact_moments(values, weights=None):
    """The total weight, mean and population variance of the values that are not NaN."""
    weights = np.ones(len(values)) if weights is None else weights
    pairs = [
        (Fraction(float(value)), Fraction(float(weight)))
        for value, weight in zip(values, weights, strict=True)
        if weight and not math.isnan(value)
    ]
    count = sum(weight for _, weight in pairs)
    if not count:
        return 0.0, math.nan, math.nan
    mean = sum(value * weight for value, weight in pairs) / count
    var = sum((value - mean) ** 2 * weight for value, weight in pairs) / count
    return float(count), float(mean), float(var)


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
