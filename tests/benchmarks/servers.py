"""Servers on loopback, each pinned to the server's core and ended on leaving its block."""

import os
import re
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import orjson
import psutil

from tests.benchmarks.load import Request, fetch, send
from tests.benchmarks.machine import SERVER_CORE
from tests.serving import ZSCALE, clean_environment, free_port

JSON = "application/json"

_START_SECONDS = 120


class Server:
    """`command` listens on `port`, and is up once it answers `ready`. It runs in `folder`."""

    def __init__(self, command, port, ready, folder, *, cores=(SERVER_CORE,), key=None, env=None):
        self.port, self.key = port, key
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._output = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._process = subprocess.Popen(
            ["taskset", "-c", ",".join(map(str, cores)), *map(str, command)],
            cwd=folder,
            env=(env or clean_environment()) | {"TMPDIR": str(folder), "OTEL_SDK_DISABLED": "true"},
            stdout=self._output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            self._await(ready)
        except BaseException:
            self.__exit__()
            raise

    def get(self, path):
        return Request(self.port, "GET", path, self._headers)

    def post(self, path, body, media_type):
        return Request(self.port, "POST", path, self._headers | {"Content-Type": media_type}, body)

    def json(self, path, fields, method="POST"):
        body = orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)
        return Request(self.port, method, path, self._headers | {"Content-Type": JSON}, body)

    @property
    def cpu_seconds(self):
        """The processor time that it has used so far, with that of its job processes."""
        return sum(sum(process.cpu_times()[:4]) for process in self._processes())

    @property
    def peak_memory(self):
        """The high-water mark of its largest process, which misses no spike as sampling would."""
        statuses = (Path(f"/proc/{one.pid}/status").read_text() for one in self._processes())
        return 1024 * max(map(int, re.findall(r"VmHWM:\s*(\d+) kB", "".join(statuses))))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._output.close()

    def _await(self, path):
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline and self._process.poll() is None:
            with suppress(OSError, AssertionError):
                send(self.get(path))
                return
            time.sleep(0.005)
        output = os.pread(self._output.fileno(), 2**16, 0).decode(errors="replace")
        raise AssertionError(f"{self._process.args} did not start:\n{output}")

    def _processes(self):
        main = psutil.Process(self._process.pid)
        return [main, *main.children(recursive=True)]


class Deployment:
    """A database with a key in it, on which zscale can be started again and again."""

    def __init__(self, folder, database=None, program=ZSCALE, env=None):
        self._program, self._env = program, env or clean_environment()
        self._folder, self._database = folder, database or folder / "zscale.db"
        command = [program, "keys", "create", "bench", "--write", "*", "--database", self._database]
        self._key = subprocess.check_output(command, env=self._env, text=True).strip()

    def serve(self, cores=(SERVER_CORE,)):
        """One worker for each core."""
        port = free_port()
        command = [self._program, "serve", "--host", "127.0.0.1", "--port", port]
        command += ["--database", self._database, "--workers", len(cores)]
        options = {"cores": cores, "key": self._key, "env": self._env}
        return Server(command, port, "/readyz", self._folder, **options)


def answer_to(request):
    return orjson.loads(fetch(request))
