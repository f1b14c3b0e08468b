"""How far apart the distributions in two sketches are."""

from typing import NamedTuple

import numpy as np

from zscale.stats.moments import Floats
from zscale.stats.sketch import Sketch

_DECILES = np.linspace(0, 1, 11)
_MIN_BIN_SHARE = 1e-4  # stands in for an empty bin, whose logarithm PSI cannot take


class Distances(NamedTuple):
    psi: float  # the population stability index, over the fitted deciles
    ks: float  # the largest gap between the two distribution functions
    wasserstein: float  # the area between them, in the feature's own unit


@np.errstate(all="ignore")
def distances(fitted: Sketch, new: Sketch, std: float) -> Distances:
    """The distances between two non-empty sketches. `std` is the fitted standard deviation."""
    (old_values, old_weights), (new_values, new_weights) = fitted.points(), new.points()
    new_values = _snap_to(new_values, old_values, std)
    old_ranks = np.append(0, old_weights.cumsum()) / fitted.count
    new_ranks = np.append(0, new_weights.cumsum()) / new.count

    def shares_up_to(cuts: Floats) -> tuple[Floats, Floats]:
        return (
            old_ranks[old_values.searchsorted(cuts, "right")],
            new_ranks[new_values.searchsorted(cuts, "right")],
        )

    steps = np.sort(np.concatenate([old_values, new_values]), kind="stable")
    gaps = np.abs(np.subtract(*shares_up_to(steps)))
    deciles = old_values[old_ranks[1:-1].searchsorted(_DECILES)]
    before, after = np.diff(shares_up_to(_bin_edges(deciles))).clip(_MIN_BIN_SHARE)
    return Distances(
        psi=float(((after - before) * np.log(after / before)).sum()),
        ks=float(gaps.max()),
        wasserstein=float((gaps[:-1] * np.diff(steps)).sum()),
    )


def float32_rounding(values: Floats, std: Floats | float) -> Floats:
    """The tolerance for a round trip through float32, at most a thousandth of a nonzero `std`.

    Without this allowance, every 0.1 in a feature with few distinct values would count as a
    new value when it arrives in another type.
    """
    slack = np.where(values == np.rint(values), 0, np.abs(values) * 2.0**-23)
    return np.where(std > 0, np.minimum(slack, std / 1000), slack)


def _snap_to(values: Floats, targets: Floats, std: float) -> Floats:
    """Move each value to the nearest of the sorted `targets`, if they differ only by rounding."""
    nearest = targets[(targets[:-1] / 2 + targets[1:] / 2).searchsorted(values)]
    return np.where(np.abs(nearest - values) <= float32_rounding(nearest, std), nearest, values)


def _bin_edges(deciles: Floats) -> Floats:
    """The bin edges for PSI. A value that fills a whole decile gets its own bin."""
    tied = deciles[1:][deciles[1:] == deciles[:-1]]
    return np.unique([-np.inf, *np.nextafter(tied, -np.inf), *deciles[1:-1], np.inf])
