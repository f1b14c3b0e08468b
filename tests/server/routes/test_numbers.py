"""Faults that scalers are known for, each with its right answer."""

import math

import numpy as np
import pytest

from tests.exact import assert_close, assert_exact
from tests.serving import ok, refused, warning_codes

NOISE = np.random.default_rng(0).normal(size=2000)


def test_the_formula_holds_both_ways(dataset):
    statistics = dataset.fit([[50, 2], [52, 4], [54, 6], [56, 8]])["statistics"]
    assert (statistics["mean"], statistics["var"]) == ([53, 5], [5, 5])
    scaled = [[5 * 3 / math.sqrt(5) + 10, 2 * -3 / math.sqrt(5) + 3]]
    assert_close(dataset.transform([[56, 2]], gamma=[5, 2], beta=[10, 3]), scaled)
    assert_close(dataset.inverse(scaled, gamma=[5, 2], beta=[10, 3]), [[56, 2]])


@pytest.mark.parametrize(
    "values",
    [1e9 + NOISE, np.r_[1e12, NOISE], NOISE * 1e-120],
    ids=["a small spread on a large offset", "an outlier first", "tiny units"],
)
def test_appends_stay_exact(dataset, values):
    for part in np.array_split(values, 7):
        statistics = dataset.fit(part, mode="append")["statistics"]
    assert_exact(*(statistics[name][0] for name in ("count", "mean", "var")), values)


@pytest.mark.parametrize(
    "values", [[0.1] * 7, [0.3, 0.1 + 0.2, 0.3], [5], [1e308, 1e308], [1e-300] * 3, [0, -0.0]]
)
def test_a_constant_has_scale_one_even_if_rounding_makes_it_vary(dataset, values):
    fitted = dataset.fit(values, ddof=1)
    assert (fitted["statistics"]["std"], fitted["statistics"]["scale"]) == ([0], [1])
    assert warning_codes(fitted) == ["constant_feature"]
    assert_close(dataset.transform(values[:1]), [0])


def test_tiny_units_are_no_constant(dataset):
    assert dataset.fit([2e-14, 6e-14])["warnings"] == []
    assert_close(dataset.transform([2e-14, 6e-14]), [-1, 1])


@pytest.mark.parametrize(
    "values",
    [[-1e200, 1e200], [-1.7e308, 1.7e308], [1e-200, 3e-200], [0, 5e-324], [1e-160, 2e-160]],
)
def test_a_variance_that_overflows_or_underflows_is_refused(dataset, values):
    refused(dataset.post("/fit", values), 422, "invalid_data", "x0", "float64")


def test_a_result_that_overflows_is_refused(dataset):
    dataset.fit([0, 2e-100])
    refused(dataset.post("/transform", [1, 1e300]), 422, "invalid_data", "row 2", "float64")
    assert dataset.transform([1e300], clip=3) == [3]
    refused(dataset.post("/transform", [1], dtype="float32"), 422, "invalid_data", "float32")
    refused(dataset.post("/transform", [1e-90], dtype="float16"), 422, "invalid_data", "float16")
    refused(dataset.post("/inverse", [1e300], gamma=1e-300), 422, "invalid_data", "row 1")


def test_an_all_missing_batch_changes_only_the_missing_count(dataset):
    dataset.fit([[1, 10], [3, 30]])
    statistics = dataset.fit([[None, math.nan]], mode="append")["statistics"]
    assert [statistics[n] for n in ("count", "missing", "var")] == [[2, 2], [1, 1], [1, 100]]


@pytest.mark.parametrize("token", ["1e999", "-1e999", "Infinity", "1" + "0" * 400])
@pytest.mark.parametrize("route", ["/fit", "/transform", "/inverse"])
def test_infinity_in_json_is_named(dataset, route, token):
    dataset.fit([0, 2])
    refused(dataset.upload(route, f"[1, {token}]"), 422, "invalid_data", "row 2", "infinite")


def test_nan_in_json_is_missing_and_comes_back_as_null(dataset):
    ok(dataset.upload("/fit", "[0, NaN, 2]"))
    assert ok(dataset.upload("/transform", "[NaN, 2]")).json()["data"] == [None, 1]


@pytest.mark.parametrize(
    ("options", "center", "scale"),
    [
        ({"ddof": 1}, 10, math.sqrt(32)),
        ({"eps": 9}, 10, 5),
        ({"with_mean": False}, 0, 4),
        ({"with_std": False}, 10, 1),
        ({"method": "minmax"}, 6, 8),
        ({"method": "maxabs"}, 0, 14),
        ({"method": "robust", "quantile_range": [0, 75]}, 10, 6),
    ],
)
def test_options_decide_the_centre_and_the_scale(dataset, options, center, scale):
    fitted = dataset.fit([6, 14], **options)
    assert (fitted["statistics"]["center"], fitted["statistics"]["scale"]) == ([center], [scale])
    assert options.items() <= fitted["options"].items()


def test_clip_comes_before_gamma_and_cannot_be_inverted(dataset):
    dataset.fit([-1, 1])
    assert dataset.transform([-9, 1, None, 9], clip=[-2, 3], gamma=2) == [-4, 2, None, 6]
    refused(dataset.post("/inverse", [1], clip=3), 422, "invalid_option", "clip")


def test_an_integer_type_rounds_to_nearest_and_refuses_what_does_not_fit(dataset):
    dataset.fit([0, 200])
    assert dataset.inverse([-1.004, 0.006, None, 1.554], dtype="uint8") == [0, 101, None, 255]
    refused(
        dataset.post("/inverse", [0, 1.556], dtype="uint8"), 422, "invalid_data", "row 2", "uint8"
    )
    refused(dataset.post("/inverse", [2.0**63 / 100], dtype="int64"), 422, "invalid_data", "int64")
    refused(dataset.post("/transform", [0], dtype="uint8"), 422, "invalid_option", "dtype")


def test_a_value_far_from_the_centre_gets_a_warning(dataset):
    dataset.fit({"grams": [-1, 1]})
    assert ok(dataset.post("/transform", [100])).json()["warnings"] == []
    (warning,) = ok(dataset.post("/transform", [0, -101], clip=3)).json()["warnings"]
    assert warning["code"] == "far_from_center"
    assert "'grams' of row 2" in warning["message"]


def test_missing_values_hold_for_fit_and_transform_but_not_for_inverse(dataset):
    table = {"a": [0, 2, -1, "n/k"], "b": [-1, 3, 1, 1]}
    fitted = dataset.fit(table, missing_values={" A": [-1, "n/k"]})
    assert fitted["statistics"]["missing"] == [2, 0]
    assert dataset.transform({"a": -1, "b": 1}) == {"a": None, "b": 0}
    assert dataset.inverse({"a": -1, "b": 0}) == {"a": 0, "b": 1}


def test_a_large_integer_sentinel_spares_its_neighbour(dataset):
    fitted = dataset.fit([2**53, 2**53 + 1, 0], missing_values=[2**53 + 1])
    assert fitted["statistics"]["mean"] == [2**52]


def test_a_gamma_of_zero_does_not_turn_an_overflow_into_null(dataset):
    dataset.fit([0, 2e-10])
    refused(dataset.post("/transform", [1e308], gamma=0), 422, "invalid_data", "float64")
