"""A scaler as a SQL query. Its modules need SQLGlot, so they are loaded only when it is used."""

from importlib.util import find_spec

from zscale.engine.options.export import SqlOptions
from zscale.engine.scaler.fitted import FittedScaler
from zscale.errors import NotAcceptable


def to_sql(fitted: FittedScaler, options: SqlOptions) -> str:
    """A query that selects the columns that pass through, and then the transformed features."""
    if find_spec("sqlglot") is None:
        raise NotAcceptable("The SQL export needs sqlglot, of zscale's extra 'sql'. Install it.")
    from zscale.engine.export.sql.select import build_select

    return build_select(fitted, options)
