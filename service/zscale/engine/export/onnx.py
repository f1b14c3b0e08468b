"""A scaler as an ONNX model with the service's own numbers.

Each step becomes plain operators in float64. ONNX's own Scaler operator would multiply by a
reciprocal in float32, and so give other numbers.
"""

from collections.abc import Callable, Mapping
from itertools import zip_longest
from typing import Any

import numpy as np

from zscale.core.steps import CenterScale, Clip, GammaBeta, Step
from zscale.core.summary.moments import Floats
from zscale.engine.export.onnx_graph import Graph
from zscale.engine.inputs.missing_values import numbers_among
from zscale.engine.scaler.fitted import FittedScaler
from zscale.errors import InvalidOption

_IMAGE_RANK = 4


def to_onnx(fitted: FittedScaler) -> bytes:
    """The model maps `input` to `output`, both with the features in the fitted order."""
    graph = Graph(*_shape(fitted))
    if fitted.label_rows:
        raise InvalidOption(
            "This version scales each group its own way, and a model with one input cannot take "
            "the labels. Export it with format=json."
        )
    value = "input"
    for codes in _missing_value_rows(fitted):
        value = graph.node("Where", graph.node("Equal", "input", codes), np.nan, value)
    [chain] = fitted.chains
    for step in chain.steps:
        value = TRANSLATIONS[type(step)](step, graph, value)
    return graph.model(value, fitted.digest, fitted.features)


def _center_scale(step: CenterScale, graph: Graph, x: str) -> str:
    return graph.node("Div", graph.node("Sub", x, step.center), step.scale)


def _clip(step: Clip, graph: Graph, x: str) -> str:
    """By comparisons, as runtimes differ in what Min and Max make of NaN."""
    x = graph.node("Where", graph.node("Less", x, step.low), step.low, x)
    return graph.node("Where", graph.node("Greater", x, step.high), step.high, x)


def _gamma_beta(step: GammaBeta, graph: Graph, x: str) -> str:
    x = x if step.gamma is None else graph.node("Mul", x, step.gamma)
    return x if step.beta is None else graph.node("Add", x, step.beta)


TRANSLATIONS: Mapping[type[Step], Callable[[Any, Graph, str], str]] = {
    CenterScale: _center_scale,
    Clip: _clip,
    GammaBeta: _gamma_beta,
}


def _shape(fitted: FittedScaler) -> tuple[list[int | str], int]:
    """The shape of the model's input, and the axis of its features."""
    axis, rank = fitted.recipe.feature_axis, fitted.layout.rank
    if axis is None:
        axis, rank = -1, 2
    rank = max(rank or _IMAGE_RANK, axis + 1, -axis)
    shape: list[int | str] = [f"axis_{each}" for each in range(rank)]
    shape[axis] = len(fitted.features)
    return shape, axis % rank


def _missing_value_rows(fitted: FittedScaler) -> list[Floats]:
    """Rows with one missing value for each feature, and NaN where a feature has no more."""
    given = fitted.recipe.missing_values or []
    by_feature = [given.get(n, []) if isinstance(given, dict) else given for n in fitted.features]
    numbers = [numbers_among(values) for values in by_feature]
    return [np.array(row, np.float64) for row in zip_longest(*numbers, fillvalue=np.nan)]
