"""Measure drift's false alarms and detections: `python -m tests.benchmarks.drift_rates`.

Each feature is one trial of `baseline=rows`, with a fit and new data of its own. It takes a few
minutes. docs/drift.md sums up its tables.
"""

from dataclasses import replace

import numpy as np

from tests.drift_cases import DISTRIBUTIONS, baseline_of, compare, features_as_trials
from zscale.drift.baseline import Baseline
from zscale.drift.comparison import Comparer
from zscale.drift.verdict import judge
from zscale.stats.statistics import Statistics

FITTED_ROWS = 10_000
ALARM_TRIALS, DETECTION_TRIALS, MILLION_ROW_TRIALS, STRUCTURED_TRIALS = 1000, 200, 20, 400
STRUCTURED = ("normal", "lognormal", "binary, 5%")


def rate(drift):
    return f"{100 * drift.features.mean():.3g}"


def print_header(*titles):
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def fits(draw, rng, trials):
    """Without a sketch, with one, and as known statistics."""
    sketched = baseline_of(draw(rng, (FITTED_ROWS, trials)), sketched=True)
    unknown, zeros = np.full((1, trials), np.nan), np.zeros((1, trials))
    known = Statistics(unknown, unknown, zeros, zeros + 1, unknown, unknown)
    from_statistics = Baseline(sketched.features, known, 0, (), None, None)
    return replace(sketched, sketches=None), sketched, from_statistics


def rates(baselines, batches):
    comparers, rows = [Comparer(baseline) for baseline in baselines], 0
    for batch in batches:
        rows += len(batch)
        for comparer in comparers:
            comparer.add(batch, None, None)
    pairs = zip(baselines, comparers, strict=True)
    return " / ".join(rate(judge(baseline, each.result(rows), 0.1)) for baseline, each in pairs)


def false_alarms(rng):
    print_header("distribution", "50 rows", "1,000 rows", "1,000,000 rows")
    for name, draw in DISTRIBUTIONS.items():
        baselines = fits(draw, rng, ALARM_TRIALS)
        small = [rates(baselines, [draw(rng, (rows, ALARM_TRIALS))]) for rows in (50, 1000)]
        batches = (draw(rng, (20_000, MILLION_ROW_TRIALS)) for _ in range(50))
        print_row(name, *small, rates(fits(draw, rng, MILLION_ROW_TRIALS), batches))


def detections(rng):
    print_header("distribution", "shift of 0.3 std", "spread times 1.5", "spread over 1.5")
    for name, draw in DISTRIBUTIONS.items():
        baselines, new = fits(draw, rng, DETECTION_TRIALS), draw(rng, (1000, DETECTION_TRIALS))
        print_row(name, *(rates(baselines, [data]) for data in (new + 0.3, new * 1.5, new / 1.5)))


def overall_verdicts(rng):
    print_header("distribution", "features", "runs", "drifted")
    for name in STRUCTURED:
        draw = DISTRIBUTIONS[name]
        for features, runs in ((20, 200), (5000, 10)):
            found = [
                compare(baseline_of(draw(rng, (1000, features))), draw(rng, (200, features)))
                for _ in range(runs)
            ]
            print_row(name, features, runs, sum(each.drifted for each in found))


def grouped(draw, rng, count, fitted_rows, new_rows):
    labels = np.arange(1, count + 1)
    old, new = (draw(rng, (count * rows, STRUCTURED_TRIALS)) for rows in (fitted_rows, new_rows))
    baseline, groups = baseline_of(old, labels.repeat(fitted_rows)), labels.repeat(new_rows)
    shifts = 0, 0.3, 0.3 * (-1.0) ** groups[:, None]
    return [rate(compare(baseline, new + shift, groups)) for shift in shifts]


def tensor(draw, rng, correlation):
    def samples(count):
        shared, own = (draw(rng, (count, size, STRUCTURED_TRIALS)) for size in (1, 32))
        return shared * correlation**0.5 + own * (1 - correlation) ** 0.5

    baseline, new = baseline_of(samples(200)), samples(50)
    return [rate(compare(baseline, new + shift)) for shift in (0, 0.3)]


def groups_and_tensors(rng):
    def print_case(title, measure, *arguments):
        found = [measure(DISTRIBUTIONS[name], rng, *arguments) for name in STRUCTURED]
        print_row(title, *map(" / ".join, zip(*found, strict=True)))

    print_header("groups x rows each (fitted, new)", "no change", "all shift", "opposite shifts")
    for shape in ((2, 1000, 500), (20, 200, 50), (500, 5, 2)):
        print_case("{} x ({}, {})".format(*shape), grouped, *shape)
    print_header("correlation within a sample", "no change", "shift")
    for correlation in (0, 0.1, 0.9):
        print_case(correlation, tensor, correlation)


if __name__ == "__main__":
    overall_verdicts(np.random.default_rng(2026))
    with features_as_trials():
        for measurement in (false_alarms, detections, groups_and_tensors):
            measurement(np.random.default_rng(2026))
