"""Keeping one process's memory true, and knowing how far it can be trusted."""

import logging
import math
import threading
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

import sqlalchemy as sa

from zscale.errors import Unavailable
from zscale.registry import idempotency, tables
from zscale.registry.database import Database

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_FRESH_SECONDS = 0.9  # deletions and revocations are promised to arrive within a second
_PURGE_SECONDS = 600
_RETRACTIONS = sa.select(tables.state.c.retractions)


class Watch:
    """A thread that polls the database, idle or not, so that an outage finds memory up to date."""

    def __init__(self, database: Database, grace_seconds: float) -> None:
        self._database = database
        self._grace_seconds = grace_seconds
        self._retractions: int | None = None
        self._confirmed_at = self._purged_at = -math.inf
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, audit: Callable[[], None]) -> None:
        """`audit` checks memory against the database. It is run whenever the two may differ."""
        self._poll(audit)
        self._thread = threading.Thread(
            target=self._run, args=(audit,), name="zscale-watch", daemon=True
        )
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def trusts_memory(self) -> bool:
        """Whether keys and numbered versions may be served without asking the database."""
        return monotonic() - self._confirmed_at < _FRESH_SECONDS or self.bridges_outage()

    def bridges_outage(self) -> bool:
        return self._database.is_down and self.within_grace()

    def within_grace(self) -> bool:
        """Whether memory may stand in for a database that does not answer."""
        return monotonic() - self._confirmed_at < self._grace_seconds

    def _run(self, audit: Callable[[], None]) -> None:
        while not self._stopping.wait(_POLL_SECONDS):
            try:
                with suppress(Unavailable):
                    self._poll(audit)
                    self._purge()
            except Exception:  # only this thread can end an outage, so it must go on
                log.exception("Polling the database failed")

    def _poll(self, audit: Callable[[], None]) -> None:
        asked_at = monotonic()
        if self._database.is_down:
            self._retractions = None  # what comes back may be an older copy
        retractions = self._database.probe(_RETRACTIONS)[0].retractions
        if retractions != self._retractions:
            audit()
        self._retractions, self._confirmed_at = retractions, asked_at

    def _purge(self) -> None:
        if monotonic() - self._purged_at > _PURGE_SECONDS:
            self._purged_at = monotonic()
            idempotency.purge(self._database)
