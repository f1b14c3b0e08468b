"""The options of each operation. One model parses them, from JSON, a query or Python."""

from zscale.options.base import Options
from zscale.options.normalize import DenormalizeOptions, NormalizeOptions, NormOptions
from zscale.options.operations import (
    DeriveOptions,
    DriftOptions,
    FitOptions,
    HistogramOptions,
    InverseOptions,
    ScaleOptions,
    TransformOptions,
)
from zscale.options.reading import ApplyOptions, CsvOptions, ReadOptions
from zscale.options.recipe import GammaBetaOptions, MethodOptions, Recipe

__all__ = [
    "ApplyOptions",
    "CsvOptions",
    "DenormalizeOptions",
    "DeriveOptions",
    "DriftOptions",
    "FitOptions",
    "GammaBetaOptions",
    "HistogramOptions",
    "InverseOptions",
    "MethodOptions",
    "NormOptions",
    "NormalizeOptions",
    "Options",
    "ReadOptions",
    "Recipe",
    "ScaleOptions",
    "TransformOptions",
]
