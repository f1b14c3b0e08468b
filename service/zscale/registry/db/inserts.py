"""Inserts that differ between the databases: upserts, and very large rows."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from zscale.errors import TooLarge
from zscale.limits import MIB

# PostgreSQL accepts larger rows, but cannot send them back: it doubles them as hexadecimal text,
# in a message of at most 1 GiB. SQLite's own limit is 10**9 bytes.
_MAX_ROW_BYTES = {"postgresql": 500 * MIB, "sqlite": 900 * MIB}


def upsert(
    connection: sa.Connection,
    table: sa.Table,
    rows: Sequence[Mapping[str, Any]],
    merge: Callable[[Any], Mapping[str, Any]] | None = None,
) -> None:
    """Insert rows. One whose key exists replaces the stored one.

    With `merge`, it changes only the columns that `merge` returns, given the new row's columns.
    """
    if not rows:
        return
    insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)
    replaced = {each.name: insert.excluded[each.name] for each in table.c if not each.primary_key}
    changes = replaced if merge is None else merge(insert.excluded)
    update = insert.on_conflict_do_update(index_elements=table.primary_key, set_=changes)
    connection.execute(update, rows)


def insert_large(connection: sa.Connection, table: sa.Table, row: Mapping[str, Any]) -> None:
    """Insert one row. Its large values should be in the table's last columns.

    SQLite would copy each value twice, and keep one copy until the next insert. So it gets a
    zero-filled blob first, into which the bytes are then written.
    """
    driver = connection.connection.driver_connection
    values = {name: value for name, value in row.items() if isinstance(value, bytes)}
    size, limit = sum(map(len, values.values())), _MAX_ROW_BYTES[connection.dialect.name]
    if size > limit:
        raise TooLarge(
            f"The version or its description takes {size:,} bytes, and this database can read "
            f"back at most {limit:,}. Use fewer groups or features, no sketch, or 'brief'."
        )
    if not isinstance(driver, sqlite3.Connection) or size < MIB:
        connection.execute(table.insert(), row)
        return
    room = {name: sa.func.zeroblob(len(value)) for name, value in values.items()}
    row_id = connection.execute(table.insert().values({**row, **room})).lastrowid
    for name, value in values.items():
        with driver.blobopen(table.name, name, row_id) as blob:
            blob.write(value)
