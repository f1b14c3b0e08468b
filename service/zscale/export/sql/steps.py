"""Each step as SQL, forward and backward, for one feature.

A missing value, and one that has no result, is NULL. Engines raise on a logarithm of 0 or an
exponential that overflows, so each function is guarded by a CASE. Not all have `log1p` and
`expm1`, so those are built in ways that keep their digits near 0.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from zscale.export.sql.feature import Feature
from zscale.export.sql.knots import interpolate
from zscale.export.sql.query import Value
from zscale.steps import CenterScale, Clip, Curve, Fill, GammaBeta, Knots, Step
from zscale.steps.pre_transforms import Asinh, BoxCox, Log, Log1p, Sqrt, YeoJohnson, nonzero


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
    formula = "CASE WHEN product > -1 THEN x WHEN product <= -1 AND y >= lowest THEN 0e0 END"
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
    return interpolate(sql, step.curves.tolist(), x)


def _undo_knots(step: Knots, sql: Feature, y: Value) -> Value:
    return interpolate(sql, [curve and Curve(curve.y, curve.x) for curve in step.curves], y)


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
