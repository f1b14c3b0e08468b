"""The pre-transforms: functions that values go through before they are measured or scaled."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from zscale.stats.moments import Floats
from zscale.steps.base import Step

Flags = NDArray[np.bool_]

_ALMOST_ZERO = 2.0**-100


@dataclass(frozen=True, eq=False)
class PreTransform(Step):
    """An increasing function. A value outside its domain becomes infinity, which `apply` reports.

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
        outside = self.outside_domain(_copy_to(values, out))
        self._forward_in_place(out)
        return _infinite_where(outside, out)

    def backward(self, values: NDArray[Any], out: Floats) -> Floats:
        outside = self.outside_range(_copy_to(values, out))
        self._backward_in_place(out)
        return _infinite_where(outside, out)

    @abstractmethod
    def _forward_in_place(self, x: Floats) -> None: ...

    @abstractmethod
    def _backward_in_place(self, y: Floats) -> None: ...


def nonzero(power: Floats) -> Floats:
    """Replace a power of 0 with a tiny one, at which the formulas give exactly the logarithm."""
    return np.where(np.abs(power) < _ALMOST_ZERO, _ALMOST_ZERO, power)


def _copy_to(values: NDArray[Any], out: Floats) -> Floats:
    if values is not out:
        out[...] = values
    return out


def _infinite_where(outside: Flags | None, values: Floats) -> Floats:
    """Set the flagged values to infinity, in place."""
    if outside is not None and outside.any():
        values[outside] = np.inf
    return values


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


@dataclass(frozen=True, eq=False)
class Asinh(PreTransform):
    """The inverse hyperbolic sine: linear near 0, and a logarithm far from it on either side."""

    name = "asinh"

    def _forward_in_place(self, x: Floats) -> None:
        np.arcsinh(x, out=x)

    def _backward_in_place(self, y: Floats) -> None:
        np.sinh(y, out=y)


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
        """The power for each value, by its sign. Signs are kept, so this serves both directions."""
        return np.where(values < 0, nonzero(2 - self.power), nonzero(self.power))


PRE_TRANSFORMS: Mapping[str, type[PreTransform]] = {
    step.name: step for step in (Log, Log1p, Sqrt, Asinh, BoxCox, YeoJohnson)
}

if TYPE_CHECKING:
    PreTransformName = str
else:
    PreTransformName = Literal[tuple(PRE_TRANSFORMS)]
