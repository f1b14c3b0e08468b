"""An append that brings columns which the first fit did not have."""

import numpy as np
import pytest
from scipy import stats

import zscale
from tests.exact import assert_close
from tests.serving import ok, refused, warning_codes

FIRST = {"id": [1, 2], "temp": [0, 2]}
FEED = {"ID": [3, 4], "temp": [0, 2], "note": ["a", "b"], "blank": [None] * 2, "wind": [10, 30]}


def test_a_new_numeric_column_is_announced_and_the_table_stays(dataset):
    dataset.fit(FIRST, exclude="id")
    answer = dataset.fit(FEED, mode="append")
    [warning] = answer["warnings"]
    assert (warning["code"], answer["features"]) == ("new_column", ["temp"])
    assert "have it: 'wind'." in warning["message"]
    assert dataset.transform([[9, 2]]) == [[9, 1]]
    for ruled_out in ({"exclude": "wind"}, {"features": "temp"}, {"weight_column": "wind"}):
        assert dataset.fit(FEED, mode="append", **ruled_out)["warnings"] == []


def test_a_key_that_first_comes_late_in_a_stream_is_found(dataset):
    dataset.fit({"temp": [0, 2]})
    lines = b'{"temp": 1}\n' * 300_000 + b'{"temp": 1, "wind": 5}\n'
    headers = {"Content-Type": "application/x-ndjson"}
    answer = ok(dataset.upload("/fit", lines, headers, mode="append")).json()
    assert warning_codes(answer) == ["new_column"]


def test_an_added_column_is_the_last_feature_and_was_never_missing(dataset):
    dataset.fit(FIRST, exclude="id", gamma=[5], beta=1)
    added = dataset.fit(FEED, mode="append", new_features="add")
    assert (added["features"], added["options"]["gamma"]) == (["temp", "wind"], [5, 1])
    assert (added["statistics"]["count"], added["statistics"]["missing"]) == ([4, 2], [0, 0])
    assert dataset.transform({"temp": 2, "wind": 30}) == {"temp": 6, "wind": 2}
    refused(dataset.post("/fit", FIRST, mode="append"), 422, "invalid_data", "lacks", "wind")


def test_unnamed_data_of_an_earlier_width_is_refused_though_as_wide_as_the_features(dataset):
    dataset.fit(FIRST, exclude="id")
    dataset.fit(FEED, mode="append", new_features="add")
    refused(dataset.post("/transform", [[7, 2]]), 422, "invalid_data", "before features were added")
    assert dataset.transform([[7, 2, 30]]) == [[7, 1, 1]]
    assert dataset.transform([[2, 30]], features=["temp", "wind"]) == [[1, 1]]


def test_an_added_feature_gets_its_own_recipe_and_power(dataset):
    dataset.fit({"g": ["a", "b"], "temp": [0, 2]}, group_by="g", quantiles=True)
    wind = np.random.default_rng(0).gamma(2, 3, 200)
    feed, recipe = {"g": ["a"] * 200, "temp": wind, "wind": wind}, {"pre_transform": "box_cox"}
    added = dataset.fit(feed, mode="append", new_features="add", per_feature={"wind": recipe})
    assert added["statistics"]["power"] == [None, pytest.approx(stats.boxcox(wind)[1], abs=1e-3)]
    assert_close(np.std(dataset.transform(feed)["wind"]), 1, 1e-9)
    assert dataset.fit(feed, mode="append")["statistics"]["count"] == [402, 400]


@pytest.mark.parametrize("way", [{"mode": "append"}, {"partition": "2"}], ids=str)
def test_a_pushed_scaler_may_bring_a_new_feature_if_the_call_says_what_to_do(service, dataset, way):
    client, recipe = zscale.Client(service.url), {"wind": {"pre_transform": "log"}}
    dataset.fit({"temp": [0, 2]}, **{"partition": "1"} if "partition" in way else {})
    wider = zscale.fit({"wind": [1, 100], "temp": [0, 2]}, per_feature=recipe)
    with pytest.raises(zscale.Conflict, match="same features"):
        client.push(dataset.id, wider, **way)
    with pytest.warns(zscale.DataWarning, match="new_column"):
        assert client.push(dataset.id, wider, new_features="ignore", **way)["ignored"] == ["wind"]
    assert client.push(dataset.id, wider, new_features="add", **way)["features"] == ["temp", "wind"]
    assert_close(dataset.transform([[2, 10]]), [[1, 0]])


def test_a_new_column_is_read_by_the_rules_of_a_first_fit(dataset):
    dataset.fit({"temp": [0, 2]})
    feed = {"temp": [0, 2], "new": ["$1", "$3"], "shop": ["1", "3"], "row_id": [1, 2]}
    options = {"mode": "append", "dry_run": True}
    ignored = dataset.fit(feed, **options)
    assert (warning_codes(ignored), ignored["ignored"]) == (["new_column"], ["new"])
    added = dataset.fit(feed, new_features="add", **options)
    assert [(c["name"], c["unit"]) for c in added["schema"]] == [("temp", None), ("new", "$")]
    unclear = dataset.post("/fit", feed | {"new": [1, "some"]}, new_features="add", **options)
    refused(unclear, 422, "invalid_data", "'some'")
    assert dataset.fit(feed, exclude="new", **options)["warnings"] == []


def test_the_remedies_for_unread_numbers_work(dataset):
    dataset.fit({"temp": [0, 2]})
    feed, adding = {"temp": [0, 2], "code": ["1", "3"]}, {"mode": "append", "new_features": "add"}
    assert dataset.fit(feed, features=["temp", "code"], **adding)["statistics"]["mean"] == [1, 2]
    ok(dataset.add_version(from_version="latest", formatted_numbers=True))
    assert dataset.fit(feed | {"price": ["$4", "$6"]}, **adding)["statistics"]["mean"] == [1, 2, 5]


def test_an_added_feature_can_have_a_sketch_if_the_others_have_none(dataset):
    dataset.fit({"temp": [0, 2]})
    options = {"mode": "append", "new_features": "add", "per_feature": {"wind": {"fill": "median"}}}
    dataset.fit(FEED, **options)
    assert dataset.transform({"temp": None, "wind": None}) == {"temp": None, "wind": 0}
