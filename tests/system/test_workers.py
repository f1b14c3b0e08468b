"""Several processes on one database: the workers of a service, and replicas."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.serving import Dataset, Service, ok
from tests.system.processes import eventually


def worker_behind(http, service):
    """The id of the process that holds the other end of this client's connection."""
    near_end = http.get("/healthz").extensions["network_stream"].get_extra_info("client_addr")
    [worker] = [
        child.pid
        for child in psutil.Process(service.process.pid).children()
        if any(connection.raddr == near_end for connection in child.net_connections())
    ]
    return worker


@pytest.fixture
def one_for_each_worker(database):
    """One dataset, seen over two lasting connections that are sure to end at different workers."""
    limits, clients = httpx.Limits(keepalive_expiry=None), {}
    with Service(database, workers=2) as service, ExitStack() as stack:

        def connect():
            http = httpx.Client(
                base_url=service.url, limits=limits, timeout=60, trust_env=False, verify=False
            )
            if clients.setdefault(worker_behind(http, service), http) is http:
                stack.callback(http.close)
            else:
                http.close()
            return len(clients) == 2

        eventually(connect)
        yield [Dataset(http, "shared") for http in clients.values()]


def append_together(datasets, count):
    """Append the numbers below `count`, one a call, and check that all of them count."""

    def append(number):
        return datasets[number % len(datasets)].fit([[number]], mode="append")["version"]

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(append, range(count))) == list(range(1, count + 1))
    for dataset in datasets:
        statistics = dataset.describe()["statistics"]
        assert statistics["count"] == [count]
        assert statistics["mean"] == pytest.approx([(count - 1) / 2], rel=1e-12)
        assert statistics["var"] == pytest.approx([(count**2 - 1) / 12], rel=1e-12)


def test_two_workers_lose_no_append(one_for_each_worker):
    append_together(one_for_each_worker, 80)


def test_no_worker_serves_a_stale_latest_or_alias(one_for_each_worker):
    writer, reader = one_for_each_worker
    for version in range(1, 21):
        writer.fit([[version - 1], [version + 1]])
        assert reader.transform([[0]]) == writer.transform([[0]]) == [[-version]]
        ok(writer.http.put(f"{writer.path}/aliases/prod", json={"version": version}))
        for dataset in (reader, writer):
            assert dataset.transform([[0]], version="prod") == [[-version]]
        writer, reader = reader, writer


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_each_worker_reports_the_metrics_of_both(one_for_each_worker):
    for dataset, calls in zip(one_for_each_worker, (3, 4), strict=True):
        for _ in range(calls):
            dataset.fit([[1], [3]])
        ok(dataset.http.get("/healthz"))  # by now, the last fit has been recorded
    for dataset in one_for_each_worker:
        text = ok(dataset.http.get("/metrics")).text
        of_fits = {
            sample.name: sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.labels.get("route") == "/fit"
        }
        assert of_fits["zscale_requests_total"] == 7
        assert of_fits["zscale_request_duration_seconds_count"] == 7


def test_replicas_that_start_together_on_an_empty_database_all_serve(database):
    with ExitStack() as stack:
        with ThreadPoolExecutor(3) as pool:
            starts = [pool.submit(lambda: stack.enter_context(Service(database))) for _ in range(3)]
        replicas = [start.result() for start in starts]
        append_together([replica.dataset("shared") for replica in replicas], 30)
        assert {line["level"] for replica in replicas for line in replica.log} == {"info"}


def test_a_killed_worker_is_logged_and_replaced(tmp_path):
    with Service(tmp_path / "z.db", workers=2) as service:
        psutil.Process(pid := worker_behind(service.http, service)).kill()
        event = f"Worker {pid} was killed by signal 9"
        eventually(lambda: any(event in line["event"] for line in service.log))
        ok(service.http.get("/readyz"))
