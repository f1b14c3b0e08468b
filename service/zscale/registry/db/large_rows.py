"""Inserting a row whose bytes may be hundreds of megabytes."""

import sqlite3
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from zscale.limits import MIB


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
