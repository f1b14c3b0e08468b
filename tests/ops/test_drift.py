import json
import tracemalloc

import numpy as np
import pytest

import zscale
from tests.fitting import Parts, fitted
from zscale.errors import InvalidData, InvalidOption
from zscale.io.array_batch import ArrayBatch
from zscale.io.python import open_values
from zscale.io.source import Source
from zscale.limits import UNLIMITED
from zscale.ops.drift import drift
from zscale.options import DeriveOptions, DriftOptions
from zscale.scaler.known_statistics import from_statistics

MEASURES = ["mean_shift", "std_ratio", "missing_rate", "out_of_range", "psi", "ks", "wasserstein"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def report(scaler, data, **options):
    if not isinstance(data, Source):
        data = Parts(data) if isinstance(data, np.ndarray) else open_values(data, UNLIMITED)
    answer = drift(scaler, data, DriftOptions.parse(options), UNLIMITED)
    return json.loads(json.dumps(answer, allow_nan=False))


def only(scaler, data, **options):
    (feature,) = report(scaler, data, **options)["features"].values()
    return feature


def drifted(answer):
    return [name for name, feature in answer["features"].items() if feature["drifted"]]


def codes(answer):
    return [code for code, _ in answer["warnings"]]


@pytest.mark.parametrize("ddof", [0, 1])
def test_the_measures_are_as_defined(rng, ddof):
    old, new = rng.normal(10, 2, 300), rng.normal(11, 3, 200)
    feature = only(fitted(old, ddof=ddof), np.append(new, [np.nan] * 50))
    std = old.std(ddof=ddof)
    outside = np.mean((new < old.min()) | (new > old.max()))
    expected = [(new.mean() - old.mean()) / std, new.std(ddof=ddof) / std, 0.2, outside]
    assert [feature[name] for name in MEASURES] == pytest.approx([*expected, None, None, None])


def test_the_fitted_data_has_not_moved_at_all(rng):
    data = rng.lognormal(size=500)
    feature = only(fitted(data, quantiles=True, ddof=1), data)
    assert [feature[name] for name in MEASURES] == pytest.approx([0, 1, 0, 0, 0, 0, 0])


def test_each_kind_of_change_is_found_in_its_own_feature(rng):
    scaler, new = fitted(rng.normal(size=(10_000, 5))), rng.normal(size=(1000, 5))
    new = new * [1, 1, 1.5, 0.6, 1] + [0, 0.3, 0, 0, 0]
    new[:200, 4] = np.nan
    answer = report(scaler, Parts(*np.split(new, 4)))
    assert (answer["drifted"], answer["n_samples"]) == (True, 1000)
    assert drifted(answer) == ["x1", "x2", "x3", "x4"]
    assert drifted(report(scaler, new[:, [1, 0]], features=["x1", "x0"])) == ["x1"]


def test_a_change_of_shape_alone_needs_a_sketch(rng):
    old, new = rng.normal(size=(3000, 2)), rng.choice([-1.0, 1.0], 1000)
    assert not only(fitted(old), new, features=["x1"])["drifted"]
    assert only(fitted(old, quantiles=True), new, features=["x1"])["drifted"]


def test_a_sure_but_small_change_counts_only_under_a_lower_threshold(rng):
    scaler, new = fitted(rng.normal(size=200_000), quantiles=True), rng.normal(0.04, 1, 200_000)
    assert not only(scaler, new)["drifted"]
    assert only(scaler, new, threshold=0.02)["drifted"]


def test_one_row_drifts_only_if_it_is_far_off(rng):
    scaler = fitted(rng.normal(size=1000))
    assert not only(scaler, [3.5])["drifted"]
    assert only(scaler, [1000])["drifted"]
    assert codes(report(scaler, [0])) == ["few_samples"]


def test_a_wrong_unit_is_found_in_a_few_rows():
    assert only(fitted([50, 52, 54, 56]), [500, 520, 540, 560])["drifted"]


def test_a_constant_drifts_when_it_changes(rng):
    scaler = fitted(np.full(500, 0.1), quantiles=True)
    for same in (np.full(500, 0.1), np.full(500, 0.1, np.float32)):
        assert list(only(scaler, same).values()) == [False, 0, 1, 0, 0, 0, 0, 0]
    moved, varied = only(scaler, np.full(50, 0.2)), only(scaler, rng.normal(0.1, 1, 50))
    assert (moved["drifted"], moved["mean_shift"], moved["out_of_range"]) == (True, None, 1)
    assert (varied["drifted"], varied["std_ratio"]) == (True, None)


def test_rounding_to_float32_is_no_drift(rng):
    old, new = rng.choice([0.1, 0.3, 0.7], (2, 2000))
    assert not only(fitted(old, quantiles=True), new.astype(np.float32))["drifted"]
    assert not only(fitted(old.astype(np.float32), quantiles=True), new)["drifted"]


def test_a_feature_that_vanishes_or_appears_has_drifted(rng):
    values, gaps = rng.normal(size=(100, 1)), np.full((100, 1), np.nan)
    gone = only(fitted(values, quantiles=True), gaps)
    assert list(gone.values()) == [True, None, None, 1, None, None, None, None]
    unfilled = fitted(gaps, quantiles=True)
    assert list(only(unfilled, values).values()) == [True, None, None, 0, None, None, None, None]
    still_empty = report(unfilled, gaps)
    assert (still_empty["drifted"], codes(still_empty)) == (False, ["empty_feature"])


def test_padding_and_declared_missing_values_are_no_data(rng):
    scaler, new = fitted(rng.normal(size=1000), missing_values=[-200]), rng.normal(size=1000)
    new[:20], new[500:] = -200, np.inf
    feature = only(scaler, new, mask=np.arange(1000) < 500)
    assert (feature["drifted"], feature["missing_rate"]) == (False, 0.04)


@pytest.mark.parametrize("total", [1, 100, 5000])
def test_weights_may_be_shares(rng, total):
    weights = rng.uniform(0.5, 1.5, 5000)
    scaler = fitted(rng.normal(size=5000), weights=weights * total / weights.sum())
    new = rng.normal(size=1000)
    assert [only(scaler, new + shift)["drifted"] for shift in (0, 0.3)] == [False, True]


def test_whole_weights_count_as_repeats():
    scaler = fitted([0, 1], weights=[5000, 5000])
    assert only(scaler, [0] * 300 + [1] * 700)["drifted"]


def test_known_statistics_are_taken_as_exact(rng):
    scaler = from_statistics(DeriveOptions.parse({"mean": [5], "std": [2]}), UNLIMITED)
    new = rng.normal(5, 2, 1000)
    changes = [new, new + 0.6, (new - 5) * 1.5 + 5, (new - 5) / 2 + 5]
    assert [only(scaler, data)["drifted"] for data in changes] == [False, True, True, True]
    assert only(scaler, new)["out_of_range"] is None
    assert codes(report(scaler, np.append(new, [np.nan] * 500))) == ["unknown_missing_rate"]


def test_images_are_compared_by_channel(rng):
    scaler = fitted(rng.normal(size=(100, 3, 8, 8)), feature_axis=1)
    new = rng.normal(size=(40, 3, 8, 8)) + np.reshape([0, 0.4, 0], (3, 1, 1))
    assert drifted(report(scaler, new)) == ["x1"]
    assert drifted(report(scaler, new.transpose(1, 0, 2, 3), feature_axis=0)) == ["x1"]


def test_each_row_is_held_against_its_own_group(rng):
    def stores(small, large, shifts=(0, 0)):
        parts = rng.normal(shifts[0], 1, small), 100 + 10 * rng.normal(shifts[1], 1, large)
        return {"data": np.concatenate(parts), "groups": ["small"] * small + ["large"] * large}

    scaler = fitted(**stores(2000, 2000), quantiles=True)
    mixed = only(scaler, **stores(1800, 200))
    assert (mixed["drifted"], mixed["drifted_groups"]) == (False, [])
    assert [mixed["mean_shift"], mixed["std_ratio"], mixed["ks"]] == pytest.approx(
        [0, 1, 0], abs=0.1
    )
    assert only(scaler, **stores(1800, 200, (0, 0.6)))["drifted_groups"] == ["large"]
    opposite = only(scaler, **stores(500, 500, (1, -1)))
    assert (opposite["drifted"], opposite["drifted_groups"]) == (True, ["large", "small"])
    assert [opposite["mean_shift"], opposite["std_ratio"]] == pytest.approx([0, 2**0.5], abs=0.1)


def test_an_unseen_group_is_refused_or_held_against_all_rows(rng):
    scaler = fitted(rng.normal(size=1000), groups=[1, 2] * 500)
    new = {"data": rng.normal(size=400) + [0, 1] * 200, "groups": [1, 3] * 200}
    with pytest.raises(InvalidData, match="'3' is unknown"):
        report(scaler, **new)
    assert only(scaler, **new, unseen_group="pooled")["drifted_groups"] == [None]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "no rows"),
        ([1, float("inf")], "row 2 .* infinite"),
        ([1, "x"], "row 2 holds 'x'"),
        ([1e300, -1e300], "beyond what float64"),
    ],
)
def test_data_that_cannot_be_compared_is_refused(data, message):
    with pytest.raises(InvalidData, match=message):
        report(fitted([1, 2, 3]), data)


def test_a_negative_threshold_is_refused():
    with pytest.raises(InvalidOption, match="threshold"):
        DriftOptions.parse({"threshold": -1})


def test_memory_does_not_grow_with_the_data(rng):
    class Repeated(Source):
        def __init__(self, times):
            self.times = times

        def batches(self, hints):
            return (ArrayBatch(block.copy()) for _ in range(self.times))

    def peak(times):
        tracemalloc.start()
        report(scaler, Repeated(times))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    block = rng.normal(size=(20_000, 4))
    scaler = fitted(block, quantiles=True)
    assert peak(60) - peak(6) < 5 * block.nbytes


def test_over_half_missing_is_drift_against_known_statistics(rng):
    scaler = from_statistics(DeriveOptions.parse({"mean": [0], "std": [1]}), UNLIMITED)
    new = rng.normal(size=100)
    assert [only(scaler, np.append(new, [np.nan] * n))["drifted"] for n in (99, 101)] == [
        False,
        True,
    ]


@pytest.mark.parametrize("channels", [[0, 1, 2], [1]])
def test_thirty_images_at_half_brightness_have_drifted(rng, channels):
    images = rng.integers(0, 256, (30, 3, 32, 32), np.uint8)
    scaler, darker = fitted(images, feature_axis=1), images.copy()
    darker[:, channels] //= 2
    answer = report(scaler, darker)
    assert (answer["drifted"], drifted(answer)) == (True, [f"x{i}" for i in channels])


def test_values_outside_a_pre_transforms_domain_are_out_of_range():
    answer = report(fitted(np.arange(260.0, 300), pre_transform="log"), np.arange(-39.0, 1))
    assert list(answer["features"]["x0"].values()) == [True, None, None, 0, 1, None, None, None]
    assert codes(answer) == ["invalid_values"]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["a", "b"] * 100, (False, 0, 0, 0)),
        (["a", "B"] * 100, (True, 0, 0.5, 0.5)),
        (["a", "b"] * 95 + ["c"] * 10, (True, 0, 0.05, 0.05)),
        (["a"] * 200, (True, 0, 0, 0.5)),
        (["a", "b", None, None] * 50, (True, 0.5, 0, 0)),
        ([None] * 200, (True, 1, None, None)),
    ],
)
def test_labels_are_compared_by_their_shares(labels, expected):
    scaler = zscale.fit({"k": ["a", "b"] * 1000}, categorical="one_hot")
    feature = scaler.drift({"k": labels})["features"]["k"]
    names = "drifted", "missing_rate", "unseen_rate", "distance"
    assert tuple(feature.pop(name) for name in names) == pytest.approx(expected)
    assert set(feature.values()) == {None}
