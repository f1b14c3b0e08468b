"""The background thread that keeps a process's cached keys and versions up to date."""

import logging
import math
import threading
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

import sqlalchemy as sa

from zscale.errors import Unavailable
from zscale.registry import answers
from zscale.registry.db import tables
from zscale.registry.db.database import Database

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_FRESH_SECONDS = 0.9  # deletions and revocations are promised to arrive within a second
_PURGE_SECONDS = 600
_RETRACTIONS = sa.select(tables.state.c.retractions)


class Poller:
    """Polls the database for deletions and changed keys, and says whether caches can be trusted.

    It polls even when no request comes, so that the caches are current when an outage begins.
    It also removes expired idempotency keys.
    """

    def __init__(self, database: Database, grace_seconds: float) -> None:
        self._database = database
        self._grace_seconds = grace_seconds
        self._retractions: int | None = None
        self._confirmed_at = self._purged_at = -math.inf
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, revalidate: Callable[[], None]) -> None:
        """Start polling. `revalidate` is called whenever the caches may be out of date."""
        self._poll(revalidate)
        self._thread = threading.Thread(
            target=self._run, args=(revalidate,), name="zscale-poller", daemon=True
        )
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def is_memory_trusted(self) -> bool:
        """Whether keys and numbered versions may be served without asking the database."""
        return monotonic() - self._confirmed_at < _FRESH_SECONDS or self.covers_outage()

    def covers_outage(self) -> bool:
        """Whether the database is down, and memory may still stand in for it."""
        return self._database.is_down and self.is_within_grace_period()

    def is_within_grace_period(self) -> bool:
        """Whether the last good poll is recent enough to serve from memory in an outage."""
        return monotonic() - self._confirmed_at < self._grace_seconds

    def _run(self, revalidate: Callable[[], None]) -> None:
        while not self._stopping.wait(_POLL_SECONDS):
            try:
                with suppress(Unavailable):
                    self._poll(revalidate)
                    self._purge()
            except Exception:  # only this thread can end an outage, so it must go on
                log.exception("Polling the database failed")

    def _poll(self, revalidate: Callable[[], None]) -> None:
        asked_at = monotonic()
        if self._database.is_down:
            self._retractions = None  # what comes back may be an older copy
        retractions = self._database.probe(_RETRACTIONS)[0].retractions
        if retractions != self._retractions:
            revalidate()
        self._retractions, self._confirmed_at = retractions, asked_at

    def _purge(self) -> None:
        if monotonic() - self._purged_at > _PURGE_SECONDS:
            self._purged_at = monotonic()
            answers.delete_expired(self._database)
