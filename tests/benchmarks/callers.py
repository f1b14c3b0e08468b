"""Upload a file as users do. Like `load.send`, each insists on a 200 and returns its size."""

import os
import subprocess
from functools import partial

import httpx
import requests

from tests.benchmarks.load import PATIENCE_SECONDS

_CHUNK = 2**20


def with_httpx(request):
    with (
        request.body.open("rb") as file,
        httpx.stream(
            "POST",
            request.url,
            content=file,
            headers=request.headers,
            timeout=PATIENCE_SECONDS,
            trust_env=False,
            verify=False,  # plain HTTP: loading certificates would only add to the time
        ) as response,
    ):
        assert response.status_code == 200, f"httpx got {response.status_code}"
        return sum(map(len, response.iter_bytes()))


def with_requests(request):
    with request.body.open("rb") as file, requests.Session() as session:
        session.trust_env = False
        post = partial(session.post, stream=True, timeout=PATIENCE_SECONDS)
        with post(request.url, data=file, headers=request.headers) as response:
            assert response.status_code == 200, f"requests got {response.status_code}"
            return sum(map(len, response.iter_content(_CHUNK)))


def with_curl(request):
    """`--upload-file` streams, where `--data-binary` would load the file and stop at 1 GiB."""
    command = ["curl", "--disable", "--silent", "--show-error", "--noproxy", "*", "-X", "POST"]
    command += [f"-H{name}: {value}" for name, value in request.headers.items()]
    command += ["--upload-file", request.body, "--output", os.devnull]
    command += ["--write-out", "%{http_code} %{size_download}", request.url]
    status, size = map(int, subprocess.check_output(command, timeout=PATIENCE_SECONDS).split())
    assert status == 200, f"curl got {status}"
    return size
