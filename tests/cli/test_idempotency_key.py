import json
from pathlib import Path

import pytest


@pytest.fixture
def two_versions(run, dataset):
    for name, rows in {"a.csv": "g,x\nu,1\nv,3\n", "b.csv": "g,x\nu,5\nv,9\n"}.items():
        Path(name).write_text(rows)
    for _ in range(2):
        run("fit", dataset.id, "a.csv", "--group-by", "g")
    run("export", dataset.id, "-o", "scaler.json")


@pytest.mark.usefixtures("two_versions")
@pytest.mark.parametrize(
    "words",
    [
        "fit a.csv --mode append",
        "fit a.csv b.csv --mode append",
        "import scaler.json",
        "alias prod 1 --expected-version 0",
        "delete --version 1",
        "delete --keep 1",
        "delete",
    ],
)
def test_a_write_that_runs_twice_counts_once(run, dataset, words):
    command, *rest = words.split()
    printed = [run(command, dataset.id, *rest, "--idempotency-key", dataset.id) for _ in range(2)]
    assert printed[0].out == printed[1].out
    assert len(json.loads(run("history", dataset.id, "--json").out)) == 3


@pytest.mark.usefixtures("two_versions")
def test_a_repeated_change_of_a_monitor_does_not_undo_a_later_one(run, dataset):
    start = "monitor", dataset.id, "--threshold", "2", "--idempotency-key", f"start-{dataset.id}"
    stop = "monitor", dataset.id, "--delete", "--idempotency-key", f"stop-{dataset.id}"
    assert run(*start).out == run(*start).out
    assert run(*stop).out == run(*stop).out
    run("monitor", dataset.id, "--threshold", "3")
    for repeat in (stop, start):
        run(*repeat)
        assert json.loads(run("monitor", dataset.id, "--json").out)["threshold"] == 3


def test_an_append_of_several_files_that_creates_its_dataset_counts_once(run, dataset):
    for name in ("a.csv", "b.csv"):
        Path(name).write_text("x,note\n1,one\n3,two\n")
    for _ in range(2):
        run(
            "fit", dataset.id, "a.csv", "b.csv", "--mode", "append", "--idempotency-key", dataset.id
        )
    assert dataset.describe()["n_samples"] == 4


@pytest.mark.usefixtures("two_versions")
@pytest.mark.parametrize("words", ["show", "fit a.csv --mode append", "import scaler.json"])
def test_brief_counts_the_groups(run, dataset, words):
    command, *rest = words.split()
    described = json.loads(run(command, dataset.id, *rest, "--brief", "--json").out)
    assert (described["n_groups"], "groups" in described) == (2, False)
    assert "groups: 2" in run(command, dataset.id, *rest, "--brief").out
