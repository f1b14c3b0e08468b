"""Scaler document 1 and its digest are as release 0.1.0 made them."""

import json

import pytest

import zscale

TABLE = {"store": list("aabb"), "a": [0, 2, 10, 30], "b": [1, 5, 2, 4], "w": [1, 2, 1, 2]}
RELEASED_DIGESTS = [
    ({}, "5f6adaf4156bea6d"),
    ({"ddof": 1, "eps": 0.5}, "8a1f3b0866a564da"),
    ({"with_mean": False, "with_std": False}, "b3f8273bd873214a"),
    ({"method": "robust", "quantile_range": [10, 90]}, "0dd3f0be0e0e3094"),
    ({"method": "minmax", "gamma": 2, "beta": -1}, "6413fb657f19cd5c"),
    ({"method": "maxabs", "quantiles": True}, "88d6d77e2f7554ee"),
    ({"missing_values": {"a": [30]}, "weight_column": "w"}, "ee3a1b45e5009030"),
    ({"group_by": "store", "unseen_group": "pooled", "group_beta": {"b": 3}}, "d5d425cb7e9a6729"),
    ({"features": ["b"], "feature_axis": 1}, "26f510c77c833341"),
]


@pytest.mark.parametrize(("options", "start"), RELEASED_DIGESTS)
def test_a_fit_has_the_released_digest(options, start):
    assert zscale.fit(TABLE, **options).digest.startswith(f"sha256:{start}")


def test_known_statistics_have_the_released_digest():
    scaler = zscale.Scaler.from_statistics(mean=[0.5], std=[0.25], max_value=255)
    assert scaler.digest.startswith("sha256:1a5569d7543623cf")


def test_the_document_has_the_released_fields_and_no_others():
    document = json.loads(zscale.fit(TABLE).to_json())
    assert document["format_version"] == 1
    assert document.keys() == {
        *("format_version", "digest", "options", "features", "columns", "rank", "masked"),
        *("source", "n_samples", "groups", "center", "scale", "known", "moments", "sketches"),
    }
    assert document["options"].keys() == {
        *("gamma", "beta", "group_gamma", "group_beta", "method", "ddof", "eps", "with_mean"),
        *("with_std", "quantiles", "quantile_range", "missing_values", "feature_axis"),
        *("group_by", "weight_column", "unseen_group", "max_value"),
    }
