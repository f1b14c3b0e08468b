"""The method `quantile_uniform`: a value becomes the fraction of the fitted values below it."""

import numpy as np

from zscale.core.methods.base import MethodInput
from zscale.core.steps import Curve, Knots
from zscale.core.summary.moments import Floats
from zscale.core.summary.sketch import Sketch

MOST_QUANTILES = 1000


def make_step(given: MethodInput) -> Knots:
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
