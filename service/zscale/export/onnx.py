"""Exports a scaler as an ONNX model that gives the service's results.

Each step becomes basic operators in float64. ONNX's Scaler operator would multiply by a
reciprocal in float32, which gives different numbers. Runtimes have few float64 functions beyond
Log, Exp and Sqrt, so the others are built from those, with formulas that stay accurate near 0.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zscale.errors import InvalidOption, NotAcceptable, quoted
from zscale.export.labels import Grouping, LabelColumn
from zscale.export.stored_options import (
    NO_KNOTS,
    check_invertible,
    exported_chains,
    missing_number_rows,
)
from zscale.options.export import ModelType
from zscale.scaler.fitted import FittedScaler
from zscale.stats.moments import Floats
from zscale.steps import CenterScale, Chain, Clip, Fill, GammaBeta, Knots, Step
from zscale.steps.pre_transforms import Asinh, BoxCox, Log, Log1p, Sqrt, YeoJohnson, nonzero

_OPSET, _ML_OPSET, _IR_VERSION = 17, 2, 8  # old enough for every maintained runtime
_ML_DOMAIN = "ai.onnx.ml"
_PREFIX = "zscale/"  # of internal names, which share a namespace with the label inputs
_IMAGE_RANK = 4
_MAX_KNOTS = 10_000_000  # at up to 16 bytes each, and protobuf copies the model to serialize it
_UNSEEN, _MISSING = -1, -2  # in place of a label's index


def to_onnx(fitted: FittedScaler, dtype: ModelType = "float64", inverse: bool = False) -> bytes:
    """Serialize a model that maps `input` to `output`, with the features in the fitted order.

    Each group column is a string input. A value that the service would refuse gives NaN.
    """
    if inverse:
        check_invertible(fitted)
    if sum(len(curve.x) for curve in fitted.learned.all_curves()) > _MAX_KNOTS:
        raise InvalidOption(
            f"The model would have more than {_MAX_KNOTS:,} knots. Export fewer features at a "
            "time with derive(features=...), or choose a linear 'method'."
        )
    graph = Graph(*_input_shape(fitted), dtype)
    metadata = {"digest": fitted.digest, "features": json.dumps(fitted.features)}
    is_refused = None
    if fitted.label_rows:
        grouping = Grouping.of(fitted)
        is_refused = _look_up_groups(graph, grouping)
        metadata["labels"] = json.dumps({each.name: each.labels for each in grouping.columns})
    x = graph.input
    if not inverse:  # the codes are in the data's units, so standardized values have none
        for codes in missing_number_rows(fitted, np.dtype(dtype)):
            x = graph.where(graph.node("Equal", graph.input, codes), np.nan, x)
    x = _apply_chains(exported_chains(fitted), graph, x, inverse)
    return graph.serialize(graph.where(is_refused, np.nan, x) if is_refused else x, metadata)


def _input_shape(fitted: FittedScaler) -> tuple[list[int | str], int]:
    """The shape of the model's input, and the axis of its features."""
    axis, rank = fitted.recipe.feature_axis, fitted.schema.rank
    if axis is None:
        axis, rank = -1, 2
    rank = max(rank or _IMAGE_RANK, axis + 1, -axis)
    if fitted.label_rows and axis % rank == 0:
        raise InvalidOption("Groups lie along axis 0, so 'feature_axis' cannot be 0 too.")
    shape: list[int | str] = [f"axis_{each}" for each in range(rank)]
    shape[axis] = len(fitted.features)
    return shape, axis % rank


class Graph:
    """Builds a model. A value is referred to by its name, and is float64 whatever `dtype` is."""

    def __init__(self, shape: Sequence[int | str], feature_axis: int, dtype: ModelType) -> None:
        try:
            import onnx
        except ImportError:
            message = "The ONNX export needs zscale's extra 'onnx'. Install it."
            raise NotAcceptable(message) from None
        self._onnx, self._shape, self.feature_axis = onnx, shape, feature_axis
        self._type = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        # Built in place, because `make_graph` and `make_model` each copy all constants.
        self._model = onnx.ModelProto(producer_name="zscale", ir_version=_IR_VERSION)
        self._graph = self._model.graph
        self._graph.name = "zscale"
        self._graph.input.append(onnx.helper.make_tensor_value_info("input", self._type, shape))
        self.input = self.node("Cast", "input", to=onnx.TensorProto.DOUBLE)
        self.chain_input = self.input  # the input of the chain that is being translated
        self.group_rows: str | None = None  # each sample's row in the steps' arrays

    def node(self, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Add an operator. An input is a value's name, or numbers that `parameter` takes."""
        names = [
            each if isinstance(each, str) else self.parameter(np.asarray(each, np.float64))
            for each in inputs
        ]
        output = f"{_PREFIX}step_{len(self._graph.node)}"
        self._graph.node.append(
            self._onnx.helper.make_node(operator, names, [output], **attributes)
        )
        return output

    def where(self, condition: str, if_true: str | ArrayLike, if_false: str | ArrayLike) -> str:
        return self.node("Where", condition, if_true, if_false)

    def select_features(self, value: str, indices: ArrayLike) -> str:
        constant = self.constant(np.asarray(indices, np.int64))
        return self.node("Gather", value, constant, axis=self.feature_axis)

    def parameter(self, array: ArrayLike) -> str:
        """One number, one for each feature, or a row for each group, shaped to broadcast."""
        table = np.atleast_2d(array)
        shape = [1] * len(self._shape)
        shape[self.feature_axis] = table.shape[1]
        if len(table) == 1:
            return self.constant(table.reshape(shape))
        assert self.group_rows is not None
        shape[0] = len(table)
        by_group = self.constant(table.reshape(shape))
        return self.node("Gather", by_group, self.group_rows, axis=0)

    def constant(self, array: ArrayLike) -> str:
        name = f"{_PREFIX}constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(self._onnx.numpy_helper.from_array(np.asarray(array), name))
        return name

    def integer(self, number: int) -> str:
        return self.constant(np.int64(number))

    def along_samples(self, value: str) -> str:
        """A value of shape [N], shaped to broadcast against the input."""
        axes = np.arange(1, len(self._shape), dtype=np.int64)
        return self.node("Unsqueeze", value, self.constant(axes))

    def label_index(self, column: LabelColumn) -> str:
        """Add a string input, and give each label's index, or else `_UNSEEN` or `_MISSING`."""
        if column.name in ("input", "output", "") or column.name.startswith(_PREFIX):
            raise InvalidOption(
                f"An ONNX model cannot have a label input named {quoted(column.name)}. "
                "Rename the column."
            )
        shape, string = [self._shape[0]], self._onnx.TensorProto.STRING
        self._graph.input.append(
            self._onnx.helper.make_tensor_value_info(column.name, string, shape)
        )
        return self.look_up(column.name, column.by_spelling() | {"": _MISSING})

    def look_up(self, value: str, table: Mapping[str, int] | Mapping[int, int]) -> str:
        """The table's entry for each string or integer, or `_UNSEEN`."""
        keys = "keys_strings" if isinstance(next(iter(table)), str) else "keys_int64s"
        entries = {keys: list(table), "values_int64s": list(table.values())}
        return self.node("LabelEncoder", value, domain=_ML_DOMAIN, default_int64=_UNSEEN, **entries)

    def serialize(self, output: str, metadata: dict[str, str]) -> bytes:
        helper, graph = self._onnx.helper, self._graph
        graph.node.append(helper.make_node("Cast", [output], ["output"], to=self._type))
        graph.output.append(helper.make_tensor_value_info("output", self._type, self._shape))
        self._model.opset_import.append(helper.make_opsetid("", _OPSET))
        if len(graph.input) > 1:
            self._model.opset_import.append(helper.make_opsetid(_ML_DOMAIN, _ML_OPSET))
        helper.set_model_props(self._model, metadata)
        return bytes(self._model.SerializeToString())


def _look_up_groups(graph: Graph, grouping: Grouping) -> str | None:
    """Set `graph.group_rows`. Returns which samples have no result, or None if all have one."""
    node, indices = graph.node, [graph.label_index(column) for column in grouping.columns]
    # A combination of labels is numbered one column at a time, so that no product overflows.
    row, numbers = indices[0], {key: key[0] for key in grouping.rows}
    for position, column in enumerate(grouping.columns[1:], 1):
        base = len(column.labels) - _MISSING  # keeps negative indices off the valid codes
        codes = {key: number * base + key[position] for key, number in numbers.items()}
        renumbered = {code: number for number, code in enumerate(dict.fromkeys(codes.values()))}
        code = node("Add", node("Mul", row, graph.integer(base)), indices[position])
        row, numbers = graph.look_up(code, renumbered), {k: renumbered[c] for k, c in codes.items()}
    row = graph.look_up(row, {numbers[key]: each for key, each in grouping.rows.items()})
    graph.group_rows = node("Max", row, graph.integer(0))
    if grouping.accepts_missing:
        return None
    if grouping.accepts_unseen:
        return graph.along_samples(node("Equal", node("Min", *indices), graph.integer(_MISSING)))
    return graph.along_samples(node("Equal", row, graph.integer(_UNSEEN)))


def _apply_chains(chains: Sequence[Chain], graph: Graph, x: str, inverse: bool) -> str:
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
            x = graph.where(graph.node("Less", graph.node("Abs", x), np.inf), x, np.nan)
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
