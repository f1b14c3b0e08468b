"""Builds an ONNX graph, with the nodes of each step.

Runtimes have few float64 functions beyond Log, Exp and Sqrt, so the others are built from those,
in ways that keep their digits near 0. NaN passes through everything but Fill.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from zscale.errors import NotAcceptable
from zscale.options.export import ModelType
from zscale.steps import CenterScale, Clip, Fill, GammaBeta, Knots, Step
from zscale.steps.pre_transforms import Asinh, BoxCox, Log, Log1p, Sqrt, YeoJohnson, nonzero

_OPSET, _IR_VERSION = 17, 8  # old enough for every maintained runtime


class Graph:
    """Values are known by their names. Whatever the model's type, it computes in float64."""

    def __init__(self, shape: Sequence[int | str], feature_axis: int, dtype: ModelType) -> None:
        try:
            import onnx
        except ImportError:
            message = "The ONNX export needs zscale's extra 'onnx'. Install it."
            raise NotAcceptable(message) from None
        self._onnx, self._shape, self.feature_axis = onnx, shape, feature_axis
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._type, self._double = (
            onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)),
            onnx.TensorProto.DOUBLE,
        )
        self.input = "input" if dtype == "float64" else self.node("Cast", "input", to=self._double)
        self.chain_input = self.input  # what the steps in hand started from

    def node(self, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Add an operator. An input is a value's name, a number, or a number for each feature."""
        names = [
            each if isinstance(each, str) else self.by_feature(np.asarray(each, np.float64))
            for each in inputs
        ]
        output = f"step_{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def where(self, condition: str, if_true: str | ArrayLike, if_false: str | ArrayLike) -> str:
        return self.node("Where", condition, if_true, if_false)

    def features(self, value: str, places: ArrayLike) -> str:
        """These features of a value, in this order."""
        indices = self.constant(np.asarray(places, np.int64))
        return self.node("Gather", value, indices, axis=self.feature_axis)

    def by_feature(self, array: ArrayLike) -> str:
        """A constant with one entry, or with one along the feature axis for each feature."""
        later_axes = len(self._shape) - 1 - self.feature_axis
        return self.constant(np.reshape(array, (-1, *[1] * later_axes)))

    def constant(self, array: ArrayLike) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(self._onnx.numpy_helper.from_array(np.asarray(array), name))
        return name

    def model(self, output: str, digest: str, features: Sequence[str]) -> bytes:
        """The serialized model. `output` must be the value of the last operator."""
        helper = self._onnx.helper
        if self._type != self._double:
            output = self.node("Cast", output, to=self._type)
        assert self._nodes[-1].output[0] == output
        self._nodes[-1].output[0] = "output"
        ends = [
            helper.make_tensor_value_info(n, self._type, self._shape) for n in ("input", "output")
        ]
        model = helper.make_model(
            helper.make_graph(self._nodes, "zscale", ends[:1], ends[1:], self._constants),
            producer_name="zscale",
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
        )
        helper.set_model_props(model, {"digest": digest, "features": json.dumps(features)})
        return bytes(model.SerializeToString())


_SQUARES_FIT = 1e150  # beyond this, asinh(x) is log(2x) to the last digit


def _center_scale(step: CenterScale, graph: Graph, x: str) -> str:
    return graph.node("Div", graph.node("Sub", x, step.center), step.scale)


def _clip(step: Clip, graph: Graph, x: str) -> str:
    """By comparisons, as runtimes differ in what Min and Max make of NaN."""
    x = graph.where(graph.node("Less", x, step.low), step.low, x)
    return graph.where(graph.node("Greater", x, step.high), step.high, x)


def _gamma_beta(step: GammaBeta, graph: Graph, x: str) -> str:
    x = x if step.gamma is None else graph.node("Mul", x, step.gamma)
    return x if step.beta is None else graph.node("Add", x, step.beta)


def _fill(step: Fill, graph: Graph, x: str) -> str:
    """Only what was missing from the start: a value outside a domain stays NaN."""
    return graph.where(graph.node("Equal", graph.chain_input, graph.chain_input), x, step.value)


def _log(step: Log | BoxCox, graph: Graph, x: str) -> str:
    return graph.where(graph.node("Greater", x, 0), graph.node("Log", x), np.nan)


def _log1p(step: Log1p, graph: Graph, x: str) -> str:
    return graph.where(graph.node("Greater", x, -1), _exact_log1p(graph, x), np.nan)


def _sqrt(step: Sqrt, graph: Graph, x: str) -> str:
    return graph.node("Sqrt", x)


def _asinh(step: Asinh, graph: Graph, x: str) -> str:
    node, size = graph.node, graph.node("Abs", x)
    square = node("Mul", size, size)
    excess = node("Div", square, node("Add", node("Sqrt", node("Add", square, 1)), 1))
    usual = _exact_log1p(graph, node("Add", size, excess))
    huge = node("Add", node("Log", size), np.log(2))
    return _with_sign(graph, graph.where(node("Greater", size, _SQUARES_FIT), huge, usual), x)


def _box_cox(step: BoxCox, graph: Graph, x: str) -> str:
    return _power_of_logarithm(graph, _log(step, graph, x), graph.by_feature(nonzero(step.power)))


def _yeo_johnson(step: YeoJohnson, graph: Graph, x: str) -> str:
    power = graph.where(graph.node("Less", x, 0), nonzero(2 - step.power), nonzero(step.power))
    logarithm = _exact_log1p(graph, graph.node("Abs", x))
    return _with_sign(graph, _power_of_logarithm(graph, logarithm, power), x)


def _knots(step: Knots, graph: Graph, x: str) -> str:
    """A binary search in one table, in which each feature's knots are padded to one length."""
    node, curves = graph.node, step.curves[0]
    depth = (max(len(curve.x) for curve in curves) - 1).bit_length()
    starts, results, slopes = np.full((3, len(curves), 2**depth), np.inf)
    for feature, curve in enumerate(curves):
        own = np.s_[feature, : len(curve.x)]
        starts[own], results[own] = curve.x, curve.y
        slopes[own] = np.append(np.diff(curve.y) / np.diff(curve.x), 0)
    ends = np.array([[curve.x[0], curve.x[-1]] for curve in curves])
    x = _clip(Clip(ends[:, 0], ends[:, 1]), graph, x)

    all_starts = graph.constant(starts.ravel())
    knot = graph.by_feature(np.arange(len(curves), dtype=np.int64) * 2**depth)
    for level in reversed(range(depth)):
        further = node("Add", knot, graph.constant(np.int64(2**level)))
        knot = graph.where(node("Less", x, node("Gather", all_starts, further)), knot, further)
    slope, result = (node("Gather", graph.constant(a.ravel()), knot) for a in (slopes, results))
    return node("Add", node("Mul", node("Sub", x, node("Gather", all_starts, knot)), slope), result)


TRANSLATIONS: Mapping[type[Step], Callable[[Any, Graph, str], str]] = {
    Log: _log,
    Log1p: _log1p,
    Sqrt: _sqrt,
    Asinh: _asinh,
    BoxCox: _box_cox,
    YeoJohnson: _yeo_johnson,
    Fill: _fill,
    CenterScale: _center_scale,
    Knots: _knots,
    Clip: _clip,
    GammaBeta: _gamma_beta,
}


def _exact_log1p(graph: Graph, x: str) -> str:
    """Kahan's way: the rounding of `1 + x` cancels in `log(1 + x) * x / ((1 + x) - 1)`."""
    node, rounded = graph.node, graph.node("Add", x, 1)
    corrected = node("Mul", node("Log", rounded), node("Div", x, node("Sub", rounded, 1)))
    return graph.where(node("Equal", rounded, 1), x, corrected)


def _exact_expm1(graph: Graph, x: str) -> str:
    """Kahan's way near 0: the rounding of `exp(x)` cancels in `(exp(x) - 1) * x / log(exp(x))`."""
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
