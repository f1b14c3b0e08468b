"""Simulated days of a time series, and a short way from days to a verdict on the last."""

from dataclasses import replace

import numpy as np

from tests.drift_cases import baseline_of, compare, summary_of
from zscale.drift.partition_rule import history_of

ROWS = 200


def _days(*, level=1.0, trend=0.0, weekend=0.0, noise="normal", arguments=(), own="normal"):
    """Each day and feature has a mean and a spread of its own, around 10 and 1."""

    def draw(rng, count, width):
        day = np.arange(count)[:, None, None] + rng.integers(7)
        shape = count, 1, width
        offsets = rng.normal(size=shape) if own == "normal" else rng.standard_t(5, shape)
        means = 10 + level * offsets + trend * day + weekend * (day % 7 >= 5)
        values = getattr(rng, noise)(*arguments, size=(count, ROWS, width))
        days = means + rng.lognormal(0, 0.2, shape) * values
        return np.where(rng.random(days.shape) < 0.02, np.nan, days)

    return draw


SERIES = {
    "own mean and spread": _days(),
    "trend": _days(trend=0.2),
    "weekly cycle": _days(level=0.3, weekend=3),
    "rows from Student's t, 3": _days(noise="standard_t", arguments=(3,)),
    "lognormal rows": _days(noise="lognormal"),
    "all of these": _days(trend=0.2, weekend=3, noise="standard_t", arguments=(3,)),
    "days' means from Student's t, 5": _days(own="t"),
}


def baseline_of_days(days, groups=None):
    """The fit of some days, each `[rows, features]`, with the days as its partitions."""
    baseline = baseline_of(
        np.concatenate(days), groups if groups is None else np.tile(groups, len(days))
    )
    return replace(baseline, partitions=history_of(baseline, (summary_of(d, groups) for d in days)))


def flagged(days, day, threshold=0.1):
    return compare(baseline_of_days(days), day, threshold=threshold).features.tolist()
