"""Each step as SQL, forward and backward, for one feature.

A missing value, and one that has no result, is NULL. Engines raise on a logarithm of 0 or an
exponential that overflows, so each function is guarded by a CASE. Not all have `log1p` and
`expm1`, so those are built in ways that keep their digits near 0.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sqlglot import exp

from zscale.core.steps import CenterScale, Clip, Curve, Fill, GammaBeta, Knots, Step
from zscale.core.steps.pre_transforms import Asinh, BoxCox, Log, Log1p, Sqrt, YeoJohnson
from zscale.core.steps.pre_transforms.base import nonzero
from zscale.core.summary.moments import Floats
from zscale.engine.export.sql.dialects import SMALLEST
from zscale.engine.export.sql.groups import Groups
from zscale.engine.export.sql.query import Query, Value


@dataclass(frozen=True)
class Feature:
    """What translations build with. A step's arrays are cut to this feature: one entry a group."""

    query: Query
    groups: Groups
    is_missing: Value  # whether its cell was missing, as opposed to refused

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
    """Not by GREATEST and LEAST, which skip NULL. An open end is NULL, so it never applies."""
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
    """Kahan's way: the rounding of `1 + x` cancels."""
    formula = "CASE WHEN x + 1 = 1 THEN x WHEN x > -1 THEN LN(x + 1) * (x / ((x + 1) - 1)) END"
    return sql.formula(formula, x=x)


def _expm1(step: Step, sql: Feature, y: Value) -> Value:
    """Kahan's way near 0: the rounding of `exp(y)` cancels."""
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
    """Spark's own ASINH loses the digits of small and of negative values."""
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
    formula = "CASE WHEN product > -1 THEN x WHEN product <= -1 AND y > lowest THEN 0e0 END"
    return sql.formula(formula, product=product, x=x, y=y, lowest=lowest)


def _yeo_johnson(step: YeoJohnson, sql: Feature, x: Value) -> Value:
    x = sql.query.named(x)
    power, logarithm = _power_for(step, sql, x), _log1p(step, sql, sql.formula("ABS(x)", x=x))
    return _with_sign(sql, sql.divide(_expm1(step, sql, sql.multiply(logarithm, power)), power), x)


def _undo_yeo_johnson(step: YeoJohnson, sql: Feature, y: Value) -> Value:
    y = sql.query.named(y)
    power = _power_for(step, sql, y)
    logarithm = _log1p(step, sql, sql.multiply(sql.formula("ABS(y)", y=y), power))
    return _with_sign(sql, _expm1(step, sql, sql.divide(logarithm, power)), y)


def _knots(step: Knots, sql: Feature, x: Value) -> Value:
    return _along_curves(sql, step.curves.tolist(), x)


def _undo_knots(step: Knots, sql: Feature, y: Value) -> Value:
    return _along_curves(sql, [curve and Curve(curve.y, curve.x) for curve in step.curves], y)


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


def _power_for(step: YeoJohnson, sql: Feature, x: Value) -> Value:
    formula = "CAST(CASE WHEN x < 0 THEN below ELSE above END AS DOUBLE)"
    powers = {"below": nonzero(2 - step.power), "above": nonzero(step.power)}
    return sql.query.named(sql.formula(formula, x=x, **powers))


def _with_sign(sql: Feature, size: Value, x: Value) -> Value:
    return sql.formula("size * CASE WHEN x < 0 THEN -1 ELSE 1 END", size=size, x=x)


def _along_curves(sql: Feature, curves: Sequence[Curve | None], x: Value) -> Value:
    """A binary search for the row's group, and then for the line that its value lies on."""
    query, x = sql.query, sql.query.named(x)
    rows = np.arange(len(curves), dtype=np.float64)
    first = 0 if sql.groups.has_fallback else 1  # the pooled curve may never be needed
    results = [
        query.number(math.nan) if curve is None else _along_curve(query, curve, x)
        for curve in curves[first:]
    ]
    return query.named(_search(query, sql.groups.number(rows), rows[first + 1 :], results))


def _along_curve(query: Query, curve: Curve, x: Value) -> Value:
    widths = np.diff(curve.x)
    slopes = np.divide(np.diff(curve.y), widths, out=np.zeros_like(widths), where=widths > 0)
    knots = np.arange(-1, len(curve.x)).clip(0)  # the level line before the first starts at it
    lines = [
        _line(query, x, *numbers)
        for numbers in zip(curve.x[knots], curve.y[knots], [0, *slopes, 0], strict=True)
    ]
    return _search(query, x, curve.x, lines)


def _line(query: Query, x: Value, start: float, result: float, slope: float) -> Value:
    """`(x - start) * slope + result`. It is built by hand, as a query may have thousands."""
    if start == 0 and 0 < slope < 1:  # the product could underflow, at which PostgreSQL raises
        formula = f"CASE WHEN x < {SMALLEST} / slope THEN result ELSE x * slope + result END"
        return query.formula(formula, x=x, slope=slope, result=result)
    distance = exp.Paren(this=exp.Sub(this=x.copy(), expression=query.number(start)))
    rise = exp.Mul(this=distance, expression=query.number(slope))
    return exp.Add(this=rise, expression=query.number(result))


def _search(query: Query, x: Value, bounds: Floats, results: Sequence[Value]) -> Value:
    """The result before the first bound that is above `x`, or else the last result."""
    if not len(bounds):
        return results[0]
    middle = len(bounds) // 2
    is_below = exp.LT(this=x.copy(), expression=query.number(bounds[middle]))
    below = _search(query, x, bounds[:middle], results[: middle + 1])
    above = _search(query, x, bounds[middle + 1 :], results[middle + 1 :])
    return exp.Case(ifs=[exp.If(this=is_below, true=below)], default=above)
