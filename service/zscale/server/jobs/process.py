"""A job process: it runs the jobs that its worker sends, one at a time.

The worker sends an `Order`, followed by the descriptor of the body's file if the body is large.
While the job runs, it may send `Question`s, each of which the worker answers. It ends with an
`Outcome`, followed by the descriptor of the answer's file if the answer is large.
The worker may also send a `LoadOrder`, and gets a version or an error back.
"""

import os
import pickle
from collections.abc import Mapping
from functools import lru_cache
from io import SEEK_END, BytesIO
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

from zscale.errors import Error
from zscale.limits import MIB, Limits
from zscale.registry import Registry, Version
from zscale.registry.cache import VersionCache
from zscale.registry.db.pool import Location
from zscale.registry.monitors import Monitor
from zscale.registry.recorder import Collected, Collector
from zscale.registry.versions import LoadedVersion, Ref, VersionId
from zscale.server.jobs.job import Job, JobFunction, Request, Signature
from zscale.server.response import Response, failure_response
from zscale.server.spool import IN_MEMORY_BYTES, Spool, SpoolQuota

_CACHE_BYTES = 32 * MIB
_IN_BAND_BYTES = 64 * 1024
_SPOOL_REPORT_BYTES = MIB  # the job's temporary files are reported in steps of at least this

Topic = Literal["version", "content", "spool", "commit"]

# A version that is used again keeps its transform plans. The worker says whether it still exists.
_sent_versions = VersionCache(_CACHE_BYTES)


class Order(NamedTuple):
    """A job to run. `request.body` has no open file: the `content` or a descriptor replaces it."""

    function: JobFunction
    signature: Signature
    request: Request
    limits: Limits
    database: Location
    spool_directory: Path | None
    monitors: Mapping[str, Monitor]


class LoadOrder(NamedTuple):
    """A version to load for the worker's cache."""

    database: Location
    version_id: VersionId
    sketches: bool


class Question(NamedTuple):
    """A call of the method `topic` on the worker's `Supervisor`."""

    topic: Topic
    arguments: tuple[Any, ...]


class Outcome(NamedTuple):
    """The end of a job. With `has_file`, the response's body follows as a descriptor."""

    response: Response
    has_file: bool
    dataset_id: str | None
    collected: Collected


def send_descriptor(connection: Connection, descriptor: int) -> None:
    send_handle(connection, descriptor, None)
    os.set_blocking(connection.fileno(), True)  # `socket.setdefaulttimeout` would have undone it


def send_file(connection: Connection, file: BinaryIO) -> None:
    """Share an open file with the process at the other end, without copying its content."""
    descriptor = file.fileno()
    file.flush()
    send_descriptor(connection, descriptor)


def receive_file(connection: Connection) -> BinaryIO:
    descriptor = recv_handle(connection)
    os.set_inheritable(descriptor, False)
    os.set_blocking(connection.fileno(), True)
    return os.fdopen(descriptor, "rb")


def send_with_arrays(connection: Connection, value: object) -> None:
    """Send a value with its large arrays apart: unpickling would copy them under the GIL."""
    arrays: list[memoryview] = []

    def is_in_band(buffer: pickle.PickleBuffer) -> bool:
        if is_large := buffer.raw().nbytes > _IN_BAND_BYTES:
            arrays.append(buffer.raw())
        return not is_large

    connection.send((pickle.dumps(value, 5, buffer_callback=is_in_band), len(arrays)))
    for array in arrays:
        connection.send_bytes(array)


def receive_with_arrays(connection: Connection) -> Any:
    """The value that `send_with_arrays` sent. Its large arrays are read-only."""
    pickled, n_arrays = connection.recv()
    return pickle.loads(pickled, buffers=[connection.recv_bytes() for _ in range(n_arrays)])


def run_jobs(connection: Connection) -> None:
    """Run jobs until the worker closes the connection, which raises EOFError."""
    while True:
        _handle(connection.recv(), connection)


def _handle(order: Order | LoadOrder, connection: Connection) -> None:
    if isinstance(order, Order):
        return _run(order, connection)
    loaded: LoadedVersion | Error | None
    try:
        loaded = _attached_registry(order.database).load(order.version_id, order.sketches)
    except Error as error:
        loaded = error
    return send_with_arrays(connection, loaded)


def _run(order: Order, connection: Connection) -> None:
    job, body = _RemoteJob(order, connection), order.request.body
    if body is not None:
        is_large = body.content is None
        body.file = receive_file(connection) if is_large else BytesIO(body.content or b"")
        job.spool.adopt(body.file)
    try:
        response = order.function(job, job.parse(order.signature))
        file = _detach_large_body(response, job.spool)
    except Exception as exception:
        response, file = failure_response(exception, order.request.id), None
    connection.send(Outcome(response, file is not None, job.dataset_id, job.collector.take()))
    if file is not None:
        send_file(connection, file)
    job.spool.close()


def _detach_large_body(response: Response, spool: Spool) -> BinaryIO | None:
    """Make the response picklable. A large body is taken out of it, and returned as a file."""
    if response.has_large_bytes:
        response.move_to(spool)
    body = response.body
    if isinstance(body, bytes):
        return None
    if body.seek(0, SEEK_END) > IN_MEMORY_BYTES:
        body.flush()  # here, where a full disk can still be answered
        response.body = b""
        return body
    body.seek(0)
    response.body = body.read()
    return None


def _ask(connection: Connection, topic: Topic, *arguments: Any) -> Any:
    connection.send(Question(topic, arguments))
    answer = connection.recv()
    if isinstance(answer, Error):
        raise answer
    return answer


class _RemoteJob(Job):
    """A job in a job process. It connects to the database only for writes and large versions."""

    def __init__(self, order: Order, connection: Connection) -> None:
        super().__init__(order.request, order.limits, _RemoteSpool(order, connection))
        self._connection, self._collector = connection, Collector(lambda: order.monitors)
        self._database = order.database

    @property
    def registry(self) -> Registry:
        return _attached_registry(self._database)

    @property
    def collector(self) -> Collector:
        return self._collector

    def version(self, dataset_id: str, ref: Ref, *, sketches: bool = False) -> Version:
        version_id: VersionId | None = _ask(self._connection, "version", dataset_id, ref, sketches)
        if version_id is None:
            return self.registry.resolve(dataset_id, ref, sketches=sketches)
        version = _sent_versions.get(*version_id, sketches=sketches)
        if version is None:
            version = _ask(self._connection, "content", sketches)
            _sent_versions.put(LoadedVersion(version, sketches), _sent_versions.generation)
        return version

    def before_commit(self) -> None:
        _ask(self._connection, "commit")


class _RemoteSpool(Spool):
    """Temporary files that count against the worker's quota."""

    def __init__(self, order: Order, connection: Connection) -> None:
        super().__init__(SpoolQuota(0, order.spool_directory))
        self._connection, self._unreported = connection, 0

    def grow(self, amount: int) -> None:
        if self._unreported + amount < _SPOOL_REPORT_BYTES:
            self._unreported += amount
        else:
            _ask(self._connection, "spool", self._unreported + amount)
            self._unreported = 0
        self.size += amount


@lru_cache(maxsize=1)
def _attached_registry(location: Location) -> Registry:
    return Registry.attach(location, _CACHE_BYTES)
