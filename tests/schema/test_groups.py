"""Groups by several columns, one label for all samples, and small groups."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import zscale
from tests.exact import assert_close
from tests.serving import Service, ok, refused, warning_codes
from zscale.io.python import open_values
from zscale.limits import UNLIMITED
from zscale.ops.fit import fit
from zscale.options import FitOptions
from zscale.scaler.fitted import FittedScaler

SHOPS = {"shop": ["a/b", "a/b", "a", "a\\"], "item": ["c", "c", "b/c", 7.0], "n": [0, 2, 10, 30]}
STORES = {"store": ["a", "a", "a", "new"], "sales": [100, 120, 80, 500]}

pytestmark = pytest.mark.filterwarnings("ignore::zscale.DataWarning")


def test_the_labels_of_several_columns_are_joined_so_that_none_collide():
    scaler = zscale.fit(SHOPS, group_by=["shop", "ITEM"])
    assert scaler.groups.keys() == {r"a\/b/c", r"a/b\/c", r"a\\/7"}
    assert scaler.options["group_by"] == ["shop", "item"]
    again = zscale.Scaler.from_json(scaler.to_json())
    assert again.transform({"item": "c", "shop": "a/b", "n": 3})["n"] == 2
    assert again.transform([3], groups=[r"a\/b/c"], features="n") == [2]
    assert zscale.fit(SHOPS, group_by=["shop"], features="n").options["group_by"] == "shop"


def test_several_columns_give_the_statistics_of_a_pandas_group_by(service, dataset):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.choice(["x", "y"], 90_000), "b": rng.integers(0, 9, 90_000)})
    frame["v"] = rng.normal(frame["b"], 2)
    client = zscale.Client(service.url)
    client.fit(dataset.id, frame, group_by=["a", "b"], ddof=1)
    groups = frame.groupby(["a", "b"])["v"]
    due = (frame["v"] - groups.transform("mean")) / groups.transform("std")
    assert_close(client.transform(dataset.id, frame)["v"].to_numpy(), due.to_numpy(), 1e-10)


def test_a_label_is_missing_if_any_of_its_columns_is(dataset):
    csv, options = "a,b,v\nx,1,0\nx,1,2\nNA,1,7\nx,0,7\n", {"group_by": ["a", "b"]}
    refused(dataset.upload("/fit", csv, **options), 422, "invalid_data", "row 3", "missing")
    options |= {"unseen_group": "pooled", "missing_values": '{"b": [0]}'}
    assert ok(dataset.upload("/fit", csv, **options)).json()["groups"].keys() == {"x/1"}
    lacking = dataset.post("/transform", {"a": "x", "v": 1}, unseen_group="error")
    refused(lacking, 422, "invalid_data", "the column 'b'")


def test_one_label_serves_all_samples(service, dataset):
    dataset.fit([0, 2], groups=1)
    dataset.fit([10, 30], groups="b", mode="append")
    assert dataset.inverse([-1, 0, 1], groups="b", version="latest") == [10, 20, 30]
    assert zscale.Client(service.url).transform(
        dataset.id, np.array([0, 3]), groups=1.0
    ).tolist() == [-1, 2]
    refused(dataset.post("/transform", [1, 2], groups=["b"]), 422, "invalid_option", "each sample")
    refused(dataset.post("/transform", [1, 2], groups="c"), 422, "invalid_data", "unknown")


@pytest.mark.parametrize("method", ["standard", "robust", "quantile_uniform"])
def test_a_small_group_is_pooled_until_it_has_enough_values(dataset, method):
    options, rows = (
        {"method": method, "fill": "median"},
        {"store": ["new"] * 2, "sales": [110, None]},
    )
    fitted = dataset.fit(STORES, group_by="store", min_group_count=3, **options)
    assert warning_codes(fitted) == []
    for more in ([90], [560]):
        pooled = zscale.Scaler.from_json(dataset.http.get(f"{dataset.path}/export").text)
        assert pooled.groups["new"]["scale"] == pooled.statistics["scale"]
        dataset.fit({"store": ["new"], "sales": more}, mode="append")
    own = zscale.fit([500, 90, 560], **options).transform(rows["sales"])
    assert_close(dataset.transform(rows)["sales"], own)
    everything = zscale.fit(STORES["sales"], **options).transform(rows["sales"])
    assert_close(dataset.transform(rows, version=1)["sales"], everything)


def test_min_group_count_needs_groups_and_can_be_turned_off():
    with pytest.raises(zscale.InvalidOption, match="only applies to groups"):
        zscale.fit([1, 2], min_group_count=2)
    plain = zscale.fit(STORES, group_by="store")
    assert plain.derive(min_group_count=2).derive(min_group_count=False) == plain


def test_an_append_leaves_untouched_groups_as_a_fresh_fit_would():
    rng = np.random.default_rng(0)
    values, labels = rng.normal(size=(60, 2)), np.r_[np.arange(50) % 5 * 2, [4] * 5, [3] * 5]
    options = {
        "method": "robust",
        "fill": "median",
        "per_feature": {"x1": {"method": "quantile_normal"}},
    }
    first, second = (zscale.fit(values[r], groups=labels[r], **options) for r in np.s_[:50, 50:])
    whole = zscale.fit(values, groups=labels, **options)
    values[::7] = np.nan
    merged = (first + second).transform(values, groups=labels)
    assert np.array_equal(merged, whole.transform(values, groups=labels))


def test_long_labels_and_many_gammas_count_against_the_summarys_limit(tmp_path):
    with Service(tmp_path / "z.db", max_summary_bytes=20_000) as service:
        dataset = service.dataset()
        long_labels = dataset.post("/fit", [1, 2], groups=["a" * 15_000, "b" * 15_000])
        refused(long_labels, 413, "too_large", "shorter labels")
        dataset.fit(np.eye(2, 100))
        gammas = {"group_gamma": dict.fromkeys("abcd", 2)}
        for answer in (
            dataset.post("/transform", np.eye(1, 100), groups="a", **gammas),
            dataset.add_version(mean=[0] * 100, std=1, **gammas),
        ):
            refused(answer, 413, "too_large", "group_gamma")


@pytest.mark.parametrize(
    "keys",
    [
        ["01", "1"],
        ["1.1", "1.10"],
        [True, False],
        [1.5, 2.0],
        pd.to_datetime(["2026-01-01 06:00", "2026-01-02 00:00"]),
        pd.to_datetime(["2026-01-01 06:00:00.25+02:00", "2026-01-02 00:00:00.00+02:00"]),
    ],
)
def test_a_label_is_the_same_in_a_frame_its_csv_and_its_lake(tmp_path, keys):
    frame = pd.DataFrame({"v": [1.0, 3, 10, 30], "k": pd.Index(keys).repeat(2)})
    frame.to_parquet(tmp_path / "lake", partition_cols=["k"])
    frame.to_csv(tmp_path / "table.csv", index=False)
    sources = (frame, tmp_path / "lake", tmp_path / "table.csv")
    [scaler] = {zscale.fit(source, group_by="k") for source in sources}
    assert scaler.transform(frame)["v"].tolist() == [-1, 1, -1, 1]


def test_only_a_typed_number_matches_text_by_value_and_only_if_one_label_fits():
    of_texts = zscale.fit(
        [0, 2, 10, 30, 5, 7], groups=["01", "01", "1.10", "1.10", "1.100", "1.100"]
    )
    assert of_texts.transform([2], groups=[1]) == [1]
    for label, words in (("1", "unknown"), (1.1, "fits the labels")):
        with pytest.raises(zscale.InvalidData, match=words):
            of_texts.transform([2], groups=[label])
    assert zscale.fit([0, 2], groups=[1.5, 1.5]).transform([2], groups=["1.50"]) == [1]


@pytest.mark.parametrize("fitted", ["float32", "float64", "str"])
@pytest.mark.parametrize("sent", ["float32", "float64"])
def test_a_float32_label_matches_the_number_that_it_was_written_as(fitted, sent):
    frame = pd.DataFrame({"dose": [0.1, 0.1, 12.3, 12.3], "x": [1.0, 3, 5, 9]})
    data, call = frame.astype({"dose": fitted}), frame.astype({"dose": sent})
    grouped = zscale.fit(data, group_by="dose", unseen_group="pooled")
    assert grouped.transform(call)["x"].tolist() == [-1, 1, -1, 1]
    encoding = {"dose": {"categorical": "ordinal", "unseen_category": "other"}}
    assert zscale.fit(data, per_feature=encoding).transform(call)["dose"].tolist() == [0, 0, 1, 1]


def test_a_float32_label_matches_its_text_and_no_other_number():
    scaler = zscale.fit([0, 2, 4, 8], groups=np.float32([0.1, 0.1, 1048576.125, 1048576.125]))
    assert scaler.transform([2], groups=["0.1"]) == [1]
    for label in (0.100000001, 0.10000000149011613, 1048576.1, 1e300):
        with pytest.raises(zscale.InvalidData, match="unknown"):
            scaler.transform([2], groups=[label])


def test_an_instant_matches_a_stored_label_of_another_spelling():
    fitted = zscale.fit([0, 2], groups="x")._fitted
    summary = replace(fitted.summary, labels=("2026-01-01 08:00:00+02:00",))
    stored = FittedScaler(fitted.schema, fitted.recipe, summary)
    gamma = {"2026/01/01T06:00Z": 5}
    assert zscale.Scaler(stored).transform([2], groups="2026-01-01T06:00Z", group_gamma=gamma) == [
        5
    ]
    options = FitOptions.parse({"groups": "2026-01-01T07:00+01:00"})
    assert fit(open_values([4], UNLIMITED), options, stored)[0].labels == summary.labels


@pytest.mark.parametrize(
    "options", [{}, {"eps": 1e-12}, {"method": "robust"}, {"method": "minmax"}]
)
@pytest.mark.filterwarnings("ignore:constant_feature")
def test_a_group_without_spread_keeps_its_centre_and_takes_the_scale_of_all_rows(options):
    first = zscale.fit([100, 200, 5000], groups=list("aab"), **options)
    scaler = first + zscale.fit([300, 900], groups=list("aa"), **options)
    pooled = zscale.fit([100, 200, 5000, 300, 900], **options).statistics["scale"][0]
    assert scaler.transform([5050], groups="b") == pytest.approx([50 / pooled])
