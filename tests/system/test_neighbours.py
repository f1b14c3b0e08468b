"""The service beside the real nginx, PgBouncer and HTTP clients, and with the manual's manifest."""

import json
import os
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pytest
import yaml

from tests.registry.steps import append, numbers
from tests.serving import NPY, Dataset, Service, free_port, npy, ok, refused
from tests.system.neighbours import in_manual, installed, listening, nginx_before
from tests.system.processes import bearer
from zscale.errors import InvalidOption
from zscale.registry import Registry, backup, restore
from zscale.server.settings import Settings


def test_the_manual_s_nginx_lines_serve_everything_under_a_prefix(tmp_path):
    with (
        Service(tmp_path / "z.db", root_path="/scaling/", admin_key="key") as service,
        nginx_before(service, tmp_path) as origin,
        httpx.Client(base_url=f"{origin}/scaling", timeout=60, trust_env=False) as http,
    ):
        for page in ("/docs", "/"):
            answer = ok(http.get(page, headers={"Origin": origin}))
            links = re.findall(r"""["']([^"'\s]+\.(?:json|js|css))["']""", answer.text)
            assert len(links) >= 2
            for link in links:
                ok(http.get(answer.url.join(link)))
        assert ok(http.get("/openapi.json")).json()["servers"] == [{"url": "/scaling"}]
        refused(http.get("/datasets"), 401, "unauthorized")

        http.headers.update(bearer("key"))
        dataset, values = Dataset(http, "d"), np.tile([1.0, 3.0], 500_000)
        assert ok(dataset.upload("/fit", npy(values), NPY)).json()["n_samples"] == len(values)
        scaled = ok(dataset.upload("/transform", npy(values), NPY)).content
        assert scaled.endswith((values - 2).tobytes())
        refused(http.get("/fit"), 405, "method_not_allowed")


@contextmanager
def pgbouncer_before(postgres):
    """Its URL for a database's name. Transactions take turns on two sessions."""
    port, user = free_port(), "postgres" if os.geteuid() == 0 else None  # it refuses root
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        (settings := Path(folder, "pgbouncer.ini")).write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n"
            "server_round_robin = 1\n"
        )
        with listening([installed("pgbouncer"), "-q", settings], port, user=user):
            yield lambda url: url.replace(f":{postgres.port}/", f":{port}/")


def test_migrations_locks_and_backups_work_through_pgbouncer(postgres, new_database, tmp_path):
    def start_and_append(database):
        with Registry.open(database) as registry:
            for value in range(10):
                assert append(registry, value).version <= registry.resolve("d", None).number

    with pgbouncer_before(postgres) as pooled:
        database, copy = (pooled(new_database("postgresql")) for _ in range(2))
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(start_and_append, [database] * 3))
        backup(database, tmp_path / "backup")
        restore(copy, tmp_path / "backup")
        with Registry.open(copy) as registry:
            assert numbers(registry) == list(range(30, 0, -1))
            assert registry.resolve("d", None).fitted.n_samples == 30


JAVA = """
import java.net.URI;
import java.net.http.*;

class Fit {
    public static void main(String[] given) throws Exception {
        var body = HttpRequest.BodyPublishers.ofString(given[1]);
        var request = HttpRequest.newBuilder(URI.create(given[0])).POST(body).build();
        var asText = HttpResponse.BodyHandlers.ofString();
        System.out.println(HttpClient.newHttpClient().send(request, asText).body());
    }
}
"""


@pytest.mark.parametrize("client", ["curl", "java"])
def test_a_client_that_offers_http_2_is_served(service, dataset, tmp_path, client):
    url, body = f"{service.url}/fit", json.dumps({"dataset_id": dataset.id, "data": [0, 2]})
    (source := tmp_path / "Fit.java").write_text(JAVA)
    words = {
        "curl": ["-s", "--noproxy", "*", "--http2", url, "--json", body],
        "java": ["-XX:TieredStopAtLevel=1", source, url, body],
    }
    answer = subprocess.check_output([installed(client), *words[client]], timeout=120)
    assert json.loads(answer)["statistics"]["mean"] == [1]


def test_the_manual_s_manifest_agrees_with_the_settings_that_its_pod_gets(monkeypatch):
    service, deployment = yaml.safe_load_all(in_manual("yaml"))
    pod = deployment["spec"]["template"]["spec"]
    [container] = pod["containers"]
    assert service["metadata"]["name"] == "zscale"  # so Kubernetes sets these:
    monkeypatch.setenv("ZSCALE_PORT", "tcp://10.0.0.7:80")
    monkeypatch.setenv("ZSCALE_SERVICE_HOST", "10.0.0.7")
    settings = Settings.from_flags()
    probes = [container[f"{kind}Probe"]["httpGet"] for kind in ("startup", "readiness", "liveness")]
    assert probes == [{"path": "/healthz", "port": settings.port}] * 3
    assert service["spec"]["ports"][0]["targetPort"] == settings.port
    pause = int(container["lifecycle"]["preStop"]["exec"]["command"][-1])
    assert pod["terminationGracePeriodSeconds"] > pause + settings.shutdown_seconds + 3


@pytest.mark.parametrize("prefix", ["scaling", "//other.example", "/a'b", "/a b"])
def test_a_root_path_must_be_a_plain_path(prefix):
    with pytest.raises(InvalidOption, match="root_path"):
        Settings.from_keywords(root_path=prefix)
