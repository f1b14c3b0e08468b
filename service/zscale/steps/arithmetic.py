"""The steps that need only arithmetic: fill, centre and scale, clip, and gamma and beta.

They only hold parameters. The kernel computes them, several in one pass.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from zscale.kernels.arrays import View
from zscale.kernels.steps import Parameter, Pass
from zscale.stats.moments import Floats
from zscale.steps.base import Step


@dataclass(frozen=True, eq=False)
class ArithmeticStep(Step):
    """A step that the kernel computes."""

    kernel_names: ClassVar[tuple[str, ...]]  # of the step's fields

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """The step's arrays, as the kernel takes them."""
        arrays = (getattr(self, field.name) for field in fields(self))
        named = zip(self.kernel_names, arrays, strict=True)
        return {name: Parameter(array) for name, array in named if array is not None}

    def forward(self, values: NDArray[Any], out: Floats) -> Floats:
        return self._apply_to_table(values, out, backward=False)

    def backward(self, values: NDArray[Any], out: Floats) -> Floats:
        return self._apply_to_table(values, out, backward=True)

    def _apply_to_table(self, values: NDArray[Any], out: Floats, *, backward: bool) -> Floats:
        rows = np.arange(len(values))  # after `for_samples`, each sample has its own parameters
        Pass(self.parameters, values.shape[-1], backward=backward).run(
            View(values), View(out), rows
        )
        return out


@dataclass(frozen=True, eq=False)
class Fill(ArithmeticStep):
    """A missing value becomes `value`, which is NaN for a feature that is not filled."""

    value: Floats

    kernel_names = ("fill",)


@dataclass(frozen=True, eq=False)
class CenterScale(ArithmeticStep):
    """`(x - center) / scale`. Both are NaN where the fit had no values."""

    center: Floats
    scale: Floats

    kernel_names = ("center", "scale")


@dataclass(frozen=True, eq=False)
class Clip(ArithmeticStep):
    """`min(max(x, low), high)`. An open end is infinite. Clipping cannot be undone."""

    low: Floats
    high: Floats

    kernel_names = ("low", "high")
    hides_infinity = True


@dataclass(frozen=True, eq=False)
class GammaBeta(ArithmeticStep):
    """`gamma * x + beta`. None stands for a gamma of 1 or a beta of 0."""

    gamma: Floats | None
    beta: Floats | None

    kernel_names = ("gamma", "beta")

    @classmethod
    def unless_neutral(cls, gamma: Floats, beta: Floats) -> list[Self]:
        """The step as a list, which is empty if the step would change nothing."""
        step = cls(None if (gamma == 1).all() else gamma, beta if beta.any() else None)
        return [] if step.gamma is None and step.beta is None else [step]
