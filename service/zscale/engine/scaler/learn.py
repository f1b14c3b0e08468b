"""From statistics to the centre and scale that a recipe asks for."""

from collections.abc import Sequence

import numpy as np

from zscale.core.methods import METHODS
from zscale.core.methods.base import MethodInput
from zscale.core.steps import CenterScale
from zscale.core.summary.sketch import SketchRow
from zscale.core.summary.statistics import Statistics
from zscale.engine.options import Recipe


@np.errstate(all="ignore")
def learn(
    recipe: Recipe, statistics: Statistics, sketches: Sequence[SketchRow] | None = None
) -> CenterScale:
    given = MethodInput(
        statistics, sketches, recipe.eps, recipe.quantile_range, recipe.with_mean, recipe.with_std
    )
    return METHODS[recipe.method].make_step(given)
