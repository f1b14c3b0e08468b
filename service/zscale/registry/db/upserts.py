"""`INSERT ... ON CONFLICT DO UPDATE`, which SQLAlchemy spells once for each database."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite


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
