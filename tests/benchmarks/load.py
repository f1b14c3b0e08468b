"""The two clients that every server meets: a plain socket, and wrk. Both insist on a 200."""

import io
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPResponse
from pathlib import Path

CONNECTIONS = 16
PATIENCE_SECONDS = 600

_SCRIPT = Path(__file__).with_name("load.lua")
_BUFFER = memoryview(bytearray(2**20))


@dataclass(frozen=True)
class Request:
    """A body is encoded beforehand: bytes, or a file for the kernel to send."""

    port: int
    method: str
    path: str
    headers: dict
    body: bytes | Path = b""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}{self.path}"

    @property
    def head(self):
        size = self.body.stat().st_size if isinstance(self.body, Path) else len(self.body)
        headers = {"Host": f"127.0.0.1:{self.port}", "Content-Length": size, **self.headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"{self.method} {self.path} HTTP/1.1\r\n{lines}\r\n".encode()


def send(request, keep=None):
    """Read the answer to its end and return its size. `keep` is a file to copy it to."""
    with socket.create_connection(("127.0.0.1", request.port), PATIENCE_SECONDS) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.sendall(request.head)
        if isinstance(request.body, Path):
            with request.body.open("rb") as file:
                connection.sendfile(file)
        else:
            connection.sendall(request.body)
        with HTTPResponse(connection) as response:
            response.begin()
            assert response.status == 200, f"{request.url}: {response.status} {response.read(500)}"
            size = 0
            while count := response.readinto(_BUFFER):
                size += count
                if keep is not None:
                    keep.write(_BUFFER[:count])
            assert not response.length, f"{request.url}: the answer was cut off"
            return size


def fetch(request):
    send(request, answer := io.BytesIO())
    return answer.getvalue()


@dataclass(frozen=True)
class Traffic:
    per_second: float
    p99: float
    slowest: float


def throughput(request, seconds):
    """Requests a second, with every connection asking again as soon as it is answered."""
    with _wrk(request, CONNECTIONS, seconds, pause_ms=0) as process:
        return _traffic(process, request).per_second


def probe(request, work, *, pause_ms, seconds=PATIENCE_SECONDS):
    """Repeat `request` during `work()`, from a process of its own. Returns (result, traffic)."""
    with _wrk(request, 1, seconds, pause_ms) as process:
        time.sleep(0.2)  # for wrk to connect
        result = work()
        time.sleep(0.1)  # for the request that was held up last
        process.send_signal(signal.SIGINT)
        return result, _traffic(process, request)


@contextmanager
def _wrk(request, connections, seconds, pause_ms):
    with tempfile.NamedTemporaryFile() as message:
        message.write(request.head + request.body)
        message.flush()
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", "-s", _SCRIPT]
        command = ["wrk", *options, request.url, "--", message.name, str(pause_ms)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process
            finally:
                process.kill()


def _traffic(process, request):
    output, _ = process.communicate(timeout=PATIENCE_SECONDS)
    assert process.returncode == 0, f"wrk failed on {request.url}: {output}"
    answered, failed, *microseconds = map(int, output.splitlines()[-1].split())
    assert answered, f"{request.url}: no request was answered"
    assert not failed, f"{request.url}: {failed} requests failed, and {answered} were answered"
    elapsed, p99, slowest = (each / 1e6 for each in microseconds)
    return Traffic(answered / elapsed, p99, slowest)
