"""The answers to keyed writes, kept so that a retry changes nothing."""

import hashlib
import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from zscale.errors import InvalidOption, quoted
from zscale.registry.callers import Caller
from zscale.registry.database import Database, Read
from zscale.registry.tables import answers

_KEPT_FOR = timedelta(hours=24)


@dataclass(frozen=True, slots=True)
class Answer:
    status: int
    body: bytes
    version: int | None = None


@dataclass(frozen=True, slots=True)
class Idempotency:
    """A caller's key, and a fingerprint of the request that came with it."""

    key: str
    fingerprint: str


def recall(read: Read, caller: Caller, idempotency: Idempotency) -> Answer | None:
    is_ours = answers.c.key_hash == _hash(caller.identity, idempotency.key)
    rows = read(sa.select(answers).where(is_ours, ~_is_expired()))
    if not rows:
        return None
    if rows[0].request_hash != _hash(idempotency.fingerprint):
        raise _reused(idempotency)
    return Answer(rows[0].status, rows[0].body, rows[0].version)


def record(
    connection: sa.Connection, caller: Caller, idempotency: Idempotency, answer: Answer
) -> None:
    key_hash = _hash(caller.identity, idempotency.key)
    connection.execute(answers.delete().where(answers.c.key_hash == key_hash, _is_expired()))
    row = {
        "key_hash": key_hash,
        "request_hash": _hash(idempotency.fingerprint),
        "created_at": datetime.now(UTC),
        "status": answer.status,
        "version": answer.version,
        "body": answer.body,
    }
    try:
        connection.execute(answers.insert(), row)
    except sa.exc.IntegrityError:  # taken meanwhile by a write under another dataset's lock
        raise _reused(idempotency) from None


def purge(database: Database) -> None:
    if database.read(sa.select(answers.c.key_hash).where(_is_expired()).limit(1)):
        with database.write(":answers") as connection:
            connection.execute(answers.delete().where(_is_expired()))


def _is_expired() -> sa.ColumnElement[bool]:
    return answers.c.created_at < datetime.now(UTC) - _KEPT_FOR


def _hash(*texts: str) -> str:
    """Text of any length and alphabet, as something that every database can index."""
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()


def _reused(idempotency: Idempotency) -> InvalidOption:
    return InvalidOption(
        f"The Idempotency-Key {quoted(idempotency.key)} was already used for another request. "
        "Give each request its own key."
    )
