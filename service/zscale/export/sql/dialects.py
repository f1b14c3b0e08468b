"""What differs between the engines, beyond the spelling that SQLGlot knows.

A formula is SQL text in which a bare name stands for a value that `Query.formula` puts in.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal

# The limits of a double. The first is rounded down, so that no engine reads it as infinity.
LARGEST, SMALLEST = "1.7976931348623e308", "5e-324"

_WHOLE_WITH_ZEROS = "'^(0|-?[1-9][0-9]*)[.]0+$'"
_LARGEST_SHIFT = 62  # 2**62 is the largest power of two among SQLite's integers


def _with_exponent(number: float) -> str:
    """Without an exponent, DuckDB and Spark would read a decimal and round it their own way."""
    text = repr(number)
    return text if "e" in text else f"{text}e0"


def _as_binary_fraction(number: float) -> str:
    """SQLite may read a decimal's last bit wrongly, but integers and their ratios are exact.

    It compares each constant of an expression with all earlier ones, which takes quadratic time,
    but not those inside a function. That is all that COALESCE is for.
    """
    text = repr(number)
    if len(text) < 16 and "e" not in text and Decimal(text) == Decimal(number):
        return text
    fraction, exponent = math.frexp(number)
    shift, operator = abs(exponent - 53), "/" if exponent < 53 else "*"
    shifts = [_LARGEST_SHIFT] * (shift // _LARGEST_SHIFT) + [shift % _LARGEST_SHIFT]
    factors = "".join(f" {operator} {2**each}" for each in shifts)
    return f"COALESCE({int(fraction * 2**53)} * 1.0{factors}, NULL)"


@dataclass(frozen=True)
class Dialect:
    name: str  # also SQLGlot's
    is_whole_with_zeros: str  # whether `text` is a number such as 12.00
    # The entry `i`, from 1, of the doubles that `text` lists with commas. None without arrays.
    element: str | None
    list_text: str = "{}"  # how that list is enclosed
    is_nan: str = "ISNAN(x)"
    to_double: str = "TRY_CAST(cell AS DOUBLE)"
    literal: Callable[[float], str] = _with_exponent
    # The name as the engine compares it. Two columns with the same one cannot be told apart.
    compared_name: Callable[[str], str | bytes] = str.lower
    most_columns: float = math.inf
    # The engine would copy a subquery's expressions into each of their uses, unless it has OFFSET.
    inlines_subqueries: bool = False
    add: str = "x + k"
    subtract: str = "x - k"
    multiply: str = "x * k"
    divide: str = "x / k"


DIALECTS: Mapping[str, Dialect] = {
    "duckdb": Dialect(
        "duckdb",
        f"REGEXP_MATCHES(text, {_WHOLE_WITH_ZEROS})",
        element="CAST(text AS DOUBLE[])[CAST(i AS INT)]",
        list_text="[{}]",
    ),
    "spark": Dialect(
        "spark",
        f"text RLIKE {_WHOLE_WITH_ZEROS}",
        element="ELEMENT_AT(CAST(SPLIT(text, ',') AS ARRAY<DOUBLE>), CAST(i AS INT))",
    ),
    "sqlite": Dialect(
        "sqlite",
        "text LIKE '%0' AND RTRIM(text, '0') = CAST(text AS INTEGER) || '.'",
        element=None,
        is_nan="FALSE",  # it stores NaN as NULL
        # A plain cast makes 0 of any text. The comparison converts only what is a number.
        to_double="CASE WHEN cell = CAST(cell AS INTEGER) OR cell = CAST(cell AS REAL) "
        "THEN CAST(cell AS REAL) END",
        literal=_as_binary_fraction,
        compared_name=lambda name: name.encode().lower(),
        most_columns=2000,
        inlines_subqueries=True,
    ),
    "postgres": Dialect(
        "postgres",
        f"text ~ {_WHOLE_WITH_ZEROS}",
        element="(CAST(text AS DOUBLE PRECISION[]))[CAST(i AS INT)]",
        list_text="{{{}}}",
        is_nan="x = 'NaN'",
        to_double="CAST(cell AS DOUBLE PRECISION)",
        literal=repr,
        compared_name=lambda name: name.encode()[:63],
        most_columns=1600,
        inlines_subqueries=True,
        # One overflow or underflow would fail the whole query, so each is foreseen.
        add=f"CASE WHEN SIGN(x) <> SIGN(k) OR ABS(x) <= {LARGEST} - ABS(k) THEN x + k END",
        subtract=f"CASE WHEN SIGN(x) = SIGN(k) OR ABS(x) <= {LARGEST} - ABS(k) THEN x - k END",
        multiply=f"CASE WHEN ABS(x) < {SMALLEST} / LEAST(NULLIF(ABS(k), 0), 1) THEN 0 * k "
        f"WHEN ABS(x) <= {LARGEST} / GREATEST(ABS(k), 1) THEN x * k END",
        divide=f"CASE WHEN ABS(x) < {SMALLEST} * GREATEST(ABS(k), 1) THEN 0 * k "
        f"WHEN ABS(x) <= {LARGEST} * LEAST(ABS(k), 1) THEN x / k END",
    ),
}
