"""Inserts that differ between the databases: upserts, and very large rows."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from zscale.limits import MIB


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

    SQLite would copy each value twice on its way to the pages, and keep one copy until the next
    insert. So it is given room for the value first, and then the bytes.
    """
    driver = connection.connection.driver_connection
    values = {name: value for name, value in row.items() if isinstance(value, bytes)}
    if not isinstance(driver, sqlite3.Connection) or sum(map(len, values.values())) < MIB:
        connection.execute(table.insert(), row)
        return
    room = {name: sa.func.zeroblob(len(value)) for name, value in values.items()}
    row_id = connection.execute(table.insert().values({**row, **room})).lastrowid
    for name, value in values.items():
        with driver.blobopen(table.name, name, row_id) as blob:
            blob.write(value)
