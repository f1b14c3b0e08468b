"""A worker's job processes: started on demand, watched while they work, and ended when idle.

The pools of `concurrent.futures` and anyio do not fit. The first cannot kill one task, the second
imports the program's `__main__`, and neither passes open files or answers a running task.
"""

import mmap
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from io import BytesIO
from multiprocessing.connection import Connection
from pathlib import Path
from time import monotonic

from zscale.errors import Error, TooLarge, Unavailable
from zscale.limits import MIB
from zscale.registry import Registry, Version
from zscale.registry.versions import LoadedVersion, Ref, VersionId
from zscale.server.jobs.fork_server import ForkServer
from zscale.server.jobs.process import (
    LoadOrder,
    Order,
    Outcome,
    Question,
    receive_file,
    receive_with_arrays,
    send_file,
)
from zscale.server.observability import describe_exit
from zscale.server.settings import Settings
from zscale.server.spool import Spool

HAS_JOB_PROCESSES = hasattr(os, "fork")

_CHECK_SECONDS = 0.02  # between looks at a job's memory and at its caller
_IDLE_SECONDS = 30
_KEPT_BYTES = 256 * MIB  # a process that holds more after its job is ended, to return that memory
_SENT_VERSION_BYTES = 4 * MIB  # a larger version is loaded by the job itself


class JobCrashed(Unavailable):
    """A job process ended before its job did. The log may show `cause`, which has no data."""

    def __init__(self, exit_code: int | None) -> None:
        self.cause = describe_exit(exit_code)
        hint = " The machine may be short of memory." if exit_code == -signal.SIGKILL else ""
        super().__init__(
            f"The process that ran this request {self.cause}.{hint} Send the request again; a "
            "write with the same Idempotency-Key."
        )


class Supervisor:
    """Answers one job's `Question`s in the worker. Each topic is a method."""

    _version: Version

    def __init__(self, registry: Registry, spool: Spool, check_wanted: Callable[[], None]) -> None:
        """`check_wanted` raises once the job should be stopped."""
        self._registry, self.check_wanted = registry, check_wanted
        self.spool, self.adopt_file = spool.grow, spool.adopt
        self.is_committing = False

    def version(self, dataset_id: str, ref: Ref, sketches: bool) -> VersionId | None:
        """Resolve a version, unless it is so large that pickling it would pause the worker.

        The worker's cache thus serves jobs too, also while the database is down.
        """
        registry = self._registry
        cached = registry.resolve_from_memory(dataset_id, ref, sketches=sketches)
        if cached is None or cached.fitted.nbytes > _SENT_VERSION_BYTES:
            try:
                if registry.stored_bytes(dataset_id, ref, sketches=sketches) > _SENT_VERSION_BYTES:
                    return None
            except Unavailable:
                pass  # only the worker's memory can serve it now
        self._version = cached or registry.resolve(dataset_id, ref, sketches=sketches)
        return self._version.id

    def content(self, sketches: bool) -> Version:
        """The version that was resolved last, for a job that has not cached it."""
        version = self._version
        fitted = version.fitted if sketches else version.fitted.without_sketches()
        # A copy, without the properties that other threads may be caching while it is pickled.
        return replace(version, fitted=fitted.with_recipe(fitted.recipe))

    def commit(self) -> None:
        self.is_committing = True


@dataclass(eq=False)
class _JobProcess:
    server: ForkServer
    pid: int
    connection: Connection
    idle_since: float = 0.0

    def memory(self) -> int:
        """Its resident bytes, apart from mapped files. 0 where the system has no /proc."""
        try:
            _, resident, in_files, *_ = Path(f"/proc/{self.pid}/statm").read_bytes().split()
        except (OSError, ValueError):
            return 0
        return (int(resident) - int(in_files)) * mmap.PAGESIZE

    def end(self) -> int | None:
        exit_code = self.server.kill(self.pid)
        self.connection.close()
        return exit_code


class JobPool:
    """Runs jobs in other processes. It is thread-safe, and the caller limits how many run."""

    def __init__(self, settings: Settings, registry: Registry) -> None:
        self._registry = registry
        self._max_bytes, self._log_level = settings.max_job_bytes, settings.log_level
        self._lock = threading.Lock()
        self._server: ForkServer | None = None
        self._idle: list[_JobProcess] = []  # the longest idle first
        self._idle_timer: threading.Timer | None = None
        self._is_closed = False

    def run(self, order: Order, supervisor: Supervisor) -> Outcome:
        """Run the job to its end. Whatever this raises, the job's process has been killed."""
        with self._process() as process:
            return self._supervise(process, order, supervisor)

    def load_version(self, version_id: VersionId, sketches: bool) -> LoadedVersion | None:
        """Have a job process read and parse a version. Receiving the result is far less work."""
        with self._process() as process:
            process.connection.send(LoadOrder(self._registry.location, version_id, sketches))
            while not process.connection.poll(_CHECK_SECONDS):
                self._registry.check_is_up()  # a job process does not watch the database itself
            loaded: LoadedVersion | Error | None = receive_with_arrays(process.connection)
        if isinstance(loaded, Error):
            raise loaded
        return loaded

    def close(self) -> None:
        """End all processes, with any jobs that they are running."""
        with self._lock:
            self._is_closed, idle, self._idle = True, self._idle, []
            if self._idle_timer is not None:
                self._idle_timer.cancel()
        for process in idle:
            process.connection.close()
        if self._server is not None:
            self._server.close()

    @contextmanager
    def _process(self) -> Iterator[_JobProcess]:
        """A process for one job. It is killed if the job raises, and is otherwise kept."""
        process = self._take()
        try:
            yield process
        except BaseException as error:
            exit_code = process.end()
            # An end in the middle of a message is an OSError without an errno.
            is_cut_off = type(error) is OSError and error.errno is None
            if is_cut_off or isinstance(error, EOFError | ConnectionError):
                raise JobCrashed(exit_code) from None
            raise
        self._give_back(process)

    def _supervise(self, process: _JobProcess, order: Order, supervisor: Supervisor) -> Outcome:
        connection = process.connection
        supervisor.check_wanted()
        _send(connection, order)
        while True:
            has_message = connection.poll(_CHECK_SECONDS)
            supervisor.check_wanted()
            # A 413 must mean that nothing was stored.
            if not supervisor.is_committing and process.memory() > self._max_bytes:
                raise TooLarge(
                    f"The request needs more than {self._max_bytes:,} bytes of memory. Send less, "
                    "use a format that streams, such as Parquet, or raise ZSCALE_MAX_JOB_BYTES."
                )
            if not has_message:
                continue
            message: Question | Outcome = connection.recv()
            if isinstance(message, Outcome):
                if message.has_file:
                    message.response.body = supervisor.adopt_file(receive_file(connection))
                return message
            try:
                answer = getattr(supervisor, message.topic)(*message.arguments)
            except Error as error:
                answer = error
            connection.send(answer)

    def _take(self) -> _JobProcess:
        """The process that became idle last, or a new one."""
        while True:
            with self._lock:
                if self._is_closed:
                    raise Unavailable("The service has stopped. Send the request again.")
                if self._server is None or not self._server.is_alive:
                    self._server = ForkServer(self._log_level)
                server, process = self._server, self._idle.pop() if self._idle else None
            if process is None:
                try:
                    return _JobProcess(server, *server.fork())
                except (EOFError, ConnectionError):
                    raise JobCrashed(None) from None
            if not process.connection.poll():  # an idle process sends nothing, unless it has died
                return process
            process.end()

    def _give_back(self, process: _JobProcess) -> None:
        is_reusable = process.memory() <= min(_KEPT_BYTES, self._max_bytes // 2)
        with self._lock:
            if is_reusable and not self._is_closed:
                process.idle_since = monotonic()
                self._idle.append(process)
                self._schedule_expiry()
                return
        process.end()

    def _schedule_expiry(self) -> None:
        """Keep one timer running while any process is idle. The caller holds the lock."""
        if self._idle and self._idle_timer is None:
            seconds = self._idle[0].idle_since + _IDLE_SECONDS - monotonic()
            self._idle_timer = threading.Timer(seconds, self._end_expired)
            self._idle_timer.daemon = True
            self._idle_timer.start()

    def _end_expired(self) -> None:
        with self._lock:
            cutoff = monotonic() - _IDLE_SECONDS
            expired = [process for process in self._idle if process.idle_since <= cutoff]
            del self._idle[: len(expired)]
            self._idle_timer = None
            self._schedule_expiry()
        for process in expired:
            process.end()


def _send(connection: Connection, order: Order) -> None:
    body = order.request.body
    if body is None:
        connection.send(order)
        return
    body.read_form_fields()
    request = replace(order.request, body=replace(body, file=BytesIO(), unpacked=b""))
    connection.send(order._replace(request=request))
    if body.content is None:
        send_file(connection, body.file)
