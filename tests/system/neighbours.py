"""Other programs, run beside the service as the manual sets them up."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.serving import free_port
from tests.system.processes import eventually

MANUAL = (Path(__file__).parents[2] / "docs" / "deployment.md").read_text("utf-8")


def in_manual(language):
    return re.search(f"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]


def installed(program):
    path = shutil.which(program, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    return path or pytest.skip(f"{program} is not installed")


@contextmanager
def listening(command, port, **options):
    def accepts():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, **options) as process:
        try:
            eventually(accepts)
            yield
        finally:
            process.terminate()


@contextmanager
def nginx_before(service, folder):
    port = free_port()
    lines = in_manual("nginx").replace("127.0.0.1:8000", f"127.0.0.1:{service.port}")
    lines = lines.replace("127.0.0.1:8080", f"127.0.0.1:{port}")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}}"
        f"http {{ access_log off; {paths} {lines} }}"
    )
    with listening([installed("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"], port):
        yield f"http://127.0.0.1:{port}"
