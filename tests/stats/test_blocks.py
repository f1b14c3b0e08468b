import numpy as np
import pytest

from zscale.stats.blocks import count_by_column


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(0, 2), (7, 1), (300_000, 1), (9000, 32), (600, 1500)])
def test_counts_are_numpys_sums(shape, order):
    flags = np.array(np.random.default_rng(0).random(shape) < 0.999, order=order)
    assert count_by_column(flags).tolist() == flags.sum(axis=0).tolist()
