import json

import numpy as np
import pytest

from tests.serving import ok, refused, warning_codes


def ask(dataset, **params):
    return dataset.http.get(f"{dataset.path}/histograms", params=params)


def histograms(dataset, **params):
    return ok(ask(dataset, **params)).json()["features"]


def assert_as_numpy(found, values, bins, value_range=None):
    counts, edges = np.histogram(values, bins, value_range)
    assert found == {"edges": edges.tolist(), "counts": counts.tolist(), "exact": True}


@pytest.fixture
def values(dataset):
    values = np.random.default_rng(0).lognormal(size=(300, 2))
    dataset.fit(values, columns=["a", "b"], groups=[1, 2, "z"] * 100, quantiles=True)
    return values


def test_every_feature_has_the_bins_that_numpy_gives(dataset, values):
    found = histograms(dataset)
    assert list(found) == ["a", "b"]
    assert_as_numpy(found["a"], values[:, 0], 20)
    assert_as_numpy(found["b"], values[:, 1], 20)


def test_features_group_and_bins_can_be_chosen(dataset, values):
    found = histograms(dataset, features="B", group="2.0", bins=7)
    assert list(found) == ["b"]
    assert_as_numpy(found["b"], values[1::3, 1], 7)


def test_a_range_replaces_the_extremes_of_its_feature_only(dataset, values):
    found = histograms(dataset, ranges=json.dumps({"a": [1, 3]}), bins=4)
    assert_as_numpy(found["a"], values[:, 0], 4, (1, 3))
    assert_as_numpy(found["b"], values[:, 1], 4)


def test_an_older_version_keeps_its_histogram(dataset):
    dataset.fit([0, 1, 1], quantiles=True)
    dataset.fit([0, 0, 0], mode="append")
    answer = ok(ask(dataset, version=1, bins=2))
    assert answer.headers["zscale-version"] == "1"
    assert answer.json()["features"]["x0"]["counts"] == [1, 2]
    assert histograms(dataset, bins=2)["x0"]["counts"] == [4, 2]


def test_counts_from_a_full_sketch_are_close_and_say_so(dataset):
    values = np.random.default_rng(1).normal(size=50_000)
    dataset.fit(values, quantiles=True)
    found = histograms(dataset)["x0"]
    assert not found["exact"]
    assert sum(found["counts"]) == len(values)
    np.testing.assert_allclose(found["counts"], np.histogram(values, 20)[0], atol=0.002 * 50_000)


def test_constant_narrow_and_empty_features_are_no_error(dataset):
    rows = [[5, 1, None], [5, np.nextafter(1, 2), None]]
    dataset.fit(rows, columns=["constant", "narrow", "empty"], quantiles=True)
    assert histograms(dataset) == {
        "constant": {"edges": [5, 5], "counts": [2], "exact": True},
        "narrow": {"edges": [1, np.nextafter(1, 2)], "counts": [2], "exact": True},
        "empty": None,
    }


def test_a_version_without_a_sketch_says_how_to_get_one(dataset):
    dataset.fit([1, 2, 3])
    ok(dataset.add_version(mean=[0], std=[1]))
    for version in (1, 2):
        answer = ok(ask(dataset, version=version)).json()
        assert answer["features"] == {"x0": None}
        assert warning_codes(answer) == ["no_sketch"]


@pytest.mark.usefixtures("values")
@pytest.mark.parametrize(
    ("params", "word"),
    [
        ({"features": "c"}, "'c'"),
        ({"group": "y"}, "'y'"),
        ({"group": ""}, "group"),
        ({"bins": 0}, "bins"),
        ({"ranges": '{"c": [0, 1]}'}, "'c'"),
        ({"ranges": '{"a": [0]}'}, "ranges"),
        ({"ranges": '{"a": [1, 0]}'}, "low not above high"),
        ({"ranges": '{"a": [-1e308, 1e308]}'}, "float64"),
    ],
)
def test_a_wrong_option_is_named(dataset, params, word):
    refused(ask(dataset, **params), 422, "invalid_option", word)


def test_the_size_of_an_answer_is_bounded(dataset):
    dataset.fit(np.eye(2, 1001), quantiles=True)
    refused(ask(dataset, bins=1000), 422, "invalid_option", "1,001 features", "bins")


@pytest.mark.parametrize("method", ["standard", "quantile_normal"])
def test_standardized_values_are_counted_as_a_transform_gives_them(dataset, method):
    values = np.random.default_rng(0).lognormal(size=(300, 1))
    recipe = {"method": method, "pre_transform": "log", "clip": [-1, 2], "gamma": -3, "beta": 1}
    dataset.fit(values, groups=["a", "b"] * 150, quantiles=True, **recipe)
    results = dataset.transform(values[1::2], groups=["b"] * 150)
    found = histograms(dataset, group="b", standardized=True)["x0"]
    assert found.pop("filled") == [0] * 20
    assert_as_numpy(found, results, 20)


def test_standardized_values_that_overflow_are_refused(dataset):
    dataset.fit([0, 0, 0, 0, 9], quantiles=True, gamma=1e308)
    refused(ask(dataset, standardized=True), 422, "invalid_option", "'x0'")


@pytest.mark.parametrize("quantiles", [True, False])
@pytest.mark.parametrize("fill", ["mean", -9])
def test_the_results_of_all_rows_use_each_rows_group_and_count_filled_values(
    dataset, fill, quantiles
):
    values = np.random.default_rng(0).normal([[0], [50]] * 150, [[1], [9]] * 150)
    values[:60] = np.nan
    groups = ["a", "b"] * 150
    dataset.fit(values, groups=groups, quantiles=quantiles, fill=fill, group_gamma={"b": 2})
    results = np.ravel(dataset.transform(values, groups=groups))
    answer = ok(ask(dataset, standardized=True)).json()
    assert answer["results"] == {"x0": {"min": results.min(), "max": results.max(), "filled": 0.2}}
    if quantiles:
        found, edges = answer["features"]["x0"], np.histogram_bin_edges(results, 20)
        assert found["counts"] == np.histogram(results[60:], edges)[0].tolist()
        assert found["filled"] == np.histogram(results[:60], edges)[0].tolist()


def test_rows_without_a_group_are_counted_with_the_pooled_statistics(dataset):
    values, groups = [0, 2, 10, 30, 10, 90], ["a", "a", "b", "b", None, None]
    dataset.fit(values, groups=groups, unseen_group="pooled", quantiles=True)
    found = histograms(dataset, standardized=True)["x0"]
    results = dataset.transform(values, groups=groups)
    assert found["counts"] == np.histogram(results, found["edges"])[0].tolist()


def test_a_group_that_has_only_a_gamma_has_results_too(dataset):
    dataset.fit([0, 2], group_gamma={"a": 3})
    results = ok(ask(dataset, standardized=True, group="a")).json()["results"]
    assert results == {"x0": {"min": -3, "max": 3, "filled": 0}}
