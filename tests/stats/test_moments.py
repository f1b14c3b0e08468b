from functools import reduce
from operator import add

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.exact import assert_exact, exact_moments
from zscale.stats.moments import BLOCK_ROWS, Accumulator, Moments
from zscale.stats.summarizer import Summarizer

RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=20_000)
HARD = {
    "a small spread on a large offset": 1e9 + NOISE,
    "a spread of a few last digits": 1e15 + np.rint(NOISE * 8),
    "an outlier first": np.r_[1e12, NOISE],
    "an outlier last": np.r_[1e9 + NOISE, -1e12],
    "tiny units": NOISE * 1e-140,
    "huge units": NOISE * 1e140,
    "a steady climb": 1e9 + np.arange(20_000) / 7,
    "mostly missing": np.where(NOISE > 2, 1e9 + NOISE, np.nan),
}


def check(moments, values, weights=None, column=0):
    count, mean, m2 = (a[column] for a in (moments.count, moments.mean, moments.m2))
    assert_exact(count, mean, m2 / count if count else 0, values, weights)


@st.composite
def hard_values(draw):
    offset = draw(st.sampled_from([0, 1, -1e6, 1e9, 1e14]))
    unit = draw(st.sampled_from([1e-100, 1e-3, 1, 1e100]))
    cells = st.integers(-(10**6), 10**6).map(lambda n: (offset + n / 1000) * unit) | st.just(np.nan)
    return np.array(draw(st.lists(cells, min_size=1, max_size=40)))


def test_the_textbook_formula_fails_on_the_data_that_these_tests_use():
    values = HARD["a small spread on a large offset"]
    assert abs(np.mean(values**2) - np.mean(values) ** 2 - exact_moments(values)[2]) > 0.5


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize("parts", [1, 1000])
def test_hard_data_is_exact_in_one_piece_and_in_many(name, parts):
    values = HARD[name]
    check(reduce(add, (Moments.of(p[:, None]) for p in np.array_split(values, parts))), values)


@given(hard_values(), st.data())
def test_any_split_in_any_order_merges_to_the_exact_result(values, data):
    weight = st.sampled_from([0, 1e-9, 0.1, 1, 3, 1e9])
    weights = np.array(data.draw(st.lists(weight, min_size=len(values), max_size=len(values))))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(values)), max_size=6)))
    pieces = zip(np.split(values[:, None], cuts), np.split(weights[:, None], cuts), strict=True)
    parts = data.draw(st.permutations([Moments.of(*piece) for piece in pieces]))
    check(reduce(add, parts), values, weights)


def test_twenty_thousand_equal_merges_gather_no_rounding():
    values, weights = np.array([0.1, 0.7, 0.3]), np.array([0.1, 0.1, 0.1])
    part = Moments.of(values[:, None], weights[:, None])
    total = reduce(add, [part] * 20_000)
    assert total.m2 / total.count == pytest.approx(exact_moments(values)[2], rel=1e-15, abs=0)


@pytest.mark.parametrize("width", [1, 3, 33, 1500])
def test_where_a_stream_is_cut_changes_no_bit(width):
    values = np.random.default_rng(width).lognormal(size=(400_000 // width, width))
    values[::1001] = np.nan
    accumulator = Accumulator(width)
    for piece in np.split(values, [1, 7, len(values) // 3]):
        accumulator.add(np.asfortranarray(piece))
    whole = Moments.of(values)
    assert np.array_equal(accumulator.result().state, whole.state)
    np.testing.assert_allclose(whole.m2 / whole.count, np.nanvar(values, axis=0), rtol=1e-11)
    assert np.array_equal(whole.missing, np.isnan(values).sum(axis=0))
    assert np.array_equal([whole.min, whole.max], [np.nanmin(values, 0), np.nanmax(values, 0)])


def test_a_value_of_weight_zero_is_not_even_missing():
    moments = Moments.of(np.array([[1], [np.inf], [np.nan], [3]]), np.array([[1.0], [0], [0], [1]]))
    assert [moments.count, moments.missing, moments.mean, moments.max] == [2, 0, 2, 3]


def test_each_group_is_exact_across_batches():
    rng = np.random.default_rng(1)
    groups = np.sort(rng.geometric(0.1, 4000))
    values = groups[:, None] * 1e8 + rng.normal(size=(4000, 2))
    weights = np.r_[np.ones(1600), rng.integers(0, 4, 2400)]
    summarizer = Summarizer("ab", sketched=False)
    summarizer.add(values[:1500], None, groups[:1500])
    summarizer.add(values[1500:1600], None, groups[1500:1600])
    summarizer.add(values[1600:], weights[1600:, None], groups[1600:])
    summary = summarizer.result(len(groups), [str(group) for group in range(1, groups.max() + 1)])
    assert set(map(int, summary.labels)) == set(groups[weights > 0])
    for row, label in enumerate(summary.labels, 1):
        in_group = groups == int(label)
        check(summary.moments, values[in_group, 1], weights[in_group], (row, 1))


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("row", [0, 10_000, -1])
def test_the_accumulator_gives_the_ranges_of_each_batch_alone(row, odd):
    values, accumulator = np.ones((20_000, 32)), Accumulator(32)
    assert accumulator.add(values * 7).are_finite(len(values)).all()
    values[row, 5] = odd
    ranges = accumulator.add(values)
    assert np.flatnonzero(~ranges.are_finite(len(values))).tolist() == [5]
    np.testing.assert_array_equal(ranges.low, np.fmin.reduce(values))
    np.testing.assert_array_equal(ranges.high, np.fmax.reduce(values))
    assert ranges.sums[0] == len(values)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("rows", [5, 1024])
def test_an_extreme_of_zero_has_no_sign_and_the_values_are_left_alone(rows, order):
    zeros = np.array(np.random.default_rng(0).choice([0.0, -0.0], (rows, 32)), order=order)
    moments = Moments.of(zeros)
    assert not np.signbit([moments.min, moments.max]).any()
    ones = np.ones_like(zeros)
    Moments.of(ones)
    assert (ones == 1).all()


@pytest.mark.parametrize("width", [1, 3, 32, 300])
@pytest.mark.parametrize("rows", [5, 1024, 1500])
def test_the_layout_and_type_of_the_values_change_no_bit(rows, width):
    random = np.random.default_rng(width)
    pixels = random.integers(256, size=(rows, width), dtype=np.uint8)
    assert (
        Moments.of(pixels).state.tobytes()
        == Moments.of(np.asfortranarray(pixels)).state.tobytes()
        == Moments.of(pixels.astype(float)).state.tobytes()
    )
    gappy = np.where(pixels < 50, np.nan, random.normal(1e6, 1, pixels.shape))
    assert (
        Moments.of(gappy).state.tobytes()
        == Moments.of(np.asfortranarray(gappy)).state.tobytes()
        == Moments.of(gappy, np.ones((rows, 1))).state.tobytes()
    )


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    shape=st.sampled_from(
        [(1, 3), (9, 200), (300, 7), (BLOCK_ROWS + 1, 70), (5000, 3), (70 * BLOCK_ROWS, 2)]
    ),
    weighted=st.booleans(),
    order=st.sampled_from("CF"),
    seed=st.integers(0, 1000),
)
def test_moments_do_not_depend_on_other_columns_layout_or_batches(shape, weighted, order, seed):
    rows, width = shape
    rng = np.random.default_rng(seed)
    values = rng.lognormal(size=shape) + rng.choice([0, 1e9], width)
    values[rng.random(shape) < rng.choice([0, 0, 0.1, 1], width)] = np.nan
    weights = rng.choice([0, 0.1, 1, 3], (rows, 1)) if weighted else None
    groups = rng.integers(1, 4, rows)

    def summarize(table, cuts):
        summarizer = Summarizer([str(i) for i in range(table.shape[1])], sketched=False)
        for batch in map(slice, [0, *cuts], [*cuts, rows]):
            summarizer.add(table[batch], None if weights is None else weights[batch], groups[batch])
        return summarizer.result(rows, "abc").moments.state

    kept = rng.permutation(width)[: rng.integers(1, width)]
    together = summarize(values, [])
    apart = summarize(np.array(values[:, kept], order=order), sorted(rng.integers(0, rows, 3)))
    assert together[..., kept].tobytes() == apart.tobytes()
