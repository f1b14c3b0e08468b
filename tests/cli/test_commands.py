import json
import os
import pty
import subprocess
from contextlib import suppress
from datetime import date
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest

import zscale
from tests.serving import ZSCALE, clean_environment


@pytest.fixture
def fitted(run, dataset):
    Path("in.csv").write_text("id,mass,kind\n1,2,a\n2,6,b\n3,-200,a\n")
    run("fit", dataset.id, "in.csv", "--exclude", "id", "--missing-values", "-200")
    return dataset.id


def test_a_file_goes_there_and_back_in_the_format_of_its_name(run, fitted):
    run("transform", fitted, "in.csv", "-o", "out.parquet", "--gamma", '{"mass": 3}')
    np.testing.assert_array_equal(pd.read_parquet("out.parquet")["mass"], [-3, 3, np.nan])
    run("inverse", fitted, "out.parquet", "-o", "back.csv.gz", "--gamma", 3, "--dtype", "int16")
    back = pd.read_csv("back.csv.gz")
    assert back.fillna(-200).equals(pd.read_csv("in.csv").astype({"mass": float}))


def test_a_failure_leaves_no_output_and_spares_an_old_one(run, fitted):
    Path("bad.csv").write_text("mass\n1\nheavy\n")
    Path("old.csv").write_text("kept")
    for name in ("old.csv", "new.csv"):
        assert "'heavy'" in run("transform", fitted, "bad.csv", "-o", name, status=1).err
    assert sorted(path.name for path in Path().iterdir()) == ["bad.csv", "in.csv", "old.csv"]
    assert Path("old.csv").read_text() == "kept"


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["absent.csv", "-o", "out.csv"], 1, "absent.csv"),
        (["in.csv", "-o", "no/out.csv"], 1, "no/out.csv"),
        (["in.csv", "-o", "out.xlsx"], 1, ".parquet"),
        (["in.csv", "-o", "out.csv", "--clip", "wide"], 1, "'clip'"),
        (["in.csv", "-o", "out.csv", "--url", "nowhere"], 1, "URL"),
        (["in.csv", "-o", "out.csv", "--gama", "2"], 2, "--gamma"),
        (["in.csv"], 2, "--output"),
    ],
)
def test_a_mistake_is_explained_in_one_line(run, fitted, words, status, said):
    assert said in run("transform", fitted, *words, status=status).err


def test_drift_has_its_own_exit_status(run, dataset):
    values = np.random.default_rng(0).normal(size=(500, 1))
    np.save("old.npy", values)
    np.save("new.npy", values + 1)
    run("fit", dataset.id, "old.npy")
    assert "has not drifted" in run("drift", dataset.id, "old.npy").out
    assert json.loads(run("drift", dataset.id, "new.npy", "--json", status=3).out)["drifted"]


def test_versions_can_be_listed_aliased_and_deleted(run, fitted):
    for _ in range(3):
        run("fit", fitted, "in.csv", "--mode", "append")
    run("alias", fitted, "prod", 1, "--expected-version", 0)
    assert "version 1" in run("alias", fitted, "prod").out
    assert "prod=1" in run("list", "--prefix", fitted).out
    assert "3 samples" in run("show", fitted, "--version", "prod").out
    run("delete", fitted, "--version", 2)
    assert "version 3" in run("delete", fitted, "--keep", 1).out
    assert [item["version"] for item in json.loads(run("list", fitted, "--json").out)] == [4, 1]
    assert "set_alias" in run("history", fitted).out
    assert "prod" in run("delete", fitted, status=1).err
    run("alias", fitted, "prod", "--delete")
    run("delete", fitted)
    run("show", fitted, status=1)


def test_a_version_is_compared_promoted_and_rolled_back(run, dataset):
    for name, start in (("a", 0), ("a", 1), ("b", 1)):
        dataset.fit({name: [start, start + 2]})
    assert "move by up to 1." in run("diff", dataset.id, 1, 2, "--max-change", 1).out
    run("diff", dataset.id, 1, 2, "--max-change", 0.5, status=3)
    assert "outputs removed: a" in run("diff", dataset.id, 1, "--max-change", 9, status=3).out
    assert json.loads(run("diff", dataset.id, 1, "--json").out)["max_change"] is None
    run("alias", dataset.id, "prod", 1)
    assert "max_change" in run("alias", dataset.id, "prod", 2, "--max-change", 0.5, status=1).err
    run("alias", dataset.id, "prod", 2, "--max-change", 1, "--note", "March data")
    assert "March data" in run("history", dataset.id).out
    run("alias", dataset.id, "prod", 1, "--rollback", status=2)
    run("alias", dataset.id, "prod", "--note", "No move", status=2)
    assert "version 1" in run("alias", dataset.id, "prod", "--rollback").out


def test_an_export_can_be_of_a_range_of_partitions(run, dataset):
    for year in (2024, 2025, 2026):
        dataset.fit([0, year], partition=str(year))
    document = run("export", dataset.id, "--since", 2025, "--until", 2025).out
    assert zscale.Scaler.from_json(document).statistics["max"].tolist() == [2025]


def test_the_list_of_keys_shows_the_right_to_fit_and_the_expiry(run):
    run("keys", "create", "nightly", "--fit", "risk.*", "--expires-in", 30, "--database", "z.db")
    header, row = run("keys", "list", "--database", "z.db").out.splitlines()
    assert row[header.index("fit") :].startswith("risk.*")
    created, expires = map(date.fromisoformat, row.split()[-4::2])
    assert (expires - created).days == 30


def test_an_export_can_be_imported(run, fitted):
    run("export", fitted, "-o", "model.onnx")
    onnx.checker.check_model("model.onnx")
    Path("scaler.json").write_text(run("export", fitted).out)
    copy = json.loads(run("import", f"{fitted}.copy", "scaler.json", "--json").out)
    assert copy["digest"] == json.loads(run("show", fitted, "--json").out)["digest"]


def test_an_export_takes_the_options_of_its_format(run, fitted):
    run("export", fitted, "-o", "model.onnx", "--dtype", "float32")
    assert onnx.load("model.onnx").graph.input[0].type.tensor_type.elem_type == 1
    flags = ["--table", "t", "--dialect", "spark", "--inverse", "--passthrough", "7"]
    run("export", fitted, "-o", "query.sql", *flags)
    scaler = zscale.Scaler.from_json(run("export", fitted).out)
    query = scaler.to_sql("t", dialect="spark", inverse=True, passthrough="7")
    assert Path("query.sql").read_text("utf-8") == query
    assert "'table'" in run("export", fitted, "--format", "sql", status=1).err


def test_an_export_is_what_its_name_says(run, fitted):
    run("export", fitted, "-o", "scaler.json.gz")
    run("import", fitted, "scaler.json.gz")
    Path("cut.json.gz").write_bytes(Path("scaler.json.gz").read_bytes()[:-9])
    assert "cut.json.gz" in run("import", fitted, "cut.json.gz", status=1).err
    assert "--format" in run("export", fitted, "-o", "statistics.csv", status=2).err
    run("export", fitted, "-o", "scaler", "--format", "json")


def test_users_text_is_shown_and_never_obeyed(run, dataset):
    name = "[/bold]:smile:\x1b[2J\x9b"
    dataset.fit([{name: 1}], description=f"{name}\nmore")
    for words in (["show", dataset.id], ["list", dataset.id]):
        shown = run(*words)
        assert "[/bold]:smile:\\x1b[2J\\x9b\\nmore" in shown.out
        assert not {"\x1b", "\x9b"} & set(shown.out + shown.err)


def test_warnings_go_to_standard_error_whatever_the_format(run, fitted):
    Path("far.csv").write_text("mass\n1e9\n")
    for name in ("out.json", "out.csv"):
        shown = run("transform", fitted, "far.csv", "-o", name)
        assert shown.err.startswith("warning: far_from_center")


def test_a_terminal_gets_a_progress_bar(fitted, service):
    ours, theirs = pty.openpty()
    environment = clean_environment(url=service.url) | {"TERM": "xterm"}
    command = [ZSCALE, "transform", fitted, "in.csv", "-o", "out.csv"]
    with subprocess.Popen(command, stderr=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        with open(ours, "rb", 0) as screen, suppress(OSError):  # noqa: PTH123
            while chunk := screen.read(4096):
                shown += chunk
    assert process.returncode == 0
    assert b"Receiving" in shown
