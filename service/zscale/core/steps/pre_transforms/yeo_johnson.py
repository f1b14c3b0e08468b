"""The pre-transform `yeo_johnson` (Yeo and Johnson 2000)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.core.steps.pre_transforms.base import Flags, PreTransform, nonzero
from zscale.core.summary.moments import Floats


@dataclass(frozen=True, eq=False)
class YeoJohnson(PreTransform):
    """Box-Cox of `1 + x` from 0 up, and below 0 its mirror image with the power `2 - power`."""

    name, has_power = "yeo_johnson", True

    def outside_range(self, values: NDArray[Any]) -> Flags:
        return np.abs(values) * self._power_for(values) <= -1  # type: ignore[no-any-return]

    def _forward_in_place(self, x: Floats) -> None:
        power = self._power_for(x)
        np.copysign(np.expm1(np.log1p(np.abs(x)) * power) / power, x, out=x)

    def _backward_in_place(self, y: Floats) -> None:
        power = self._power_for(y)
        np.copysign(np.expm1(np.log1p(np.abs(y) * power) / power), y, out=y)

    def _power_for(self, values: NDArray[Any]) -> Floats:
        """A value and its result have the same sign, so this serves both directions."""
        return np.where(values < 0, nonzero(2 - self.power), nonzero(self.power))
