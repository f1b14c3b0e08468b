import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zscale.steps import CenterScale, Chain, Clip, Fill, GammaBeta, Knots
from zscale.steps.apply import apply
from zscale.steps.knots import Curve

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("dtype", [np.dtype("f4"), np.dtype("f8")])
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("shape", [(5, 3), (50_001, 3), (3, 20_001, 3)])
def test_blocks_and_threads_give_the_bits_of_the_plain_formula(monkeypatch, shape, grouped, dtype):
    monkeypatch.setattr("zscale.kernels.threads.VALUES_PER_THREAD", 40_000)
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


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("rows", [22_001, 140_000])
def test_a_value_gets_the_same_bits_among_many_as_among_few(rows, dtype, order):
    values = np.array(RNG.normal(size=(rows, 4)), dtype, order=order)
    values[RNG.random(values.shape) < 0.01] = np.nan
    linear = [
        Fill(np.array([[np.nan, 0.5, np.nan]])),
        CenterScale(*RNG.uniform(1, 2, (2, 1, 3))),
        Clip(np.array([[-np.inf, -np.inf, -1]]), np.array([[np.inf, 0.25, np.inf]])),
    ]
    curve = Curve(np.sort(RNG.normal(size=50)), np.linspace(0, 1, 50))
    chains = [Chain([0, 1, 3], linear), Chain([2], [Knots(np.array([[curve]]))])]

    def transform(some):
        return apply(chains, "forward", some, None, values.dtype)

    few = [transform(some).values for some in np.array_split(values, 40)]
    assert np.array_equal(transform(values).values, np.concatenate(few), equal_nan=True)
    assert transform(values).finite
    for feature in range(4):
        faulty = values.copy(order)
        faulty[rows // 2, feature] = np.inf
        assert not transform(faulty).finite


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
def test_no_far_or_infinite_value_is_missed(size, usual, unusual, dtype):
    values = np.full((size, 1), float(usual))
    for place, value in unusual:
        values[int(place * size)] = value
    chains = [Chain([0], [CenterScale(np.zeros((1, 1)), np.ones((1, 1)))])]
    scaled = apply(chains, "forward", values, None, dtype)
    assert scaled.far == (np.abs(values) > 100).any()
    assert scaled.finite == (not np.isinf(scaled.values).any())
