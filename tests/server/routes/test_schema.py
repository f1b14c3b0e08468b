"""The schema of a version, and the fits that build on it: refits, dry runs and footers."""

import json
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

import zscale
from tests.exact import assert_close
from tests.serving import ok, refused
from zscale.io.python import open_values
from zscale.io.source import Source
from zscale.limits import UNLIMITED
from zscale.ops.fit import fit
from zscale.options import FitOptions

TABLE = pd.DataFrame(
    {
        "n": [1, 2],
        "target": [0.5, 1.5],
        "price": [1.5, 2.0],
        "day": [date(2026, 1, 1)] * 2,
        "at": [datetime.fromisoformat("2026-01-01T06:30")] * 2,
        "paid": [True, False],
        "note": ["x", "y"],
        "w": [1, 3],
    }
)
SCHEMA = [
    ("n", "integer", "feature", None),
    ("target", "float", "passthrough", "excluded"),
    ("price", "float", "feature", None),
    ("day", "date", "group", None),
    ("at", "timestamp", "passthrough", "not_numeric"),
    ("paid", "boolean", "passthrough", "not_numeric"),
    ("note", "text", "passthrough", "not_numeric"),
    ("w", "integer", "weight", None),
]
WRITERS = {
    "csv": lambda table: table.to_csv(index=False).encode(),
    "parquet": lambda table: table.to_parquet(),
    "json": lambda table: json.dumps(table.to_dict("records"), default=str).encode(),
}


def roles(description):
    return {column["name"]: column["role"] for column in description["schema"]}


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_gives_the_same_schema_and_an_export_keeps_it(dataset, kind):
    options = {"exclude": "target", "group_by": "day", "weight_column": "w"}
    fitted = ok(dataset.upload("/fit", WRITERS[kind](TABLE), **options)).json()
    assert [tuple(column.values())[:4] for column in fitted["schema"]] == SCHEMA
    assert fitted["outputs"] == ["n", "price"]
    exported = zscale.Scaler.from_json(ok(dataset.http.get(f"{dataset.path}/export")).content)
    assert exported.schema == dataset.describe()["schema"] == fitted["schema"]


def test_a_derived_version_updates_the_roles(dataset):
    dataset.fit({"a": [1, 2], "b": [3, 5], "g": ["x", "x"], "h": ["x", "x"]}, group_by="g")
    derived = ok(dataset.add_version(from_version=1, exclude="b", group_by="h")).json()
    assert roles(derived) == {"a": "feature", "b": "passthrough", "g": "passthrough", "h": "group"}
    assert dataset.fit({"a": [1, 2], "b": [3, 5], "h": ["x", "y"]}, mode="refit")["features"] == [
        "a"
    ]


@pytest.mark.parametrize("options", [{}, {"mode": "append"}, {"mode": "refit"}])
def test_a_dry_run_describes_what_the_fit_would_store_and_stores_nothing(dataset, options):
    dataset.fit([1, 3])
    headers = {"Idempotency-Key": dataset.id}
    answer = ok(dataset.post("/fit", [5, 7], headers, dry_run=True, **options))
    assert (answer.json()["version"], answer.headers.get("Zscale-Version")) == (None, None)
    assert dataset.describe()["version"] == 1
    stored = ok(dataset.post("/fit", [5, 7], headers, **options)).json()
    assert (stored["version"], stored["digest"]) == (2, answer.json()["digest"])


def test_a_dry_run_of_a_partition_leaves_no_dataset(dataset):
    preview = dataset.fit([1, 3], partition="a", window=2, dry_run=True)
    assert (preview["n_partitions"], preview["options"]["window"]) == (1, 2)
    refused(dataset.http.get(dataset.path), 404, "not_found")


def test_a_refit_inherits_options_by_name_and_learns_everything_anew(dataset):
    first = {"id2": [1, 2], "pay": [1, 100], "late": ["x", "y"], "age": [1, 3]}
    recipe = {"pay": {"pre_transform": "log"}}
    dataset.fit(first, exclude="id2", per_feature=recipe, gamma=[2, 5], description="kept")
    second = {"age": [10, 30], "late": [1, 3], "pay": [10, 1000], "id2": [1, 2]}
    refitted = dataset.fit(second, mode="refit", beta={"late": 1})
    assert (refitted["features"], refitted["n_samples"]) == (["age", "late", "pay"], 2)
    assert refitted["description"] == "kept"
    assert_close([*dataset.transform({"age": 30, "late": 3, "pay": 1000}).values()], [5, 2, 2])


def test_a_refit_remembers_an_excluded_column_that_one_file_lacks(dataset):
    dataset.fit({"x": [1, 3], "target": [0, 1]}, exclude="target")
    dataset.fit({"x": [1, 3]}, mode="refit")
    table = {"x": [1, 3], "target": [0, 1]}
    assert dataset.fit(table, mode="refit")["features"] == ["x"]
    assert dataset.fit(table, mode="refit", exclude=[])["features"] == ["x", "target"]


def test_a_refit_keeps_listed_features_groups_and_the_window(dataset):
    table = {"a": [1, 3], "b": [1, 5], "c": [2, 4], "g": ["x", "x"]}
    dataset.fit(table, features=["a", "b"], group_by="g", partition="1", window=2)
    refitted = dataset.fit(table | {"d": [1, 2]}, mode="refit", partition="2", exclude="b")
    assert (refitted["features"], [*refitted["groups"]]) == (["a"], ["x"])
    assert (refitted["n_partitions"], refitted["options"]["window"]) == (1, 2)


def test_a_refit_can_give_a_listed_feature_another_role_or_kind(dataset):
    table = {"a": [1, 3], "size": [1, 2], "shop": [7, 7], "w": [1, 3]}
    dataset.fit(table, features=list(table), per_feature={"size": {"clip": 3}})
    labels = {"size": {"categorical": "ordinal"}}
    refitted = dataset.fit(
        table, mode="refit", group_by="shop", weight_column="w", per_feature=labels
    )
    assert (refitted["features"], refitted["statistics"]["mean"][0]) == (["a", "size"], 2.5)
    assert refitted["options"]["per_feature"] == labels


def test_a_refit_estimates_a_new_power_and_drops_options_that_its_method_lacks():
    rng = np.random.default_rng(0)
    first = zscale.fit(rng.lognormal(size=99), pre_transform="box_cox", eps=0.1)
    data = rng.normal(50, 1, size=99)
    assert first.refit(data, method="minmax") == zscale.fit(
        data, pre_transform="box_cox", method="minmax"
    )


def test_a_refit_keeps_the_names_and_axis_of_arrays_and_the_marks_of_csv(dataset):
    images = np.arange(24.0).reshape(2, 2, 3, 2)
    refitted = zscale.fit(images, feature_axis=1, columns=["r", "g"]).refit(images + 1)
    assert (refitted.features, refitted.statistics["mean"].tolist()) == (["r", "g"], [9.5, 15.5])
    ok(dataset.upload("/fit", b"k;v\na;1,5\nb;2,5\n"))
    answer = ok(dataset.upload("/fit", b"k;v\na;1.000\nb;3.000\n", mode="refit"))
    assert answer.json()["statistics"]["mean"] == [2000]


def test_a_refit_of_a_new_id_is_new_and_an_import_cannot_be_one(dataset):
    assert dataset.fit([1, 3], mode="refit")["version"] == 1
    refused(dataset.add_version(from_version=1, mode="refit"), 422, "invalid_option", "refit")


@pytest.mark.parametrize(("mode", "mean"), [("append", 35), ("refit", 50)])
def test_after_a_fit_with_a_footer_later_csv_must_say_whether_it_has_one(dataset, mode, mean):
    ok(dataset.upload("/fit", b"v\n10\n20\n30\n60\n", skip_footer=1))
    later = b"v\n40\n50\n60\n"
    refused(dataset.upload("/fit", later, mode=mode), 422, "invalid_option", "skip_footer")
    ok(dataset.post("/fit", {"v": [40]}, mode=mode, dry_run=True))
    answer = ok(dataset.upload("/fit", later, mode=mode, skip_footer=0))
    assert answer.json()["statistics"]["mean"] == [mean]


class Records(Source):
    """Lists of records as the batches of one source, which counts how often it is read."""

    def __init__(self, *batches):
        self._batches, self.passes = batches, 0

    def batches(self, hints):
        self.passes += 1
        return (open_values(records, UNLIMITED).batch for records in self._batches)


LATE_KEY = ([{"g": "x", "a": 1}, {"g": "y", "a": 2}], [{"g": "y", "a": 6, "b": 4, "note": "n"}] * 2)


@pytest.mark.parametrize(
    ("options", "passes"),
    [({}, 1), ({"group_by": "g", "quantiles": True}, 1), ({"pre_transform": "yeo_johnson"}, 2)],
)
@pytest.mark.filterwarnings("ignore::zscale.DataWarning")
def test_a_key_that_comes_late_is_fitted_without_reading_the_data_again(options, passes):
    streamed, _ = fit(source := Records(*LATE_KEY), FitOptions.parse(options))
    whole = zscale.fit([*LATE_KEY[0], *LATE_KEY[1]], **options)
    assert (zscale.Scaler(streamed).to_json(), source.passes) == (whole.to_json(), passes)


def test_an_append_adds_a_late_key_in_one_pass():
    base = zscale.fit({"a": [1, 2]})._fitted
    wider, _ = fit(source := Records(*LATE_KEY), FitOptions(new_features="add"), base)
    assert (wider.features, source.passes) == (("a", "b"), 1)
    assert (wider.statistics.count.tolist(), wider.statistics.missing.tolist()) == (
        [[6, 2]],
        [[0, 2]],
    )
