"""Builds an ONNX model from operators, constants, inputs and outputs."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from zscale.errors import InvalidOption, NotAcceptable, quoted
from zscale.options.export import ModelType

_OPSET, _ML_OPSET, _IR_VERSION = 17, 2, 8  # old enough for every maintained runtime
_ML_DOMAIN = "ai.onnx.ml"
_PREFIX = "zscale/"  # of internal names, which share a namespace with the label inputs
NOT_FOUND = -1


class Graph:
    """Builds a model. A value is referred to by its name, and is float64 whatever `dtype` is."""

    def __init__(self, rank: int, feature_axes: Sequence[int], dtype: ModelType) -> None:
        """Several feature axes become one, the last, between `add_input` and `add_output`."""
        try:
            import onnx
        except ImportError:
            message = "The ONNX export needs zscale's extra 'onnx'. Install it."
            raise NotAcceptable(message) from None
        self._onnx, self._axes = onnx, feature_axes
        self._order = [*(axis for axis in range(rank) if axis not in feature_axes), *feature_axes]
        self._rank = rank - len(feature_axes) + 1
        self.feature_axis = feature_axes[0] if len(feature_axes) == 1 else self._rank - 1
        self._type = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        # Built in place, because `make_graph` and `make_model` each copy all constants.
        self._model = onnx.ModelProto(producer_name="zscale", ir_version=_IR_VERSION)
        self._graph = self._model.graph
        self._graph.name = "zscale"
        self._label_names: set[str] = set()
        self.chain_input = ""  # the input of the chain that is being translated
        self.group_rows: str | None = None  # each sample's row in the steps' arrays

    def add_input(self, lengths: Sequence[int]) -> str:
        """Declare `input`, with these lengths on its feature axes."""
        self._graph.input.append(self._numbers("input", lengths))
        value = self.as_double("input")
        if len(lengths) == 1:
            return value
        return self._reshaped(self.node("Transpose", value, perm=self._order), [math.prod(lengths)])

    def add_output(self, value: str, lengths: Sequence[int]) -> None:
        if len(lengths) > 1:
            order = np.argsort(self._order).tolist()
            value = self.node("Transpose", self._reshaped(value, lengths), perm=order)
        cast = self._onnx.helper.make_node("Cast", [value], ["output"], to=self._type)
        self._graph.node.append(cast)
        self._graph.output.append(self._numbers("output", lengths))

    def add_label_input(self, name: str) -> str:
        self._graph.input.append(self._strings(name))
        return name

    def add_label_output(self, name: str, code: str, labels: Sequence[str]) -> None:
        """Output each code's label, or the empty string for `NOT_FOUND`."""
        table = self.constant(np.array([*labels, ""], object))
        self._graph.node.append(self._onnx.helper.make_node("Gather", [table, code], [name]))
        self._graph.output.append(self._strings(name))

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

    def is_finite(self, value: str) -> str:
        return self.node("Less", self.node("Abs", value), np.inf)

    def as_double(self, value: str) -> str:
        return self.node("Cast", value, to=self._onnx.TensorProto.DOUBLE)

    def as_integer(self, value: str) -> str:
        return self.node("Cast", value, to=self._onnx.TensorProto.INT64)

    def select_features(self, value: str, indices: ArrayLike) -> str:
        constant = self.constant(np.asarray(indices, np.int64))
        return self.node("Gather", value, constant, axis=self.feature_axis)

    def parameter(self, array: ArrayLike) -> str:
        """One number, one for each feature, or a row for each group, shaped to broadcast."""
        table = np.atleast_2d(array)
        shape = [1] * self._rank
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
        axes = np.arange(1, self._rank, dtype=np.int64)
        return self.node("Unsqueeze", value, self.constant(axes))

    def look_up(self, value: str, table: Mapping[str, int] | Mapping[int, int]) -> str:
        """The table's entry for each string or integer, or `NOT_FOUND`."""
        keys = "keys_strings" if isinstance(next(iter(table)), str) else "keys_int64s"
        entries = {keys: list(table), "values_int64s": list(table.values())}
        return self.node(
            "LabelEncoder", value, domain=_ML_DOMAIN, default_int64=NOT_FOUND, **entries
        )

    def serialize(self, metadata: dict[str, str]) -> bytes:
        helper = self._onnx.helper
        self._model.opset_import.append(helper.make_opsetid("", _OPSET))
        if self._label_names:
            self._model.opset_import.append(helper.make_opsetid(_ML_DOMAIN, _ML_OPSET))
        helper.set_model_props(self._model, metadata)
        return bytes(self._model.SerializeToString())

    def _reshaped(self, value: str, lengths: Sequence[int]) -> str:
        """The value with these lengths after its other axes, each of which a 0 keeps."""
        shape = np.array([0] * (self._rank - 1) + list(lengths), np.int64)
        return self.node("Reshape", value, self.constant(shape))

    def _numbers(self, name: str, lengths: Sequence[int]) -> Any:
        known = dict(zip(self._axes, lengths, strict=True))
        shape = [known.get(axis, f"axis_{axis}") for axis in range(len(self._order))]
        return self._onnx.helper.make_tensor_value_info(name, self._type, shape)

    def _strings(self, name: str) -> Any:
        if name in ("input", "output", "", *self._label_names) or name.startswith(_PREFIX):
            raise InvalidOption(
                f"An ONNX model cannot have labels under the name {quoted(name)}, which is taken. "
                "Rename the column."
            )
        self._label_names.add(name)
        onnx = self._onnx
        return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.STRING, ["axis_0"])
