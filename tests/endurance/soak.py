"""Keeps one worker under mixed load, and reports its errors, memory, open files and latency.

    python -m tests.endurance.soak --seconds 600

The worker's limits are set low, and the load comes close to them, so its peak memory puts the
manual's worst case to the test. The exit status is 1 if a target is missed. It needs wrk.
"""

import argparse
import gzip
import io
import itertools
import json
import socket
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from tests.benchmarks.load import Request, probe
from tests.endurance.databases import add_database_option, fresh_database
from tests.serving import NPY, Dataset, Service, npy, ok
from tests.system.processes import eventually

MIB = 2**20
SETTINGS = {
    "cache_bytes": 64 * MIB,
    "max_summary_bytes": 16 * MIB,
    "max_whole_bytes": 32 * MIB,
    "max_batch_bytes": 32 * MIB,
    "max_bulk_requests": 2,
    "max_job_bytes": 1024 * MIB,
    "stall_seconds": 2,
    "log_level": "error",
}
JSON = {"Content-Type": "application/json"}
POWERS = {"pre_transform": "yeo_johnson"}
WIDTH, GROUPS, STALLED_CALLERS = 32, 40_000, 20
PAUSE_MS = 2  # between small requests
ALLOWED_P99_SECONDS = 0.025  # or ten times the idle one, if that is more


def worst_case(connections):
    """The formula under Memory in docs/operations.md, in bytes."""
    versions = SETTINGS["cache_bytes"] + 8 * SETTINGS["max_summary_bytes"]
    jobs = SETTINGS["max_bulk_requests"] * SETTINGS["max_job_bytes"]
    return 2048 * MIB + versions + jobs + 3 * MIB * connections


def parquet(columns):
    pq.write_table(pa.table(columns), out := io.BytesIO(), store_schema=False)
    return out.getvalue()


def arrow(columns):
    table = pa.table(columns)
    with pa.ipc.new_stream(out := io.BytesIO(), table.schema) as writer:
        writer.write_table(table)
    return out.getvalue()


def heavy_requests(rng):
    """Requests of much work: dataset, route, body, headers, options, status."""

    def shared_text(rows, length):
        note = pa.DictionaryArray.from_arrays(np.zeros(rows, "i1"), ["x" * length])
        return {"x": np.arange(rows) % 7, "note": note}

    offsets = np.arange(2001, dtype="i4") * 5000
    lists = {"x": np.arange(2000), "list": pa.ListArray.from_arrays(offsets, np.zeros(10**7, "i4"))}
    runs = {"x": pa.RunEndEncodedArray.from_arrays(pa.array([2 * 10**9], pa.int32()), [1.5])}
    records = b'{"data": [' + b",".join([b'{"a":1.5,"b":2.5,"c":"x"}'] * 900_000) + b"]}"
    groups = {"g": np.arange(20_000) % 2000, "x": rng.normal(size=20_000)}
    by_quantile = {"group_by": "g", "method": "quantile_normal", "brief": True}
    window = {"group_by": "g", "method": "robust", "window": 3, "brief": True}
    return [
        ("text", "/fit", parquet(shared_text(100_000, 60_000)), {}, {}, 200),
        ("text", "/transform", arrow(shared_text(5000, 10_000)), {"Accept": "text/csv"}, {}, 200),
        ("lists", "/fit", parquet(lists), {}, {}, 200),
        ("runs", "/fit", arrow(runs), {}, {}, 413),
        ("records", "/fit", records, JSON, {}, 200),
        ("powers", "/fit", npy(rng.lognormal(size=(10, 750))), NPY, POWERS, 200),
        ("quantiles", "/fit", parquet(groups), {}, by_quantile, 200),
        *[("window", "/fit", parquet(groups), {}, window | {"partition": n}, 200) for n in "12345"],
    ]


class Load:
    """Callers of several kinds. Each repeats its work, with a pause, until it is stopped."""

    def __init__(self, service):
        self._service, self.statuses, self.stop = service, Counter(), threading.Event()
        rng = np.random.default_rng(0)
        self._array = npy(rng.normal(size=(100_000, WIDTH)))
        self._json = gzip.compress(json.dumps([[1.5] * WIDTH] * 40_000).encode())
        columns = {name: rng.normal(size=2 * GROUPS) for name in "xyz"}
        self._grouped = parquet({"g": np.arange(2 * GROUPS) % GROUPS, **columns})
        self._heavy, self._endless = heavy_requests(rng), npy(rng.lognormal(size=(10, 60_000)))
        self.callers = [self.upload, self.upload_json, self.fit_groups, self.append, self.stall]
        self.callers += [self.send_heavy, self.import_and_export, self.leave]
        ok(service.dataset("model").upload("/fit", self._array, NPY))
        ok(service.dataset("wide").upload("/fit", npy(rng.normal(size=(2, 60_000))), NPY))

    def repeat(self, caller):
        def count(response):
            expected = int(response.request.headers.get("x-expected-status", 200))
            self.statuses[
                "as expected" if response.status_code == expected else response.status_code
            ] += 1

        hooks = {"response": [count]}
        options = {"timeout": 300, "trust_env": False, "event_hooks": hooks}
        with httpx.Client(base_url=self._service.url, **options) as http:
            for turn in itertools.count():
                if self.stop.wait(0.5):
                    return
                caller(http, turn)

    def upload(self, http, turn):
        Dataset(http, "model").upload("/transform", self._array, NPY)

    def upload_json(self, http, turn):
        Dataset(http, "model").upload("/drift", self._json, JSON)

    def fit_groups(self, http, turn):
        dataset = Dataset(http, "groups")
        dataset.upload("/fit", self._grouped, group_by="g", brief=turn % 2 == 0)
        dataset.post("/transform", {"g": turn % GROUPS, "x": 1, "y": 2, "z": 3})
        http.delete(f"{dataset.path}/versions", params={"keep": 2, "unused_days": 0})

    def append(self, http, turn):
        dataset = Dataset(http, "appended")
        dataset.post("/fit", [turn, turn + 1], {"Idempotency-Key": str(turn)}, mode="append")
        http.delete(f"{dataset.path}/versions", params={"keep": 5, "unused_days": 0})

    def send_heavy(self, http, turn):
        dataset_id, route, body, headers, options, status = self._heavy[turn % len(self._heavy)]
        dataset = Dataset(http, dataset_id)
        dataset.upload(route, body, headers | {"X-Expected-Status": str(status)}, **options)
        if status == 200:
            http.delete(f"{dataset.path}/versions", params={"keep": 2, "unused_days": 0})

    def import_and_export(self, http, turn):
        document = http.get("/datasets/wide/export").content
        http.post("/datasets/copy/versions", content=b'{"scaler": %s}' % document, headers=JSON)
        http.get("/datasets/copy/export", params={"format": "onnx"})
        http.delete("/datasets/copy/versions", params={"keep": 1, "unused_days": 0})

    def leave(self, http, turn):
        """A caller who gives up on a fit that would take minutes."""
        with suppress(httpx.TimeoutException):
            params = {"dataset_id": "left", **POWERS}
            http.post("/fit", params=params, content=self._endless, timeout=2)

    def stall(self, http, turn):
        """Callers who stop before the head, in it, in the body, and in a large answer."""
        head = b"POST /fit?dataset_id=x HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999\r\n"
        starts = [b"", head, head + b"\r\n" + b"1\n" * MIB] * (STALLED_CALLERS // 3)
        starts += [b"GET /datasets/wide HTTP/1.1\r\nHost: localhost\r\n\r\n"] * 2
        held = [socket.create_connection(("127.0.0.1", self._service.port), 300) for _ in starts]
        for connection, start in zip(held, starts, strict=True):
            connection.sendall(start)
        self.stop.wait(2 * SETTINGS["stall_seconds"])
        for connection in held:
            connection.close()


def soak(service, seconds):
    """Returns a line for each finding, with whether it meets its target."""
    load, worker, samples = Load(service), psutil.Process(service.process.pid), []
    body = json.dumps({"dataset_id": "model", "data": [[0.5] * WIDTH]}).encode()
    small = Request(service.port, "POST", "/transform", JSON, body)
    _, idle = probe(small, lambda: time.sleep(min(10, seconds / 4)), pause_ms=PAUSE_MS)

    def keep_busy():
        with ThreadPoolExecutor(len(load.callers)) as pool:
            running = [pool.submit(load.repeat, caller) for caller in load.callers]
            deadline = time.monotonic() + seconds
            try:
                while time.monotonic() < deadline:
                    samples.append(
                        (worker.memory_info().rss, memory_with_jobs(worker), worker.num_fds())
                    )
                    time.sleep(0.1)
            finally:
                load.stop.set()
            for each in running:
                each.result()

    _, busy = probe(small, keep_busy, pause_ms=PAUSE_MS, seconds=seconds + 600)
    eventually(lambda: len(sockets_on(worker, service.port)) <= 2)  # the listener, and our client
    memory, with_jobs, files = (
        [max(third) for third in np.array_split(values, 3)] for values in zip(*samples, strict=True)
    )
    peak, bound = int(max(with_jobs)), worst_case(STALLED_CALLERS + len(load.callers) + 1)
    return {
        f"statuses: {dict(load.statuses)}; {busy.per_second:.0f} small answers a second": (
            set(load.statuses) == {"as expected"}
        ),
        f"errors in the log: {service.output[:500] or 'none'}": not service.output,
        f"the worker's most memory in each third: {[int(each) // MIB for each in memory]} MiB": (
            memory[2] < 1.15 * max(memory[:2])
        ),
        f"peak memory with jobs: {peak // MIB} MiB, of a worst case of {bound // MIB}": peak
        < bound,
        f"most open files in each third: {list(map(int, files))}; {worker.num_fds()} at the end": (
            files[2] < max(files[:2]) + STALLED_CALLERS
        ),
        f"p99 of small requests: {1e3 * busy.p99:.1f} ms, and {1e3 * idle.p99:.1f} when idle": (
            busy.p99 < max(10 * idle.p99, ALLOWED_P99_SECONDS)
        ),
    }


def memory_with_jobs(worker):
    total = 0
    for process in (worker, *worker.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


def sockets_on(worker, port):
    return [each for each in worker.net_connections("tcp") if each.laddr.port == port]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=int, default=600, help="on each database")
    add_database_option(parser)
    options, results = parser.parse_args(), []
    for kind in options.kinds:
        with (
            fresh_database(kind) as (database, folder),
            Service(database, spool_directory=folder, **SETTINGS) as service,
        ):
            for finding, is_met in soak(service, options.seconds).items():
                print(f"{kind}: {'ok    ' if is_met else 'MISSED'} {finding}", flush=True)
                results.append(is_met)
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
