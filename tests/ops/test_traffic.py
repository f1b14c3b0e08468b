import itertools
from base64 import b64encode
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fitting import Parts, fitted
from zscale.drift.comparison import Comparison
from zscale.errors import InvalidData, InvalidOption
from zscale.limits import UNLIMITED
from zscale.ops.drift import baseline_of, drift
from zscale.ops.traffic import MEASURES, Recording, compare_small_batches, read_summary, report
from zscale.ops.transform import Transformation
from zscale.options import DriftOptions, TransformOptions

RNG = np.random.default_rng(0)
SAMPLES = 60
LABELS = np.array(["a", "b", "c", "rare", "unseen"])


def sample(*shape, shift=0.0):
    values = RNG.lognormal([0, shift, 0], 0.5, (*shape, 3))
    return np.where(RNG.random(values.shape) < 0.1, np.nan, values)


def labels(count, kinds):
    return LABELS[np.arange(count) % kinds]


GROUPS = {"groups": np.append(labels(299, 3), "rare").tolist(), "unseen_group": "pooled"}
RECIPE = {"pre_transform": "log", "fill": "mean", "clip": 1}
TABLE, TENSOR = sample(SAMPLES, shift=0.6), sample(SAMPLES, 5, shift=0.6)
# A scaler, the served data, its options that have an entry for each sample, and its other options.
CASES = {
    "table": (fitted(sample(300)), TABLE, {}, {}),
    "float32": (fitted(sample(300)), np.float32(TABLE), {}, {}),
    "large offset": (fitted(sample(300) + 1e9), TABLE + 1e9, {}, {}),
    "recipe": (fitted(sample(300), **RECIPE), TABLE, {}, {}),
    "some features": (
        fitted(sample(300), **RECIPE),
        TABLE[:, [2, 1]],
        {},
        {"features": ["x2", "x1"]},
    ),
    "groups": (
        fitted(sample(300), **GROUPS, min_group_count=5),
        TABLE,
        {"groups": labels(SAMPLES, 5)},
        {},
    ),
    "tensor": (fitted(sample(100, 5), feature_axis=-1), TENSOR, {}, {}),
    "masked tensor in groups": (
        fitted(sample(300, 5), feature_axis=-1, **GROUPS),
        TENSOR,
        {"mask": RNG.random((SAMPLES, 5)) < 0.8, "groups": labels(SAMPLES, 3)},
        {},
    ),
}


class Seen:
    small_batch = comparison = None

    def add_small_batch(self, batch):
        self.small_batch = batch

    def add_comparison(self, comparison):
        self.comparison = comparison


def observed(scaler, *batches, **options):
    call = Transformation(scaler, TransformOptions.parse(options))
    with suppress(InvalidData), Recording(scaler, seen := Seen()) as recording:
        list(call.results(Parts(*batches), UNLIMITED, recording))
    return seen


def assert_same_as_drift(scaler, comparison, data, **options):
    expected = drift(scaler, Parts(data), DriftOptions.parse(options), UNLIMITED)
    found = report(baseline_of(scaler), comparison, 0.1)
    assert (found.drifted, comparison.n_samples) == (expected["drifted"], expected["n_samples"])
    assert found.features.keys() == expected["features"].keys()
    for name, feature in found.features.items():
        wanted = {key: expected["features"][name][key] for key in ("drifted", *MEASURES)}
        assert feature == pytest.approx(wanted, rel=1e-9, abs=1e-12)
    return found


@pytest.mark.parametrize("case", CASES)
@given(
    order=st.permutations(range(SAMPLES)),
    calls=st.dictionaries(st.integers(1, SAMPLES - 1), st.integers(0, 3), max_size=6),
)
@settings(max_examples=15)
def test_traffic_split_in_any_way_among_workers_is_what_drift_says(case, order, calls):
    """`calls` gives the sample at which each call starts, and the worker that serves it."""
    scaler, data, per_sample, options = CASES[case]
    starts, workers = zip(*sorted({0: 0, **calls}.items()), strict=True)
    batches = {}
    for rows, worker in zip(np.split(np.array(order), starts[1:]), workers, strict=True):
        own = {name: values[rows].tolist() for name, values in per_sample.items()}
        batch = observed(scaler, data[rows], **own, **options).small_batch
        batches.setdefault(worker, []).append(batch)
    stored = [compare_small_batches(scaler, each).to_bytes() for each in batches.values()]
    total = reduce(add, (read_summary(scaler, b64encode(each)) for each in stored))
    whole = {name: values.tolist() for name, values in per_sample.items()}
    assert assert_same_as_drift(scaler, total, data, **whole, **options).features["x1"]["drifted"]


def test_a_call_of_many_batches_is_measured_as_it_goes():
    scaler, data = fitted(sample(300), **RECIPE), sample(20_000)
    observation = observed(scaler, data[:10], data[10:15_000], data[15_000:])
    assert observation.small_batch is None
    found = assert_same_as_drift(scaler, observation.comparison, data).features["x0"]
    values = np.log(data[:, 0][~np.isnan(data[:, 0])])
    outside = (values < scaler.statistics.min[0, 0]) | (values > scaler.statistics.max[0, 0])
    assert found["out_of_range"] == outside.mean() > 0
    assert found["missing_rate"] == np.isnan(data[:, 0]).mean()
    assert found["std_ratio"] == pytest.approx(values.std() / scaler.scale[0, 0])


def test_a_feature_that_some_calls_leave_out_is_not_missing_in_them():
    scaler = fitted([[0, 0], [2, 2]])
    calls = observed(scaler, [[1, 5]] * 30), observed(scaler, [[3]] * 30, features=["x0"])
    total = add(*(compare_small_batches(scaler, [call.small_batch]) for call in calls))
    features = report(baseline_of(scaler), total, 0.1).features.values()
    assert [(each["mean_shift"], each["missing_rate"]) for each in features] == [(1, 0), (4, 0)]


def test_a_period_of_nothing_but_padding_has_no_features_and_no_drift():
    scaler = fitted(sample(100, 5), feature_axis=-1)
    padding = observed(scaler, TENSOR, mask=np.zeros((SAMPLES, 5), bool)).small_batch
    assert report(baseline_of(scaler), compare_small_batches(scaler, [padding]), 0.1) == (False, {})


def test_a_kept_batch_does_not_change_with_the_callers_array():
    data = np.ones((1, 3))
    batch = observed(fitted(sample(300)), data).small_batch
    data[:] = 7
    assert batch.values.tolist() == [[1, 1, 1]]


def test_a_variance_beyond_float64_is_drift():
    scaler = fitted([[0.0], [2.0]])
    total = compare_small_batches(scaler, [observed(scaler, [[1e200], [-1e200]]).small_batch])
    found = report(baseline_of(scaler), total, 0.1)
    assert (found.drifted, found.features["x0"]["std_ratio"]) == (True, None)


@pytest.mark.parametrize(
    ("rows", "refused"),
    [([[1, -2, 3], [1, 0, 3]], [0, 2, 0]), ([[1, 2, np.inf]], [0, 0, 1]), ([[1, 2]] * 4, [4] * 3)],
    ids=["outside the domain", "infinite", "another width"],
)
def test_a_refused_transform_counts_its_faulty_values_and_no_rows(rows, refused):
    scaler = fitted(sample(300), pre_transform="log")
    found = observed(scaler, np.array(rows, float)).comparison
    assert (found.n_samples, found.n_refused, found.refused.tolist()) == (0, 1, refused)
    total = found + compare_small_batches(scaler, [observed(scaler, TABLE).small_batch])
    total = read_summary(scaler, b64encode((total + found).to_bytes()))
    assert (total.n_samples, total.n_refused) == (SAMPLES, 2)
    assert_same_as_drift(scaler, total, TABLE)


@pytest.mark.parametrize("case", ["table", "tensor"])
def test_a_period_that_0_2_0_stored_has_no_refusals(case):
    scaler, data, _, _ = CASES[case]
    content = compare_small_batches(scaler, [observed(scaler, data).small_batch]).to_bytes()
    assert Comparison.from_bytes(content[: -8 * (2 * 3 + 1)]).to_bytes() == content


def test_a_summary_that_no_data_could_give_is_refused():
    scaler = fitted(sample(300))
    good = compare_small_batches(scaler, [observed(scaler, TABLE).small_batch])
    numbers = np.frombuffer(good.to_bytes())
    damaged = [b"", b"1234", numbers[:-1].tobytes(), np.array([1e9, 1e9, 1.0]).tobytes()]
    for change in ({"rows": good.rows + 1}, {"label_counts": {0: np.ones(2)}}):
        damaged.append(replace(good, **change).to_bytes())
    damaged.append(good.select([0, 1]).to_bytes())
    for index, value in itertools.product(range(len(numbers)), [np.nan, -np.inf, np.inf]):
        damaged.append(np.where(np.arange(len(numbers)) == index, value, numbers).tobytes())
    for text in ["not base64", *map(b64encode, damaged)]:
        with pytest.raises(InvalidOption, match="'summary'"):
            read_summary(scaler, text)
