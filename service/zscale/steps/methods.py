"""The scaling methods. Each makes a scaler's main step from the statistics of its features."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist
from typing import TYPE_CHECKING, Literal

import numpy as np

from zscale.errors import InvalidData
from zscale.stats.moments import Floats
from zscale.stats.sketch import Sketch, SketchRow, quantiles_of_each
from zscale.stats.statistics import Statistics
from zscale.steps import CenterScale, Curve, Knots

MAX_QUANTILES = 1000
_MIN_REAL_RANGE = 1e-6  # of the mean; far more than the rounding errors of a constant can span
_SMALLEST_FRACTION = 1e-7  # the scores of 0 and 1 would be infinite
_normal_score = lru_cache(4 * MAX_QUANTILES)(NormalDist().inv_cdf)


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
        """The quantiles at these fractions, shaped `[fractions, groups, features]`."""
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


def _standard(inputs: MethodInput) -> CenterScale:
    """Subtract the mean, and divide by the standard deviation."""
    statistics = inputs.statistics
    return inputs.center_scale(statistics.mean, np.sqrt(statistics.var + inputs.eps))


def _robust(inputs: MethodInput) -> CenterScale:
    """Subtract the median, and divide by the distance between two percentiles."""
    first, last = inputs.quantile_range
    low, median, high = inputs.quantiles([first / 100, 0.5, last / 100])
    return inputs.center_scale(median, _percentile_spread(inputs, low, high))


def _minmax(inputs: MethodInput) -> CenterScale:
    """Map the minimum to 0 and the maximum to 1."""
    low, high = inputs.statistics.min, inputs.statistics.max
    # Decay can take the variance to 0 and leaves the extremes, so the range is checked too.
    has_real_range = high - low > _MIN_REAL_RANGE * np.abs(inputs.statistics.mean)
    return inputs.center_scale(low, (high - low) * np.maximum(inputs.varies, has_real_range))


def _maxabs(inputs: MethodInput) -> CenterScale:
    """Divide by the largest magnitude, which keeps zeros and signs."""
    largest = np.maximum(np.abs(inputs.statistics.min), np.abs(inputs.statistics.max))
    return inputs.center_scale(largest * 0, largest)


def _percentile(inputs: MethodInput) -> CenterScale:
    """Map the two percentiles of `quantile_range` to 0 and 1."""
    low, high = inputs.quantiles([percentile / 100 for percentile in inputs.quantile_range])
    return inputs.center_scale(low, _percentile_spread(inputs, low, high))


def _percentile_spread(inputs: MethodInput, low: Floats, high: Floats) -> Floats:
    """The distance of two percentiles, or the standard deviation if most values are equal."""
    return np.where(high > low, (high - low) * inputs.varies, inputs.statistics.std)


def _quantile_uniform(inputs: MethodInput) -> Knots:
    """Map a value to the fraction of the fitted values below it."""
    return inputs.knots(quantile_curve)


def quantile_curve(sketch: Sketch) -> Curve:
    """Knots at evenly spaced quantiles. Equal ones become one, at the mean of their fractions."""
    values, weights = sketch.points()
    quantiles = _evenly_spaced_quantiles(sketch, values)
    x, first, repeats = np.unique(quantiles, return_index=True, return_counts=True)
    if len(x) == 1:
        return Curve(x, np.array([0.5]))
    fractions = (first + (repeats - 1) / 2) / (len(quantiles) - 1)

    # Without knots of their own, rare values beside a common one would get nearly its fraction.
    ties = x[repeats > 1]
    adjacent = np.concatenate([values.searchsorted(ties) - 1, values.searchsorted(ties, "right")])
    neighbours = np.setdiff1d(values[adjacent[(adjacent >= 0) & (adjacent < len(values))]], x)
    ranks = np.append(0, weights.cumsum())
    below, up_to = (ranks[values.searchsorted(neighbours, side)] for side in ("left", "right"))
    neighbour_fractions = (below + up_to - 1) / 2 / (sketch.count - 1)
    # The points all lie on one rising curve, so each coordinate can be sorted by itself.
    return Curve(
        np.sort(np.append(x, neighbours)), np.sort(np.append(fractions, neighbour_fractions))
    )


def _evenly_spaced_quantiles(sketch: Sketch, values: Floats) -> Floats:
    """At most `MAX_QUANTILES` quantiles. `values` are the sketch's sorted points."""
    if not sketch.exact:
        return sketch.quantiles(np.linspace(0, 1, MAX_QUANTILES))
    if len(values) <= MAX_QUANTILES:
        return values
    # In whole numbers: a rank that is off by a rounding error would split a tie.
    intervals = MAX_QUANTILES - 1
    rank, remainder = np.divmod(np.arange(MAX_QUANTILES) * (len(values) - 1), intervals)
    low, high = values[rank], values[rank + (remainder > 0)]
    return np.asarray(low + (high - low) * (remainder / intervals))


def _quantile_normal(inputs: MethodInput) -> Knots:
    """Give the fitted values a standard normal distribution."""
    return inputs.knots(_normal_curve)


def _normal_curve(sketch: Sketch) -> Curve:
    """The quantile curve, with its fractions converted to standard normal scores."""
    curve = quantile_curve(sketch)
    fractions = curve.y.clip(_SMALLEST_FRACTION, 1 - _SMALLEST_FRACTION)
    return Curve(curve.x, np.array([_normal_score(fraction) for fraction in fractions.tolist()]))


_LINEAR = ("with_mean", "with_std")

METHODS: Mapping[str, Method] = {
    "standard": Method(_standard, options=(*_LINEAR, "eps")),
    "robust": Method(_robust, options=(*_LINEAR, "quantile_range"), sketch=True),
    "minmax": Method(_minmax, options=_LINEAR),
    "maxabs": Method(_maxabs, options=_LINEAR),
    "percentile": Method(_percentile, options=(*_LINEAR, "quantile_range"), sketch=True),
    "quantile_uniform": Method(_quantile_uniform, sketch=True),
    "quantile_normal": Method(_quantile_normal, sketch=True),
}

if TYPE_CHECKING:
    MethodName = str
else:
    MethodName = Literal[tuple(METHODS)]
