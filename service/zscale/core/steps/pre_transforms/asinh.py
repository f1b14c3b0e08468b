"""The pre-transform `asinh`."""

from dataclasses import dataclass

import numpy as np

from zscale.core.steps.pre_transforms.base import PreTransform
from zscale.core.summary.moments import Floats


@dataclass(frozen=True, eq=False)
class Asinh(PreTransform):
    """The inverse hyperbolic sine: linear near 0, and a logarithm far from it on either side."""

    name = "asinh"

    def _forward_in_place(self, x: Floats) -> None:
        np.arcsinh(x, out=x)

    def _backward_in_place(self, y: Floats) -> None:
        np.sinh(y, out=y)
