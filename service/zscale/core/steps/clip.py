"""The step that holds values within bounds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.core.steps.base import Step
from zscale.core.summary.moments import Floats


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
