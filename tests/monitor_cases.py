"""Simulated feeds with daily and weekly cycles, and a short way from hours to verdicts."""

from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from tests.drift_cases import summary_of
from zscale.drift.baseline import Baseline
from zscale.drift.categories import FittedLabels
from zscale.drift.comparison import Comparer
from zscale.drift.monitor_rule import verdicts
from zscale.drift.partition_rule import history_of
from zscale.stats.statistics import Statistics

HOUR = 3600
KINDS = ("normal", "skewed", "rare binary", "categorical")
FITTED_DAYS, FITTED_ROWS = 56, 40  # rows an hour
LABEL_SHARES = np.array([0.4, 0.3, 0.15, 0.1, 0.05])
UNSEEN = len(LABEL_SHARES)


class Feed:
    """Features of one kind, each with cycles of its own strength and phase. Labels are numbers."""

    def __init__(self, kind, width, seed=0):
        self.kind, self.rng = kind, np.random.default_rng(seed)
        self._daily, self._weekly, self._phase = self.rng.random((3, width))

    def rows(self, hour, count):
        wave = self._daily * np.sin(2 * np.pi * (hour / 24 + self._phase))
        weekend, shape = self._weekly * (hour // 24 % 7 > 4), (count, len(wave))
        if self.kind == "normal":
            return 100 + 30 * wave - 25 * weekend + 8 * self.rng.standard_normal(shape)
        if self.kind == "skewed":
            return np.exp(0.4 * wave - 0.3 * weekend + self.rng.standard_normal(shape))
        if self.kind == "rare binary":
            return 1.0 * (self.rng.random(shape) < 0.02 * (1 + 0.5 * wave) * (1 - 0.4 * weekend))
        draws = self.rng.random(shape) ** np.exp(0.4 * wave - 0.3 * weekend)
        return sum(1.0 * (draws > bound) for bound in LABEL_SHARES.cumsum()[:-1])

    def fit(self):
        """The baseline of eight weeks, with the days as partitions, and the fitted deviations."""
        hours = np.arange(FITTED_DAYS * 24).reshape(-1, 24)
        days = [np.concatenate([self.rows(hour, FITTED_ROWS) for hour in day]) for day in hours]
        return fit_days(days, categorical=self.kind == "categorical"), np.concatenate(days).std(0)


def fit_days(days, *, categorical=False):
    summaries = []
    for day in days:
        values, counts = _split(day, categorical)
        summaries.append(replace(summary_of(values), label_counts=counts))
    total = reduce(add, summaries)
    baseline = Baseline(
        total.features,
        Statistics.of(total.moments, 0),
        ddof=0,
        labels=(),
        sketches=None,
        samples=np.full(len(total.features), float(total.n_samples)),
        categories={name: FittedLabels(counts) for name, counts in total.label_counts.items()},
    )
    return replace(baseline, partitions=history_of(baseline, summaries))


def comparison_of(baseline, rows):
    comparer = Comparer(baseline)
    values, counts = _split(rows, bool(baseline.categories))
    comparer.add(values, None, None)
    comparer.add_labels(counts)
    return comparer.result(len(rows))


def hourly_verdicts(baseline, comparisons, threshold=0.1):
    """Flags shaped `[hours, features]`."""
    periods = ((hour * HOUR, (hour + 1) * HOUR, each) for hour, each in enumerate(comparisons))
    return verdicts(baseline, periods, threshold)


def _split(rows, categorical):
    """The values and label counts, as the operations pass them on."""
    if not categorical:
        return rows, {}
    counts = np.array([(rows == label).sum(axis=0) for label in range(UNSEEN + 1)]).T.tolist()
    return rows * 0, {
        f"x{index}": {str(label): n for label, n in enumerate(of_feature) if n}
        for index, of_feature in enumerate(counts)
    }
