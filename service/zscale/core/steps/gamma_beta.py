"""The step that gives standardized values the spread and the centre that a model wants."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from zscale.core.steps.base import Step
from zscale.core.summary.moments import Floats


@dataclass(frozen=True, eq=False)
class GammaBeta(Step):
    """`gamma * x + beta`. None stands for a gamma of 1 or a beta of 0, and saves a pass."""

    gamma: Floats | None
    beta: Floats | None

    @classmethod
    def unless_neutral(cls, gamma: Floats, beta: Floats) -> list[Self]:
        """The step as a list, which is empty if the step would change nothing."""
        step = cls(None if (gamma == 1).all() else gamma, beta if beta.any() else None)
        return [] if step.gamma is None and step.beta is None else [step]

    def forward(self, values: NDArray[Any], out: Floats) -> NDArray[Any]:
        if self.gamma is not None:
            values = np.multiply(values, self.gamma, out=out, dtype=np.float64)
        if self.beta is not None:
            values = np.add(values, self.beta, out=out, dtype=np.float64)
        return values

    def backward(self, values: NDArray[Any], out: Floats) -> NDArray[Any]:
        if self.beta is not None:
            values = np.subtract(values, self.beta, out=out, dtype=np.float64)
        if self.gamma is not None:
            values = np.divide(values, self.gamma, out=out, dtype=np.float64)
        return values
