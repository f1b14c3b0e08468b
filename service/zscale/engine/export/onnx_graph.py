"""An ONNX graph that is being built, one operator at a time."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from zscale.engine.options.export import ModelType
from zscale.errors import NotAcceptable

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
