"""The numbers that a scaler's steps are made of, and the order of those steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from zscale.core.steps import CenterScale, Chain, Clip, GammaBeta, Step
from zscale.core.summary.moments import Floats


@dataclass(frozen=True, eq=False)
class Parameters:
    """Arrays with a column for each feature, and either one row or a row for each group."""

    center: Floats
    scale: Floats
    gamma: Floats
    beta: Floats
    clip_low: Floats
    clip_high: Floats

    def select(self, features: Sequence[int]) -> "Parameters":
        """Those of these features, in this order."""
        return Parameters(*(array[:, features] for array in vars(self).values()))

    def with_empty_groups_pooled(self) -> "Parameters":
        """Where a group has no values of a feature, the statistics of all rows stand in."""
        center, scale = (np.where(np.isnan(a), a[0], a) for a in (self.center, self.scale))
        return replace(self, center=center, scale=scale)

    def with_clip(self, low: float, high: float) -> "Parameters":
        shape = self.clip_low.shape
        return replace(self, clip_low=np.full(shape, low), clip_high=np.full(shape, high))

    def chains(self) -> list[Chain]:
        """The transform. A step that would change nothing is left out."""
        return [Chain(range(self.center.shape[1]), self._steps())]

    def _steps(self) -> list[Step]:
        steps: list[Step] = [CenterScale(self.center, self.scale)]
        if np.isfinite([self.clip_low, self.clip_high]).any():
            steps.append(Clip(self.clip_low, self.clip_high))
        return [*steps, *GammaBeta.unless_neutral(self.gamma, self.beta)]
