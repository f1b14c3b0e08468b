"""The steps that need only arithmetic: fill, centre and scale, clip, and gamma and beta."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from zscale.stats.moments import Floats
from zscale.steps.base import Step


@dataclass(frozen=True, eq=False)
class Fill(Step):
    """A missing value becomes `value`, which is NaN for a feature that is not filled."""

    value: Floats

    @property
    def is_neutral(self) -> bool:
        return bool(np.isnan(self.value).all())

    def forward(self, values: NDArray[Any], out: Floats) -> Floats:
        if values is not out:
            out[...] = values
        np.copyto(out, self.value, where=np.isnan(out))
        return out

    def backward(self, values: NDArray[Any], out: Floats) -> NDArray[Any]:
        return values


@dataclass(frozen=True, eq=False)
class CenterScale(Step):
    """`(x - center) / scale`. Both are NaN where the fit had no values."""

    center: Floats
    scale: Floats

    standardizes = True

    def forward(self, values: NDArray[Any], out: Floats) -> Floats:
        np.subtract(values, self.center, out=out, dtype=np.float64)
        out /= self.scale
        return out

    def backward(self, values: NDArray[Any], out: Floats) -> Floats:
        np.multiply(values, self.scale, out=out, dtype=np.float64)
        out += self.center
        return out


@dataclass(frozen=True, eq=False)
class Clip(Step):
    """`min(max(x, low), high)`. An open end is infinite. Clipping cannot be undone."""

    low: Floats
    high: Floats

    hides_infinity = True

    @property
    def is_neutral(self) -> bool:
        return bool((self.low == -np.inf).all() and (self.high == np.inf).all())

    def forward(self, values: NDArray[Any], out: Floats) -> Floats:
        np.maximum(values, self.low, out=out, dtype=np.float64)
        return np.minimum(out, self.high, out=out)

    def backward(self, values: NDArray[Any], out: Floats) -> NDArray[Any]:
        return values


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
