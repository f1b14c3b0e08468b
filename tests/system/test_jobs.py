"""Job processes: what they share with their worker, and what ends them."""

import gzip
import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from tests.serving import NPY, Service, npy, ok, refused
from tests.system.processes import eventually, has_ended, job_processes, unavailable

MIB = 2**20
BULK = npy(np.arange(200_000.0))
ENDLESS = npy(np.random.default_rng(0).lognormal(size=(10, 60_000)))  # minutes, with powers
POWERS = "pre_transform=yeo_johnson"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The memory cap needs /proc.")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    database = tmp_path_factory.mktemp("jobs") / "z.db"
    with Service(database, max_job_bytes=200 * MIB, max_bulk_requests=1) as running:
        yield running


def start_fit(service, query, body, head=""):
    connection = socket.create_connection(("127.0.0.1", service.port), timeout=60)
    start = f"POST /fit?{query} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
    connection.sendall(f"{start}{head}\r\n".encode() + body)
    return connection


def busy_job(service):
    """The job process, once it has worked on a new job for a while."""
    before = {each.pid: each.cpu_times().user for each in job_processes(service.process.pid)}

    def busy():
        jobs = job_processes(service.process.pid)
        return [each for each in jobs if each.cpu_times().user > before.get(each.pid, 0) + 0.05]

    return eventually(busy)[0]


def statuses(service, dataset_id):
    return [line["status"] for line in service.log if line.get("dataset_id") == dataset_id]


def test_a_bulk_transform_is_counted_and_monitored(service, dataset):
    ok(dataset.upload("/fit", BULK, NPY))
    ok(service.http.put(f"{dataset.path}/monitor", json={}))
    ok(dataset.upload("/transform", BULK, NPY))
    [period] = ok(service.http.get(f"{dataset.path}/traffic")).json()["items"]
    [usage] = ok(service.http.get(f"{dataset.path}/usage")).json()["items"]
    assert (period["n_samples"], usage["calls"]) == (200_000, 1)
    [job] = job_processes(service.process.pid)
    assert job.nice() > psutil.Process(service.process.pid).nice()


def test_a_job_sees_a_deletion_at_once(service, dataset):
    for _ in range(2):
        ok(dataset.upload("/fit", BULK, NPY))
    ok(dataset.upload("/transform", BULK, NPY, version=1))
    ok(service.http.delete(f"{dataset.path}/versions/1"))
    refused(dataset.upload("/transform", BULK, NPY, version=1), 410, "gone")


def test_a_job_past_its_memory_fails_alone(dataset):
    body = gzip.compress(json.dumps([{"a": 1.5, "b": "text"}] * 1_500_000).encode(), 1)
    refused(dataset.upload("/fit", body), 413, "too_large", "ZSCALE_MAX_JOB_BYTES")
    assert ok(dataset.upload("/fit", BULK, NPY)).json()["version"] == 1


def test_running_and_queued_jobs_stop_when_their_callers_leave(service, dataset):
    with start_fit(service, f"dataset_id={dataset.id}&{POWERS}", ENDLESS):
        job = busy_job(service)
        key = "Idempotency-Key: queued\r\n"
        with start_fit(service, f"dataset_id={dataset.id}", BULK, key):
            ok(service.http.get("/healthz"))
        eventually(lambda: statuses(service, dataset.id) == [499])
    eventually(lambda: has_ended(job))
    eventually(lambda: statuses(service, dataset.id) == [499, 499])
    refused(service.http.get(dataset.path), 404, "not_found")


def test_a_running_write_with_a_key_finishes_for_its_retry(service, dataset):
    body = npy(np.random.default_rng(0).lognormal(size=(10, 300)))
    query = f"dataset_id={dataset.id}&{POWERS}"
    with start_fit(service, query, body, "Idempotency-Key: running\r\n"):
        busy_job(service)
    eventually(lambda: statuses(service, dataset.id) == [499])
    again = service.http.post(f"/fit?{query}", content=body, headers={"Idempotency-Key": "running"})
    assert (ok(again).headers["idempotent-replayed"], again.json()["version"]) == ("true", 1)


@pytest.mark.parametrize("victim", ["job", "fork server"])
def test_a_killed_process_fails_one_request_and_is_logged(service, dataset, victim):
    with ThreadPoolExecutor(1) as pool:
        fit = pool.submit(service.http.post, f"/fit?dataset_id=d&{POWERS}", content=ENDLESS)
        job = busy_job(service)
        (job if victim == "job" else job.parent()).kill()
        unavailable(fit.result(), "The process that ran this request")
    ok(dataset.upload("/fit", BULK, NPY))
    eventually(lambda: has_ended(job))
    assert any("A job process was killed by signal 9" in line["event"] for line in service.log)


def test_jobs_die_with_their_worker(service):
    with start_fit(service, f"dataset_id=d&{POWERS}", ENDLESS):
        job = busy_job(service)
        fork_server = job.parent()
        service.process.kill()
        service.process.wait()
        eventually(lambda: has_ended(job) and has_ended(fork_server))
    service.start()
