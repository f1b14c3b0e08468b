"""Exports a scaler as a SQL query. The submodules need SQLGlot, so they are imported lazily."""

from importlib.util import find_spec

from zscale.errors import NotAcceptable
from zscale.options.export import SqlOptions
from zscale.scaler.fitted import FittedScaler

# Peak memory while SQLGlot's tree is built, for the most expensive dialect and recipe.
_BYTES_PER_FEATURE, _BYTES_PER_KNOT, _BYTES_PER_GROUP_AND_FEATURE = 128_000, 6000, 3000
_BYTES_PER_LABEL = 64_000


def memory_for_sql(fitted: FittedScaler) -> int:
    """About how many bytes `to_sql` takes, which is far more than the scaler or the text."""
    per_feature = _BYTES_PER_FEATURE + _BYTES_PER_GROUP_AND_FEATURE * len(fitted.label_rows)
    knots = sum(len(curve.x) for curve in fitted.learned.all_curves())
    labels = sum(len(categories.codes) for categories in fitted.categories.values())
    return per_feature * len(fitted.features) + _BYTES_PER_KNOT * knots + _BYTES_PER_LABEL * labels


def to_sql(fitted: FittedScaler, options: SqlOptions) -> str:
    """A query that selects the columns that pass through, and then the transformed features."""
    if find_spec("sqlglot") is None:
        raise NotAcceptable("The SQL export needs sqlglot, of zscale's extra 'sql'. Install it.")
    from zscale.export.sql.select import build_select

    return build_select(fitted, options)
