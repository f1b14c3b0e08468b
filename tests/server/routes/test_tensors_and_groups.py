import io
import math

import numpy as np
import pytest

from tests.exact import assert_close
from tests.serving import NPY, npy, ok, refused, warning_codes

IMAGES = np.random.default_rng(0).integers(0, 256, (4, 3, 2, 5))
SCALED = (IMAGES - IMAGES.mean((0, 2, 3), keepdims=True)) / IMAGES.std((0, 2, 3), keepdims=True)
SALES = {"store": ["north", "north", "south", "south"], "sales": [0, 2, 10, 30]}


def test_the_feature_axis_is_inherited_only_at_the_fitted_rank(dataset):
    assert dataset.fit(IMAGES, feature_axis=1)["n_samples"] == 4
    assert_close(dataset.transform(IMAGES), SCALED)
    assert_close(dataset.transform(IMAGES[:, :, 0, 0]), SCALED[:, :, 0, 0])
    assert_close(dataset.transform(IMAGES[0], feature_axis=0), SCALED[0])
    refused(dataset.post("/transform", IMAGES[0]), 422, "invalid_option", "feature_axis")


def test_an_append_may_lay_its_data_out_another_way(dataset):
    dataset.fit(IMAGES[:2], feature_axis=1)
    dataset.fit(IMAGES[2:].transpose(0, 2, 3, 1), feature_axis=-1, mode="append")
    assert_close(dataset.transform(IMAGES), SCALED)


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"feature_axis": 4}, "invalid_option", ["0 to 3"]),
        ({"feature_axis": -1}, "invalid_data", ["length 5", "expected 3"]),
        ({"mask": np.ones((4, 3), bool)}, "invalid_option", ["mask", "[4, 3, 2, 5]", "[4, 2, 5]"]),
        ({"mask": np.ones((5, 2, 5), bool)}, "invalid_option", ["mask", "4"]),
        ({"mask": np.full((4, 2, 5), 2)}, "invalid_option", ["mask", "1 and 0"]),
        ({"gamma": [1, 2]}, "invalid_option", ["gamma", "3"]),
        ({"gamma": [[1], [2], [3]]}, "invalid_option", ["gamma", "not a number"]),
        ({"groups": [1, 1, 2, 2]}, "invalid_option", ["without any"]),
    ],
)
def test_a_wrong_shape_is_told_what_was_expected(dataset, options, code, words):
    dataset.fit(IMAGES, feature_axis=1)
    refused(dataset.post("/transform", IMAGES, **options), 422, code, *words)


def test_padding_is_left_out_and_comes_back_whatever_it_holds(dataset):
    data = [[[1, 10], [5, 30], [math.inf, "pad"]], [[1, 10], [5, 30], [2**60 + 1, None]]]
    mask = [[1, 1, 0], [True, True, False]]
    statistics = dataset.fit(data, feature_axis=-1, mask=mask)["statistics"]
    assert (statistics["mean"], statistics["missing"]) == ([3, 20], [0, 0])
    answer = ok(dataset.post("/transform", data, mask=mask, gamma=2)).json()
    assert answer["data"] == [[[-2, -2], [2, 2], [None, "pad"]], [[-2, -2], [2, 2], data[1][2]]]
    assert ok(dataset.http.post("/inverse", json=answer)).json()["data"][1] == data[1]
    assert warning_codes(ok(dataset.post("/transform", [[1, 10]])).json()) == ["no_mask"]


def test_a_weight_column_is_no_feature_and_appends_inherit_it(dataset):
    fitted = dataset.fit({"x": [0, 10], "n": [2, 1]}, weight_column="n")
    assert (fitted["features"], fitted["n_samples"]) == (["x"], 2)
    statistics = dataset.fit({"x": [0, None], "n": [1, 5]}, mode="append")["statistics"]
    found = [statistics[name][0] for name in ("count", "missing", "mean", "var")]
    assert_close(found, [4, 5, 2.5, 18.75])
    refused(dataset.post("/fit", {"x": [1]}, mode="append"), 422, "invalid_data", "'n'")


@pytest.mark.parametrize(
    ("data", "options", "code", "words"),
    [
        ([0, 10], {"weights": [2, -1]}, "invalid_option", ["row 2", "not negative"]),
        ([0, 10], {"weights": [1, True]}, "invalid_option", ["weights"]),
        ([0, 10], {"weights": [1, 2, 3]}, "invalid_option", ["weights", "2"]),
        ([0, 10], {"weights": [0.5, 0.5], "ddof": 1}, "invalid_data", ["more than 1"]),
        (
            [0, 1, 2],
            {"weights": np.float32([1 / 3] * 3), "ddof": 1},
            "invalid_data",
            ["more than 1"],
        ),
        ([0, 10], {"weights": [1, 2], "method": "robust"}, "invalid_option", ["weights"]),
        ([0, 10], {"weights": [1e308, 1e308]}, "invalid_data", ["float64"]),
        ({"x": [0, 1], "n": [1, None]}, {"weight_column": "n"}, "invalid_data", ["'n' of row 2"]),
        ({"x": [0, 1], "n": [1, -1]}, {"weight_column": "n"}, "invalid_data", ["'n' of row 2"]),
    ],
)
def test_wrong_weights_are_refused(dataset, data, options, code, words):
    refused(dataset.post("/fit", data, **options), 422, code, *words)


def test_groups_have_their_own_statistics_and_all_rows_are_pooled(dataset):
    dataset.fit(SALES, group_by="store")
    fitted = dataset.fit({"sales": [5, 7], "store": ["east", "east"]}, mode="append")
    means = {label: own["mean"] for label, own in fitted["groups"].items()}
    assert means == {"east": [6], "north": [1], "south": [20]}
    assert fitted["statistics"]["mean"] == [9]
    assert dataset.transform([["south", 30], ["east", 5]]) == [["south", 1], ["east", -1]]
    assert dataset.transform([30, 2], groups=["south", "north"]) == [1, 1]


def test_a_label_is_the_same_however_it_is_written(dataset):
    fitted = dataset.fit([0, 1, 2, 3, 5, 7], groups=[1, 1.0, " 1", "1.0", "é", "e\u0301"])
    assert {label: own["count"] for label, own in fitted["groups"].items()} == {"1": [4], "é": [2]}


@pytest.mark.parametrize("record", [{"store": "west"}, {"store": None}, {}])
def test_an_unseen_group_is_refused_or_pooled(dataset, record):
    dataset.fit(SALES, group_by="store")
    record = {**record, "sales": 10.5}
    refused(dataset.post("/transform", record), 422, "invalid_data", "unseen_group")
    assert dataset.transform(record, unseen_group="pooled")["sales"] == 0


def test_a_missing_label_in_csv_is_no_group(dataset):
    table = "sex,kg\nf,1\nf,3\nNA,8\n,\n"
    refused(dataset.upload("/fit", table, group_by="sex"), 422, "invalid_data", "row 3", "missing")
    fitted = ok(dataset.upload("/fit", table, group_by="sex", unseen_group="pooled")).json()
    assert (list(fitted["groups"]), fitted["statistics"]["mean"]) == (["f"], [4])


def test_a_group_without_values_for_a_feature_gives_no_number(dataset):
    dataset.fit([[0, 0], [2, 4], [5, None]], groups=["a", "a", "b"])
    assert dataset.transform([[5, None]], groups="b") == [[0, None]]
    refused(dataset.post("/transform", [[5, 4]], groups="b"), 422, "invalid_data", "'x1'", "group")
    assert dataset.transform([[5, 4]], groups="b", unseen_group="pooled") == [[0, 1]]


def test_what_a_call_gives_overrides_all_that_is_stored(dataset):
    dataset.fit(SALES, group_by="store", gamma=2, group_gamma={"north": 5}, group_beta={"south": 1})
    high = {"data": [2, 30], "groups": ["north", "south"]}
    assert dataset.transform(**high) == [5, 3]
    assert dataset.transform(**high, gamma=3) == [3, 4]
    assert dataset.transform(**high, group_gamma={"south": 7}) == [5, 8]
    assert dataset.transform(**high, gamma=3, beta=0, group_gamma={"south": 7}) == [3, 7]
    refused(
        dataset.post("/transform", **high, group_gamma={"west": 1}),
        422,
        "invalid_option",
        "'west'",
        "'north'",
    )


def test_shared_statistics_can_have_a_gamma_for_each_group(dataset):
    dataset.fit([0, 2], group_beta={"b": 10})
    assert dataset.transform([2, 2, 2], groups=list("abc"), group_gamma={"a": 3}) == [3, 11, 1]
    refused(dataset.post("/transform", [2]), 422, "invalid_data", "group")


def test_groups_cannot_be_appended_to_a_scaler_without_them(dataset):
    dataset.fit([0, 2])
    refused(dataset.post("/fit", [1], groups=["a"], mode="append"), 409, "conflict", "groups")


def test_robust_says_when_its_quantiles_stop_being_exact(dataset):
    assert dataset.fit(np.arange(4096), method="robust")["warnings"] == []
    assert warning_codes(dataset.fit([0], mode="append")) == ["approximate_quantiles"]


def test_padding_that_looks_like_a_missing_value_comes_back(dataset):
    dataset.fit([0, 2], missing_values=[-9])
    answer = ok(dataset.upload("/transform", npy([2, -9, -9]), NPY, mask="[1, 1, 0]"))
    np.testing.assert_array_equal(np.load(io.BytesIO(answer.content)), [1, np.nan, -9])


@pytest.mark.parametrize("missing", [[999], {"n": [999]}])
def test_a_missing_value_is_no_weight(dataset, missing):
    options = {"weight_column": "n", "missing_values": missing}
    refused(
        dataset.post("/fit", {"x": [0, 1], "n": [1, 999]}, **options),
        422,
        "invalid_data",
        "'n' of row 2",
    )
    dataset.fit({"x": [0], "n": [1]}, **options)
    refused(
        dataset.post("/fit", {"x": [0], "n": [999]}, mode="append"),
        422,
        "invalid_data",
        "missing_values",
    )


def test_a_missing_value_of_the_group_column_is_no_group(dataset):
    options = {"group_by": "store", "missing_values": {"store": ["south"]}}
    refused(dataset.post("/fit", SALES, **options), 422, "invalid_data", "row 3", "missing")
    assert list(dataset.fit(SALES, **options, unseen_group="pooled")["groups"]) == ["north"]


def test_a_fit_by_group_needs_a_group(dataset):
    unlabelled = dataset.post("/fit", [0, 2], groups=[None, None], unseen_group="pooled")
    refused(unlabelled, 422, "invalid_data", "no group")


def test_an_append_may_repeat_gamma_without_the_groups_own(dataset):
    dataset.fit(SALES, group_by="store", gamma=2, group_gamma={"north": 5})
    assert dataset.fit(SALES, gamma=2, mode="append")["options"]["group_gamma"] == {"north": 5}
    refused(
        dataset.post("/fit", SALES, method="robust", mode="append"), 409, "conflict", "'method'"
    )


def test_drift_needs_no_labels_where_groups_share_their_statistics(dataset):
    dataset.fit([0, 2], group_beta={"b": 10})
    for labels in ({}, {"groups": ["a", "b"]}):
        report = ok(dataset.post("/drift", [1, 3], **labels)).json()
        assert report["features"]["x0"]["mean_shift"] == 1
