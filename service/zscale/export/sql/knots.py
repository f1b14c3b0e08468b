"""Linear interpolation in SQL: a binary search for the line that a value lies on.

The search runs in an array where the engine has arrays. Elsewhere it is a tree of CASEs, which
Spark would take far too long to plan.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sqlglot import exp

from zscale.export.sql.feature import Feature
from zscale.export.sql.query import Query, Value
from zscale.stats.moments import Floats
from zscale.steps import Curve


class _Lines(NamedTuple):
    """`(x - start) * slope + result`, from each start on. The first line is for all below them."""

    start: Floats
    slope: Floats
    result: Floats


def interpolate(sql: Feature, curves: Sequence[Curve | None], x: Value) -> Value:
    """`x` along its group's curve. `curves` is shaped as a step's arrays are."""
    by_group = [None if curve is None else _lines_of(curve) for curve in curves]
    x = sql.query.named(x)
    if sql.query.dialect.element:
        return _in_arrays(sql, by_group, x)
    rows = np.arange(len(curves), dtype=np.float64)
    results = [_in_cases(sql.query, lines, x) for lines in by_group]
    return sql.query.named(_search(sql.query, sql.groups.number(rows), rows[1:], results))


def _lines_of(curve: Curve) -> _Lines:
    widths = np.diff(curve.x)
    slopes = np.divide(np.diff(curve.y), widths, out=np.zeros_like(widths), where=widths > 0)
    knots = np.arange(-1, len(curve.x)).clip(0)
    return _Lines(curve.x[knots], np.pad(slopes, 1), curve.y[knots])


def _in_arrays(sql: Feature, by_group: Sequence[_Lines | None], x: Value) -> Value:
    """All groups' lines are in one array, in which each group has its first and its last."""
    dialect = sql.query.dialect
    sizes = np.array([0 if lines is None else len(lines.start) for lines in by_group])
    last = np.where(sizes > 0, sizes.cumsum(), np.nan)
    starts, slopes, results = (
        exp.Literal.string(dialect.list_text.format(",".join(map(repr, numbers.tolist()))))
        for numbers in map(np.concatenate, zip(*filter(None, by_group), strict=True))
    )

    def element(text: Value, i: Value) -> Value:
        assert dialect.element is not None
        return sql.formula(dialect.element, text=text, i=i)

    line = sql.groups.number(last - sizes + 1)
    for level in reversed(range(int(sizes.max() - 1).bit_length())):
        further = sql.formula("LEAST(line + step, last)", line=line, step=2**level, last=last)
        formula = "CASE WHEN x >= start THEN further ELSE line END"
        start = element(starts, further)
        line = sql.query.named(sql.formula(formula, x=x, start=start, further=further, line=line))
    rise = sql.multiply(sql.subtract(x, element(starts, line)), element(slopes, line))
    return sql.add(rise, element(results, line))


def _in_cases(query: Query, lines: _Lines | None, x: Value) -> Value:
    """Built without `formula`, which would be slow for thousands of lines."""
    if lines is None:
        return query.number(math.nan)
    values = []
    for start, slope, result in zip(*lines, strict=True):
        distance = exp.Paren(this=exp.Sub(this=x.copy(), expression=query.number(start)))
        rise = exp.Mul(this=distance, expression=query.number(slope))
        values.append(exp.Add(this=rise, expression=query.number(result)))
    return _search(query, x, lines.start[1:], values)


def _search(query: Query, x: Value, bounds: Floats, results: Sequence[Value]) -> Value:
    """The result before the first bound that is above `x`, or else the last result."""
    if not len(bounds):
        return results[0]
    middle = len(bounds) // 2
    is_below = exp.LT(this=x.copy(), expression=query.number(bounds[middle]))
    below = _search(query, x, bounds[:middle], results[: middle + 1])
    above = _search(query, x, bounds[middle + 1 :], results[middle + 1 :])
    return exp.Case(ifs=[exp.If(this=is_below, true=below)], default=above)
