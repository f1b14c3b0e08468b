"""The options of transform and inverse."""

from typing import Any, Literal

from zscale.engine.options.reading import ApplyOptions
from zscale.engine.options.recipe import GammaBetaOptions
from zscale.engine.options.types import (
    Clip,
    FloatType,
    IntegerType,
)


class ScaleOptions(GammaBetaOptions, ApplyOptions):
    warnings: Any = None
    """Ignored, so that an answer can be sent back as it is."""


class TransformOptions(ScaleOptions):
    dtype: FloatType | None = None
    """The type of the output. By default, float32 for float16 and float32, else float64."""
    clip: Clip | None = None
    """Bounds on the standardized value, before gamma and beta, in place of the stored ones:
    `c`, `[low, high]` with null for an open end, or false for none."""


class InverseOptions(ScaleOptions):
    dtype: Literal[FloatType, IntegerType] | None = None
    """The type of the output. An integer type rounds to the nearest."""
    spread: bool = False
    """The values are standard deviations, such as a model predicts: `x = y / |gamma| * scale`."""
