"""What all pre-transforms share: a domain, a range, and what becomes of values outside them."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from zscale.core.steps.base import Step
from zscale.core.summary.moments import Floats

Flags = NDArray[np.bool_]

_ALMOST_ZERO = 2.0**-100


@dataclass(frozen=True, eq=False)
class PreTransform(Step):
    """A rising function. A value that it cannot take becomes infinity, which `apply` reports.

    NaN would not do for that, as it would be taken for a missing value and filled.
    """

    power: Floats  # lambda; NaN unless `has_power`
    # How far rounding may have moved a value on its way through the later steps and back. A value
    # that lies this little below a range that ends at the result for 0 is taken for that result.
    slack: Floats

    name: ClassVar[str]
    has_power: ClassVar[bool] = False
    domain: ClassVar[str] = "any number"  # for messages
    hides_infinity = True

    def outside_domain(self, values: NDArray[Any]) -> Flags | None:
        """Where `forward` has no result. None if it takes every number."""
        return None

    def outside_range(self, values: NDArray[Any]) -> Flags | None:
        """Where `backward` has no result. None if it takes every number."""
        return None

    def forward(self, values: NDArray[Any], out: Floats) -> Floats:
        outside = self.outside_domain(_copied(values, out))
        self._forward_in_place(out)
        return _infinite_where(outside, out)

    def backward(self, values: NDArray[Any], out: Floats) -> Floats:
        outside = self.outside_range(_copied(values, out))
        self._backward_in_place(out)
        return _infinite_where(outside, out)

    @abstractmethod
    def _forward_in_place(self, x: Floats) -> None: ...

    @abstractmethod
    def _backward_in_place(self, y: Floats) -> None: ...


def nonzero(power: Floats) -> Floats:
    """The power with a tiny one in place of 0, at which the formulas give exactly the logarithm."""
    return np.where(np.abs(power) < _ALMOST_ZERO, _ALMOST_ZERO, power)


def _copied(values: NDArray[Any], out: Floats) -> Floats:
    if values is not out:
        out[...] = values
    return out


def _infinite_where(outside: Flags | None, values: Floats) -> Floats:
    if outside is not None and outside.any():
        values[outside] = np.inf
    return values
