"""What a method is, and what it is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from zscale.core.steps import CenterScale, Curve, Knots
from zscale.core.summary.moments import Floats
from zscale.core.summary.sketch import Sketch, SketchRow, quantiles_of_each
from zscale.core.summary.statistics import Statistics
from zscale.errors import InvalidData


@dataclass(frozen=True)
class MethodInput:
    """The statistics of the features that share a method, and the options that it may read."""

    statistics: Statistics
    sketches: Sequence[SketchRow] | None
    eps: float
    quantile_range: tuple[float, float]
    with_mean: bool
    with_std: bool

    @property
    def varies(self) -> Floats:
        """1, or 0 for a constant. As a factor, it removes a spread that is only rounding."""
        return np.not_equal(self.statistics.var, 0).astype(np.float64)

    def quantiles(self, fractions: Sequence[float]) -> Floats:
        """One array for each fraction, shaped as the statistics."""
        sketches = [sketch for row in self.sketches or () for sketch in row]
        return quantiles_of_each(sketches, fractions).reshape(-1, *self.statistics.mean.shape)

    def knots(self, curve_of: Callable[[Sketch], Curve]) -> Knots:
        """The step with this curve for each group and feature that has values."""
        rows = self.sketches or ()
        curves = [[curve_of(sketch) if sketch.count else None for sketch in row] for row in rows]
        return Knots(np.array(curves, object))

    def center_scale(self, center: Floats, spread: Floats) -> CenterScale:
        """The step for this centre and spread, under `with_mean` and `with_std`.

        A spread of 0 gives the scale 1.
        """
        zeros = center * 0 + 0.0  # NaN where there are no values
        scale = np.where(spread == 0, 1, spread) if self.with_std else zeros + 1
        if np.isinf(scale).any():
            raise InvalidData("The variance plus 'eps' is more than float64 can hold. Lower 'eps'.")
        return CenterScale(center if self.with_mean else zeros, scale)


@dataclass(frozen=True)
class Method:
    """One way to scale a feature."""

    make_step: Callable[[MethodInput], CenterScale | Knots]
    options: tuple[str, ...] = ()  # those of `MethodInput` that apply to it
    sketch: bool = False  # it needs the summary's quantile sketch
