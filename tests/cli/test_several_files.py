import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import boxcox_normmax

FILES = ("one.csv", "two.csv", "three.parquet")


@pytest.fixture(autouse=True)
def files(run):
    Path("one.csv").write_text("a,b,note,store\n1,10,,x\n2,20,,x\n")
    Path("two.csv").write_text("store;B;a;note\ny;30,5;3;late\nx;40,5;4;text\n")
    pd.DataFrame({"b": [50], "store": "z", "a": 5}).to_parquet("three.parquet")


def test_files_of_any_format_and_order_make_one_version(run, dataset):
    words = "--ddof", 1, "--group-by", "store", "--group-gamma", '{"z": 2}'
    stored = json.loads(run("fit", dataset.id, *FILES, *words, "--json").out)
    assert (stored["version"], stored["n_samples"], stored["features"]) == (1, 5, ["a", "b"])
    expected = np.std([[1, 2, 3, 4, 5], [10, 20, 30.5, 40.5, 50]], axis=1, ddof=1)
    np.testing.assert_allclose(stored["statistics"]["std"], expected, rtol=1e-12)
    assert list(stored["groups"]) == ["x", "y", "z"]


def test_an_append_adds_them_as_one_version_with_the_stored_options(run, dataset):
    dataset.fit([{"b": 0, "a": 9}], missing_values=[5], gamma=[1, 2], method="robust")
    stored = json.loads(run("fit", dataset.id, *FILES, "--mode", "append", "--json").out)
    assert (stored["version"], stored["n_samples"]) == (2, 6)
    assert (stored["statistics"]["count"], stored["statistics"]["center"]) == ([6, 5], [25.25, 3])


def test_an_append_may_make_the_first_version(run, dataset):
    run("fit", dataset.id, *FILES, "--mode", "append")
    assert dataset.describe()["n_samples"] == 5


@pytest.mark.parametrize("mode", ["new", "append"])
@pytest.mark.parametrize(
    ("text", "said"), [("a\n1\n", "lacks the feature 'b'"), ("a,b\n1,inf\n", "row 1"), ("", "")]
)
def test_one_bad_file_is_named_and_nothing_is_stored(run, dataset, mode, text, said):
    dataset.fit([{"a": 1, "b": 2}])
    Path("bad.csv").write_text(text)
    error = run("fit", dataset.id, *FILES, "bad.csv", "--mode", mode, status=1).err
    assert "bad.csv" in error
    assert said in error
    assert dataset.describe()["version"] == 1


def test_what_would_count_wrongly_is_refused(run, dataset):
    assert "twice" in run("fit", dataset.id, "one.csv", "./one.csv", status=1).err
    assert "'weights'" in run("fit", dataset.id, *FILES, "--weights", "[1,2]", status=1).err


def test_one_file_cannot_choose_the_method_for_all(run, dataset):
    Path("first.json").write_text('{"data": [0, 2], "ddof": 1}')
    Path("second.json").write_text("[4, 6]")
    assert "'ddof'" in run("fit", dataset.id, "first.json", "second.json", status=1).err


def test_a_folder_is_fitted_and_compared(run, dataset):
    table = pd.DataFrame({"a": [1, 3, 10, 30], "store": list("xxyy")})
    table.to_parquet("lake", partition_cols=["store"])
    stored = json.loads(run("fit", dataset.id, "lake", "--group-by", "store", "--json").out)
    assert [own["mean"] for own in stored["groups"].values()] == [[2], [20]]
    assert json.loads(run("drift", dataset.id, "lake", "--json").out)["n_samples"] == 4


def test_several_files_are_compared_together(run, dataset):
    run("fit", dataset.id, *FILES, "--features", "a")
    report = json.loads(run("drift", dataset.id, *FILES, "--json").out)
    assert (report["n_samples"], report["features"]["a"]["mean_shift"]) == (5, 0)


def test_a_power_is_estimated_on_all_the_files(run, dataset):
    words = "--features", "a", "--pre-transform", "box_cox", "--json"
    stored = json.loads(run("fit", dataset.id, *FILES, *words).out)
    expected = boxcox_normmax([1, 2, 3, 4, 5], method="mle")
    assert stored["statistics"]["power"] == [pytest.approx(expected, abs=0.02)]


def test_they_may_be_a_partition_and_add_a_feature(run, dataset):
    dataset.fit([{"a": 9}], partition="1")
    for words, counts in [((), [6]), (("--new-features", "add"), [6, 5])]:
        said = run("fit", dataset.id, *FILES, "--partition", "2", *words, "--json")
        assert json.loads(said.out)["statistics"]["count"] == counts
        assert ("new_column" in said.err) == (not words)
