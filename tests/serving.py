"""A real `zscale serve` on loopback, and calls to it. As a plugin, it gives the fixtures."""

import io
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import httpx
import numpy as np
import pytest

ZSCALE = str(Path(sys.executable).with_name("zscale"))
NPY = {"Content-Type": "application/x-npy"}


def clean_environment(**settings):
    """This process's environment without any ZSCALE_ variable, and then with these."""
    inherited = {name: v for name, v in os.environ.items() if not name.startswith("ZSCALE_")}
    return inherited | {f"ZSCALE_{name.upper()}": str(value) for name, value in settings.items()}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Service:
    """Keyword arguments are settings. `prefix` is a command to run the server under."""

    def __init__(self, database, *, prefix=(), program=ZSCALE, **settings):
        self.database, self.port = str(database), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        self._command = [*prefix, program, "serve", "--port", str(self.port)]
        self._environment = clean_environment(database=self.database, **settings)
        self._output = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            self._command,
            env=self._environment,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline and self.process.poll() is None:
            try:
                if httpx.get(f"{self.url}/readyz", trust_env=False, verify=False).is_success:
                    return
            except httpx.TransportError:
                time.sleep(0.05)
        self.kill()
        raise AssertionError(f"The service did not start:\n{self.output}")

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @property
    def output(self):
        return os.pread(self._output.fileno(), 2**26, 0).decode()

    @property
    def log(self):
        return [json.loads(line) for line in self.output.splitlines()]

    def dataset(self, dataset_id=None):
        return Dataset(self.http, dataset_id or f"test.{uuid.uuid4().hex[:12]}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.http.close()
        self._output.close()


class Dataset:
    """The calls on one dataset id."""

    def __init__(self, http, dataset_id):
        self.http, self.id, self.path = http, dataset_id, f"/datasets/{dataset_id}"

    def post(self, route, data, headers=None, **options):
        """Sent as Python writes JSON, NaN and Infinity included."""
        body = json.dumps(
            {"dataset_id": self.id, "data": data, **options}, default=np.ndarray.tolist
        )
        headers = {"Content-Type": "application/json", **(headers or {})}
        return self.http.post(route, content=body, headers=headers)

    def upload(self, route, content, headers=None, **options):
        params = {"dataset_id": self.id, **options}
        return self.http.post(route, content=content, headers=headers, params=params)

    def fit(self, data, **options):
        return ok(self.post("/fit", data, **options)).json()

    def transform(self, data, **options):
        return ok(self.post("/transform", data, **options)).json()["data"]

    def inverse(self, data, **options):
        return ok(self.post("/inverse", data, **options)).json()["data"]

    def describe(self, **params):
        return ok(self.http.get(self.path, params=params)).json()

    def add_version(self, **body):
        return self.http.post(f"{self.path}/versions", json=body)


def npy(array):
    np.save(buffer := io.BytesIO(), np.asarray(array))
    return buffer.getvalue()


def ok(response):
    assert response.is_success, f"{response.status_code}: {response.text[:500]}"
    return response


def refused(response, status, code, *words):
    """Assert a problem document with this status, code and words, and return it."""
    assert response.status_code == status, f"{response.status_code}: {response.text[:500]}"
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem.keys() == {"type", "title", "status", "detail", "code"}
    assert (problem["status"], problem["code"]) == (status, code), problem
    for word in words:
        assert word in problem["detail"]
    return problem


def warning_codes(answer):
    return [warning["code"] for warning in answer["warnings"]]


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One keyless service for the whole run. Tests keep apart by their dataset ids."""
    with Service(tmp_path_factory.mktemp("service") / "zscale.db") as running:
        yield running


@pytest.fixture
def dataset(service):
    return service.dataset()
