"""Measure `baseline=partitions` on simulated days.

`python -m tests.benchmarks.partition_drift_rates [TRIALS]` prints what docs/drift.md sums up.
Each trial draws 30 days of its own, and the day after.
"""

import sys
from dataclasses import replace

import numpy as np

from tests.benchmarks.drift_rates import print_header, print_row
from tests.drift_cases import compare
from tests.partition_cases import SERIES, baseline_of_days

PARTITIONS = 30
WIDTHS = (5, 100)


def trial(draw, rng, width):
    """Whether the day is flagged: by rows, by partitions, in another unit, and all missing."""
    *days, day = draw(rng, PARTITIONS + 1, width)
    baseline = baseline_of_days(days)
    found = [compare(each, day).drifted for each in (replace(baseline, partitions=None), baseline)]
    for factor in (10, 0.1, np.nan):
        changed = day * np.append(factor, np.ones(width - 1))
        found.append(compare(baseline, changed).features[0])
    return found


def main(trials):
    print_header("days", "ordinary, by `rows`", "ordinary", "times 10", "over 10", "all missing")
    for name, draw in SERIES.items():
        rng = np.random.default_rng(2026)
        rates = [np.mean([trial(draw, rng, w) for _ in range(trials)], axis=0) for w in WIDTHS]
        print_row(
            name, *(" / ".join(f"{100 * r:.3g}" for r in pair) for pair in np.transpose(rates))
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
