"""Seeded data, and the check that an answer is the right one."""

import numpy as np
import pandas as pd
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


def as_frame(values):
    return pd.DataFrame(values, columns=names(values.shape[1]))


def mixed_recipe(width=WIDTH):
    """`per_feature` for positive values. Of every four features, the first is left standard."""
    recipes = (
        {},
        {"pre_transform": "log"},
        {"method": "robust", "clip": 5},
        {"method": "minmax", "fill": "mean"},
    )
    return {name: recipes[place % 4] for place, name in enumerate(names(width)) if place % 4}


def skewed(rows, width=WIDTH):
    return np.random.default_rng(0).lognormal(0, np.linspace(0.3, 1, width), (rows, width))


def with_labels(frame, count, labels=5):
    """The frame with its last `count` columns replaced by text."""
    random, texts = (
        np.random.default_rng(0),
        np.array([f"label {i}" for i in range(labels)], object),
    )
    return frame.assign(
        **{name: random.choice(texts, len(frame)) for name in frame.columns[-count:]}
    )


def standardized(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def check(who, actual, expected, tolerance=1e-9):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape, f"{who} gave {actual.shape}, not {expected.shape}"
    error = np.abs(actual - expected).max()
    assert error <= tolerance, f"{who} is off by {error}"
