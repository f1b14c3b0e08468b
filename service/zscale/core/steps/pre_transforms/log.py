"""The pre-transforms `log` and `log1p`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.core.steps.pre_transforms.base import Flags, PreTransform
from zscale.core.summary.moments import Floats


@dataclass(frozen=True, eq=False)
class Log(PreTransform):
    """The natural logarithm."""

    name, domain = "log", "numbers above 0"

    def outside_domain(self, values: NDArray[Any]) -> Flags:
        return values <= 0

    def _forward_in_place(self, x: Floats) -> None:
        np.log(x, out=x)

    def _backward_in_place(self, y: Floats) -> None:
        np.exp(y, out=y)


@dataclass(frozen=True, eq=False)
class Log1p(PreTransform):
    """`log(1 + x)`, for counts and amounts that may be 0."""

    name, domain = "log1p", "numbers above -1"

    def outside_domain(self, values: NDArray[Any]) -> Flags:
        return values <= -1

    def _forward_in_place(self, x: Floats) -> None:
        np.log1p(x, out=x)

    def _backward_in_place(self, y: Floats) -> None:
        np.expm1(y, out=y)
