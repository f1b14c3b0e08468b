"""Names, masks and missing values that are spelled otherwise than the fit's, and mean the same."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import zscale
from tests.serving import ok, refused

TABLE = "# STN,DAY,  TG\n\n  260,  1,  10\n  262,  3,  30\n"
WITH_NOTES = f"Source: a weather office\nTG : mean temperature\n\n{TABLE}"


@pytest.mark.parametrize(("fitted", "sent"), [(TABLE, WITH_NOTES), (WITH_NOTES, TABLE)])
def test_a_commented_header_matches_with_or_without_notes_above(dataset, fitted, sent):
    ok(dataset.upload("/fit", fitted))
    assert ok(dataset.upload("/transform", sent)).text.endswith("\n-1.0,-1.0,-1.0\n1.0,1.0,1.0\n")
    assert ok(dataset.upload("/fit", sent, mode="append")).json()["n_samples"] == 4


def test_a_fitted_name_is_never_taken_for_one_that_differs_by_a_hash():
    scaler = zscale.fit({"# cases": [1, 3], "cases": [10, 30]})
    with pytest.raises(zscale.InvalidData, match="lacks the feature '# cases'"):
        scaler.transform({"cases": [10]})


def test_the_labels_of_a_frame_made_from_an_array_match_that_array():
    rows = np.array([[1.0, 20], [3, 70]])
    scaler, frame = zscale.fit(rows), pd.DataFrame(rows)
    expected = pd.DataFrame([[-1.0, -1.0], [1, 1]])
    pd.testing.assert_frame_equal(scaler.transform(frame), expected)
    pd.testing.assert_frame_equal(scaler.transform(frame[[1, 0]]), expected[[1, 0]])
    assert scaler.transform(pl.DataFrame(rows)).rows() == [(-1, -1), (1, 1)]
    for other in (frame.set_axis([1, 2], axis=1), pd.DataFrame(np.ones((2, 3)))):
        with pytest.raises(zscale.InvalidData, match="lacks"):
            scaler.transform(other)


def test_tuples_name_the_columns_of_several_levels():
    labels = pd.MultiIndex.from_tuples([("p", "lo"), ("p", 2020)])
    frame = pd.DataFrame([[1, 20], [3, 70]], columns=labels)
    for options in (
        {"features": [("p", "lo")]},
        {"features": labels[:1]},
        {"exclude": [("p", 2020)]},
    ):
        scaler = zscale.fit(frame, gamma={("p", "lo"): 2}, **options)
        assert scaler.transform(frame).to_numpy().tolist() == [[-2, 20], [2, 70]]


@pytest.mark.parametrize("axis", [1, 2])
def test_a_mask_may_have_one_flag_for_all_features(axis):
    steps = np.moveaxis(np.array([[[1.0, 10], [5, 30], [0, 0]]]), 2, axis)
    mask = np.expand_dims([[1, 1, 0]], axis)
    scaler = zscale.fit(steps, feature_axis=axis, mask=mask)
    scaled = np.moveaxis(scaler.transform(steps, mask=mask), axis, 2)
    assert scaled.tolist() == [[[-1, -1], [1, 1], [0, 0]]]
    one = zscale.fit(steps, feature_axis=axis, mask=mask, features="x1")
    assert one.statistics["mean"] == [20]


def test_a_missing_code_that_passed_through_float32_is_still_missing(dataset):
    widened = np.float32([1, -9.99, 3]).tolist()
    assert dataset.fit(widened, missing_values=[-9.99])["statistics"]["mean"] == [2]
    assert dataset.transform(widened) == [-1, None, 1]
    assert ok(dataset.upload("/transform", f"{widened[1]}\n3.0\n")).text == "NaN\n1.0\n"


@pytest.mark.parametrize("printed", ["-9.98999977111816", "-9.98999977"])
def test_a_float32_code_that_was_printed_with_fewer_digits_is_still_missing(dataset, printed):
    text = f"depth\n1\n{printed}\n3\n"
    refused(dataset.upload("/fit", text), 422, "invalid_data", "-9.99 in 'depth'")
    answer = ok(dataset.upload("/fit", text, missing_values=-9.99)).json()
    assert answer["statistics"]["mean"] == [2]


def test_a_code_that_float32_makes_another_number_matches_only_itself():
    scaler = zscale.fit([5e7, 1e8, 99999999, 3e7], missing_values=[99999999])
    assert scaler.statistics["mean"] == [6e7]


def test_a_name_with_a_unit_matches_the_bare_name_but_not_another_unit():
    assert zscale.fit({"mass/kg": [1, 3]}).transform({"mass": 3}) == {"mass": 1}
    assert zscale.fit({"mass": [1, 3]}).transform({"mass/kg": 3}) == {"mass/kg": 1}
    with pytest.raises(zscale.InvalidData, match="lacks"):
        zscale.fit({"mass/kg": [1, 3]}).transform({"mass/g": 3})


def test_unnamed_data_of_the_fitted_width_is_not_taken_for_one_feature():
    scaler = zscale.fit({"load": [0, 2], "oil": [10, 30]})
    with pytest.raises(zscale.InvalidData, match="'columns'"):
        scaler.transform([[2, 30]], features="oil")
    assert scaler.transform([[2, 30]], features="oil", columns=["load", "oil"]) == [[2, 1]]
    assert scaler.transform([[[10], [30]]], features="oil") == [[[-1], [1]]]
    assert scaler.transform([10, 30], features="oil") == [-1, 1]


def test_an_append_after_a_masked_fit_must_say_what_is_padding(dataset):
    dataset.fit([[[1], [5], [0]]], feature_axis=-1, mask=[[1, 1, 0]])
    refused(dataset.post("/fit", [[[9]]], mode="append"), 422, "invalid_option", "mask=1")
    assert dataset.fit([[[9]]], mode="append", mask=1)["statistics"]["mean"] == [5]


@pytest.mark.parametrize("method", ["robust", "percentile"])
def test_equal_percentiles_fall_back_on_the_standard_deviation(method):
    assert zscale.fit([0] * 9 + [5000], method=method).statistics["scale"] == [1500]


def test_an_inverse_is_float64_where_float32_cannot_tell_the_values_apart():
    values = np.array([[1767225600.0, 1], [1767225620, 3]])
    scaler = zscale.fit(values)
    scaled = scaler.transform(values).astype(np.float32)
    assert scaler.inverse(scaled).tolist() == values.tolist()
    assert scaler.inverse(scaled, dtype="float32").dtype == np.float32
    assert scaler.inverse(scaled[:, 1], features="x1").dtype == np.float32
