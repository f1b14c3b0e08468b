import json
from pathlib import Path

import pandas as pd

import zscale


def test_partitions_are_sent_listed_and_deleted(run, dataset):
    for name, text in {"one.csv": "a\n0\n2\n", "two.csv": "a\n4\n", "bad.csv": "a\n99\n"}.items():
        Path(name).write_text(text)
    Path("scaler.json").write_text(zscale.fit({"a": [9, 10]}).to_json())
    run("fit", dataset.id, "one.csv", "--partition", "007", "--window", 3, "--method", "minmax")
    run("fit", dataset.id, "bad.csv", "--partition", "8")
    assert "partitions: 3" in run("fit", dataset.id, "one.csv", "two.csv", "--partition", "9").out
    assert "method" in run("import", dataset.id, "scaler.json", "--partition", "9", status=1).err
    assert "unchanged" in run("fit", dataset.id, "bad.csv", "--partition", "8").err

    rows = [line.split()[:2] for line in run("partitions", dataset.id).out.splitlines()]
    assert rows == [["partition", "samples"], ["9", "3"], ["8", "1"], ["007", "2"]]
    run("delete", dataset.id, "--partition", "8", "--keep", 1, status=2)
    run("delete", dataset.id, "--partition", "", status=1)
    assert "version 4" in run("delete", dataset.id, "--partition", "8").out
    assert dataset.describe()["statistics"]["max"] == [4]
    earlier = json.loads(run("partitions", dataset.id, "--version", 2, "--json").out)
    assert earlier[0]["statistics"]["max"] == [99]


def test_the_client_sends_a_partition_the_columns_that_the_version_needs(service, dataset):
    frame = pd.DataFrame({"shop": ["a", "a"], "n": [0, 2]})
    with zscale.Client(service.url, api_key="") as client:
        client.fit(dataset.id, frame, partition="1", group_by="shop")
        assert client.fit(dataset.id, frame, partition="2", features=["n"])["n_samples"] == 4
