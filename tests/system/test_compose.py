"""The compose file's promises, and its scripts and proxy on loopback, without a Docker engine."""

import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import pytest
import yaml

from tests.serving import (
    NPY,
    ZSCALE,
    Dataset,
    Service,
    clean_environment,
    free_port,
    npy,
    ok,
    refused,
)
from tests.system.processes import bearer, eventually

TEXT = (Path(__file__).parents[2] / "docker-compose.yml").read_text()
COMPOSE = yaml.safe_load(TEXT)
SERVICES = COMPOSE["services"]


def test_plain_compose_starts_one_service_and_needs_no_variable():
    assert [name for name, service in SERVICES.items() if "profiles" not in service] == ["zscale"]
    assert ":?" not in TEXT.replace("$${ZSCALE_ADMIN_KEY:?", "").replace("$${PGPASSWORD:?", "")


def test_ports_are_published_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert ports == ["127.0.0.1:8000:8000", "127.0.0.1:8080:8080"]


@pytest.mark.parametrize(
    ("key", "password", "said"),
    [("", "p", "ZSCALE_ADMIN_KEY"), ("k", "", "POSTGRES_PASSWORD"), ("k", "p", "zscale 0.")],
)
def test_a_replica_runs_only_with_a_key_and_a_password(key, password, said):
    replica = SERVICES["replica-1"]
    assert replica["environment"]["ZSCALE_ADMIN_KEY"] == "${ZSCALE_ADMIN_KEY:-}"
    assert replica["environment"]["PGPASSWORD"] == "${POSTGRES_PASSWORD:-}"
    path = f"{Path(ZSCALE).parent}{os.pathsep}{os.environ['PATH']}"
    ran = subprocess.run(
        [*(word.replace("$$", "$") for word in replica["entrypoint"]), "--version"],
        env=clean_environment(admin_key=key) | {"PGPASSWORD": password, "PATH": path},
        capture_output=True,
        text=True,
    )
    assert (ran.returncode == 0) is bool(key and password)
    assert said in ran.stdout + ran.stderr


@contextmanager
def proxy_for(replicas, folder):
    """A client of HAProxy, with the compose file's configuration but for its addresses."""
    port = free_port()
    configuration = COMPOSE["configs"]["proxy"]["content"]
    changes = {
        "bind :8080": f"bind 127.0.0.1:{port}",
        "replica-1:8000": f"127.0.0.1:{replicas[0].port}",
        "replica-2:8000": f"127.0.0.1:{replicas[1].port}",
    }
    for old, new in changes.items():
        assert old in configuration
        configuration = configuration.replace(old, new)
    (file := folder / "haproxy.cfg").write_text(configuration)
    with (
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as http,
        subprocess.Popen(["haproxy", "-db", "-f", file]) as proxy,
    ):

        def answers():
            assert proxy.poll() is None, "HAProxy refused the configuration."
            with suppress(httpx.ConnectError):
                return http.get("/readyz").is_success

        try:
            eventually(answers)
            yield http
        finally:
            proxy.kill()


@pytest.mark.skipif(not shutil.which("haproxy"), reason="haproxy is not installed")
def test_the_proxy_shares_the_work_takes_large_bodies_and_outlives_a_replica(
    new_database, tmp_path
):
    database = new_database("postgresql")
    with (
        Service(database, admin_key="the key") as first,
        Service(database, admin_key="the key") as second,
        proxy_for([first, second], tmp_path) as http,
    ):
        # Keyless, this passes only if Host reaches the service with its port.
        ok(http.get("/", headers={"Origin": str(http.base_url).rstrip("/")}))
        refused(http.get("/datasets"), 401, "unauthorized")

        http.headers.update(bearer("the key"))
        dataset, large = Dataset(http, "shared"), npy(np.tile([[1.0], [3.0]], (2_000_000, 1)))
        assert ok(dataset.upload("/fit", large, NPY)).json()["n_samples"] == 4_000_000
        scaled = ok(dataset.upload("/transform", iter([large]), NPY)).content  # of unknown length
        assert scaled.endswith(np.tile([-1.0, 1.0], 2_000_000).tobytes())

        def both_have_served():
            assert dataset.inverse([[3]]) == [[5]]
            return all("/inverse" in replica.output for replica in (first, second))

        eventually(both_have_served)
        first.kill()
        assert [dataset.inverse([[3]]) for _ in range(4)] == [[[5]]] * 4
