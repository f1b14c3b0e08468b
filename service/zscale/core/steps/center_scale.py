"""The step that subtracts a centre and divides by a scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.core.steps.base import Step
from zscale.core.summary.moments import Floats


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
