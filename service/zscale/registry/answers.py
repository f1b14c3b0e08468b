"""The JSON answers to writes, and their storage under an Idempotency-Key for a later retry."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from zscale.errors import InvalidOption, quoted
from zscale.io.json.text import dump_fields
from zscale.io.source import notices_as_json
from zscale.registry.callers import Caller
from zscale.registry.db.database import Database, Read
from zscale.registry.db.inserts import insert_large
from zscale.registry.db.tables import answers
from zscale.registry.versions import Version
from zscale.scaler.describe import describe

_KEPT_FOR = timedelta(hours=24)


@dataclass(frozen=True, slots=True)
class Answer:
    """What a write answered: the HTTP status, the body, and the version that it concerns."""

    status: int
    body: bytes
    version: int | None = None
    is_replayed: bool = False  # it was stored by an earlier request with the same key
    warning_codes: tuple[str, ...] = ()  # for the log; they are not stored


@dataclass(frozen=True, slots=True)
class Idempotency:
    """A caller's key, and a fingerprint of the request that came with it."""

    key: str
    fingerprint: str


def json_answer(value: Any, version: int | None = None) -> Answer:
    warnings = value.get("warnings", ()) if isinstance(value, dict) else ()
    codes = tuple(dict.fromkeys(warning["code"] for warning in warnings))
    return Answer(200, dump_fields(value), version, warning_codes=codes)


def describe_version(
    version: Version,
    aliases: Mapping[str, int],
    *,
    brief: bool,
    also_ignored: Sequence[str] = (),
    dry_run: bool = False,
) -> Answer:
    """Describe a version. `also_ignored` are columns of the request that it does not have."""
    described, number = describe(version.fitted, brief=brief), None if dry_run else version.number
    fields = {
        "dataset_id": version.dataset_id,
        "version": number,
        "created_at": version.created_at,
        "created_by": version.created_by,
        "aliases": [alias for alias, target in aliases.items() if target == number],
        "description": version.description,
        "n_partitions": version.n_partitions,
        **described,
        "options": described["options"] | version.fold_options.as_options(),
        "ignored": [*described["ignored"], *also_ignored],
        "warnings": notices_as_json(version.warnings),
    }
    return json_answer(fields, number)


def find_answer(read: Read, caller: Caller, idempotency: Idempotency) -> Answer | None:
    """The stored answer for this key, if any. Refuses a key that came with another request."""
    is_ours = answers.c.key_hash == _hash(caller.identity, idempotency.key)
    rows = read(sa.select(answers).where(is_ours, ~_is_expired()))
    if not rows:
        return None
    if rows[0].request_hash != _hash(idempotency.fingerprint):
        raise _reused(idempotency)
    return Answer(rows[0].status, rows[0].body, rows[0].version, is_replayed=True)


def store_answer(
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
        insert_large(connection, answers, row)
    except sa.exc.IntegrityError:  # taken meanwhile by a write under another dataset's lock
        raise _reused(idempotency) from None


def delete_expired(database: Database) -> None:
    if database.read(sa.select(answers.c.key_hash).where(_is_expired()).limit(1)):
        with database.write(":answers") as connection:
            connection.execute(answers.delete().where(_is_expired()))


def _is_expired() -> sa.ColumnElement[bool]:
    return answers.c.created_at < datetime.now(UTC) - _KEPT_FOR


def _hash(*texts: str) -> str:
    """A hash of the texts, which every database can index whatever their length and alphabet."""
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()


def _reused(idempotency: Idempotency) -> InvalidOption:
    return InvalidOption(
        f"The Idempotency-Key {quoted(idempotency.key)} was already used for another request. "
        "Give each request its own key."
    )
