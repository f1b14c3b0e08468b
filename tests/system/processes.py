"""What the system tests do with processes and with time."""

import subprocess
import time
from contextlib import suppress

import psutil

from tests.serving import ZSCALE, clean_environment, refused


def zscale(*words, prefix=(), **settings):
    """Run a command to its end. Keyword arguments are settings."""
    return subprocess.run(
        [*prefix, ZSCALE, *map(str, words)],
        env=clean_environment(**settings),
        capture_output=True,
        text=True,
        timeout=120,
    )


def output_of(*words, **settings):
    ran = zscale(*words, **settings)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout.strip()


def eventually(condition):
    """Wait for `condition` to give something true. The deadline only keeps a test from hanging."""
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never came true."
        time.sleep(0.02)
    return result


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def unavailable(response, *words):
    refused(response, 503, "unavailable", *words)
    assert int(response.headers["retry-after"]) > 0


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _is_fork_server(process):
    """A test's process has other children too, such as a whole service."""
    with suppress(psutil.NoSuchProcess):
        return any("zscale.server.jobs" in word for word in process.cmdline())
    return False


def job_processes(worker_pid):
    """The running children of the worker's fork server."""
    with suppress(psutil.NoSuchProcess):
        servers = filter(_is_fork_server, psutil.Process(worker_pid).children())
        return [job for server in servers for job in server.children() if not has_ended(job)]
    return []
