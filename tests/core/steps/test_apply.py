import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zscale.core.steps import CenterScale, Chain, GammaBeta
from zscale.core.steps.apply import apply

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("dtype", [np.dtype("f4"), np.dtype("f8")])
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("shape", [(5, 3), (50_001, 3), (3, 20_001, 3)])
def test_blocks_and_threads_give_the_bits_of_the_plain_formula(monkeypatch, shape, grouped, dtype):
    monkeypatch.setattr("zscale.core.steps.apply._THREAD_VALUES", 40_000)
    values = RNG.normal(size=shape).astype(dtype)
    values.flat[-1], values.flat[0] = 1e6, np.nan
    scaling = RNG.uniform(1, 2, (4, 2 if grouped else 1, 3))
    chains = [Chain(range(3), [CenterScale(*scaling[:2]), GammaBeta(*scaling[2:])])]
    groups = RNG.integers(0, 2, len(values)) if grouped else None
    rows = groups.reshape(-1, *[1] * (len(shape) - 2)) if grouped else 0
    center, scale, gamma, beta = (parameter[rows] for parameter in scaling)

    scaled = apply(chains, "forward", values, groups, dtype)
    z = (values - center) / scale
    assert np.array_equal(scaled.values, (z * gamma + beta).astype(dtype), equal_nan=True)
    assert scaled.finite
    assert scaled.far

    values.flat[-1] = np.inf
    back = apply(chains, "backward", values, groups, dtype)
    due = ((values - beta) / gamma * scale + center).astype(dtype)
    assert np.array_equal(back.values, due, equal_nan=True)
    assert not back.finite


@given(
    st.integers(1, 5000),
    st.sampled_from([0, 1, 20]),
    st.lists(
        st.tuples(
            st.floats(0, 1, exclude_max=True),
            st.sampled_from([100, -100, np.nextafter(100, 101), -1e30, 1e300, -np.inf, np.nan]),
        ),
        max_size=2,
    ),
    st.sampled_from([np.dtype("f4"), np.dtype("f8")]),
)
def test_the_quick_bound_misses_no_far_or_infinite_value(size, usual, unusual, dtype):
    values = np.full((size, 1), float(usual))
    for place, value in unusual:
        values[int(place * size)] = value
    chains = [Chain([0], [CenterScale(np.zeros((1, 1)), np.ones((1, 1)))])]
    scaled = apply(chains, "forward", values, None, dtype)
    assert scaled.far == (np.abs(values) > 100).any()
    assert scaled.finite == (not np.isinf(scaled.values).any())
