"""API keys: making, checking and revoking them."""

import hashlib
import re
import secrets
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from zscale.errors import Conflict, InvalidOption, NotFound, Unauthorized, Unavailable, quoted
from zscale.registry.cache import Poller
from zscale.registry.callers import Caller
from zscale.registry.db.database import Database, Lease, Row
from zscale.registry.db.tables import invalidate_caches, keys, state

_LOCK = ":keys"  # no dataset id has a colon
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,127}")
_PATTERN = re.compile(r"[A-Za-z0-9._*?!\[\]-]{1,256}")
_LONGEST_LIFE_DAYS = 36_500
_REQUIRED = sa.select(state.c.keys_required)
_REQUIRE = invalidate_caches.values(keys_required=True)


@dataclass(frozen=True, slots=True)
class KeyItem:
    """A key as it is listed: its name and rights, without its secret."""

    name: str
    admin: bool
    read: tuple[str, ...]
    fit: tuple[str, ...]
    write: tuple[str, ...]
    created_at: datetime
    expires_at: datetime | None


class Keys:
    """The API keys of one database. Every process holds all their hashes in memory.

    The `_from_memory` methods never wait: they return None where a query is needed.
    """

    def __init__(self, database: Database, poller: Poller) -> None:
        self._database = database
        self._poller = poller
        self._callers: dict[str, Caller] = {}
        self._reloading = threading.Lock()
        self._required = False
        self._keyless_lease: Lease | None = None

    def authenticate_from_memory(self, secret: str) -> Caller | None:
        caller = self._callers.get(_hash(secret)) if self._poller.is_memory_trusted() else None
        return caller and _unless_expired(caller)

    def authenticate(self, secret: str) -> Caller:
        """The caller who holds this secret. Raises `Unauthorized` if no valid key has it."""
        if caller := self.authenticate_from_memory(secret):
            return caller
        secret_hash = _hash(secret)
        try:
            rows = self._database.read(sa.select(keys).where(keys.c.secret_hash == secret_hash))
            if rows and secret_hash not in self._callers:
                self.reload()
        except Unavailable:
            if self._poller.is_within_grace_period() and (caller := self._callers.get(secret_hash)):
                return _unless_expired(caller)
            raise
        if not rows:
            raise Unauthorized(
                "The API key is unknown or was revoked. Check it, or ask for a new one."
            )
        return _unless_expired(_caller(rows[0]))

    def required_from_memory(self) -> bool | None:
        if self._required:
            return True
        is_keyless = self._keyless_lease and self._database.is_valid(self._keyless_lease)
        return False if is_keyless or self._poller.covers_outage() else None

    def required(self) -> bool:
        """Whether any key has ever existed. The first key shuts out keyless callers at once."""
        if (required := self.required_from_memory()) is not None:
            return required
        try:
            self._check_required()
        except Unavailable:
            if not self._poller.is_within_grace_period():
                raise
        return self._required

    def require(self) -> None:
        """Record, for good, that keys are in use."""
        if not self.required():
            with self._database.write(_LOCK) as connection:
                connection.execute(_REQUIRE)
            self._required = True
            self._database.wait_for_leases()

    def create(
        self,
        name: str,
        *,
        read: Sequence[str] = (),
        fit: Sequence[str] = (),
        write: Sequence[str] = (),
        admin: bool = False,
        expires_in_days: float | None = None,
    ) -> str:
        """Make a key and return its secret, which cannot be had again."""
        _check_name(name)
        _check_rights([*read, *fit, *write], admin=admin)
        if expires_in_days is not None and not 0 < expires_in_days <= _LONGEST_LIFE_DAYS:
            raise InvalidOption(
                f"--expires-in must be above 0, and at most {_LONGEST_LIFE_DAYS:,} days. "
                "Leave it out for a key that never expires."
            )
        secret, now = f"zs_{secrets.token_hex(32)}", datetime.now(UTC)
        row = {
            "name": name,
            "secret_hash": _hash(secret),
            "admin": admin,
            "read": tuple(read),
            "fit": tuple(fit),
            "write": tuple(write),
            "created_at": now,
            "expires_at": None if expires_in_days is None else now + timedelta(expires_in_days),
        }
        with self._database.write(_LOCK) as connection:
            if connection.scalar(sa.select(keys.c.name).where(keys.c.name == name)):
                raise Conflict(f"There is already a key {name!r}. Revoke it, or use another name.")
            connection.execute(keys.insert(), row)
            connection.execute(_REQUIRE)
        self._required = True
        self._database.wait_for_leases()
        return secret

    def list(self) -> Sequence[KeyItem]:
        return [
            KeyItem(
                row.name,
                row.admin,
                **_patterns(row),
                created_at=row.created_at,
                expires_at=row.expires_at,
            )
            for row in self._database.read(sa.select(keys).order_by(keys.c.name))
        ]

    def revoke(self, name: str) -> None:
        _check_name(name)
        with self._database.write(_LOCK) as connection:
            if not connection.execute(keys.delete().where(keys.c.name == name)).rowcount:
                raise NotFound(f"There is no key {name!r}. `zscale keys list` shows the names.")
            connection.execute(invalidate_caches)
        with suppress(Unavailable):  # the revocation stands, and the poller will bring it here
            self.reload()

    def reload(self) -> None:
        with self._reloading:  # or an older reading could replace a newer one
            self._check_required()
            rows = self._database.read(sa.select(keys))
            known = self._callers
            self._callers = {
                row.secret_hash: known.get(row.secret_hash) or _caller(row) for row in rows
            }

    def _check_required(self) -> None:
        lease = self._database.lease()
        if self._database.read(_REQUIRED)[0].keys_required:
            self._required = True
        else:
            self._keyless_lease = lease


def _hash(secret: str) -> str:
    # A secret is 256 random bits, so a slow or salted hash would add nothing.
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()


def _caller(row: Row) -> Caller:
    return Caller(
        row.name, row.secret_hash, admin=row.admin, expires_at=row.expires_at, **_patterns(row)
    )


def _patterns(row: Row) -> dict[str, tuple[str, ...]]:
    return {"read": tuple(row.read), "fit": tuple(row.fit), "write": tuple(row.write)}


def _unless_expired(caller: Caller) -> Caller:
    if caller.expires_at is not None and caller.expires_at <= datetime.now(UTC):
        raise Unauthorized(
            f"The API key {caller.name!r} expired at {caller.expires_at:%Y-%m-%d %H:%M} UTC. "
            "Ask for a new one."
        )
    return caller


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InvalidOption(
            f"{quoted(name)} cannot be a key's name. Use up to 128 letters, digits, "
            "'.', '_', '@' and '-', and start with a letter or a digit."
        )


def _check_rights(patterns: Sequence[str], *, admin: bool) -> None:
    if admin and patterns:
        raise InvalidOption("An admin key covers every dataset. Drop --admin, or the patterns.")
    if not admin and not patterns:
        raise InvalidOption("The key would allow nothing. Give --read, --fit, --write or --admin.")
    for pattern in patterns:
        if not _PATTERN.fullmatch(pattern):
            raise InvalidOption(
                f"The pattern {quoted(pattern)} can match no dataset id. Write a glob such as "
                "'risk.*', and repeat the option for each further one."
            )
