"""A recipe's options: how they are stored, inherited and changed, and what is refused."""

import json

import numpy as np
import onnxruntime
import pytest

import zscale
from tests.exact import assert_close
from tests.serving import ok, refused, warning_codes

TABLE = {"pay": [1, 2, 4, 8], "age": [20, 30, 40, 90]}

pytestmark = pytest.mark.filterwarnings("ignore::zscale.DataWarning")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"per_feature": {"salary": {"fill": 0}}}, ["salary", "pay"]),
        ({"per_feature": {"pay": {"fil": 0}}}, ["'pay'", "Did you mean 'fill'"]),
        ({"per_feature": {"pay": {"power": 1}}}, ["'power'", "'pay'", "box_cox"]),
        ({"per_feature": {"pay": {"quantile_range": [1, 99]}}}, ["'pay'", "'percentile'"]),
        ({"per_feature": {"pay": "log"}}, ["object of options"]),
        ({"pre_transform": "log", "power": 1}, ["'power'", "'log'"]),
        ({"pre_transform": "log10"}, ["'log1p'"]),
        ({"method": "quantile_normal", "with_mean": False}, ["with_mean"]),
        ({"method": "robust", "eps": 1, "per_feature": {"pay": {"fill": 0}}}, ["no feature has"]),
        ({"fill": "median", "weights": [1, 1, 1, 1]}, ["weights"]),
        ({"fill": True}, ["'mean'"]),
        ({"fill": 0, "pre_transform": "log"}, ["'fill'", "above 0"]),
        ({"clip": 0}, ["positive"]),
    ],
)
def test_an_option_that_cannot_apply_is_refused(dataset, options, words):
    refused(dataset.post("/fit", TABLE, **options), 422, "invalid_option", *words)


@pytest.mark.parametrize(
    ("name", "value"), [("log", 0), ("log1p", -1), ("sqrt", -0.5), ("box_cox", 0)]
)
def test_a_value_outside_the_domain_is_refused_by_its_place_and_never_filled(dataset, name, value):
    bad, words = {"pay": [1, value], "age": [1, 2]}, ["'pay' of row 2", str(value), name]
    refused(dataset.post("/fit", bad, pre_transform=name), 422, "invalid_data", *words)
    dataset.fit(TABLE, pre_transform=name, fill="mean", clip=1, method="quantile_uniform")
    for route, options in [("/transform", {}), ("/fit", {"mode": "append"})]:
        refused(dataset.post(route, bad, **options), 422, "invalid_data", *words)
    assert dataset.post("/drift", bad).json()["features"]["pay"]["out_of_range"] == 0.5


def test_a_column_that_is_no_feature_may_lie_outside_the_domain():
    table = TABLE | {"note": ["a", "b", "c", -5]}
    assert zscale.fit(table, pre_transform="box_cox").features == ["pay", "age"]


@pytest.mark.parametrize(
    ("options", "value"),
    [
        ({"pre_transform": "sqrt"}, -50),
        ({"pre_transform": "box_cox", "power": 2}, -50),
        ({"pre_transform": "box_cox", "power": -1}, 50),
        ({"pre_transform": "yeo_johnson", "power": -1}, 50),
        ({"pre_transform": "yeo_johnson", "power": 3}, -50),
    ],
)
def test_inverse_refuses_what_the_pre_transform_cannot_produce(options, value):
    scaler = zscale.fit(TABLE, groups=list("aabb"), **options)
    with pytest.raises(zscale.InvalidData, match=rf"'age' of row 2 holds {value}.*cannot have"):
        scaler.inverse([[0, 0], [0, value]], groups=["a", "b"])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_zero_comes_back_from_sqrt_whatever_the_rounding(dtype):
    for seed in range(20):
        values = np.r_[0, np.random.default_rng(seed).poisson(3, 9)]
        scaler = zscale.fit(values, pre_transform="sqrt", gamma=0.3, beta=7)
        assert_close(scaler.inverse(scaler.transform(values, dtype=dtype)), values, 1e-4)


def test_a_result_beyond_float64_is_refused():
    with pytest.raises(zscale.InvalidData, match="beyond"):
        zscale.fit(TABLE, pre_transform="log").inverse([[0, 1e4]])
    with pytest.raises(zscale.InvalidData, match="beyond"):
        zscale.fit(TABLE, pre_transform="box_cox", power=400)


def test_a_fill_value_is_not_truncated_and_enters_no_statistic():
    scaler = zscale.fit(np.array([0, 2]), fill=0.5, missing_values=-1)
    assert scaler.transform(np.array([-1, 2])).tolist() == [-0.5, 1]
    assert scaler.drift([None, 2])["features"]["x0"]["missing_rate"] == 0.5
    assert scaler.inverse([None]) == [None]


@pytest.mark.parametrize("fill", [0.5, "mean"])
def test_a_feature_without_values_cannot_be_filled(fill):
    scaler = zscale.fit({"a": [0, 2], "b": [None, None]}, fill=fill)
    with pytest.raises(zscale.InvalidData, match=r"'b' of row 1.*cannot be filled"):
        scaler.transform({"a": 1, "b": None})
    unfilled = scaler.derive(per_feature={"b": {"fill": False}})
    assert unfilled.transform({"a": None, "b": None}) == {
        "a": -0.5 if fill == 0.5 else 0,
        "b": None,
    }


def test_padding_is_not_filled_and_a_far_fill_value_is_no_surprise(dataset):
    dataset.fit([[[0], [2], [None]]], feature_axis=-1, mask=[[1, 1, 0]], fill=-999)
    answer = ok(dataset.post("/transform", [[[None], [2], [None]]], mask=[[1, 1, 0]])).json()
    assert (answer["data"], answer["warnings"]) == ([[[-1000], [1], [None]]], [])


def test_a_calls_clip_replaces_all_stored_ones_and_a_far_value_still_warns(dataset):
    dataset.fit([[0, 0], [2, 2]], clip=[None, 2], per_feature={"x1": {"clip": False}})
    answer = ok(dataset.post("/transform", [[1001, 6], [-4, -4]])).json()
    assert (answer["data"], warning_codes(answer)) == ([[2, 5], [-5, -5]], ["far_from_center"])
    assert dataset.transform([[6, 6]], clip=3) == [[3, 3]]
    assert dataset.transform([[6, 6]], clip=False) == [[5, 5]]


def test_a_spread_is_scaled_but_not_shifted():
    scaler = zscale.fit(
        TABLE | {"pay": [100, 300] * 2},
        gamma=-2,
        beta=7,
        per_feature={"age": {"method": "quantile_normal"}},
    )
    assert scaler.inverse([1, 4], features="pay", spread=True) == [50, 200]
    with pytest.raises(zscale.InvalidOption, match=r"'spread'.*'age'"):
        scaler.inverse([[1, 1]], spread=True)


def test_an_append_inherits_the_recipe_and_may_only_repeat_it(dataset):
    first = dataset.fit(TABLE, per_feature={"PAY": {"pre_transform": "box_cox"}}, fill="median")
    power = first["statistics"]["power"]
    assert power[1] is None
    same = {"pay": {"pre_transform": "box_cox", "power": power[0]}}
    assert dataset.fit(TABLE, mode="append", per_feature=same)["statistics"]["power"] == power
    for word, options in [
        ("'power' of 'pay'", {"per_feature": {"pay": {"power": 3}}}),
        ("'fill'", {"fill": False}),
        ("'method' of 'age'", {"per_feature": {"age": {"method": "robust"}}}),
    ]:
        refused(dataset.post("/fit", TABLE, mode="append", **options), 409, "conflict", word)


def test_recipes_merge_by_what_they_do_and_not_by_their_spelling():
    shared = zscale.fit(TABLE, pre_transform="log")
    each = zscale.fit(TABLE, per_feature={name: {"pre_transform": "log"} for name in TABLE})
    assert shared == each
    assert (shared + each).n_samples == 8
    with pytest.raises(zscale.Conflict, match="'pre_transform' of 'pay'"):
        each + zscale.fit(TABLE)


def test_derive_changes_only_what_it_names():
    recipe = {"pay": {"pre_transform": "log", "method": "robust", "quantile_range": [10, 90]}}
    scaler = zscale.fit(TABLE, per_feature=recipe | {"age": {"clip": 2}}, quantiles=True)
    derived = scaler.derive(per_feature={"pay": {"method": "minmax"}}, fill="median")
    assert derived.options["per_feature"] == {
        "pay": {"pre_transform": "log", "method": "minmax"},
        "age": {"clip": (-2, 2)},
    }
    assert_close(derived.transform([[None, 1000]]), [[0.5, 2]])
    assert scaler.derive(exclude="pay").options["per_feature"] == {"age": {"clip": (-2, 2)}}
    for options in ({"pre_transform": "sqrt"}, {"per_feature": {"pay": {"pre_transform": False}}}):
        with pytest.raises(zscale.InvalidOption, match="'pre_transform' cannot be changed"):
            scaler.derive(**options)
    with pytest.raises(zscale.InvalidOption, match="no quantile sketch"):
        zscale.fit(TABLE).derive(fill="median")


def test_an_estimated_power_cannot_be_changed_either():
    scaler = zscale.fit(TABLE, pre_transform="box_cox")
    with pytest.raises(zscale.InvalidOption, match="'power' cannot be changed"):
        scaler.derive(power=1)
    assert scaler.derive(exclude="pay").statistics["power"] == scaler.statistics["power"][1]


def test_known_statistics_take_a_recipe():
    scaler = zscale.Scaler.from_statistics(mean=[1], std=[2], pre_transform="log", fill="mean")
    again = zscale.Scaler.from_json(scaler.to_json()).derive(fill=1, clip=0.75)
    assert scaler.transform([np.e**5, None]) == pytest.approx([2, 0])
    assert again.transform([np.e**5, None]) == [0.75, -0.5]
    with pytest.raises(zscale.InvalidOption, match="'power'"):
        zscale.Scaler.from_statistics(mean=[1], std=[2], pre_transform="box_cox")


def test_drift_compares_the_pre_transformed_values():
    values = np.random.default_rng(0).lognormal(size=500)
    report = zscale.fit(values, pre_transform="log").drift(values * np.e)["features"]["x0"]
    assert_close([report["mean_shift"], report["std_ratio"]], [1 / np.log(values).std(), 1], 1e-9)


def test_an_option_that_is_turned_off_leaves_no_trace_in_the_document():
    plain, clipped = zscale.fit(TABLE, fill=False), zscale.fit(TABLE, clip=3)
    assert clipped.digest != plain.digest
    assert clipped.derive(clip=False).to_json() == plain.to_json()


@pytest.mark.parametrize(
    "edit",
    [
        {"format_version": 1},
        {"power": [0.5, None]},
        {"power": None},
        {"fill": [[0, 0]]},
        {"fill": None},
        {"knots": None},
        {"knots": [[None, {"x": [20, 90], "y": [0, 1]}]]},
        {"knots": [[None, {"x": 1}]]},
    ],
    ids=str,
)
def test_an_edited_document_is_refused(edit):
    recipe = {"pay": {"pre_transform": "box_cox"}, "age": {"method": "quantile_uniform"}}
    document = json.loads(zscale.fit(TABLE, per_feature=recipe, fill="mean").to_json())
    if edit != {"power": [0.5, None]}:  # only the digest can tell a power that was never estimated
        del document["digest"]
    with pytest.raises(zscale.InvalidOption, match="damaged or was edited"):
        zscale.Scaler.from_json(json.dumps(document | edit))


@pytest.mark.parametrize("name", ["log", "log1p", "sqrt", "box_cox"])
def test_onnx_gives_nan_outside_a_domain_and_fills_only_what_was_missing(name):
    scaler = zscale.fit([1, 2, 4], pre_transform=name, fill="mean", clip=1)
    rows = np.array([[-1], [np.nan]])
    [results] = onnxruntime.InferenceSession(scaler.to_onnx()).run(None, {"input": rows})
    assert np.array_equal(results, [[np.nan], [0]], equal_nan=True)


@pytest.mark.parametrize("name", ["log1p", "asinh", "yeo_johnson"])
def test_onnx_keeps_the_digits_of_tiny_values(name):
    rows = np.random.default_rng(0).normal(0, 1e-12, (20, 1))
    scaler = zscale.fit(rows, pre_transform=name, **{"power": 0.5} if name == "yeo_johnson" else {})
    [results] = onnxruntime.InferenceSession(scaler.to_onnx()).run(None, {"input": rows})
    assert_close(results, scaler.transform(rows), 1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {"pre_transform": "log"},
        {"fill": 0},
        {"clip": 3},
        {"method": "percentile"},
        {"method": "quantile_normal"},
        {"per_feature": {"pay": {"method": "robust"}}},
    ],
    ids=str,
)
def test_to_sklearn_refuses_what_one_scaler_cannot_express(options):
    with pytest.raises(zscale.InvalidOption, match="cannot express"):
        zscale.fit(TABLE, **options).to_sklearn()
