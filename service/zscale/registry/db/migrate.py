"""Checks which revision a database's tables have, and upgrades them with Alembic."""

import threading

import sqlalchemy as sa

from zscale.errors import Unavailable, quoted
from zscale.registry.db import tables

# Oldest first. Listed here so that an ordinary start need not import Alembic.
REVISIONS = ("0001", "0002", "0003")

_alembic_in_use = threading.Lock()  # Alembic keeps the running migration in module globals


def is_current(connection: sa.Connection) -> bool:
    return _revision(connection) == REVISIONS[-1]


def upgrade(connection: sa.Connection, *, create: bool) -> None:
    """Upgrade inside the caller's transaction, whose lock keeps other replicas out."""
    from alembic import command
    from alembic.config import Config

    if _revision(connection) is None and not create:
        raise Unavailable("zscale has never used it")
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "zscale.registry.db:migrations")
    with _alembic_in_use:
        command.upgrade(config, "head")


def _revision(connection: sa.Connection) -> str | None:
    """The revision of the tables, or None if there are none. Refuses unknown ones."""
    names = set(sa.inspect(connection).get_table_names())
    if not names:
        return None
    if not names >= {"alembic_version", tables.state.name}:
        raise Unavailable(f"it holds another program's tables, such as {quoted(min(names))}")
    revision: str | None = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    if revision not in REVISIONS:
        raise Unavailable(
            f"a newer release of zscale wrote it (schema {quoted(revision)}), "
            "so this one needs an upgrade"
        )
    return revision
