"""Seeded data, and the check that an answer is the right one."""

import numpy as np
import pyarrow as pa

WIDTH = 32


def matrix(rows, width=WIDTH):
    """Full-precision float64, each column with a mean and a spread of its own."""
    values = np.random.default_rng(0).standard_normal((rows, width))
    values *= np.linspace(1, 20, width)
    values += np.linspace(-50, 500, width)
    return values


def names(width=WIDTH):
    return [f"feature_{index}" for index in range(width)]


def as_table(values):
    return pa.table(list(np.ascontiguousarray(values.T)), names=names(values.shape[1]))


def standardized(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def check(who, actual, expected, tolerance=1e-9):
    actual = np.asarray(actual)
    assert actual.shape == expected.shape, f"{who} gave {actual.shape}, not {expected.shape}"
    error = np.abs(actual - expected).max()
    assert error <= tolerance, f"{who} is off by {error}"
