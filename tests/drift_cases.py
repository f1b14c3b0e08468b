"""Distributions of mean 0 and variance 1, and a short way from two arrays to a drift verdict."""

import math
from unittest import mock

import numpy as np

from zscale.drift.baseline import Baseline
from zscale.drift.comparison import Comparer
from zscale.drift.verdict import judge
from zscale.stats.statistics import Statistics
from zscale.stats.summarizer import Summarizer


def _binary(rate):
    return lambda rng, shape: ((rng.random(shape) < rate) - rate) / math.sqrt(rate * (1 - rate))


def _zero_inflated(rng, shape):
    return (rng.exponential(size=shape) * (rng.random(shape) < 0.1) - 0.1) / math.sqrt(0.19)


def _bimodal(rng, shape):
    return (rng.normal(size=shape) + rng.choice([-3, 3], shape)) / math.sqrt(10)


DISTRIBUTIONS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "lognormal": lambda rng, shape: (rng.lognormal(size=shape) - 1.648721) / 2.161197,
    "binary, 50%": _binary(0.5),
    "binary, 5%": _binary(0.05),
    "binary, 0.2%": _binary(0.002),
    "uniform": lambda rng, shape: rng.uniform(-(3**0.5), 3**0.5, shape),
    "exponential": lambda rng, shape: rng.exponential(size=shape) - 1,
    "Laplace": lambda rng, shape: rng.laplace(0, 0.5**0.5, shape),
    "Student t, 5": lambda rng, shape: rng.standard_t(5, shape) / math.sqrt(5 / 3),
    "Student t, 3": lambda rng, shape: rng.standard_t(3, shape) / math.sqrt(3),
    "Poisson, 3": lambda rng, shape: (rng.poisson(3, shape) - 3) / math.sqrt(3),
    "bimodal": _bimodal,
    "zero-inflated": _zero_inflated,
    "Pareto, 3": lambda rng, shape: (rng.pareto(3, shape) - 0.5) / math.sqrt(0.75),
    "chi-squared, 1": lambda rng, shape: (rng.normal(size=shape) ** 2 - 1) / math.sqrt(2),
    "geometric, 0.5": lambda rng, shape: (rng.geometric(0.5, shape) - 2) / math.sqrt(2),
    "arcsine": lambda rng, shape: math.sqrt(2) * np.cos(rng.uniform(0, math.pi, shape)),
}


def summary_of(values, groups=None, *, sketched=False):
    """The summary of `[samples, ..., features]`. Groups count from 1, and none is empty."""
    rows = values.reshape(-1, values.shape[-1])
    features = [f"x{i}" for i in range(rows.shape[1])]
    summarizer = Summarizer(features, sketched=sketched)
    summarizer.add(rows, None, None if groups is None else groups.repeat(len(rows) // len(groups)))
    return summarizer.result(
        len(rows), [] if groups is None else [f"{g:06}" for g in range(groups.max())]
    )


def baseline_of(values, groups=None, *, sketched=False):
    summary = summary_of(values, groups, sketched=sketched)
    features = summary.features
    statistics = Statistics.of(summary.moments, 0)
    return Baseline(
        features,
        statistics,
        0,
        summary.labels,
        summary.sketches,
        np.full(len(features), len(values)),
        tensor=values.ndim > 2,
    )


def compare(baseline, values, groups=None, threshold=0.1):
    comparer = Comparer(baseline)
    comparer.add(np.asarray(values), None, groups)
    return judge(baseline, comparer.result(len(values)), threshold)


def features_as_trials():
    """Judge each feature as if it were the only one, so that one call makes many trials."""
    return mock.patch("zscale.drift.verdict.false_discovery_cutoff", lambda _, level: level)
