import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from tests.registry.steps import sql
from tests.serving import Service, ok, refused
from tests.system.processes import bearer, eventually, has_ended, output_of, unavailable, zscale

ROWS = [[1e9 + 0.1, 2e-14], [1e9 + 0.2, 6e-14], [1e9 + 0.7, None]]


def all_that_is_told(dataset):
    """The service's own bytes, so that no digit can differ unnoticed."""
    paths = ["", "?version=prod", "/versions", "/history", "/export"]
    answers = [dataset.http.get(dataset.path + path) for path in paths]
    answers += [dataset.post(route, ROWS, version="prod") for route in ("/transform", "/inverse")]
    return [ok(answer).content for answer in answers]


def fill(dataset):
    dataset.fit(ROWS, gamma=[0.1, 3], quantiles=True)
    dataset.fit(ROWS[:2], mode="append")
    ok(dataset.http.put(f"{dataset.path}/aliases/prod", json={"version": 1}))


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_restart_keeps_every_number(database):
    with Service(database) as service:
        fill(dataset := service.dataset())
        before = all_that_is_told(dataset)
        service.kill()
        service.start()
        assert all_that_is_told(dataset) == before
        assert dataset.fit(ROWS, mode="append")["version"] == 3


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_lets_a_request_in_flight_finish_and_exits_cleanly(tmp_path, workers):
    body = json.dumps({"dataset_id": "late", "data": [[1], [3]]}).encode()
    head = (
        "POST /fit HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n"
    )
    with (
        Service(tmp_path / "zscale.db", workers=workers) as service,
        socket.create_connection(("127.0.0.1", service.port), timeout=60) as caller,
        socket.create_connection(("127.0.0.1", service.port), timeout=60) as idle,
    ):
        children = psutil.Process(service.process.pid).children()
        idle.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert idle.recv(12) == b"HTTP/1.1 200"
        caller.sendall(head.encode())
        assert b"100 Continue" in caller.recv(1024)

        service.process.terminate()
        idle.makefile("rb").read()  # it is closed once the shutdown has begun
        caller.sendall(body)
        answer = caller.makefile("rb").read()
        assert answer.startswith(b"HTTP/1.1 200")
        assert json.loads(answer.partition(b"\r\n\r\n")[2])["statistics"]["mean"] == [2]

        assert service.process.wait(60) == 0
        eventually(lambda: not is_listening(service.port))
        eventually(lambda: all(map(has_ended, children)))
        assert {line["level"] for line in service.log} == {"info"}


ENDLESS_FIT = """#!{python}
from zscale.cli import main
from zscale.registry import Writer

store = Writer.store

def store_and_never_end(*arguments, **keywords):
    store(*arguments, **keywords)
    print('{{"event": "in the middle of a write"}}', flush=True)
    __import__("time").sleep(600)

Writer.store = store_and_never_end
if __name__ == "__main__":
    main()
"""


@pytest.mark.parametrize("workers", [1, 2])
def test_what_outlasts_a_stop_gets_a_503_and_leaves_nothing(tmp_path, workers):
    (program := tmp_path / "endless").write_text(ENDLESS_FIT.format(python=sys.executable))
    program.chmod(0o755)
    head = b"POST /fit?dataset_id=d HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\n"
    with (
        Service(tmp_path / "z.db", program=program, workers=workers, shutdown_seconds=1) as service,
        socket.create_connection(("127.0.0.1", service.port), timeout=60) as upload,
        ThreadPoolExecutor(1) as pool,
    ):
        upload.sendall(head + b"Expect: 100-continue\r\n\r\n")
        assert b"100 Continue" in upload.recv(1024)
        fit = pool.submit(service.dataset("d").post, "/fit", [1, 3])
        eventually(lambda: "in the middle of a write" in service.output)

        service.process.terminate()
        unavailable(fit.result(), "ZSCALE_SHUTDOWN_SECONDS")
        assert upload.makefile("rb").read().startswith(b"HTTP/1.1 503")
        assert service.process.wait(60) == 0
    assert sql(str(tmp_path / "z.db"), "SELECT * FROM versions") == []


@pytest.mark.parametrize(("old", "new"), [("sqlite", "postgresql"), ("postgresql", "sqlite")])
def test_a_backup_of_a_live_service_restores_numbers_and_keys(new_database, tmp_path, old, new):
    source, target, file = new_database(old), new_database(new), tmp_path / "zscale.backup"
    key = output_of("keys", "create", "team", "--write", "test.*", database=source)
    with Service(source) as service:
        service.http.headers.update(bearer(key))
        fill(dataset := service.dataset())
        saved = all_that_is_told(dataset)
        output_of("backup", file, "--database", source)
        assert dataset.fit(ROWS, mode="append")["version"] == 3
        overwriting = zscale("restore", file, "--database", source)
        assert (overwriting.returncode, dataset.describe()["version"]) == (1, 3)

    output_of("restore", file, "--database", target)
    with Service(target) as service:
        refused(httpx.get(f"{service.url}/datasets", trust_env=False), 401, "unauthorized")
        service.http.headers.update(bearer(key))
        assert all_that_is_told(service.dataset(dataset.id)) == saved
