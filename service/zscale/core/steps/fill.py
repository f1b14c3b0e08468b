"""The step that fills in missing values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.core.steps.base import Step
from zscale.core.summary.moments import Floats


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
