import numpy as np
import pytest

from zscale.core.scaling import Scaling, backward, forward

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("dtype", [np.dtype("f4"), np.dtype("f8")])
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("shape", [(5, 3), (50_001, 3), (3, 20_001, 3)])
def test_blocks_and_threads_give_the_bits_of_the_plain_formula(monkeypatch, shape, grouped, dtype):
    monkeypatch.setattr("zscale.core.scaling._THREAD_VALUES", 40_000)
    values = RNG.normal(size=shape).astype(dtype)
    values.flat[-1], values.flat[0] = 1e6, np.nan
    scaling = Scaling(*RNG.uniform(1, 2, (4, 2 if grouped else 1, 3)))
    groups = RNG.integers(0, 2, len(values)) if grouped else None
    rows = groups.reshape(-1, *[1] * (len(shape) - 2)) if grouped else 0
    center, scale, gamma, beta = (parameter[rows] for parameter in scaling)

    scaled = forward(values, scaling, groups, dtype)
    z = (values - center) / scale
    assert np.array_equal(scaled.values, (z * gamma + beta).astype(dtype), equal_nan=True)
    assert (scaled.finite, scaled.farthest) == (True, z.flat[-1])

    values.flat[-1] = np.inf
    back = backward(values, scaling, groups, dtype)
    due = ((values - beta) / gamma * scale + center).astype(dtype)
    assert np.array_equal(back.values, due, equal_nan=True)
    assert not back.finite
