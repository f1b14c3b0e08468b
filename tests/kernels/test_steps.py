import copy
import pickle

import numpy as np
import pytest

from tests.kernels import reference
from tests.kernels.reference import DTYPES, LAYOUTS, bits, columns_apart, random_values
from zscale.steps import CenterScale, Chain, Clip, Fill, GammaBeta
from zscale.steps.apply import apply
from zscale.steps.pre_transforms import PRE_TRANSFORMS

KINDS = Fill, CenterScale, Clip, GammaBeta
FLOAT64 = np.dtype(np.float64)


def random_chain(rng, features, groups, rank):
    """A chain of some steps, and their parameters as the reference takes them."""
    steps, parameters = [], {}
    for kind in (kind for kind in KINDS if rng.random() < 0.6):
        arrays = []
        for name in kind.kernel_names:
            shape = rng.choice([1, 1 if groups is None else 3]), rng.choice([1, len(features)])
            arrays.append(array := rng.uniform(0.5, 2, shape) * (-1 if name == "low" else 1))
            rows = groups if len(array) > 1 else [0]
            parameters[name] = array[rows].reshape(-1, *[1] * (rank - 2), shape[1])
        steps.append(kind(*arrays))
    return Chain(features, steps), parameters


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 33), (9, 1030), (1030, 7), (40, 16), (3, 601, 3), (5, 3, 2, 18)]
)
def test_the_steps_give_the_bits_of_the_plain_formulas(dtype, shape, many_threads):
    rng = np.random.default_rng([ord(dtype[-1]), *shape])
    values = random_values(rng, shape, dtype)
    for lay_out in LAYOUTS.values():
        groups = rng.integers(0, 3, shape[0]) if rng.random() < 0.5 else None
        sets = rng.integers(0, rng.integers(1, 3), shape[-1])
        chains = [
            random_chain(rng, np.flatnonzero(sets == each).tolist(), groups, len(shape))
            for each in np.unique(sets)
        ]
        for direction in ("forward", "backward"):
            expected = np.empty(shape, rng.choice(["f4", "f8"]))
            for (features, _), parameters in chains:
                formula = getattr(reference, direction)
                expected[..., features] = formula(values[..., features], **parameters)
            given = [chain for chain, _ in chains], direction, lay_out(values), groups
            scaled = apply(*given, expected.dtype)
            assert bits(scaled.values) == bits(expected)
            assert scaled.finite
            assert scaled.complete == (not np.isnan(expected).any())


@pytest.mark.parametrize("layout", ["by row", "by column"])
@pytest.mark.parametrize("shape", [(4, 3), (5000, 20), (30, 3000), (40, 30, 20, 3)])
def test_a_step_of_numpys_runs_between_the_kernels(shape, layout, many_threads):
    rng = np.random.default_rng(0)
    values, groups = random_values(rng, shape, "f4"), rng.integers(0, 3, shape[0])
    (features, steps), parameters = random_chain(rng, range(shape[-1]), groups, len(shape))
    chain = Chain(features, [PRE_TRANSFORMS["asinh"](np.ones((1, 1)), np.zeros((1, 1))), *steps])
    scaled = apply([chain], "forward", LAYOUTS[layout](values), groups, FLOAT64)
    expected = reference.forward(np.arcsinh(values.astype(float)), **parameters)
    assert bits(scaled.values) == bits(expected)


@pytest.mark.parametrize("rows", [1, 15, 1030])
def test_columns_of_any_types_that_lie_apart_give_the_bits_of_one_array(rows, many_threads):
    rng = np.random.default_rng(rows)
    table, joined = columns_apart(rng, rows)
    groups = rng.integers(0, 3, rows)
    chain, parameters = random_chain(rng, range(joined.shape[1]), groups, 2)
    scaled = apply([chain], "forward", table, groups, FLOAT64)
    assert bits(scaled.values) == bits(reference.forward(joined, **parameters))


@pytest.mark.parametrize(("value", "is_low"), [(-999, True), (-998.9, False), (np.nan, False)])
def test_a_low_input_is_reported_whatever_its_result(value, is_low):
    one, values = np.ones((1, 1)), np.zeros((7, 1))
    values[-1] = value
    chains = [Chain([0], [Fill(one * -5000), CenterScale(one, one), Clip(-one, one)])]
    assert apply(chains, "forward", values, None, FLOAT64).low == is_low


def test_a_zero_at_a_bound_of_zero_takes_the_bounds_sign():
    zeros, zero = np.array([[-0.0, 0.0, np.nan]]), np.zeros((1, 1))
    for step, sign in ((Clip(zero, zero + 1), 0.0), (Clip(zero - 1, -zero), -0.0)):
        clipped = apply([Chain(range(3), [step])], "forward", zeros, None, FLOAT64).values
        assert bits(clipped) == bits(np.array([sign, sign, np.nan]))


def test_a_bound_hides_neither_infinity_nor_a_far_value():
    one = np.ones((1, 1))
    chains = [Chain([0], [CenterScale(one, one), Clip(-one, one)])]
    assert apply(chains, "forward", one * 102, None, FLOAT64)[1:4] == (True, True, True)
    assert not apply(chains, "forward", one * np.inf, None, FLOAT64).finite


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda step: pickle.loads(pickle.dumps(step))])
def test_a_copy_of_a_step_reads_its_own_parameters(clone):
    step = CenterScale(np.ones((1, 1)), np.ones((1, 1)))
    assert step.parameters
    copied = clone(step)
    step.center[:] = 100
    assert apply([Chain([0], [copied])], "forward", np.c_[3.0], None, FLOAT64).values == 2
