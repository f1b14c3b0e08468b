"""Measure a default monitor on simulated feeds: `python -m tests.benchmarks.monitor_rates [SEED]`.

It prints the first table of docs/drift.md. Each feed runs for 19 days. Every fault is tried on 7
features, where it starts on each day of the second week and lasts three days.
"""

import sys
from dataclasses import replace

import numpy as np

from tests.benchmarks.drift_rates import print_header, print_row
from tests.monitor_cases import KINDS, UNSEEN, Feed, comparison_of, hourly_verdicts

HOURS, FAULT_HOURS, WIDTH = 19 * 24, 72, 100
RATES = (5, 40, 2000)
STARTS = 7 * 24 + 25 * np.arange(7)

NUMERIC_FAULTS = {
    "times 10": lambda values, std: values * 10,
    "over 10": lambda values, std: values / 10,
    "missing": lambda values, std: values * np.nan,
    "shift": lambda values, std: values + std,
}
LABEL_FAULTS = {
    "renamed": lambda values, std: np.where(values == 2, UNSEEN, values),
    "missing": NUMERIC_FAULTS["missing"],
    # The most frequent label gains about one standard deviation: from 40% to 85%.
    "shift": lambda values, std: np.where((values > 0) & (values != 2), 0, values),
}


def simulate(feed, baseline, std, rate, faults):
    """Each hour's comparison, and how many rows the faults changed in the first features."""
    comparisons, changed = [], np.zeros((HOURS, len(faults) * len(STARTS)))
    for hour in range(HOURS):
        rows = feed.rows(hour, rate)
        for index, start in enumerate(np.tile(STARTS, len(faults))):
            if start <= hour < start + FAULT_HOURS:
                faulty = [*faults.values()][index // len(STARTS)](rows[:, index], std[index])
                changed[hour, index] = np.count_nonzero(faulty != rows[:, index])
                rows[:, index] = faulty
        comparisons.append(comparison_of(baseline, rows))
    return comparisons, changed


def measure(baseline, comparisons, changed, faults):
    """The cells of one row of the table."""

    def flags_of(features):
        selected = [each.select(features) for each in comparisons]
        return hourly_verdicts(baseline.select(features), selected)

    n_faulty = changed.shape[1]
    few = [flags_of(range(first, first + 3)).any(axis=1) for first in (40, 50, 60)]
    many = flags_of(range(n_faulty, n_faulty + WIDTH)).any(axis=1)
    cells = {"healthy, 3": percent(few), "healthy, 100": percent(many)}
    flags, cleared = flags_of(range(WIDTH)), []
    for number, name in enumerate(faults):
        in_time = []
        for index, start in enumerate(STARTS, number * len(STARTS)):
            end = start + FAULT_HOURS
            due = end - 1 if name == "shift" else changed[:, index].cumsum().searchsorted(30)
            if due < end:
                in_time.append(flags[start : due + 1, index].any())
            cleared.append(not flags[end + 24 :, index].any())
        cells[name] = percent(in_time) if in_time else "-"
    return cells | {"cleared": percent(cleared)}


def percent(flags):
    return f"{100 * np.mean(flags):.{0 if np.mean(flags) > 0.1 else 1}f}".removesuffix(".0")


def main(seed):
    titles = ["healthy, 3", "healthy, 100", "times 10", "over 10", "renamed", "missing", "shift"]
    titles.append("cleared")
    print_header("features", "fit", *titles)
    for kind in KINDS:
        faults = LABEL_FAULTS if kind == "categorical" else NUMERIC_FAULTS
        feed = Feed(kind, len(faults) * len(STARTS) + WIDTH, seed)
        by_day, std = feed.fit()
        runs = [simulate(feed, by_day, std, rate, faults) for rate in RATES]
        for fit, baseline in (("whole", replace(by_day, partitions=None)), ("by day", by_day)):
            found = [measure(baseline, *run, faults) for run in runs]
            cells = (" / ".join(each[t] for each in found) if t in found[0] else "" for t in titles)
            print_row(kind, fit, *cells)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2026)
