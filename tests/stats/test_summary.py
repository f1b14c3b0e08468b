"""A summary knows what it summarizes, and merges only with its like."""

import numpy as np
import pytest

import zscale
from tests.exact import assert_close
from zscale.stats.statistics import variance
from zscale.stats.summarizer import Summarizer

TABLE = {"store": ["1", "1", "2", "2"], "month": ["2", "2", "1", "1"], "v": [1, 2, 39, 41]}


def summary(columns, *, sketched=False):
    summarizer = Summarizer(list(columns), sketched=sketched)
    summarizer.add(rows := np.column_stack(list(columns.values())))
    return summarizer.result(len(rows))


def test_features_are_matched_by_name_and_samples_are_counted():
    total = summary({"a": [0, 2], "b": [10, 10]}) + summary({"b": [40], "a": [7]})
    assert (total.features, total.n_samples) == (("a", "b"), 3)
    assert total.moments.mean.tolist() == [[3, 20]]


@pytest.mark.parametrize(
    ("other", "word"),
    [
        ({"columns": ["b"]}, "features"),
        ({"quantiles": True}, "quantiles"),
        ({"groups": "g"}, "groups"),
        ({"missing_values": [-1]}, "missing_values"),
    ],
)
def test_scalers_of_different_things_conflict(other, word):
    with pytest.raises(zscale.Conflict, match=word):
        zscale.fit([1, 3]) + zscale.fit([1, 3], **other)


def test_scalers_grouped_by_different_columns_conflict_until_one_is_renamed():
    by_store, by_month = (zscale.fit(TABLE, features="v", group_by=n) for n in ("store", "month"))
    with pytest.raises(zscale.Conflict, match=r"derive\(group_by='store'\)"):
        by_store + by_month
    merged = by_store + by_month.derive(group_by="store")
    assert merged.groups["1"]["mean"] == [(1 + 2 + 39 + 41) / 4]


def test_labels_from_a_list_merge_with_labels_from_a_column():
    by_store = zscale.fit(TABLE, features="v", group_by="store")
    by_list = zscale.fit({"v": [4, 5]}, groups=["1", "1"])
    assert (by_store + by_list).groups["1"]["mean"] == (by_list + by_store).groups["1"]["mean"] == 3


def test_fading_weighs_the_earlier_values_and_keeps_their_count_and_extremes():
    total = summary({"a": [0, 2]}).merge(summary({"a": [4, 6]}), decay=0.25)
    weights = [0.25, 0.25, 1, 1]
    assert_close(total.moments.mean, [[np.average([0, 2, 4, 6], weights=weights)]])
    assert_close(variance(total.moments, 0), [[np.cov([0, 2, 4, 6], aweights=weights, ddof=0)]])
    assert (total.n_samples, total.n_values.item(), total.moments.min.item()) == (4, 4, 0)


def test_a_variance_that_fades_beyond_float64_is_0_but_an_idle_feature_keeps_its_own():
    total = summary({"constant": [-1, 1], "idle": [10, 30]})
    for _ in range(20):
        total = total.merge(summary({"constant": [0, 0], "idle": [np.nan] * 2}), decay=1e-30)
    assert_close(variance(total.moments, 0), [[0, 100]])
    assert total.moments.mean[0, 1] == 20


def test_a_feature_that_a_summary_lacks_is_selected_as_empty():
    wider = summary({"a": [0, 2]}, sketched=True).select(["b", "a"], [True, True])
    assert (
        wider.moments.count.tolist() == [[sketch.count for sketch in wider.sketches[0]]] == [[0, 2]]
    )
