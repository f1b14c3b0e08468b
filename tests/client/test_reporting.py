"""Traffic that the service did not serve itself: `report`, and scalers pulled with it."""

import asyncio
import pickle
import subprocess
import sys
import tracemalloc
from datetime import UTC, datetime, timedelta

import httpx
import numpy as np
import pytest

import zscale
from tests.registry.steps import eventually
from tests.serving import Service, ok, refused
from zscale.client import reporting
from zscale.registry import Registry

RNG = np.random.default_rng(0)
YEAR = 366 * 86400  # a period that does not end during a test


@pytest.fixture
def client(service, dataset):
    with zscale.Client(service.url) as client:
        table = {"v": RNG.normal(50, 5, 1000).tolist(), "k": ["a", "b"] * 500}
        client.fit(dataset.id, table, categorical="one_hot")
        client.set_monitor(dataset.id, period_seconds=YEAR)
        yield client


def rows(count, mean=50, label="a"):
    return {"v": RNG.normal(mean, 5, count).tolist(), "k": [label, "b"] * (count // 2)}


def calls(client, dataset):
    """Without the one for the pull."""
    return sum(use["calls"] for use in client.usage(dataset.id)) - 1


def test_a_pulled_scaler_reports_what_drift_says_of_its_rows(client, dataset):
    scaler, small, large = client.pull(dataset.id, report=True), rows(40), rows(20_000, 51)
    for v, k in zip(*small.values(), strict=True):
        scaler.transform({"v": v, "k": k})
    scaler.inverse(scaler.transform(large))
    with pytest.raises(zscale.InvalidData):
        scaler.transform(rows(2, label="A"))
    scaler.transform({"forecast": 50}, scale_as={"forecast": "v"})  # usage, but no traffic
    pickle.loads(pickle.dumps(scaler)).transform(small)
    scaler.close()
    scaler.transform(small)
    scaler.close()
    (period,) = client.traffic(dataset.id)
    assert (period["n_samples"], period["refused"], calls(client, dataset)) == (20_040, 1, 43)
    expected = scaler.drift({name: small[name] + large[name] for name in small})["features"]
    for name, feature in period["features"].items():
        del feature["drifted"]
        assert feature == pytest.approx({key: expected[name][key] for key in feature})


def test_reports_go_out_unasked_and_outlive_either_client(client, dataset, service, monkeypatch):
    async def pull():
        async with zscale.AsyncClient(service.url) as other:
            return await other.pull(dataset.id, report=True)

    monkeypatch.setattr(reporting, "_INTERVAL_SECONDS", 0.01)
    scaler = asyncio.run(pull())
    for total in (40, 80):
        scaler.transform(rows(40, 500))
        eventually(lambda n=total: [p["n_samples"] for p in client.traffic(dataset.id)] == [n])
    assert client.traffic(dataset.id)[0]["features"]["v"]["drifted"]


def test_an_outage_takes_bounded_memory_and_a_lost_answer_counts_once(
    client, dataset, service, monkeypatch
):
    class LosesAnswers(httpx.HTTPTransport):
        is_down = False

        def handle_request(self, request):
            response = super().handle_request(request)
            if self.is_down:
                response.close()
                raise httpx.ReadError("lost")
            return response

    monkeypatch.setattr(reporting, "_INTERVAL_SECONDS", 0.05)
    with zscale.Client(service.url, transport=(transport := LosesAnswers())) as flaky:
        scaler, batch = flaky.pull(dataset.id, report=True), RNG.normal(size=16_000)
        transport.is_down = True
        tracemalloc.start()
        for _ in range(300):  # 38 MB of values
            scaler.transform(batch, features=["v"])
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        eventually(lambda: calls(client, dataset) > 0)
        transport.is_down = False
        scaler.close()
    assert held < 20_000_000  # 4 MB of batches, and as many again while they are measured
    assert (client.traffic(dataset.id)[0]["n_samples"], calls(client, dataset)) == (4_800_000, 300)


def test_forked_processes_report_their_own_rows_when_they_end(client, dataset, service):
    program = f"""
import multiprocessing, os, zscale
scaler = zscale.Client({service.url!r}).pull({dataset.id!r}, report=True)
scaler.transform({{"v": 1, "k": "a"}})
rows = {{"v": [1] * 10, "k": ["a"] * 10}}
if not os.fork():
    scaler.transform(rows)
    raise SystemExit
os.wait()
for _ in range(2):
    multiprocessing.get_context("fork").Process(target=scaler.transform, args=[rows]).start()
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)
    assert (client.traffic(dataset.id)[0]["n_samples"], calls(client, dataset)) == (31, 4)


def test_a_failed_report_is_logged_and_fails_no_transform(client, dataset, caplog):
    scaler = client.pull(dataset.id, report=True)
    client.delete_dataset(dataset.id, force=True)
    scaler.transform(rows(2))
    scaler.close()
    assert "A report to" in caplog.text


def test_only_a_stored_version_reports_and_only_under_its_own_digest(client, dataset):
    with pytest.raises(zscale.InvalidOption, match="since"):
        client.pull(dataset.id, since="1", report=True)
    path, digest = f"{dataset.path}/traffic/summaries", client.describe(dataset.id)["digest"]
    body = {"version": 1, "digest": digest, "reporter": "r", "sequence": 1, "calls": 3}
    refused(dataset.http.post(path, json=body | {"digest": "other"}), 409, "conflict", "digest")
    for wrong in ({"summary": "AAAA"}, {"calls": -1}):
        refused(dataset.http.post(path, json=body | wrong), 422, "invalid_option", *wrong)
    assert (client.usage(dataset.id), client.traffic(dataset.id)) == ([], [])


def test_unseen_labels_are_counted_and_never_stored(tmp_path):
    with Registry.open(database := str(tmp_path / "zscale.db")) as registry:
        keys = registry.keys.create("owner", write=["*"]), registry.keys.create("app", read=["*"])
    with Service(database) as service:
        owner, reader = (zscale.Client(service.url, key) for key in keys)
        with owner, reader:
            owner.fit("d", rows(1000), categorical="ordinal")
            with pytest.raises(zscale.NotFound, match="no monitor"):
                reader.report("d", rows(40))
            owner.set_monitor("d", period_seconds=YEAR)
            with pytest.raises(zscale.Forbidden):
                reader.report("d", rows(40), at=datetime.now(UTC))
            reader.report("d", rows(40, label="Kerguelen"))
            (seen,), (hidden,) = (each.traffic("d") for each in (owner, reader))
    assert (seen["features"]["k"]["unseen_rate"], seen["features"]["k"]["distance"]) == (0.5, 0.5)
    assert set(hidden["features"]["k"].values()) == {True, None}
    assert not any(b"Kerguelen" in file.read_bytes() for file in tmp_path.glob("zscale.db*"))


def test_at_is_an_instant_within_the_kept_periods(client, dataset):
    client.set_monitor(dataset.id, period_seconds=3600, keep_periods=48)
    now = datetime.now(UTC)
    for at in (now - timedelta(days=3), now + timedelta(hours=2), "2026-03-01T09:30", "today", 5):
        with pytest.raises(zscale.InvalidOption, match="'at'"):
            client.report(dataset.id, rows(2), at=at)
    start = (now - timedelta(days=1)).replace(minute=0, second=0, microsecond=0)
    answer = client.report(dataset.id, rows(2), at=start + timedelta(minutes=30))
    (period,) = client.traffic(dataset.id)
    assert answer["start"] == period["start"] == f"{start:%Y-%m-%dT%H}:00:00Z"


@pytest.mark.parametrize("baseline", ["auto", "rows"])
@pytest.mark.parametrize("faulty", [-5, -999, "5 kg"], ids=["domain", "code", "unit"])
def test_values_that_a_transform_refuses_are_drift(dataset, baseline, faulty):
    options = {"pre_transform": "log"} if faulty == -5 else {}
    dataset.fit({name: [*range(260, 300)] for name in "vw"}, **options)
    ok(dataset.http.put(f"{dataset.path}/monitor", json={"baseline": baseline}))
    table = {
        "v": [*map(str, range(260, 290))] + [str(faulty)] * 10,
        "w": [*map(str, range(260, 300))],
    }
    report = ok(dataset.post("/drift", table)).json()
    assert [(f["drifted"], f["out_of_range"]) for f in report["features"].values()] == [
        (True, 0.25),
        (False, 0),
    ]
    refused(dataset.post("/transform", table), 422, "invalid_data")
    (period,) = ok(dataset.http.get(f"{dataset.path}/traffic")).json()["items"]
    assert (period["n_samples"], period["refused"], period["drifted"]) == (0, 1, True)
    assert [name for name, each in period["features"].items() if each["drifted"]] == ["v"]


@pytest.mark.parametrize(
    "change",
    [{"shop": ["North"] * 30}, {"shop": None}, {"at": [[0.5]] * 30}, {"at": [[0.5, 90.5]] * 30}],
    ids=["renamed group", "no groups", "shorter vector", "a vector's unit"],
)
def test_one_call_with_thirty_faulty_rows_is_drift(service, dataset, change):
    def table(count):
        return rows(count) | {"shop": ["north"] * count, "at": RNG.random((count, 2)).tolist()}

    with zscale.Client(service.url) as client:
        client.fit(dataset.id, table(2000), group_by="shop", categorical="ordinal")
        client.set_monitor(dataset.id, period_seconds=YEAR)
        client.report(dataset.id, table(500))
        assert not client.traffic(dataset.id)[0]["drifted"]
        dataset.post("/transform", {name: v for name, v in (table(30) | change).items() if v})
        assert client.traffic(dataset.id)[0]["features"]["at[1]"]["drifted"]


def test_a_repeated_report_counts_once(client, dataset):
    dataset.fit([0, 2])
    client.set_monitor(dataset.id, period_seconds=366 * 86400)
    for _ in range(2):
        body, headers = {"data": [1, 2, 3]}, {"Idempotency-Key": "same"}
        dataset.http.post(f"{dataset.path}/traffic", json=body, headers=headers).raise_for_status()
    client.report(dataset.id, [1, 2])
    assert client.traffic(dataset.id)[0]["n_samples"] == 5
