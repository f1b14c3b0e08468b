"""A warehouse's aggregates as a scaler that merges."""

import numpy as np
import pytest

import zscale
from tests.exact import assert_close

AGGREGATES = {"mean": [1], "std": [1], "count": [2], "min": [0], "max": [2]}


@pytest.mark.parametrize("ddof", [0, 1])
def test_aggregates_merge_as_their_rows_would(ddof):
    old, new = np.random.default_rng(0).normal(50, 9, (2, 30, 3))
    known = zscale.Scaler.from_statistics(
        mean=old.mean(0),
        std=old.std(0, ddof=ddof),
        count=30,
        min=old.min(0),
        max=old.max(0),
        ddof=ddof,
    )
    merged = zscale.Scaler.from_json(known.to_json()) + zscale.fit(new, ddof=ddof)
    both = np.r_[old, new]
    assert merged.n_samples == 60
    assert_close(merged.transform(both), (both - both.mean(0)) / both.std(0, ddof=ddof), 1e-11)
    assert_close(known.derive(method="minmax").transform(old), (old - old.min(0)) / np.ptp(old, 0))


def test_the_rounded_mean_of_a_constant_is_that_constant():
    with pytest.warns(zscale.DataWarning, match="constant_feature"):
        scaler = zscale.Scaler.from_statistics(
            mean=0.1 + 2e-17, std=1e-17, count=3, min=0.1, max=0.1
        )
    assert scaler.transform([0.1]) == [0]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"min": None}, "go together"),
        ({"max_value": 255}, "max_value"),
        ({"count": [0]}, "'count'"),
        ({"mean": [3]}, "between"),
        ({"std": [4]}, "cannot exceed"),
        ({"std": [0]}, "cannot be 0"),
        ({"method": "robust"}, "no quantiles"),
    ],
)
def test_impossible_aggregates_are_refused(change, words):
    with pytest.raises(zscale.InvalidOption, match=words):
        zscale.Scaler.from_statistics(**AGGREGATES | change)
