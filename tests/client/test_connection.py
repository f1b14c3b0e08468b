"""The client behind a proxy that fails as networks do."""

import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest

import zscale
from tests.serving import Service, free_port
from zscale.client import connection


class Faulty(BaseHTTPRequestHandler):
    """Passes requests on. Each takes the next fault: "drop", "cut", or an answer of its own."""

    def do_POST(self):
        body = self.body()
        self.server.keys.append(self.headers["Idempotency-Key"])
        fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, tuple):
            return self.answer(*fault, b"")
        headers = {name: v for name, v in self.headers.items() if name != "Transfer-Encoding"}
        real = self.server.service.http.post(self.path, content=body, headers=headers)
        if fault != "drop":
            content = real.content[: len(real.content) // 2 if fault == "cut" else None]
            self.answer(real.status_code, real.headers, content)
        return None

    def body(self):
        if length := self.headers["Content-Length"]:
            return self.rfile.read(int(length))
        content = b""
        while size := int(self.rfile.readline(), 16):
            content += self.rfile.read(size + 2)[:-2]
        return content

    def do_GET(self):
        self.answer(503, {"Retry-After": "1"}, b"")

    def answer(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(connection, "sleep", taken.append)
    return taken


@pytest.fixture
def proxy(service, pauses):
    with HTTPServer(("127.0.0.1", 0), Faulty) as server:
        server.service, server.faults, server.keys = service, [], []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        with zscale.Client(f"http://127.0.0.1:{server.server_port}") as server.client:
            yield server
        server.shutdown()


@pytest.mark.parametrize("options", [{}, {"description": "too long for a URL " * 200}])
def test_a_connection_dropped_after_the_commit_counts_once(proxy, dataset, options):
    proxy.faults += ["drop", "cut"]
    stored = proxy.client.fit(dataset.id, np.arange(4), mode="append", **options)
    assert stored["version"] == dataset.describe()["version"] == 1
    assert proxy.client.fit(dataset.id, np.arange(4), mode="append")["n_samples"] == 8
    first, second, third, other = proxy.keys
    assert first == second == third != other


def test_a_download_that_is_cut_starts_again(proxy, dataset, tmp_path):
    dataset.fit([-1, 1])
    np.save(tmp_path / "in.npy", np.linspace(0, 1, 1000))
    proxy.faults += ["cut"]
    out = proxy.client.transform(dataset.id, tmp_path / "in.npy", output=tmp_path / "out.npy")
    assert out.read_bytes() == (tmp_path / "in.npy").read_bytes()
    proxy.faults += ["cut"] * 5
    with pytest.raises(zscale.Unavailable):
        proxy.client.transform(dataset.id, out, output=tmp_path / "never.npy")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.npy", "out.npy"]


def test_a_large_frame_is_scaled_though_its_version_cannot_be_described(proxy, pauses, dataset):
    dataset.fit({"a": [0, 2]})
    frame = pd.DataFrame({"a": np.full(200_000, 3)})
    assert (proxy.client.transform(dataset.id, frame, version=1)["a"] == 2).all()
    assert pauses == []


def test_retries_wait_as_long_as_they_are_told(proxy, pauses, dataset):
    later = format_datetime(datetime.now(UTC) + timedelta(seconds=59), usegmt=True)
    proxy.faults += [(503, {"Retry-After": "7"}), (429, {"Retry-After": later}), (502, {})]
    assert proxy.client.fit(dataset.id, [1, 2])["version"] == 1
    assert pauses[0] == 7
    assert pauses[1] > 7 > pauses[2]


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        ((503, {"Retry-After": "3600"}), zscale.Unavailable),
        ((413, {}), zscale.TooLarge),
        ((302, {"Location": "/elsewhere"}), zscale.Error),
        ((200, {"Content-Type": "text/html"}), zscale.Error),
    ],
)
def test_what_a_retry_cannot_mend_is_raised_at_once(proxy, pauses, dataset, answer, kind):
    proxy.faults += [answer]
    with pytest.raises(kind, match="not as zscale does") as raised:
        proxy.client.fit(dataset.id, [1, 2])
    assert raised.type is kind
    assert pauses == []


def test_a_service_that_is_not_there_is_unavailable_after_growing_pauses(pauses):
    address = f"127.0.0.1:{free_port()}"
    with (
        zscale.Client(f"http://me:secret@{address}", "secret", retries=3) as client,
        pytest.raises(zscale.Unavailable, match=address) as raised,
    ):
        client.health()
    assert "secret" not in repr(client) + repr(raised.value)
    assert len(pauses) == 3
    assert pauses == sorted(pauses)


@pytest.mark.parametrize("arguments", [("http://127.0.0.1", "sec\nret"), ("secret",)])
def test_a_wrong_key_or_url_is_refused_without_being_shown(arguments):
    with pytest.raises(zscale.InvalidOption) as raised:
        zscale.Client(*arguments)
    assert "sec" not in str(raised.value)


@pytest.mark.parametrize("setting", ["junk://me:secret@127.0.0.1", "http://127.0.0.1:secret"])
def test_a_faulty_proxy_setting_is_refused_unless_the_service_is_local(
    service, monkeypatch, setting
):
    monkeypatch.setenv("http_proxy", setting)
    with zscale.Client(service.url) as client:
        assert client.health()
    with pytest.raises(zscale.InvalidOption, match="HTTP_PROXY") as raised:
        zscale.Client("http://service.invalid")
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("timeout", [0, -1, float("inf")])
def test_a_timeout_is_positive_and_finite(service, timeout):
    with pytest.raises(zscale.InvalidOption, match="timeout"):
        zscale.Client(service.url, timeout=timeout)


def test_the_url_and_the_key_come_from_the_environment(tmp_path, monkeypatch):
    key = "k" * 40
    with Service(tmp_path / "zscale.db", admin_key=key) as guarded:
        monkeypatch.setenv("ZSCALE_URL", guarded.url + "/")
        monkeypatch.setenv("ZSCALE_API_KEY", key + "\n")
        with zscale.Client() as client:
            assert client.datasets() == []
        with zscale.Client(api_key="wrong") as client, pytest.raises(zscale.Unauthorized):
            client.datasets()
