"""The differences between SQL engines that SQLGlot does not handle.

A formula is SQL text in which a bare name is a placeholder that `Query.formula` fills. Formulas
have no backslashes, because an engine's settings decide what those mean.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal

from zscale.export.labels import INSTANT_PATTERN, LOCAL_TIME_PATTERN

# The limits of a double. The first is rounded down, so that no engine reads it as infinity.
LARGEST, SMALLEST = "1.7976931348623e308", "5e-324"

_WHOLE_WITH_ZEROS = "'^(0|-?[1-9][0-9]*)[.]0+$'"
# Casts also accept `30d` (Spark), `1_000` (DuckDB) and `0x10` (PostgreSQL), so text is checked.
_NUMBER = "[+-]?(([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?|[iI][nN][fF](inity|INITY)?)"
_PADDED_NUMBER = f"'^[^!-~]*{_NUMBER}[^!-~]*$'"
_LOCAL_TIME, _INSTANT = f"'^{LOCAL_TIME_PATTERN}$'", f"'^{INSTANT_PATTERN}$'"
_LARGEST_SHIFT = 62  # 2**62 is the largest power of two among SQLite's integers


def _with_exponent(number: float) -> str:
    """Without an exponent, DuckDB and Spark would read the literal as a DECIMAL, and round it."""
    text = repr(number)
    return text if "e" in text else f"{text}e0"


def _as_binary_fraction(number: float) -> str:
    """SQLite may read a decimal's last bit wrongly, but integers and their ratios are exact.

    The COALESCE is only for speed: SQLite compares each constant of an expression with all earlier
    ones, in quadratic time, but skips those inside a function.
    """
    text = repr(number)
    if len(text) < 16 and "e" not in text and Decimal(text) == Decimal(number):
        return text
    fraction, exponent = math.frexp(number)
    shift, operator = abs(exponent - 53), "/" if exponent < 53 else "*"
    shifts = [_LARGEST_SHIFT] * (shift // _LARGEST_SHIFT) + [shift % _LARGEST_SHIFT]
    factors = "".join(f" {operator} {2**each}" for each in shifts)
    return f"COALESCE({int(fraction * 2**53)} * 1.0{factors}, NULL)"


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """An engine's formulas and limits. `cell` is a column of any type, and `text` is its text."""

    name: str  # also SQLGlot's name for it
    is_number: str  # whether `cell` has a numeric type
    is_float: str  # whether that is float32 or float64
    is_float32: str
    is_number_text: str  # whether `cell` prints as a decimal number
    to_double: str = "TRY_CAST(cell AS DOUBLE)"
    is_nan: str = "ISNAN(x)"
    to_text: str  # `cell` as text that has no collation, whatever the session's settings
    is_same_text: str = "a = b"
    is_whole_with_zeros: str  # whether `text` is a number such as 12.00
    # Keys that are equal for equal timestamps, without and with a time zone. NULL for other cells.
    local_time_key: str
    instant_key: str
    local_time_literal: str = "CAST(text AS TIMESTAMP)"  # a label's key, from its full ISO text
    instant_literal: str = "CAST(text AS TIMESTAMPTZ)"
    element: str | None  # item `i`, from 1, of the doubles in `text`; None without arrays
    list_text: str = "{}"  # the brackets around that comma-separated list
    literal: Callable[[float], str] = _with_exponent
    # Normalizes a column's name. The engine cannot tell names with the same result apart.
    compared_name: Callable[[str], str | bytes] = str.lower
    max_columns: float = math.inf
    # The engine copies a subquery's expressions into each of their uses, unless it has OFFSET.
    inlines_subqueries: bool = False
    add: str = "x + k"
    subtract: str = "x - k"
    multiply: str = "x * k"
    divide: str = "x / k"


def _postgres_type_in(*types: str) -> str:
    """The COALESCE turns a domain into its base type."""
    names = ", ".join(f"CAST('{name}' AS REGTYPE)" for name in types)
    return f"PG_TYPEOF(COALESCE(cell, NULL)) IN ({names})"


def _sqlite_time_key(condition: str) -> str:
    """Seconds and their fraction, since STRFTIME keeps only milliseconds and needs `+hh:mm`."""
    with_full_offset = (
        "CASE WHEN text GLOB '*:*[+-]??' THEN text || ':00' WHEN text GLOB '*:*[+-]????' "
        "THEN SUBSTR(text, 1, LENGTH(text) - 2) || ':' || SUBSTR(text, -2) ELSE text END"
    )
    fraction = "CASE SUBSTR(text, 20, 1) WHEN '.' THEN CAST(SUBSTR(text, 20) AS REAL) ELSE 0.0 END"
    return (
        f"CASE WHEN text GLOB '????-??-??*' AND {condition} "
        f"THEN STRFTIME('%s', {with_full_offset}) || ' ' || {fraction} END"
    )


_SQLITE_TIME_LITERAL = "STRFTIME('%s', text) || ' ' || CAST(SUBSTR(text, 20) AS REAL)"
_SQLITE_HAS_ZONE = "(text GLOB '*:*[Z+-]*')"

DIALECTS: Mapping[str, Dialect] = {
    "duckdb": Dialect(
        name="duckdb",
        is_number="REGEXP_MATCHES(TYPEOF(cell), '^([A-Z]*INT(EGER)?$|FLOAT|DOUBLE|DECIMAL|BOOL)')",
        is_float="TYPEOF(cell) IN ('FLOAT', 'DOUBLE')",
        is_float32="TYPEOF(cell) = 'FLOAT'",
        is_number_text=f"REGEXP_MATCHES(CAST(cell AS TEXT), {_PADDED_NUMBER})",
        to_text="DECODE(ENCODE(CAST(cell AS TEXT)))",
        is_same_text="ENCODE(a) = ENCODE(b)",  # `default_collation` would apply to any text
        is_whole_with_zeros=f"REGEXP_MATCHES(text, {_WHOLE_WITH_ZEROS})",
        local_time_key=f"CASE WHEN REGEXP_MATCHES(text, {_LOCAL_TIME}) "
        "THEN TRY_CAST(text AS TIMESTAMP) END",
        instant_key=f"CASE WHEN REGEXP_MATCHES(text, {_INSTANT}) "
        "THEN TRY_CAST(text AS TIMESTAMPTZ) END",
        element="CAST(text AS DOUBLE[])[CAST(i AS INT)]",
        list_text="[{}]",
    ),
    "spark": Dialect(
        name="spark",
        is_number="TYPEOF(cell) RLIKE '^([a-z]*int$|float|double|decimal|bool)'",
        is_float="TYPEOF(cell) IN ('float', 'double')",
        is_float32="TYPEOF(cell) = 'float'",
        is_number_text=f"CAST(cell AS STRING) RLIKE {_PADDED_NUMBER}",
        to_text="CAST(CAST(CAST(cell AS STRING) AS BINARY) AS STRING)",
        is_whole_with_zeros=f"text RLIKE {_WHOLE_WITH_ZEROS}",
        # Spark's TIMESTAMP is an instant, which prints in the session's zone without an offset.
        local_time_key=f"CASE WHEN text RLIKE {_LOCAL_TIME} "
        "THEN TRY_CAST(text AS TIMESTAMP_NTZ) END",
        instant_key="CASE WHEN TYPEOF(cell) = 'timestamp' THEN TRY_CAST(cell AS TIMESTAMP_LTZ) "
        f"WHEN text RLIKE {_INSTANT} THEN TRY_CAST(text AS TIMESTAMP_LTZ) END",
        local_time_literal="CAST(text AS TIMESTAMP_NTZ)",
        instant_literal="CAST(text AS TIMESTAMP_LTZ)",
        element="ELEMENT_AT(CAST(SPLIT(text, ',') AS ARRAY<DOUBLE>), CAST(i AS INT))",
    ),
    "sqlite": Dialect(
        name="sqlite",
        is_number="TYPEOF(cell) IN ('integer', 'real')",
        is_float="TYPEOF(cell) = 'real'",
        is_float32="FALSE",
        # A cast turns any text into 0, but a comparison converts only text that is a number.
        is_number_text="cell = CAST(cell AS INTEGER) OR cell = CAST(cell AS REAL)",
        to_double="CAST(cell AS REAL)",
        is_nan="FALSE",  # it stores NaN as NULL
        to_text="CAST(cell AS TEXT)",  # the result of TRIM has no collation
        is_whole_with_zeros="text LIKE '%0' AND RTRIM(text, '0') = CAST(text AS INTEGER) || '.'",
        local_time_key=_sqlite_time_key(f"NOT {_SQLITE_HAS_ZONE}"),
        instant_key=_sqlite_time_key(_SQLITE_HAS_ZONE),
        local_time_literal=_SQLITE_TIME_LITERAL,
        instant_literal=_SQLITE_TIME_LITERAL,
        element=None,
        literal=_as_binary_fraction,
        compared_name=lambda name: name.encode().lower(),
        max_columns=2000,
        inlines_subqueries=True,
    ),
    "postgres": Dialect(
        name="postgres",
        is_number=_postgres_type_in("int2", "int4", "int8", "float4", "float8", "numeric"),
        is_float=_postgres_type_in("float4", "float8"),
        is_float32=_postgres_type_in("float4"),
        is_number_text='(CAST(cell AS TEXT) COLLATE "C") ~ '
        f"'^[[:space:]]*{_NUMBER}[[:space:]]*$'",
        to_double="CAST(cell AS DOUBLE PRECISION)",
        is_nan="x = 'NaN'",
        # JSON has dates in ISO 8601, whereas a cast follows DateStyle.
        to_text=f"(CASE WHEN {_postgres_type_in('date', 'timestamp', 'timestamptz')} "
        """THEN REPLACE(CAST(TO_JSON(cell) AS TEXT) COLLATE "C", '"', '') """
        'ELSE CAST(cell AS TEXT) COLLATE "C" END)',
        is_whole_with_zeros=f"text ~ {_WHOLE_WITH_ZEROS}",
        local_time_key=f"CASE WHEN text ~ {_LOCAL_TIME} THEN CAST(text AS TIMESTAMP) END",
        instant_key=f"CASE WHEN text ~ {_INSTANT} THEN CAST(text AS TIMESTAMPTZ) END",
        element="(CAST(text AS DOUBLE PRECISION[]))[CAST(i AS INT)]",
        list_text="{{{}}}",
        literal=repr,
        compared_name=lambda name: name.encode()[:63],
        max_columns=1600,
        inlines_subqueries=True,
        # One overflow or underflow would fail the whole query, so each operation is guarded.
        add=f"CASE WHEN SIGN(x) <> SIGN(k) OR ABS(x) <= {LARGEST} - ABS(k) THEN x + k END",
        subtract=f"CASE WHEN SIGN(x) = SIGN(k) OR ABS(x) <= {LARGEST} - ABS(k) THEN x - k END",
        multiply=f"CASE WHEN ABS(x) < {SMALLEST} / LEAST(NULLIF(ABS(k), 0), 1) THEN 0 * k "
        f"WHEN ABS(x) <= {LARGEST} / GREATEST(ABS(k), 1) THEN x * k END",
        divide=f"CASE WHEN ABS(x) < {SMALLEST} * GREATEST(ABS(k), 1) THEN 0 * k "
        f"WHEN ABS(x) <= {LARGEST} * LEAST(ABS(k), 1) THEN x / k END",
    ),
}
