"""Reports what a pulled scaler transforms: counts and sums, from a background thread."""

import logging
import os
import sys
import threading
import uuid
from base64 import b64encode
from collections.abc import Hashable
from multiprocessing.util import Finalize
from weakref import WeakSet

from zscale.client import bodies
from zscale.client.connection import Connection, Connector
from zscale.client.messages import Operation, ServiceRequest, url_path
from zscale.drift.comparison import Comparison
from zscale.errors import Error, Unavailable
from zscale.limits import MIB
from zscale.ops import traffic
from zscale.scaler.fitted import FittedScaler
from zscale.schema.samples import CheckedBatch

log = logging.getLogger(__name__)

_INTERVAL_SECONDS = 5
# Measuring has a fixed cost for each feature, which this many calls share.
_MOST_HELD_BATCHES, _MOST_HELD_BYTES = 1000, 4 * MIB


class Reporter:
    """A scaler's unsent usage and traffic. Any thread, and any forked process, may use it.

    It holds some small batches, one summary that grows no larger, and one report in transit. Its
    thread runs only while there is something to send.
    """

    def __init__(
        self, fitted: FittedScaler, dataset_id: str, version: int, connect: Connector
    ) -> None:
        self._fitted, self._version, self._connect = fitted, version, connect
        self._path = url_path("datasets", dataset_id, "traffic", "summaries")
        self._is_too_large = traffic.monitored_cells(fitted) > traffic.MOST_MONITORED_CELLS
        self._is_closed = False
        self._reset()
        _reporters.add(self)

    def _reset(self) -> None:
        """A forked process has no thread, and must not use its parent's counts, locks or socket."""
        self._name = uuid.uuid4().hex
        self._lock, self._sending = threading.Lock(), threading.Lock()
        self._closing = threading.Event()
        self._calls = self._sequence = self._held_bytes = 0
        self._held: list[CheckedBatch] = []
        self._total: Comparison | None = None
        self._unsent: ServiceRequest | None = None
        self._connection: Connection | None = None  # kept, as opening one loads the certificates
        self._at_exit: Finalize | None = None  # set while the thread runs
        self._has_warned = False

    def recording(self) -> traffic.Recording | None:
        """An observer for one transform, unless only its usage is reported."""
        if self._is_closed or self._is_too_large:
            return None
        return traffic.Recording(self._fitted, self)

    def count_use(self) -> None:
        if self._is_closed:
            return
        with self._lock:
            self._calls += 1
            if self._at_exit is None:
                self._start()

    def add_small_batch(self, batch: CheckedBatch) -> None:
        """Take one call's rows, and count the call in the same step, which saves time."""
        with self._lock:
            self._held.append(batch)
            self._held_bytes += traffic.held_bytes(batch)
            self._calls += 1
            if self._at_exit is None:
                self._start()
        if len(self._held) >= _MOST_HELD_BATCHES or self._held_bytes >= _MOST_HELD_BYTES:
            self._measure_held()

    def add_comparison(self, comparison: Comparison) -> None:
        """Take one call's summary, and count the call unless it was refused."""
        self._merge(comparison, calls=0 if comparison.n_refused else 1)

    def close(self) -> None:
        """Send what is left, and report nothing more."""
        self._is_closed = True
        self._closing.set()
        self._flush()
        with self._sending:
            self._disconnect()

    def _merge(self, comparison: Comparison, calls: int) -> None:
        with self._lock:
            self._calls += calls
            self._total = comparison if self._total is None else self._total + comparison
            if self._at_exit is None:
                self._start()

    def _start(self) -> None:
        if self._is_closed:
            return
        # Unlike `atexit`, this also runs when a process of `multiprocessing` ends.
        self._at_exit = Finalize(None, self.close, exitpriority=0)
        try:
            threading.Thread(target=self._run, name="zscale-reporter", daemon=True).start()
        except RuntimeError:  # no thread can be started, so the counts wait for the exit
            log.warning("Reports to %s wait until the scaler is closed", self._path)

    def _run(self) -> None:
        while True:
            if not (is_closed := self._closing.wait(_INTERVAL_SECONDS)):
                self._flush()
            with self._sending, self._lock:
                if is_closed or not (self._calls or self._held or self._total or self._unsent):
                    assert self._at_exit is not None
                    self._at_exit.cancel()
                    self._at_exit = None
                    self._disconnect()
                    return

    def _measure_held(self) -> None:
        with self._lock:
            held, self._held, self._held_bytes = self._held, [], 0
        by_kind: dict[Hashable, list[CheckedBatch]] = {}
        for batch in held:
            by_kind.setdefault(batch.kind, []).append(batch)
        for batches in by_kind.values():
            self._merge(traffic.compare_small_batches(self._fitted, batches), calls=0)

    def _flush(self) -> None:
        """Send the report that failed last time, if any, and then a new one. It never raises."""
        with self._sending:
            try:
                self._measure_held()
                self._send()
                self._unsent = self._next_report()
                self._send()
            except Unavailable as error:  # the service counts a repeated report once
                self._warn(error)
            except Exception as error:  # it would only be refused again
                self._unsent = None
                self._warn(error)

    def _next_report(self) -> ServiceRequest | None:
        with self._lock:
            calls, total, self._calls, self._total = self._calls, self._total, 0, None
        if not calls and total is None:
            return None
        self._sequence += 1
        fields = {"version": self._version, "digest": self._fitted.digest, "calls": calls}
        fields |= {"reporter": self._name, "sequence": self._sequence}
        if total is not None:
            fields["summary"] = b64encode(total.to_bytes()).decode()
        return ServiceRequest("POST", self._path, body=bodies.of_json(fields))

    def _send(self) -> None:
        if (request := self._unsent) is None:
            return

        def operation() -> Operation[None]:
            yield request

        self._connection = self._connection or self._connect()
        self._connection.run(operation)
        self._unsent, self._has_warned = None, False

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _warn(self, error: Exception) -> None:
        if not self._has_warned:
            self._has_warned = True
            is_bug = not isinstance(error, Error)
            log.warning("A report to %s failed: %s", self._path, error, exc_info=is_bug)


_reporters: WeakSet[Reporter] = WeakSet()


def _reset_after_fork() -> None:
    for reporter in _reporters:
        reporter._reset()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_reset_after_fork)
