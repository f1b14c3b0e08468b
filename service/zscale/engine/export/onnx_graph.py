"""An ONNX graph that is being built, one operator at a time."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from zscale.errors import NotAcceptable

_OPSET, _IR_VERSION = 17, 8  # old enough for every maintained runtime


class Graph:
    """Values are known by their names. The graph's input is `input`, and its output `output`."""

    def __init__(self, shape: Sequence[int | str], feature_axis: int) -> None:
        try:
            import onnx
        except ImportError:
            message = "The ONNX export needs zscale's extra 'onnx'. Install it."
            raise NotAcceptable(message) from None
        self._onnx, self._shape, self.feature_axis = onnx, shape, feature_axis
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def node(self, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Add an operator. An input is a value's name, a number, or a number for each feature."""
        names = [each if isinstance(each, str) else self._by_feature(each) for each in inputs]
        output = f"step_{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def constant(self, array: ArrayLike) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(self._onnx.numpy_helper.from_array(np.asarray(array), name))
        return name

    def model(self, output: str, digest: str, features: Sequence[str]) -> bytes:
        """The serialized model. `output` must be the value of the last operator."""
        helper, double = self._onnx.helper, self._onnx.TensorProto.DOUBLE
        assert self._nodes[-1].output[0] == output
        self._nodes[-1].output[0] = "output"
        ends = [helper.make_tensor_value_info(n, double, self._shape) for n in ("input", "output")]
        model = helper.make_model(
            helper.make_graph(self._nodes, "zscale", ends[:1], ends[1:], self._constants),
            producer_name="zscale",
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
        )
        helper.set_model_props(model, {"digest": digest, "features": json.dumps(features)})
        return bytes(model.SerializeToString())

    def _by_feature(self, numbers: ArrayLike) -> str:
        later_axes = len(self._shape) - 1 - self.feature_axis
        return self.constant(np.asarray(numbers, np.float64).reshape(-1, *[1] * later_axes))
