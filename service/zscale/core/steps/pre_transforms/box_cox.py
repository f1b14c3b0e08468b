"""The pre-transform `box_cox` (Box and Cox 1964)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.core.steps.pre_transforms.base import Flags, PreTransform, nonzero
from zscale.core.summary.moments import Floats


@dataclass(frozen=True, eq=False)
class BoxCox(PreTransform):
    """`(x**power - 1) / power`, and `log(x)` at the power 0."""

    name, domain, has_power = "box_cox", "numbers above 0", True

    def outside_domain(self, values: NDArray[Any]) -> Flags:
        return values <= 0

    def outside_range(self, values: NDArray[Any]) -> Flags:
        # With a positive power the range ends at x = 0, and with a negative one at infinity.
        edge: Floats = values * self.power
        return np.where(self.power > 0, edge < -1 - self.slack * self.power, edge <= -1)

    def _forward_in_place(self, x: Floats) -> None:
        power = nonzero(self.power)
        np.log(x, out=x)
        x *= power
        np.expm1(x, out=x)
        x /= power

    def _backward_in_place(self, y: Floats) -> None:
        power = nonzero(self.power)
        y *= power
        np.log1p(np.maximum(y, -1, out=y), out=y)
        y /= power
        np.exp(y, out=y)
