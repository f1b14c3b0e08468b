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

MOST_QUANTILES = 1000
_CLEAR_RANGE = 1e-6  # of the mean; far more than the rounding errors of a constant can span
_SMALLEST_FRACTION = 1e-7  # the scores of 0 and 1 would be infinite
_normal_score = lru_cache(4 * MOST_QUANTILES)(NormalDist().inv_cdf)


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


def _standard(given: MethodInput) -> CenterScale:
    """Subtract the mean, and divide by the standard deviation."""
    statistics = given.statistics
    return given.center_scale(statistics.mean, np.sqrt(statistics.var + given.eps))


def _robust(given: MethodInput) -> CenterScale:
    """Subtract the median, and divide by the distance between two percentiles."""
    first, last = given.quantile_range
    low, median, high = given.quantiles([first / 100, 0.5, last / 100])
    return given.center_scale(median, (high - low) * given.varies)


def _minmax(given: MethodInput) -> CenterScale:
    """Map the minimum to 0 and the maximum to 1."""
    low, high = given.statistics.min, given.statistics.max
    # Decay can take the variance to 0 and leaves the extremes, so a clear range counts by itself.
    is_clear = high - low > _CLEAR_RANGE * np.abs(given.statistics.mean)
    return given.center_scale(low, (high - low) * np.maximum(given.varies, is_clear))


def _maxabs(given: MethodInput) -> CenterScale:
    """Divide by the largest magnitude, which keeps zeros and signs."""
    largest = np.maximum(np.abs(given.statistics.min), np.abs(given.statistics.max))
    return given.center_scale(largest * 0, largest)


def _percentile(given: MethodInput) -> CenterScale:
    """Map the two percentiles of `quantile_range` to 0 and 1."""
    low, high = given.quantiles([percentile / 100 for percentile in given.quantile_range])
    return given.center_scale(low, (high - low) * given.varies)


def _quantile_uniform(given: MethodInput) -> Knots:
    """Map a value to the fraction of the fitted values below it."""
    return given.knots(quantile_curve)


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
    beside = np.concatenate([values.searchsorted(ties) - 1, values.searchsorted(ties, "right")])
    neighbours = np.setdiff1d(values[beside[(beside >= 0) & (beside < len(values))]], x)
    ranks = np.append(0, weights.cumsum())
    below, up_to = (ranks[values.searchsorted(neighbours, side)] for side in ("left", "right"))
    own_fractions = (below + up_to - 1) / 2 / (sketch.count - 1)
    # The points all lie on one rising curve, so each coordinate can be sorted by itself.
    return Curve(np.sort(np.append(x, neighbours)), np.sort(np.append(fractions, own_fractions)))


def _evenly_spaced_quantiles(sketch: Sketch, values: Floats) -> Floats:
    if not sketch.exact:
        return sketch.quantiles(np.linspace(0, 1, MOST_QUANTILES))
    if len(values) <= MOST_QUANTILES:
        return values
    # In whole numbers: a rank that is off by a rounding error would split a tie.
    intervals = MOST_QUANTILES - 1
    rank, rest = np.divmod(np.arange(MOST_QUANTILES) * (len(values) - 1), intervals)
    low, high = values[rank], values[rank + (rest > 0)]
    return np.asarray(low + (high - low) * (rest / intervals))


def _quantile_normal(given: MethodInput) -> Knots:
    """Give the fitted values a standard normal distribution."""
    return given.knots(_normal_curve)


def _normal_curve(sketch: Sketch) -> Curve:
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
