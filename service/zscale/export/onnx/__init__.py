"""Exports a scaler as an ONNX model that gives the service's results."""

import json
from collections.abc import Iterator, Sequence

import numpy as np

from zscale.errors import InvalidOption
from zscale.export.categories import encodings
from zscale.export.labels import Grouping
from zscale.export.onnx.graph import Graph
from zscale.export.onnx.labels import decode, encode, look_up_groups, one_hot
from zscale.export.onnx.steps import apply_chains
from zscale.export.stored_options import (
    check_invertible,
    exported_chains,
    missing_indicators,
    missing_number_rows,
    numeric_features,
)
from zscale.options.export import ModelType
from zscale.scaler.fitted import FittedScaler

_IMAGE_RANK = 4
_MAX_KNOTS = 10_000_000  # at up to 16 bytes each, and protobuf copies the model to serialize it


def to_onnx(fitted: FittedScaler, dtype: ModelType = "float64", inverse: bool = False) -> bytes:
    """Serialize a model that maps `input`, the numeric features, to `output`, the outputs.

    Each column of groups or categories is a string input. The inverse maps the outputs to the
    numeric features, and has a string output for each categorical one. A value that the service
    would refuse gives NaN.
    """
    if inverse:
        check_invertible(fitted)
    if sum(len(curve.x) for curve in fitted.learned.all_curves()) > _MAX_KNOTS:
        raise InvalidOption(
            f"The model would have more than {_MAX_KNOTS:,} knots. Export fewer features at a "
            "time with derive(features=...), or choose a linear 'method'."
        )
    model = _Model(fitted, dtype, inverse)
    return model.graph.serialize(model.metadata())


class _Model:
    """Connects the inputs to the outputs, through the steps, encodings and missing indicators."""

    def __init__(self, fitted: FittedScaler, dtype: ModelType, inverse: bool) -> None:
        self._fitted, self._dtype = fitted, dtype
        self._numeric, self._indicators = numeric_features(fitted), missing_indicators(fitted)
        self._encodings = encodings(fitted, inverse=inverse)
        self._grouping = Grouping.of(fitted) if fitted.label_rows else None
        self._positions = {name: index for index, name in enumerate(fitted.outputs)}
        self.graph = graph = Graph(*_layout(fitted), dtype)
        width = len(fitted.outputs if inverse else self._numeric)
        given = graph.add_input(self._lengths(width)) if width else None
        self._is_refused = look_up_groups(graph, self._grouping) if self._grouping else None
        if inverse:
            assert given is not None
            self._add_inverse(given)
        else:
            self._add_transform(given)

    def metadata(self) -> dict[str, str]:
        columns = [*(self._grouping.columns if self._grouping else ())]
        columns += [encoding.column for encoding in self._encodings]
        entries: dict[str, object] = {"features": self._numeric}
        if self._fitted.expansions:
            entries["outputs"] = self._fitted.outputs
        if columns:
            entries["labels"] = {column.name: column.labels for column in columns}
        return {"digest": self._fitted.digest} | {k: json.dumps(v) for k, v in entries.items()}

    def _add_transform(self, given: str | None) -> None:
        graph = self.graph
        parts = [*(self._numeric_outputs(given) if given else ()), *self._categorical_outputs()]
        result = parts[0][1]
        if len(parts) > 1:
            joined = graph.node("Concat", *(value for _, value in parts), axis=graph.feature_axis)
            order = np.argsort([self._positions[name] for names, _ in parts for name in names])
            result = graph.select_features(joined, order)
        graph.add_output(self._if_accepted(result), self._lengths(len(self._positions)))

    def _numeric_outputs(self, given: str) -> Iterator[tuple[Sequence[str], str]]:
        """Blocks of outputs, each with its names."""
        graph, x = self.graph, given
        for codes in missing_number_rows(self._fitted, np.dtype(self._dtype)):
            x = graph.where(graph.node("Equal", given, codes), np.nan, x)
        result = apply_chains(exported_chains(self._fitted), graph, x, inverse=False)
        yield self._numeric, result
        if indices := [i for i, name in enumerate(self._numeric) if name in self._indicators]:
            flags = self._indicator(result, graph.node("Not", graph.node("Equal", x, x)))
            names = [self._indicators[self._numeric[index]] for index in indices]
            yield names, graph.select_features(flags, indices)

    def _categorical_outputs(self) -> Iterator[tuple[Sequence[str], str]]:
        for encoding in self._encodings:
            number, is_missing = encode(self.graph, encoding)
            if names := encoding.outputs:
                is_one_hot = encoding.is_one_hot
                yield names, one_hot(self.graph, number, len(names)) if is_one_hot else number
            if indicator := self._indicators.get(encoding.name):
                yield [indicator], self._indicator(number, is_missing)

    def _indicator(self, result: str, is_missing: str) -> str:
        """1 for a missing cell, 0 for one with a result, and NaN for one that is invalid."""
        graph = self.graph
        return graph.where(is_missing, 1, graph.where(graph.is_finite(result), 0, np.nan))

    def _add_inverse(self, given: str) -> None:
        graph, fitted = self.graph, self._fitted
        if self._indicators:
            given = self._unless_indicated(given)
        if self._numeric:
            y = self._columns(given, self._numeric) if fitted.expansions else given
            result = apply_chains(exported_chains(fitted), graph, y, inverse=True)
            graph.add_output(self._if_accepted(result), self._lengths(len(self._numeric)))
        for encoding in self._encodings:
            outputs = self._if_accepted(self._columns(given, encoding.outputs))
            graph.add_label_output(encoding.name, decode(graph, encoding, outputs), encoding.labels)

    def _unless_indicated(self, given: str) -> str:
        """NaN in each feature's outputs where its missing indicator is set."""
        indicator_of = {
            output: indicator
            for name, indicator in self._indicators.items()
            for output in self._fitted.expansions[name]
        }
        flags = self._columns(given, [indicator_of.get(name, name) for name in self._positions])
        thresholds = [0.5 if name in indicator_of else np.nan for name in self._positions]
        return self.graph.where(self.graph.node("GreaterOrEqual", flags, thresholds), np.nan, given)

    def _columns(self, outputs: str, names: Sequence[str]) -> str:
        return self.graph.select_features(outputs, [self._positions[name] for name in names])

    def _if_accepted(self, value: str) -> str:
        """The value, or NaN for a sample whose group the service would refuse."""
        return self.graph.where(self._is_refused, np.nan, value) if self._is_refused else value

    def _lengths(self, width: int) -> Sequence[int]:
        return self._fitted.schema.feature_shape or (width,)


def _layout(fitted: FittedScaler) -> tuple[int, Sequence[int]]:
    """The rank of the model's input and output, and the axes of their features."""
    axes, rank = fitted.schema.feature_axes, fitted.schema.rank or _IMAGE_RANK
    if not axes:
        axis = fitted.recipe.feature_axis
        rank = 2 if axis is None else max(rank, axis + 1, -axis)
        axes = (1 if axis is None else axis % rank,)
    if fitted.label_rows and 0 in axes:
        raise InvalidOption("Groups lie along axis 0, so 'feature_axis' cannot be 0 too.")
    if (fitted.categories and (rank, axes) != (2, (1,))) or (fitted.expansions and len(axes) > 1):
        raise InvalidOption(
            "An ONNX model has categories only for a table, and missing indicators only along one "
            "axis. Fit a table, or turn 'categorical' and 'missing_indicator' off."
        )
    if not fitted.outputs:
        raise InvalidOption("The scaler has no outputs, as its fit had no labels. Append some.")
    return rank, axes
