"""Files from pandas' `to_json`, sent as they are."""

import json

import pandas as pd
import pytest

from tests.serving import ok, refused, warning_codes

FRAME = pd.DataFrame({"a": [1, 3], "b": [2.5, 4.5]})


@pytest.mark.parametrize("orient", ["columns", "table"])
@pytest.mark.parametrize("index", [[0, 1], [7, 2], pd.date_range("2026-01-01", periods=2)])
def test_the_columns_are_fitted_and_the_index_is_not(dataset, orient, index):
    text = FRAME.set_axis(index).to_json(orient=orient, date_format="iso")
    answer = ok(dataset.upload("/fit", text)).json()
    assert (answer["features"], answer["statistics"]["mean"]) == (["a", "b"], [2, 3.5])
    scaled = ok(dataset.upload("/transform", text))
    assert pd.DataFrame(scaled.json()["data"])["a"].tolist() == [-1, 1]
    sent = json.loads(text)
    assert ok(dataset.upload("/inverse", scaled.content)).json()["data"] == sent.get("data", sent)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME.set_axis(["Oslo", "Rome"]),
        FRAME.set_axis([2019, 2020]),
        FRAME.set_axis([0.5, 1.0]),
        FRAME.set_axis([0, 1], axis=1),
    ],
)
def test_a_file_that_could_hold_rows_is_read_as_columns_with_a_warning(dataset, frame):
    answer = ok(dataset.upload("/fit", frame.to_json())).json()
    assert answer["statistics"]["mean"] == [2, 3.5]
    assert warning_codes(answer) == ["orientation_assumed"]
    scaled = ok(dataset.upload("/transform", frame.to_json())).json()["data"]
    assert scaled == json.loads((frame - [2, 3.5]).to_json())
    refused(dataset.post("/fit", json.loads(frame.to_json())), 422, "invalid_data", "orient")


@pytest.mark.parametrize("frame", [FRAME, FRAME.assign(t="x").set_axis(["Oslo", "Rome"])])
def test_a_file_that_looks_like_rows_needs_another_orientation(dataset, frame):
    text = frame.to_json(orient="index")
    refused(dataset.upload("/fit", text), 422, "invalid_data", 'orient="table"')
    answer = ok(dataset.upload("/fit", frame.to_json(orient="table"))).json()
    assert answer["features"] == ["a", "b"]


def test_the_schema_tells_categories(dataset):
    text = FRAME.astype({"a": "category"}).to_json(orient="table")
    assert warning_codes(ok(dataset.upload("/fit", text)).json()) == ["categorical_feature"]


def test_any_other_schema_is_an_unknown_option(dataset):
    refused(dataset.post("/fit", [1, 3], schema="v1"), 422, "invalid_option", "'schema'")
