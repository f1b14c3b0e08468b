"""Checks which revision a database's tables have, and upgrades them with Alembic."""

import threading

import sqlalchemy as sa

from zscale.errors import Unavailable, quoted
from zscale.registry.db import tables

# Oldest first. Listed here so that an ordinary start need not import Alembic.
REVISIONS = ("0001", "0002", "0003", "0004")

# The tables of the schema that holds zscale's, or that will, apart from those of extensions.
_POSTGRES_TABLES = sa.text(
    """
    SELECT relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'p')
      AND nspname = coalesce(
        (SELECT nspname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
         WHERE pg_class.oid = to_regclass('zscale_state')),
        current_schema()
      )
      AND NOT EXISTS (
        SELECT FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND objid = pg_class.oid AND deptype = 'e'
      )
    """
)

_alembic_in_use = threading.Lock()  # Alembic keeps the running migration in module globals


def is_current(connection: sa.Connection) -> bool:
    return _revision(connection) == REVISIONS[-1]


def upgrade(connection: sa.Connection, *, create: bool) -> None:
    """Upgrade inside the caller's transaction, whose lock keeps other replicas out."""
    from alembic import command
    from alembic.config import Config

    is_new = _revision(connection) is None
    if is_new and not create:
        raise Unavailable("zscale has never used it")
    # Without a schema, Alembic would take another program's version table on the search path.
    is_postgres = connection.dialect.name == "postgresql"
    schema = connection.scalar(sa.select(sa.func.current_schema())) if is_postgres else None
    attributes = {"connection": connection, "version_table_schema": schema if is_new else None}
    config = Config(attributes=attributes)
    config.set_main_option("script_location", "zscale.registry.db:migrations")
    with _alembic_in_use:
        command.upgrade(config, "head")


def _revision(connection: sa.Connection) -> str | None:
    """The revision of the tables, or None if there are none. Refuses unknown ones."""
    names = _table_names(connection)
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


def _table_names(connection: sa.Connection) -> set[str]:
    if connection.dialect.name == "postgresql":
        return set(connection.scalars(_POSTGRES_TABLES))
    return set(sa.inspect(connection).get_table_names())
