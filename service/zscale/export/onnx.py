"""A scaler as an ONNX model with the service's own numbers.

Each step becomes plain operators in float64. ONNX's own Scaler operator would multiply by a
reciprocal in float32, and so give other numbers.
"""

import numpy as np

from zscale.errors import InvalidOption
from zscale.export.onnx_steps import TRANSLATIONS, Graph
from zscale.export.stored_options import missing_number_rows
from zscale.options.export import ModelType
from zscale.scaler.fitted import FittedScaler
from zscale.steps import Chain

_IMAGE_RANK = 4


def to_onnx(fitted: FittedScaler, dtype: ModelType = "float64") -> bytes:
    """The model maps `input` to `output`, both with the features in the fitted order.

    Both have the type `dtype`. A value outside a pre-transform's domain gives NaN.
    """
    graph = Graph(*_shape(fitted), dtype)
    if fitted.label_rows:
        raise InvalidOption(
            "This version scales each group its own way, and a model with one input cannot take "
            "the labels. Export it with format=json."
        )
    value = graph.input
    for codes in missing_number_rows(fitted, np.dtype(dtype)):
        value = graph.where(graph.node("Equal", graph.input, codes), np.nan, value)
    if len(chains := fitted.chains) == 1:
        return graph.model(_through(chains[0], graph, value), fitted.digest, fitted.features)
    parts = [_through(chain, graph, graph.features(value, chain.features)) for chain in chains]
    order = np.argsort([index for chain in chains for index in chain.features])
    value = graph.features(graph.node("Concat", *parts, axis=graph.feature_axis), order)
    return graph.model(value, fitted.digest, fitted.features)


def _through(chain: Chain, graph: Graph, x: str) -> str:
    """The chain's steps, on a value that has just its features."""
    graph.chain_input = x
    for step in chain.steps:
        x = TRANSLATIONS[type(step)](step, graph, x)
    return x


def _shape(fitted: FittedScaler) -> tuple[list[int | str], int]:
    """The shape of the model's input, and the axis of its features."""
    axis, rank = fitted.recipe.feature_axis, fitted.schema.rank
    if axis is None:
        axis, rank = -1, 2
    rank = max(rank or _IMAGE_RANK, axis + 1, -axis)
    shape: list[int | str] = [f"axis_{each}" for each in range(rank)]
    shape[axis] = len(fitted.features)
    return shape, axis % rank
