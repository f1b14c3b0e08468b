import functools
import operator
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zscale.stats.sketch import Sketch, quantiles_of_each

FRACTIONS = np.linspace(0, 1, 2001)
STREAMS = {
    "random": lambda rng, n: rng.lognormal(size=n),
    "sorted": lambda rng, n: np.arange(n, dtype=float),
    "reversed": lambda rng, n: -np.arange(n, dtype=float),
    "drifting": lambda rng, n: rng.normal(size=n) + np.linspace(0, 5, n),
    "tied": lambda rng, n: rng.poisson(3, n).astype(float),
    "periodic": lambda rng, n: np.arange(n) % 4096.0,
}


def sketch_of(values):
    return Sketch().extended(np.asarray(values, float))


def appended(parts):
    return functools.reduce(operator.add, map(sketch_of, parts))


def merged_as_a_tree(parts):
    half = len(parts) // 2
    if not half:
        return sketch_of(parts[0])
    return merged_as_a_tree(parts[:half]) + merged_as_a_tree(parts[half:])


def rank_error(sketch, values):
    """How far each wanted fraction lies outside the ranks that its answer has in `values`."""
    ordered, answers = np.sort(values), sketch.quantiles(FRACTIONS)
    first, last = (np.searchsorted(ordered, answers, s) / len(values) for s in ("left", "right"))
    return np.maximum(first - FRACTIONS, FRACTIONS - last).max()


def test_an_empty_sketch_has_no_quantiles():
    empty = Sketch.from_bytes(Sketch().to_bytes())
    assert (empty.count, empty.exact) == (0, True)
    assert np.isnan(empty.quantiles([0, 0.5])).all()
    assert empty.histogram([0, 1, 2]).tolist() == [0, 0]


@pytest.mark.parametrize("size", [1, 2, 5, 4096])
def test_up_to_4096_values_it_agrees_with_numpy(size):
    values = np.random.default_rng(size).normal(size=size)
    sketch = appended(np.array_split(values, 3))
    edges = np.linspace(values.min() - 1, values.max(), 9)
    assert sketch.exact
    assert sketch.quantiles(FRACTIONS).tolist() == np.quantile(values, FRACTIONS).tolist()
    assert sketch.histogram(edges).tolist() == np.histogram(values, edges)[0].tolist()


@pytest.mark.parametrize("size", [4097, 100_001])
def test_a_longer_stream_keeps_its_count_and_extremes(size):
    values = np.random.default_rng(size).normal(size=size)
    sketch = sketch_of(values)
    edges = np.linspace(values.min(), values.max(), 9)
    assert (sketch.count, sketch.exact) == (size, False)
    assert sketch.quantiles([0, 1]).tolist() == [values.min(), values.max()]
    assert sketch.histogram(edges).sum() == size
    assert sketch.histogram(edges) == pytest.approx(np.histogram(values, edges)[0], abs=size / 500)


@given(st.lists(st.integers(0, 70_000), max_size=12))
def test_how_the_stream_is_cut_changes_no_byte(cuts):
    values = np.random.default_rng(0).normal(size=70_000)
    pieces = functools.reduce(Sketch.extended, np.split(values, sorted(cuts)), Sketch())
    assert pieces.to_bytes() == sketch_of(values).to_bytes()


def test_it_shares_nothing_with_its_input_or_its_successors():
    values = np.arange(5000.0)[::-1].copy()
    sketch = sketch_of(values[:4000])
    before = sketch.to_bytes()
    assert (sketch.extended(values) + sketch).count == 13_000
    assert values[0] == 4999
    values[:] = 0
    assert sketch.to_bytes() == before


@pytest.mark.parametrize("combine", [appended, merged_as_a_tree])
@pytest.mark.parametrize("stream", STREAMS)
def test_rank_error_is_well_under_a_thousandth_after_1000_appends(stream, combine):
    rng = np.random.default_rng(1)
    values = STREAMS[stream](rng, 2**20 + 40_000)  # a level has just opened: the worst moment
    parts = np.split(values, np.sort((rng.random(999) ** 3 * len(values)).astype(int)))
    assert rank_error(combine(parts), values) < 0.0006


def test_errors_of_equally_long_parts_do_not_add_up():
    values = np.random.default_rng(2).normal(size=4097 * 1024)
    assert rank_error(merged_as_a_tree(np.split(values, 1024)), values) < 0.0006


@pytest.mark.parametrize("size", [0, 3, 4097, 50_000])
def test_a_sketch_read_back_goes_on_as_the_original(size):
    values = np.random.default_rng(size).normal(size=size + 30_000)
    sketch = sketch_of(values[:size])
    read = Sketch.from_bytes(sketch.to_bytes())
    assert sketch.nbytes == len(sketch.to_bytes())
    assert read.extended(values[size:]).to_bytes() == sketch_of(values).to_bytes()


def test_the_bytes_are_the_same_on_every_machine():
    expected = struct.pack("<BddHq2d", 1, np.inf, -np.inf, 2, 0, 2.5, 0.0)
    assert sketch_of([2.5, -0.0]).to_bytes() == expected


@pytest.mark.parametrize(
    "data",
    [
        b"",
        sketch_of([1, 2]).to_bytes()[:-1],
        sketch_of([1, 2]).to_bytes() + bytes(8),
        struct.pack("<BddHqd", 1, np.inf, -np.inf, 1, 0, np.nan),
        struct.pack("<BddHqd", 1, np.inf, -np.inf, 1, 2**62, 1.0),
        struct.pack("<BddHqHq", 2, 0, 1, 0, 0, 0, 0),
        struct.pack("<BddHqHq2d", 2, 0, 1, 1, 0, 1, 0, 0.5, 7.0),
        struct.pack("<Bdd" + "Hq" * 70, 70, 0, 0, *[1, 0] * 70) + bytes(8 * 70),
    ],
    ids=["empty", "short", "long", "nan", "bias", "hollow", "extremes", "deep"],
)
def test_malformed_bytes_are_refused(data):
    with pytest.raises(ValueError, match="sketch"):
        Sketch.from_bytes(data)


@given(st.integers(0, 60), st.integers(0, 255))
def test_altered_bytes_are_refused_or_still_a_sketch(position, byte):
    data = bytearray(sketch_of(np.arange(30_000)).to_bytes())
    data[position] = byte
    try:
        sketch = Sketch.from_bytes(bytes(data))
    except ValueError:
        return
    assert (np.diff((sketch + sketch).quantiles(FRACTIONS)) >= 0).all()


def test_adding_an_empty_sketch_gives_the_other_one_itself():
    full = Sketch().extended(np.arange(9000.0))
    for empty in (Sketch(), Sketch().extended(np.empty(0))):
        assert full + empty is full
        assert empty + full is full


def test_the_quantiles_of_many_sketches_are_those_of_each():
    random, fractions = np.random.default_rng(0), [0, 0.1, 0.25, 0.5, 1 / 3, 1]
    sizes = [0, 9000, *[4096] * 70, *random.integers(1, 9, 50)]
    sketches = [Sketch().extended(random.normal(size=size)) for size in sizes]
    expected = np.array([sketch.quantiles(fractions) for sketch in sketches]).T
    np.testing.assert_array_equal(quantiles_of_each(sketches, fractions), expected)
