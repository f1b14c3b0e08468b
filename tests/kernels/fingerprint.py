"""A digest of every kernel function's results, which must be the same on every processor.

To check another platform: `python -m tests.kernels.fingerprint`. The inputs come from integer
arithmetic alone, so they do not depend on the platform or on NumPy's generators.
"""

import hashlib

import numpy as np

from tests.kernels.reference import bits
from zscale.kernels import deviations, moments
from zscale.kernels.arrays import View
from zscale.kernels.steps import PARAMETERS, Parameter, Pass
from zscale.stats.grouped import GroupAccumulator
from zscale.stats.moments import Moments

EXPECTED = "1fcb1420fc90a8f0"


def _fractions(*shape):
    """Scattered numbers between 0 and 1, with all 53 bits in use."""
    index = np.arange(1, 1 + np.prod(shape), dtype=np.uint64)
    return ((index**3 * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(11)) / 2**53).reshape(shape)


def _results():
    rows, width = 3000, 18
    noise = _fractions(rows, width)
    values = (noise - 0.5) * np.resize([1, 1e-140, 1e140], width) + np.resize([0, 0, 0, 1e9], width)
    values[noise < 0.05] = np.nan
    weights, groups = _fractions(rows, 1), np.arange(rows) % 7
    for table in (values, noise.astype("f4"), np.asfortranarray(noise * 256).astype("u1")):
        for each in (None, weights, noise < 0.9):
            merged = Moments.of(table, each) + Moments.of(table[:77])
            grouped = GroupAccumulator(width)
            grouped.add(table, each, groups)
            yield from (merged.state, moments.variance(merged.state, 1), grouped.result(7).state)
        for backward in (False, True):
            arrays = (
                _fractions(len(PARAMETERS), 7, width) + np.c_[[0, 0, 1, -1, 1, 1, 0]][..., None]
            )
            parameters = dict(zip(PARAMETERS, map(Parameter, arrays), strict=True))
            for result in (np.empty(table.shape, "f8"), np.empty(table.shape, "f4")):
                Pass(parameters, width, backward=backward).run(View(table), View(result), groups)
                yield result
        reference, totals = _fractions(7, 4, width), np.zeros((7, 3, width))
        deviations.add_table_deviations(totals, table, groups, reference, 4)
        yield totals
        yield deviations.sample_deviations(table.reshape(4, -1, width), None, reference, 4)


def fingerprint():
    return hashlib.sha256(b"".join(map(bits, _results()))).hexdigest()[:16]


if __name__ == "__main__":
    found = fingerprint()
    raise SystemExit(None if found == EXPECTED else f"The fingerprint is {found}, not {EXPECTED}.")
