"""A scaler as an ONNX model with the service's own numbers.

It is built from Sub, Div, Mul and Add in float64. ONNX's own Scaler operator would multiply by a
reciprocal in float32, and so give other numbers.
"""

import json
from itertools import zip_longest
from typing import Any

import numpy as np

from zscale.core.summary.moments import Floats
from zscale.engine.inputs import missing_values
from zscale.engine.scaler.fitted import FittedScaler
from zscale.errors import InvalidOption, NotAcceptable

_OPSET, _IR_VERSION = 17, 8  # old enough for every maintained runtime
_IMAGE_RANK = 4


def to_onnx(fitted: FittedScaler) -> bytes:
    """The model maps `input` to `output`, both with the features in the fitted order."""
    try:
        from onnx import TensorProto, helper, numpy_helper
    except ImportError:
        raise NotAcceptable("The ONNX export needs zscale's extra 'onnx'. Install it.") from None
    if fitted.label_rows:
        raise InvalidOption(
            "This version scales each group its own way, and a model with one input cannot take "
            "the labels. Export it with format=json."
        )
    shape, axis = _shape(fitted)
    nodes: list[Any] = []
    constants: list[Any] = []

    def constant(values: Floats) -> str:
        along_axis = values.reshape(-1, *[1] * (len(shape) - 1 - axis))
        constants.append(numpy_helper.from_array(along_axis, f"constant_{len(constants)}"))
        return str(constants[-1].name)

    def node(operator: str, *inputs: str) -> str:
        nodes.append(helper.make_node(operator, inputs, [f"step_{len(nodes)}"]))
        return str(nodes[-1].output[0])

    value = "input"
    for targets in _sentinel_rows(fitted):
        is_missing = node("Equal", "input", constant(targets))
        value = node("Where", is_missing, constant(np.array([np.nan])), value)
    for operator, operand in zip(("Sub", "Div", "Mul", "Add"), fitted.scaling, strict=True):
        if operand is not None:
            value = node(operator, value, constant(operand[0]))
    nodes[-1].output[0] = "output"

    ends = [
        helper.make_tensor_value_info(n, TensorProto.DOUBLE, shape) for n in ("input", "output")
    ]
    model = helper.make_model(
        helper.make_graph(nodes, "zscale", ends[:1], ends[1:], constants),
        producer_name="zscale",
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    helper.set_model_props(
        model, {"digest": fitted.digest, "features": json.dumps(fitted.features)}
    )
    return bytes(model.SerializeToString())


def _shape(fitted: FittedScaler) -> tuple[list[int | str], int]:
    axis, rank = fitted.recipe.feature_axis, fitted.layout.rank
    if axis is None:
        axis, rank = -1, 2
    rank = max(rank or _IMAGE_RANK, axis + 1, -axis)
    shape: list[int | str] = [f"axis_{each}" for each in range(rank)]
    shape[axis] = len(fitted.features)
    return shape, axis % rank


def _sentinel_rows(fitted: FittedScaler) -> list[Floats]:
    """Rows with one missing value for each feature, and NaN where a feature has no more."""
    given = fitted.recipe.missing_values or []
    by_feature = [given.get(n, []) if isinstance(given, dict) else given for n in fitted.features]
    numbers = [missing_values.numbers_among(values) for values in by_feature]
    return [np.array(row, np.float64) for row in zip_longest(*numbers, fillvalue=np.nan)]
