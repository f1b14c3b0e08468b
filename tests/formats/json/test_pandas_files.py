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


@pytest.mark.parametrize("index", [["Oslo", "Rome"], [2019, 2020]])
def test_an_index_that_may_be_names_needs_another_orientation(dataset, index):
    frame = FRAME.set_axis(index)
    refused(dataset.upload("/fit", frame.to_json()), 422, "invalid_data", 'orient="table"')
    assert ok(dataset.upload("/fit", frame.to_json(orient="table"))).json()["features"] == [
        "a",
        "b",
    ]


def test_the_schema_tells_categories(dataset):
    text = FRAME.astype({"a": "category"}).to_json(orient="table")
    assert warning_codes(ok(dataset.upload("/fit", text)).json()) == ["categorical_feature"]


def test_any_other_schema_is_an_unknown_option(dataset):
    refused(dataset.post("/fit", [1, 3], schema="v1"), 422, "invalid_option", "'schema'")
