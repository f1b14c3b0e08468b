"""The numbers that a scaler's steps are made of, and the order of those steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from zscale.options import Recipe
from zscale.options.types import Bounds
from zscale.scaler.learn import Learned
from zscale.stats.moments import Floats
from zscale.steps import CenterScale, Chain, Clip, Fill, GammaBeta, Knots, Step
from zscale.steps.pre_transforms import PRE_TRANSFORMS

_FLOAT32_ROUNDING = 2.0**-22  # results may have been kept in float32 before they come back


@dataclass(frozen=True, eq=False)
class Parameters:
    """Arrays with a column for each feature, and either one row or a row for each group."""

    learned: Learned
    gamma: Floats
    beta: Floats
    pre_transform: NDArray[np.object_]  # its name, or None
    power: Floats
    is_filled: NDArray[np.bool_]
    clip_low: Floats
    clip_high: Floats

    @classmethod
    def of(
        cls, recipe: Recipe, features: Sequence[str], learned: Learned, gamma: Floats, beta: Floats
    ) -> Self:
        shape = (1, len(features))
        names, power, is_filled = np.full(shape, None), np.empty(shape), np.empty(shape, np.bool_)
        low, high = np.empty(shape), np.empty(shape)
        for in_force, indices in recipe.feature_sets(features).items():
            at: Any = np.s_[:] if len(indices) == len(features) else np.s_[:, indices]
            names[at], power[at], is_filled[at] = (
                in_force.pre_transform,
                in_force.power,
                in_force.fill is not None,
            )
            low[at], high[at] = _as_numbers(in_force.clip)
        return cls(learned, gamma, beta, names, power, is_filled, low, high)

    @property
    def has_knots(self) -> NDArray[np.bool_]:
        """For each feature."""
        curves = self.learned.curves
        if curves is None:
            return np.zeros(self.power.shape[1], np.bool_)
        return np.asarray(curves[0], np.bool_)

    @property
    def is_linear(self) -> NDArray[np.bool_]:
        """For each feature: whether, but for fill and clip, its transform is a straight line."""
        return ~(np.asarray(self.pre_transform[0], np.bool_) | self.has_knots)

    def select(self, features: Sequence[int]) -> "Parameters":
        """Those of these features, in this order."""
        learned, *arrays = vars(self).values()
        return Parameters(
            learned.map_arrays(lambda array: array[:, features]),
            *(array[:, features] for array in arrays),
        )

    def with_empty_groups_pooled(self) -> "Parameters":
        """Where a group has no values of a feature, the statistics of all rows stand in."""
        return replace(self, learned=self.learned.pooled_where(np.isnan(self.learned.center)))

    def with_clip(self, bounds: Bounds | None) -> "Parameters":
        low, high = (np.full(self.clip_low.shape, bound) for bound in _as_numbers(bounds))
        return replace(self, clip_low=low, clip_high=high)

    def for_spreads(self) -> "Parameters":
        """Those for a standard deviation, which is scaled but never shifted or negated."""
        learned = replace(self.learned, center=self.learned.center * 0)
        return replace(self, learned=learned, gamma=np.abs(self.gamma), beta=self.beta * 0)

    def chains(self) -> list[Chain]:
        """The transform. Features whose steps are of the same kinds share a chain."""
        if self.is_linear.all():
            return [Chain(range(self.power.shape[1]), self._steps())]
        sets: dict[tuple[str | None, bool], list[int]] = {}
        for index, kinds in enumerate(zip(self.pre_transform[0], self.has_knots, strict=True)):
            sets.setdefault(kinds, []).append(index)
        return [Chain(indices, self.select(indices)._steps()) for indices in sets.values()]

    def _steps(self) -> list[Step]:
        """Of features that share a chain. A step that would change nothing is left out."""
        learned = self.learned
        steps: list[Step] = []
        if name := self.pre_transform[0, 0]:
            steps.append(PRE_TRANSFORMS[name](self.power, self._slack()))
        if learned.fill is not None and self.is_filled.any():
            steps.append(Fill(learned.fill))
        if learned.curves is not None and self.has_knots[0]:
            steps.append(Knots(learned.curves))
        else:
            steps.append(CenterScale(learned.center, learned.scale))
        if np.isfinite([self.clip_low, self.clip_high]).any():
            steps.append(Clip(self.clip_low, self.clip_high))
        return [*steps, *GammaBeta.unless_neutral(self.gamma, self.beta)]

    @np.errstate(all="ignore")
    def _slack(self) -> Floats:
        """The rounding error of a value that is standardized and brought back, at most."""
        offsets = np.abs(self.learned.center) + np.abs(self.beta / self.gamma) * self.learned.scale
        return np.asarray(_FLOAT32_ROUNDING * offsets)


def _as_numbers(bounds: Bounds | None) -> tuple[float, float]:
    low, high = bounds or (None, None)
    return -np.inf if low is None else low, np.inf if high is None else high
