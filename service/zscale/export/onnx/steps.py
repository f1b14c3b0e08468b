"""Translates each step to ONNX operators in float64, forward and backward.

ONNX's Scaler operator would multiply by a reciprocal in float32, which gives different numbers.
Runtimes have few float64 functions beyond Log, Exp and Sqrt, so the others are built from those,
with formulas that stay accurate near 0.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.export.onnx.graph import Graph
from zscale.export.stored_options import NO_KNOTS
from zscale.stats.moments import Floats
from zscale.steps import CenterScale, Chain, Clip, Fill, GammaBeta, Knots, Step
from zscale.steps.pre_transforms import Asinh, BoxCox, Log, Log1p, Sqrt, YeoJohnson, nonzero


def apply_chains(chains: Sequence[Chain], graph: Graph, x: str, inverse: bool) -> str:
    if len(chains) == 1:
        return _apply_steps(chains[0].steps, graph, x, inverse)
    parts = [
        _apply_steps(steps, graph, graph.select_features(x, features), inverse)
        for features, steps in chains
    ]
    order = np.argsort([index for chain in chains for index in chain.features])
    return graph.select_features(graph.node("Concat", *parts, axis=graph.feature_axis), order)


def _apply_steps(steps: Sequence[Step], graph: Graph, x: str, inverse: bool) -> str:
    graph.chain_input = x
    for step in reversed(steps) if inverse else steps:
        translation = TRANSLATIONS[type(step)]
        if (translate := translation.backward if inverse else translation.forward) is None:
            continue
        if step.hides_infinity:
            x = graph.where(graph.is_finite(x), x, np.nan)
        x = translate(step, graph, x)
    return x


class Translation(NamedTuple):
    forward: Callable[[Any, Graph, str], str]
    backward: Callable[[Any, Graph, str], str] | None  # None if the inverse skips the step


_ASINH_IS_LOG = 1e150  # beyond this, asinh(x) is log(2x) to the last digit, and x * x overflows
_SINH_IS_EXP = 40  # beyond this, sinh(y) is exp(y) / 2 to the last digit


def _center_scale(step: CenterScale, graph: Graph, x: str) -> str:
    return graph.node("Div", graph.node("Sub", x, step.center), step.scale)


def _undo_center_scale(step: CenterScale, graph: Graph, y: str) -> str:
    return graph.node("Add", graph.node("Mul", y, step.scale), step.center)


def _clip(step: Clip, graph: Graph, x: str) -> str:
    """Uses comparisons, because runtimes differ in how Min and Max treat NaN."""
    x = graph.where(graph.node("Less", x, step.low), step.low, x)
    return graph.where(graph.node("Greater", x, step.high), step.high, x)


def _gamma_beta(step: GammaBeta, graph: Graph, x: str) -> str:
    x = x if step.gamma is None else graph.node("Mul", x, step.gamma)
    return x if step.beta is None else graph.node("Add", x, step.beta)


def _undo_gamma_beta(step: GammaBeta, graph: Graph, y: str) -> str:
    y = y if step.beta is None else graph.node("Sub", y, step.beta)
    return y if step.gamma is None else graph.node("Div", y, step.gamma)


def _fill(step: Fill, graph: Graph, x: str) -> str:
    """Fills only missing inputs. A value outside a domain stays NaN."""
    return graph.where(graph.node("Equal", graph.chain_input, graph.chain_input), x, step.value)


def _log(step: Log | BoxCox, graph: Graph, x: str) -> str:
    return graph.where(graph.node("Greater", x, 0), graph.node("Log", x), np.nan)


def _undo_log(step: Log, graph: Graph, y: str) -> str:
    return graph.node("Exp", y)


def _log1p(step: Log1p, graph: Graph, x: str) -> str:
    return graph.where(graph.node("Greater", x, -1), _exact_log1p(graph, x), np.nan)


def _undo_log1p(step: Log1p, graph: Graph, y: str) -> str:
    return _exact_expm1(graph, y)


def _sqrt(step: Sqrt, graph: Graph, x: str) -> str:
    return graph.node("Sqrt", x)


def _undo_sqrt(step: Sqrt, graph: Graph, y: str) -> str:
    square = graph.where(graph.node("Less", y, 0), 0, graph.node("Mul", y, y))
    return graph.where(graph.node("Less", y, -step.slack), np.nan, square)


def _asinh(step: Asinh, graph: Graph, x: str) -> str:
    node, size = graph.node, graph.node("Abs", x)
    square = node("Mul", size, size)
    excess = node("Div", square, node("Add", node("Sqrt", node("Add", square, 1)), 1))
    usual = _exact_log1p(graph, node("Add", size, excess))
    huge = node("Add", node("Log", size), np.log(2))
    return _with_sign(graph, graph.where(node("Greater", size, _ASINH_IS_LOG), huge, usual), x)


def _undo_asinh(step: Asinh, graph: Graph, y: str) -> str:
    node, size = graph.node, graph.node("Abs", y)
    expm1, root = _exact_expm1(graph, size), node("Exp", node("Div", size, 2))
    usual = node("Div", node("Add", expm1, node("Div", expm1, node("Add", expm1, 1))), 2)
    huge = node("Mul", node("Div", root, 2), root)  # exp(y) overflows before sinh(y) does
    return _with_sign(graph, graph.where(node("Greater", size, _SINH_IS_EXP), huge, usual), y)


def _box_cox(step: BoxCox, graph: Graph, x: str) -> str:
    return _power_of_logarithm(graph, _log(step, graph, x), graph.parameter(nonzero(step.power)))


def _undo_box_cox(step: BoxCox, graph: Graph, y: str) -> str:
    node, power = graph.node, nonzero(step.power)
    product = node("Mul", y, power)
    x = node("Exp", node("Div", _exact_log1p(graph, product), power))
    # With a positive power the range ends at x = 0, and rounding may fall just below that end.
    lowest = np.where(step.power < 0, np.inf, -1 / power - step.slack)
    lowest = np.where(step.power == 0, -np.inf, lowest)
    at_end = graph.where(node("GreaterOrEqual", y, lowest), 0, np.nan)
    return graph.where(node("Greater", product, -1), x, at_end)


def _yeo_johnson(step: YeoJohnson, graph: Graph, x: str) -> str:
    power = _power_by_sign(step, graph, x)
    logarithm = _exact_log1p(graph, graph.node("Abs", x))
    return _with_sign(graph, _power_of_logarithm(graph, logarithm, power), x)


def _undo_yeo_johnson(step: YeoJohnson, graph: Graph, y: str) -> str:
    node, power = graph.node, _power_by_sign(step, graph, y)
    product = node("Mul", node("Abs", y), power)
    size = _exact_expm1(graph, node("Div", _exact_log1p(graph, product), power))
    return graph.where(node("Greater", product, -1), _with_sign(graph, size, y), np.nan)


def _knots(step: Knots, graph: Graph, x: str) -> str:
    return _interpolate(graph, x, _KnotTable(graph, step, "x"), _KnotTable(graph, step, "y"))


def _undo_knots(step: Knots, graph: Graph, y: str) -> str:
    return _interpolate(graph, y, _KnotTable(graph, step, "y"), _KnotTable(graph, step, "x"))


TRANSLATIONS: Mapping[type[Step], Translation] = {
    Log: Translation(_log, _undo_log),
    Log1p: Translation(_log1p, _undo_log1p),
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


class _KnotTable:
    """One coordinate of the knots of all curves, in one constant. Equal arrays are stored once."""

    def __init__(self, graph: Graph, step: Knots, coordinate: str) -> None:
        arrays: list[Floats] = [getattr(each or NO_KNOTS, coordinate) for each in step.curves.flat]
        offsets: dict[bytes, int] = {}
        starts, end = [], 0
        for array in arrays:
            starts.append(offsets.setdefault(array.tobytes(), end))
            end = max(end, starts[-1] + len(array))
        values = np.frombuffer(b"".join(offsets), np.float64)
        offsets.clear()
        self._graph, self._values = graph, graph.constant(values)
        self._starts = graph.parameter(np.array(starts, np.int64).reshape(step.curves.shape))
        sizes = np.array([len(array) for array in arrays], np.int64)
        self.sizes: NDArray[np.int64] = sizes.reshape(step.curves.shape)

    def at(self, knot: str) -> str:
        """The coordinate at this index into each value's curve."""
        return self._graph.node("Gather", self._values, self._graph.node("Add", self._starts, knot))


def _interpolate(graph: Graph, x: str, xs: _KnotTable, ys: _KnotTable) -> str:
    """Linear interpolation, with a binary search for the last knot that is not above `x`."""
    node, knot, last = graph.node, graph.integer(0), graph.parameter(xs.sizes - 1)
    low, high = xs.at(knot), xs.at(last)
    x = graph.where(node("Less", x, low), low, graph.where(node("Greater", x, high), high, x))
    for level in reversed(range(int(xs.sizes.max() - 1).bit_length())):
        further = node("Min", node("Add", knot, graph.integer(2**level)), last)
        knot = graph.where(node("Less", x, xs.at(further)), knot, further)
    following = node("Min", node("Add", knot, graph.integer(1)), last)
    start, result = xs.at(knot), ys.at(knot)
    width = graph.where(node("Equal", knot, last), 1, node("Sub", xs.at(following), start))
    slope = node("Div", node("Sub", ys.at(following), result), width)
    return node("Add", node("Mul", node("Sub", x, start), slope), result)


def _power_by_sign(step: YeoJohnson, graph: Graph, x: str) -> str:
    return graph.where(graph.node("Less", x, 0), nonzero(2 - step.power), nonzero(step.power))


def _exact_log1p(graph: Graph, x: str) -> str:
    """Kahan's log1p: the rounding of `1 + x` cancels in `log(1 + x) * x / ((1 + x) - 1)`."""
    node, rounded = graph.node, graph.node("Add", x, 1)
    corrected = node("Mul", node("Log", rounded), node("Div", x, node("Sub", rounded, 1)))
    return graph.where(node("Equal", rounded, 1), x, corrected)


def _exact_expm1(graph: Graph, x: str) -> str:
    """Kahan's expm1: the rounding of `exp(x)` cancels in `(exp(x) - 1) * x / log(exp(x))`."""
    node, rounded = graph.node, graph.node("Exp", x)
    plain = node("Sub", rounded, 1)
    corrected = node("Mul", plain, node("Div", x, node("Log", rounded)))
    near_zero = graph.where(node("Equal", rounded, 1), x, corrected)
    return graph.where(node("Less", node("Abs", x), 1), near_zero, plain)


def _power_of_logarithm(graph: Graph, logarithm: str, power: str) -> str:
    """`(x**power - 1) / power`, from `log(x)`."""
    return graph.node("Div", _exact_expm1(graph, graph.node("Mul", logarithm, power)), power)


def _with_sign(graph: Graph, size: str, x: str) -> str:
    return graph.where(graph.node("Less", x, 0), graph.node("Neg", size), size)
