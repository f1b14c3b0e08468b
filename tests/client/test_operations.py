import httpx
import numpy as np
import pandas as pd
import pytest

import zscale
from zscale.client import messages
from zscale.client.messages import ServiceResponse
from zscale.client.operations import catalogue


def test_scalers_are_pushed_merged_derived_and_pulled(client, dataset):
    client.push(dataset.id, zscale.fit([1, 3]), description="first", expected_version=0)
    merged = client.push(dataset.id, zscale.fit([5, 7]), mode="append")
    assert (merged["statistics"]["mean"], merged["description"]) == ([4], "first")
    client.add_version(dataset.id, from_version=1, mode="new", gamma=np.array([3]))
    assert client.pull(dataset.id).transform([3]) == [3]
    with pytest.warns(zscale.DataWarning, match="differs_from_previous"):
        client.add_version(dataset.id, mean=[10], std=[2])
    assert client.transform(dataset.id, [14]) == [2]
    assert client.pull(dataset.id, version=1) == zscale.fit([1, 3])


def test_the_registry_is_listed_across_pages_and_tidied(client, dataset, monkeypatch):
    monkeypatch.setattr(messages, "_PAGE_SIZE", 2)
    for _ in range(5):
        client.fit(dataset.id, [1, 2])
    assert client.set_alias(dataset.id, "prod", 1, expected_version=0) == 1
    assert [item["version"] for item in client.versions(dataset.id)] == [5, 4, 3, 2, 1]
    assert [item["version"] for item in client.history(dataset.id, limit=3)] == [1, 5, 4]
    assert [item["aliases"] for item in client.datasets(dataset.id)] == [{"prod": 1}]
    client.delete_version(dataset.id, 2)
    with pytest.raises(zscale.Gone):
        client.describe(dataset.id, 2)
    assert client.prune(dataset.id, keep=1) == [3, 4]
    with pytest.raises(zscale.Conflict, match="prod"):
        client.delete_dataset(dataset.id)
    client.delete_alias(dataset.id, "prod")
    client.delete_dataset(dataset.id)
    assert client.datasets(dataset.id) == []


def test_probes_and_metrics_answer(client):
    assert client.health() == client.readiness() == {"status": "ok"}
    assert "# TYPE" in client.metrics()


def test_a_job_that_runs_again_with_its_key_counts_once(client, dataset):
    for _ in range(2):
        stored = client.fit(dataset.id, np.arange(4), mode="append", idempotency_key=dataset.id)
    assert (stored["version"], stored["n_samples"]) == (1, 4)


@pytest.mark.parametrize(
    "name", ["", ".", "..", "{}/versions/1", "x/../{}", "{}?x=", "{}#", "{}%2Fversions%2F1", None]
)
def test_a_name_cannot_reach_another_route(client, dataset, name):
    client.fit(dataset.id, [1, 2])
    name = name and name.format(dataset.id)
    with pytest.raises(zscale.InvalidOption):
        client.delete_dataset(name)
    with pytest.raises(zscale.InvalidOption):
        client.delete_alias(dataset.id, name)
    assert dataset.describe()["version"] == 1


def test_only_the_needed_columns_of_a_large_frame_are_sent(service, dataset):
    frame = pd.DataFrame({"a": np.arange(2000.0), "essay": "word " * 1000})
    sizes = []
    with zscale.Client(service.url, progress=lambda _, done, __: sizes.append(done)) as client:
        client.fit(dataset.id, frame, exclude="essay")
        scaled = client.transform(dataset.id, frame)
    assert 16_000 < max(sizes) < 20_000
    assert scaled["essay"].equals(frame["essay"])


def test_an_operation_runs_without_a_connection():
    operation = catalogue.prune("risk.loans", keep=2)
    request = next(operation)
    assert (request.method, request.path) == ("DELETE", "/datasets/risk.loans/versions")
    assert request.query == {"keep": "2", "dry_run": "false"}
    assert request.headers["Idempotency-Key"]
    response = ServiceResponse("http://127.0.0.1", request, httpx.Response(200), None)
    response.append(b'{"deleted": [1, 2]}')
    with pytest.raises(StopIteration) as finished:
        operation.send(response)
    assert finished.value.value == [1, 2]
