"""The diff of two scalers with many groups."""

import warnings

import numpy as np

import zscale
from tests.benchmarks import report
from tests.benchmarks.rounds import cpu_timed, interleave
from tests.benchmarks.samples import WIDTH, matrix

ROWS_PER_GROUP = 8
CHANGES = {
    "`standard`, with other data": ({}, {}),
    "`standard` to `asinh`": ({}, {"pre_transform": "asinh"}),
    "`robust`, with other data": ({"method": "robust"}, {"method": "robust"}),
}


def run(plan, folder):
    warnings.simplefilter("ignore", zscale.DataWarning)
    n_groups = plan.size(10_000)
    values = matrix(n_groups * ROWS_PER_GROUP)
    groups = np.arange(len(values)) // ROWS_PER_GROUP
    report.table(
        f"`Scaler.diff`, {n_groups:,} groups of {ROWS_PER_GROUP} rows by {WIDTH} features.",
        *("change", "CPU time"),
    )
    for name, (before, after) in CHANGES.items():
        base = zscale.fit(values, groups=groups, **before)
        other = zscale.fit(values * 1.01, groups=groups, **after)
        assert base.diff(other)["max_change"] > 0
        seconds = interleave({name: cpu_timed(base.diff, other)}, plan.rounds, warm_up=False)
        report.row(name, report.at_most(seconds.median(name), 2, report.duration))
