"""Names, masks and missing values that are spelled otherwise than the fit's, and mean the same."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import zscale
from tests.serving import ok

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
    [warning] = ok(dataset.upload("/fit", text)).json()["warnings"]
    assert "-9.99 in 'depth'" in warning["message"]
    answer = ok(dataset.upload("/fit", text, missing_values=-9.99)).json()
    assert answer["statistics"]["mean"] == [2]


def test_a_code_that_float32_makes_another_number_matches_only_itself():
    scaler = zscale.fit([5e7, 1e8, 99999999, 3e7], missing_values=[99999999])
    assert scaler.statistics["mean"] == [6e7]
