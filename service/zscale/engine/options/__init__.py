"""The options of each operation. One model parses them, from JSON, a query or Python."""

from zscale.engine.options.base import Options
from zscale.engine.options.derive import DeriveOptions
from zscale.engine.options.drift import DriftOptions
from zscale.engine.options.fit import FitOptions
from zscale.engine.options.histograms import HistogramOptions
from zscale.engine.options.normalize import DenormalizeOptions, NormalizeOptions, NormOptions
from zscale.engine.options.reading import ApplyOptions, CsvOptions, ReadOptions
from zscale.engine.options.recipe import GammaBetaOptions, MethodOptions, Recipe
from zscale.engine.options.transform import InverseOptions, ScaleOptions, TransformOptions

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
