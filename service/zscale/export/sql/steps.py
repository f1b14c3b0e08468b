"""Translates each step to SQL, forward and backward, for one feature.

A missing value, and one that has no result, is NULL. Engines raise on a logarithm of 0 or an
exponential that overflows, so each function is guarded by a CASE. Not all have `log1p` and
`expm1`, so those are built from formulas that stay accurate near 0.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sqlglot import exp

from zscale.export.sql.labels import Groups
from zscale.export.sql.query import Query, Value
from zscale.stats.moments import Floats
from zscale.steps import CenterScale, Clip, Curve, Fill, GammaBeta, Knots, Step
from zscale.steps.pre_transforms import Asinh, BoxCox, Log, Log1p, Sqrt, YeoJohnson, nonzero

_BRANCHES = 8  # of each CASE in a search; a binary tree would overflow SQLite's parser stack


@dataclass(frozen=True)
class Feature:
    """Builds one feature's expressions. A step's arrays have one entry for each group here."""

    query: Query
    groups: Groups
    is_missing: Value  # whether its cell was missing, as opposed to invalid

    def formula(self, formula: str, **values: Value | Floats | float) -> Value:
        """`Query.formula`, in which a value may also be an array of a step."""
        return self.query.formula(
            formula,
            **{
                name: self.groups.number(value) if isinstance(value, np.ndarray) else value
                for name, value in values.items()
            },
        )

    def add(self, x: Value, k: Value | Floats) -> Value:
        return self.formula(self.query.dialect.add, x=x, k=k)

    def subtract(self, x: Value, k: Value | Floats) -> Value:
        return self.formula(self.query.dialect.subtract, x=x, k=k)

    def multiply(self, x: Value, k: Value | Floats) -> Value:
        return self.formula(self.query.dialect.multiply, x=x, k=k)

    def divide(self, x: Value, k: Value | Floats) -> Value:
        return self.formula(self.query.dialect.divide, x=x, k=k)


class Translation(NamedTuple):
    forward: Callable[[Any, Feature, Value], Value]
    backward: Callable[[Any, Feature, Value], Value] | None  # None if the inverse skips the step


def _center_scale(step: CenterScale, sql: Feature, x: Value) -> Value:
    return sql.divide(sql.subtract(x, step.center), step.scale)


def _undo_center_scale(step: CenterScale, sql: Feature, y: Value) -> Value:
    return sql.add(sql.multiply(y, step.scale), step.center)


def _gamma_beta(step: GammaBeta, sql: Feature, x: Value) -> Value:
    x = x if step.gamma is None else sql.multiply(x, step.gamma)
    return x if step.beta is None else sql.add(x, step.beta)


def _undo_gamma_beta(step: GammaBeta, sql: Feature, y: Value) -> Value:
    y = y if step.beta is None else sql.subtract(y, step.beta)
    return y if step.gamma is None else sql.divide(y, step.gamma)


def _clip(step: Clip, sql: Feature, x: Value) -> Value:
    """Avoids GREATEST and LEAST, which skip NULL. An open end is NULL, so it never applies."""
    formula = "CASE WHEN x < low THEN low WHEN x > high THEN high ELSE x END"
    return sql.formula(formula, x=x, low=step.low, high=step.high)


def _fill(step: Fill, sql: Feature, x: Value) -> Value:
    formula = "CASE WHEN is_missing THEN fill ELSE x END"
    return sql.formula(formula, is_missing=sql.is_missing, fill=step.value, x=x)


def _log(_: Step, sql: Feature, x: Value) -> Value:
    return sql.formula("CASE WHEN x > 0 THEN LN(x) END", x=x)


def _exp(_: Step, sql: Feature, y: Value) -> Value:
    return sql.formula("CASE WHEN y < -745 THEN 0e0 WHEN y < 709.7827 THEN EXP(y) END", y=y)


def _log1p(_: Step, sql: Feature, x: Value) -> Value:
    """Kahan's log1p: the rounding of `1 + x` cancels."""
    formula = "CASE WHEN x + 1 = 1 THEN x WHEN x > -1 THEN LN(x + 1) * (x / ((x + 1) - 1)) END"
    return sql.formula(formula, x=x)


def _expm1(step: Step, sql: Feature, y: Value) -> Value:
    """Kahan's expm1: the rounding of `exp(y)` cancels."""
    y = sql.query.named(y)
    formula = "CASE WHEN e = 1 THEN y WHEN ABS(y) < 1 THEN (e - 1) * (y / LN(e)) ELSE e - 1 END"
    return sql.formula(formula, y=y, e=_exp(step, sql, y))


def _sqrt(_: Sqrt, sql: Feature, x: Value) -> Value:
    return sql.formula("CASE WHEN x >= 0 THEN SQRT(x) END", x=x)


def _undo_sqrt(step: Sqrt, sql: Feature, y: Value) -> Value:
    formula = (
        "CASE WHEN y < lowest THEN NULL WHEN y < 2e-162 THEN 0e0 WHEN y < 1.34e154 THEN y * y END"
    )
    return sql.formula(formula, y=y, lowest=-step.slack)


def _asinh(step: Asinh, sql: Feature, x: Value) -> Value:
    """Avoids ASINH, which is inaccurate on Spark for small and for negative values."""
    x = sql.query.named(x)
    size = sql.formula("CASE WHEN ABS(x) BETWEEN 1e-8 AND 1e8 THEN ABS(x) END", x=x)
    usual = _log1p(step, sql, sql.formula("a + a * a / (SQRT(a * a + 1) + 1)", a=size))
    formula = (
        "CASE WHEN ABS(x) < 1e-8 THEN ABS(x) WHEN ABS(x) > 1e8 THEN LN(ABS(x)) + log_2 "
        "ELSE usual END"
    )
    return _with_sign(sql, sql.formula(formula, x=x, log_2=math.log(2), usual=usual), x)


def _undo_asinh(_: Asinh, sql: Feature, y: Value) -> Value:
    return sql.formula("SINH(y)", y=y)


def _box_cox(step: BoxCox, sql: Feature, x: Value) -> Value:
    power = nonzero(step.power)
    return sql.divide(_expm1(step, sql, sql.multiply(_log(step, sql, x), power)), power)


def _undo_box_cox(step: BoxCox, sql: Feature, y: Value) -> Value:
    if step.power[0] == 0:
        return _exp(step, sql, y)
    y, power = sql.query.named(y), nonzero(step.power)
    product = sql.query.named(sql.multiply(y, power))
    x = _exp(step, sql, sql.divide(_log1p(step, sql, product), power))
    if step.power[0] < 0:
        return x
    lowest = -1 / power - step.slack  # rounding may have taken a value just below that of 0
    formula = "CASE WHEN product > -1 THEN x WHEN product <= -1 AND y >= lowest THEN 0e0 END"
    return sql.formula(formula, product=product, x=x, y=y, lowest=lowest)


def _yeo_johnson(step: YeoJohnson, sql: Feature, x: Value) -> Value:
    x = sql.query.named(x)
    power, logarithm = _power_by_sign(step, sql, x), _log1p(step, sql, sql.formula("ABS(x)", x=x))
    return _with_sign(sql, sql.divide(_expm1(step, sql, sql.multiply(logarithm, power)), power), x)


def _undo_yeo_johnson(step: YeoJohnson, sql: Feature, y: Value) -> Value:
    y = sql.query.named(y)
    power = _power_by_sign(step, sql, y)
    logarithm = _log1p(step, sql, sql.multiply(sql.formula("ABS(y)", y=y), power))
    return _with_sign(sql, _expm1(step, sql, sql.divide(logarithm, power)), y)


def _knots(step: Knots, sql: Feature, x: Value) -> Value:
    return _interpolate(sql, step.curves.tolist(), x)


def _undo_knots(step: Knots, sql: Feature, y: Value) -> Value:
    return _interpolate(sql, [curve and Curve(curve.y, curve.x) for curve in step.curves], y)


TRANSLATIONS: Mapping[type[Step], Translation] = {
    Log: Translation(_log, _exp),
    Log1p: Translation(_log1p, _expm1),
    Sqrt: Translation(_sqrt, _undo_sqrt),
    Asinh: Translation(_asinh, _undo_asinh),
    BoxCox: Translation(_box_cox, _undo_box_cox),
    YeoJohnson: Translation(_yeo_johnson, _undo_yeo_johnson),
    Fill: Translation(_fill, None),
    CenterScale: Translation(_center_scale, _undo_center_scale),
    Knots: Translation(_knots, _undo_knots),
    Clip: Translation(_clip, None),
    GammaBeta: Translation(_gamma_beta, _undo_gamma_beta),
}


def _power_by_sign(step: YeoJohnson, sql: Feature, x: Value) -> Value:
    formula = "CAST(CASE WHEN x < 0 THEN below ELSE above END AS DOUBLE)"
    powers = {"below": nonzero(2 - step.power), "above": nonzero(step.power)}
    return sql.query.named(sql.formula(formula, x=x, **powers))


def _with_sign(sql: Feature, size: Value, x: Value) -> Value:
    return sql.formula("size * CASE WHEN x < 0 THEN -1 ELSE 1 END", size=size, x=x)


class _Lines(NamedTuple):
    """Segments `(x - start) * slope + result`. The first applies below the first knot."""

    start: Floats
    slope: Floats
    result: Floats


def _interpolate(sql: Feature, curves: Sequence[Curve | None], x: Value) -> Value:
    """Interpolate `x` on its group's curve, with a search for its line segment.

    The search runs in an array where the engine has arrays. Elsewhere it is a tree of CASEs, which
    Spark would take far too long to plan.
    """
    by_group = [None if curve is None else _lines_of(curve) for curve in curves]
    x = sql.query.named(x)
    if sql.query.dialect.element:
        return _search_arrays(sql, by_group, x)
    rows = np.arange(len(curves), dtype=np.float64)
    results = [_search_cases(sql.query, lines, x) for lines in by_group]
    return sql.query.named(_case_tree(sql.query, sql.groups.number(rows), rows[1:], results))


def _lines_of(curve: Curve) -> _Lines:
    widths = np.diff(curve.x)
    slopes = np.divide(np.diff(curve.y), widths, out=np.zeros_like(widths), where=widths > 0)
    knots = np.arange(-1, len(curve.x)).clip(0)
    return _Lines(curve.x[knots], np.pad(slopes, 1), curve.y[knots])


def _search_arrays(sql: Feature, by_group: Sequence[_Lines | None], x: Value) -> Value:
    """Search one array of all groups' segments, between the group's first and last index."""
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


def _search_cases(query: Query, lines: _Lines | None, x: Value) -> Value:
    """Search a tree of CASEs. It avoids `formula`, which is slow for thousands of segments."""
    if lines is None:
        return query.number(math.nan)
    values = []
    for start, slope, result in zip(*lines, strict=True):
        distance = exp.Paren(this=exp.Sub(this=x.copy(), expression=query.number(start)))
        rise = exp.Mul(this=distance, expression=query.number(slope))
        values.append(exp.Add(this=rise, expression=query.number(result)))
    return _case_tree(query, x, lines.start[1:], values)


def _case_tree(query: Query, x: Value, bounds: Floats, results: Sequence[Value]) -> Value:
    """The result before the first bound that is above `x`, or else the last result."""
    if not len(bounds):
        return results[0]
    size = -(-len(results) // _BRANCHES)
    *branches, last = (
        _case_tree(query, x, bounds[start : start + size - 1], results[start : start + size])
        for start in range(0, len(results), size)
    )
    ifs = [
        exp.If(this=exp.LT(this=x.copy(), expression=query.number(bound)), true=branch)
        for bound, branch in zip(bounds[size - 1 :: size], branches, strict=True)
    ]
    return exp.Case(ifs=ifs, default=last)
