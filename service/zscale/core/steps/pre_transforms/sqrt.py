"""The pre-transform `sqrt`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.core.steps.pre_transforms.base import Flags, PreTransform
from zscale.core.summary.moments import Floats


@dataclass(frozen=True, eq=False)
class Sqrt(PreTransform):
    """The square root."""

    name, domain = "sqrt", "numbers from 0 up"

    def outside_domain(self, values: NDArray[Any]) -> Flags:
        return values < 0

    def outside_range(self, values: NDArray[Any]) -> Flags:
        return values < -self.slack

    def _forward_in_place(self, x: Floats) -> None:
        np.sqrt(x, out=x)

    def _backward_in_place(self, y: Floats) -> None:
        np.square(np.maximum(y, 0, out=y), out=y)
