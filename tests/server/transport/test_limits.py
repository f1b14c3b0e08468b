"""Limits, and callers that stall or leave."""

import gzip
import socket
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from tests.serving import NPY, Service, npy, ok, refused

MIB = 2**20


@pytest.fixture(scope="module")
def spool(tmp_path_factory):
    return tmp_path_factory.mktemp("spool")


@pytest.fixture(scope="module")
def service(tmp_path_factory, spool):
    settings = {
        "max_body_bytes": 30 * MIB,
        "max_batch_bytes": 20 * MIB,
        "max_whole_bytes": MIB,
        "max_summary_bytes": 100_000,
        "max_spool_bytes": 50 * MIB,
        "max_features": 200,
        "max_rank": 3,
        "stall_seconds": 2,
        "spool_directory": spool,
    }
    with Service(tmp_path_factory.mktemp("limits") / "zscale.db", **settings) as running:
        yield running


def start_upload(service, target, declared, sent=b""):
    connection = socket.create_connection(("127.0.0.1", service.port), timeout=30)
    head = f"POST {target} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {declared}\r\n\r\n"
    connection.sendall(head.encode() + sent)
    return connection


def wait_until_spooled(service, spool, files):
    """Wait until the service holds this many of its nameless files open."""
    descriptors = Path(f"/proc/{service.process.pid}/fd")
    if not descriptors.exists():
        pytest.skip("It takes /proc to see another process's nameless files.")
    for _ in range(600):
        with suppress(FileNotFoundError):
            if sum(path.readlink().parent == spool for path in descriptors.iterdir()) == files:
                return
        time.sleep(0.05)
    raise AssertionError(f"The service never held {files} files.")


@pytest.mark.parametrize(
    ("content", "headers", "options", "setting"),
    [
        (lambda: iter([b"1\n" * MIB] * 16), {}, {}, "BODY_BYTES"),
        (lambda: gzip.compress(b"1\n" * 16 * MIB, 1), {}, {}, "BODY_BYTES"),
        (
            lambda: b"[" + b"1," * MIB + b"1]",
            {"Content-Type": "application/json"},
            {},
            "WHOLE_BYTES",
        ),
        (lambda: b"[" + b"1," * MIB + b"1]", {}, {}, "WHOLE_BYTES"),
        (lambda: npy(np.ones((1, 3, MIB))), NPY, {"feature_axis": 1}, "BATCH_BYTES"),
        (lambda: npy(np.ones((2, 201))), NPY, {}, "FEATURES"),
        (lambda: npy(np.ones((1, 1, 1, 1))), NPY, {"feature_axis": 1}, "RANK"),
        (lambda: npy(np.ones((20, 100))), NPY, {"groups": list(range(20))}, "SUMMARY_BYTES"),
        (lambda: npy(np.ones((4000, 10))), NPY, {"quantiles": True}, "SUMMARY_BYTES"),
    ],
)
def test_a_limit_is_a_413_that_names_its_setting(dataset, content, headers, options, setting):
    refused(
        dataset.upload("/fit", content(), headers, **options),
        413,
        "too_large",
        f"ZSCALE_MAX_{setting}",
    )
    refused(dataset.http.get(dataset.path), 404, "not_found")


def test_empty_records_cannot_ask_for_any_number_of_cells(dataset):
    dataset.fit(np.ones((1, 200)))
    refused(
        dataset.post("/transform", [{}] * 50_000, absent="missing"), 413, "too_large", "BATCH_BYTES"
    )


def test_a_declared_size_is_refused_before_any_of_it_is_sent(service):
    with start_upload(service, "/fit?dataset_id=large", 2**40) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_stalled_upload_is_a_408_and_leaves_nothing(service, dataset, spool):
    with start_upload(
        service, f"/fit?dataset_id={dataset.id}", 9 * MIB, b"1\n" * 4 * MIB
    ) as caller:
        answer = b"".join(iter(lambda: caller.recv(4096), b""))
    assert answer.startswith(b"HTTP/1.1 408")
    assert b"ZSCALE_STALL_SECONDS" in answer
    wait_until_spooled(service, spool, 0)
    refused(dataset.http.get(dataset.path), 404, "not_found")


def test_a_caller_that_leaves_stores_no_half(service, dataset, spool):
    with start_upload(service, f"/fit?dataset_id={dataset.id}", 9 * MIB, b"1\n" * 4 * MIB):
        wait_until_spooled(service, spool, 1)
        assert not list(spool.iterdir())
    wait_until_spooled(service, spool, 0)
    assert dataset.fit([0, 2])["version"] == 1


def test_a_caller_that_never_reads_its_answer_does_not_keep_the_spool(service, dataset, spool):
    dataset.fit([0, 2])
    body = npy(np.ones(3 * MIB))
    with start_upload(service, f"/transform?dataset_id={dataset.id}", len(body), body) as caller:
        assert caller.recv(12) == b"HTTP/1.1 200"
        wait_until_spooled(service, spool, 0)
    assert dataset.transform([3]) == [2]
    assert [line for line in service.log if line.get("logger") == "uvicorn.error"] == []


def test_a_full_spool_is_a_503_until_it_empties(service, dataset, spool):
    body = npy(np.ones(29 * MIB // 8))
    with start_upload(service, "/fit?dataset_id=other", len(body), body[:-1]):
        refused(
            answer := dataset.upload("/fit", body, NPY),
            503,
            "unavailable",
            "ZSCALE_MAX_SPOOL_BYTES",
        )
        assert answer.headers["retry-after"]
    wait_until_spooled(service, spool, 0)
    ok(dataset.upload("/fit", body, NPY))
