"""The process that forks a worker's job processes, so that each starts within milliseconds.

A worker has threads, so it cannot fork safely. `multiprocessing` has a fork server too, but its
children import the embedding program's `__main__`, and the program would share it with zscale.
"""

import ctypes
import gc
import importlib
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path

from zscale.io.formats import FORMATS
from zscale.server.allocator import reuse_freed_memory
from zscale.server.jobs.process import run_jobs, send_descriptor
from zscale.server.observability import JsonLog, Level, capture_library_logs

_NICENESS = 5
_PARENT_CHECK_SECONDS = 0.25
_PR_SET_PDEATHSIG = 1  # see prctl(2)
_PRELOADED = ("zscale.server.routes", *(f"zscale.io.{each.module_name}" for each in FORMATS))
# Signals to the whole process group, such as Ctrl-C, are for the worker. It finishes its requests
# first, and then ends these processes.
_PROGRAM = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
descriptor, worker, log_level, *sys.path[:] = sys.argv[1:]
from {__name__} import main
main(int(descriptor), int(worker), log_level)
"""


class ForkServer:
    """The worker's handle on its fork server. If that has died, `fork` raises EOFError or OSError.

    Only the fork server signals its children, so a process id is never used after it was freed.
    """

    def __init__(self, log_level: Level) -> None:
        self._connection, theirs = Pipe()
        self._lock = threading.Lock()
        with theirs:
            arguments = map(str, [theirs.fileno(), os.getpid(), log_level, *sys.path])
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, *arguments],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def fork(self) -> tuple[int, Connection]:
        """Start a job process, and return its id and the connection to it."""
        ours, theirs = Pipe()
        with self._lock, theirs:
            self._connection.send(None)
            send_descriptor(self._connection, theirs.fileno())
            return self._connection.recv(), ours

    def kill(self, pid: int) -> int | None:
        """End a job process. Returns its exit code, or None if it died with the fork server."""
        with self._lock, suppress(EOFError, OSError):
            self._connection.send(pid)
            return int(self._connection.recv())
        return None

    def close(self) -> None:
        """End the fork server and all its job processes."""
        with self._lock:
            self._connection.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._process.kill()  # only if a copy of the connection, in a forked program, kept it
        self._process.wait()


def main(descriptor: int, worker: int, log_level: Level) -> None:
    """Fork and kill job processes on request, until the worker closes the connection or dies."""
    connection, children = Connection(descriptor), set[int]()
    reuse_freed_memory()
    capture_library_logs(JsonLog(log_level))
    for name in _PRELOADED:
        importlib.import_module(name)
    gc.freeze()  # or each child's first full collection would copy the pages that they share
    with suppress(EOFError, OSError):
        while os.getppid() == worker:
            if not connection.poll(_PARENT_CHECK_SECONDS):
                continue
            if (pid := connection.recv()) is None:
                children.add(pid := _fork(connection))
                connection.send(pid)
            else:
                children.remove(pid)
                connection.send(_kill(pid))
    for pid in children:
        _kill(pid)
    os._exit(0)


def _fork(control: Connection) -> int:
    parent = os.getpid()
    with Connection(recv_handle(control)) as connection:
        if pid := os.fork():
            return pid
        try:
            control.close()
            _become_expendable()
            if os.getppid() == parent:
                run_jobs(connection)
        finally:
            os._exit(1)


def _become_expendable() -> None:
    """Lower this process's priority. On Linux, also die with the parent, and first for memory."""
    with suppress(OSError):
        os.nice(_NICENESS)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")


def _kill(pid: int) -> int:
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
