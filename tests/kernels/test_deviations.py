import numpy as np
import pytest

from tests.kernels import reference
from tests.kernels.reference import LAYOUTS, bits, random_values
from zscale.kernels.deviations import add_table_deviations, sample_deviations


@pytest.mark.parametrize("dtype", ["f8", "f4", "u1"])
@pytest.mark.parametrize("shape", [(1, 1, 1), (700, 1, 6), (3, 601, 3), (90, 7, 9)])
def test_the_sums_are_those_of_the_plain_formulas_in_any_layout(shape, dtype):
    rng = np.random.default_rng(0)
    values, groups = random_values(rng, shape, dtype), rng.integers(0, 3, shape[0])
    fitted = rng.random((3, 4, shape[-1])) + np.c_[[0, 2, -2, 1]]
    expected = reference.deviations(values, *fitted[groups, :, None].swapaxes(0, 1), clip=4)
    by_group = np.array([expected[groups == group, :3].sum(axis=0) for group in range(3)])
    results = set()
    for lay_out in LAYOUTS.values():
        sums = sample_deviations(lay_out(values), groups, fitted, 4)
        totals, table = np.zeros(by_group.shape), lay_out(values.reshape(-1, shape[-1]))
        cut = rng.integers(len(table))
        for rows in (slice(cut), slice(cut, None)):
            add_table_deviations(totals, table[rows], groups.repeat(shape[1])[rows], fitted, 4)
        np.testing.assert_allclose(sums, expected, rtol=1e-11)
        np.testing.assert_allclose(totals, by_group, rtol=1e-11)
        results.add(bits(sums) + bits(totals))
    assert len(results) == 1
