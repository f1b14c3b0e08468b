import math
from functools import reduce
from operator import add

import numpy as np
import pytest

from tests.exact import exact_moments
from tests.kernels.reference import DTYPES, LAYOUTS, bits, columns_apart, random_values
from zscale.kernels.moments import variance
from zscale.stats.blocks import column_ranges
from zscale.stats.grouped import GroupAccumulator
from zscale.stats.moments import Accumulator, Moments

DRAWS = [
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.normal(-1e9, 1, n),
    lambda rng, n: rng.lognormal(0, 6, n),
    lambda rng, n: rng.normal(50, 9, n).round(1),
    lambda rng, n: rng.integers(-3, 4, n).astype(float),
    lambda rng, n: np.r_[1e12, rng.normal(size=n)],
    lambda rng, n: np.r_[rng.normal(1, 1e-9, n), 0.49] * 10.0 ** rng.choice([-140, 140]),
]


def whole(values, weights, rng):
    return Moments.of(values, weights)


def in_shuffled_parts(values, weights, rng):
    parts = np.split(rng.permutation(len(values)), np.sort(rng.integers(0, len(values), 5)))
    return reduce(
        add, (Moments.of(values[p], None if weights is None else weights[p]) for p in parts)
    )


def as_a_group(values, weights, rng):
    accumulator = GroupAccumulator(1)
    accumulator.add(values, weights, np.zeros(len(values), np.intp))
    return accumulator.result(1)


def mean_and_variance(moments):
    return moments.mean.item(), variance(moments.state, 0).item()


@pytest.mark.parametrize("measure", [whole, in_shuffled_parts, as_a_group])
def test_mean_and_variance_are_correctly_rounded(measure):
    rng, wrong = np.random.default_rng(0), 0
    for trial in range(280):
        size = (
            rng.integers(513, 1500) if trial < 14 else rng.integers(2, 30)
        )  # few values tie often
        values = DRAWS[trial % len(DRAWS)](rng, size)
        found = mean_and_variance(measure(values[:, None], None, rng))
        exact = exact_moments(values)[1:]
        assert all(abs(a - b) <= math.ulp(b) for a, b in zip(found, exact, strict=True))
        wrong += found != exact
    assert wrong <= 2


@pytest.mark.parametrize("measure", [whole, in_shuffled_parts, as_a_group])
@pytest.mark.parametrize("decades", [1, 12, 100])
def test_weights_of_any_range_lose_no_digits(measure, decades):
    rng = np.random.default_rng(decades)
    for draw in DRAWS[:-1] * 2:
        values = draw(rng, 40)
        weights = np.sort(10 ** rng.uniform(-decades, 0, len(values)))  # the lightest comes first
        found = mean_and_variance(measure(values[:, None], weights[:, None], rng))
        assert found == pytest.approx(exact_moments(values, weights)[1:], rel=1e-14, abs=0)


def test_the_sample_variance_is_rounded_once():
    assert variance(Moments.of(np.array([[0.0], [0], [1], [9]])).state, 1) == 57 / 3


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(1, 1), (1100, 6), (3, 700, 5), (50, 3, 4, 2)])
def test_no_type_layout_cut_or_thread_changes_a_bit(dtype, shape, many_threads):
    rng = np.random.default_rng(0)
    values, groups = random_values(rng, shape, dtype), rng.integers(0, 3, shape[0])
    table = values.reshape(-1, shape[-1]).astype(np.float64)
    for weights in (None, rng.random(shape) < 0.8, rng.choice([0, 0.3, 1], shape)):
        expected = [
            Moments.of(table[:, [i]], None if weights is None else weights[..., i].reshape(-1, 1))
            for i in range(shape[-1])
        ]
        by_group = set()
        for lay_out in LAYOUTS.values():
            pooled, grouped = Accumulator(shape[-1]), GroupAccumulator(shape[-1])
            cut, given = rng.integers(shape[0]), lay_out(values)
            for rows in (slice(cut), slice(cut, None)):
                batch = given[rows], None if weights is None else weights[rows]
                pooled.add(*batch)
                grouped.add(*batch, groups[rows])
            assert bits(pooled.result().state) == bits(np.hstack([m.state for m in expected]))
            by_group.add(bits(grouped.result(3).state))
        assert len(by_group) == 1


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(1, 3), (1100, 6), (3, 700, 5)])
def test_the_ranges_of_columns_are_numpys(shape, layout):
    values = random_values(np.random.default_rng(0), shape, "f8")
    values[..., 0], values[0, ..., 1] = np.nan, np.inf
    table = values.reshape(-1, shape[-1])
    expected = (~np.isnan(table)).sum(axis=0), np.fmin.reduce(table), np.fmax.reduce(table)
    given = LAYOUTS[layout](values)
    for ranges in (column_ranges(given), Accumulator(shape[-1]).add(given)):
        np.testing.assert_array_equal(ranges[:3], expected)
        np.testing.assert_allclose(ranges.sums[2:], np.nansum(table[:, 2:], axis=0), rtol=1e-9)


@pytest.mark.parametrize("rows", [1, 1100])
def test_columns_of_any_types_that_lie_apart_give_the_bits_of_one_array(rows, many_threads):
    rng = np.random.default_rng(rows)
    table, joined = columns_apart(rng, rows)
    groups, cut = rng.integers(0, 3, rows), rows // 3
    for weights in (None, rng.choice([0, 0.3, 1], (rows, 1))):
        found = set()
        for values in (table, joined):
            pooled, grouped = Accumulator(joined.shape[1]), GroupAccumulator(joined.shape[1])
            for part in (slice(cut), slice(cut, None)):
                pooled.add(values[part], None if weights is None else weights[part])
            grouped.add(values, weights, groups)
            found.add((bits(pooled.result().state), bits(grouped.result(3).state)))
        assert len(found) == 1
    np.testing.assert_array_equal(column_ranges(table), column_ranges(joined))
    assert bits(table.joined) == bits(joined)
    assert bits(table[..., 7]) == bits(joined[:, 7])
    assert bits(table[..., [9, 2]]) == bits(joined[:, [9, 2]])


def test_a_weighted_column_leaves_the_bits_of_a_masked_neighbour_alone():
    values = np.random.default_rng(0).normal(size=(700, 2))
    together = Moments.of(values, np.array([1, 0.5]))
    assert bits(together.state[:, :1]) == bits(Moments.of(values[:, :1]).state)


@pytest.mark.parametrize("measure", [whole, in_shuffled_parts, as_a_group])
@pytest.mark.parametrize("value", [0.1, -1.7e308, 5e-324])
def test_a_constant_of_any_size_is_exact(measure, value):
    moments = measure(np.full((600, 1), value), None, np.random.default_rng(0))
    assert mean_and_variance(moments) == (value, 0)


@pytest.mark.parametrize("measure", [whole, in_shuffled_parts, as_a_group])
@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e200])
def test_infinity_and_overflow_never_give_a_finite_variance(measure, value):
    moments = measure(np.c_[[1, value, 2, 3]], None, np.random.default_rng(0))
    assert not np.isfinite(moments.m2).any()
