"""A scaler's steps as operations on tensors, forward and backward.

The features are on the last axis. A value that has no result, as outside a domain, becomes NaN.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from zscale import steps
from zscale.export.stored_options import NO_KNOTS, exported_chains, missing_number_rows
from zscale.scaler.fitted import FittedScaler
from zscale.stats.moments import Floats
from zscale.steps import pre_transforms
from zscale.steps.pre_transforms import nonzero

_TOLERANCE = 1e-6  # in scales: how far rounding a statistic to float32 may move a result
_WIDE_TYPES = {torch.float64, torch.int32, torch.int64, torch.uint32, torch.uint64}
_FLOAT_TYPES = {torch.float16: "float16", torch.float32: "float32", torch.float64: "float64"}
_FLOAT32_RANGE = 1e-30, 1e30  # with room for results of an ordinary size

_Direction = Callable[[list["Translation"], Tensor, Tensor | None], Tensor]


class TensorTransform:
    """A scaler's whole transform. It is not a module, so casting a model never rounds it."""

    def __init__(self, fitted: FittedScaler, device: torch.device, *, gamma_beta: bool) -> None:
        """Without `gamma_beta`, that last step is left to the caller."""
        self.device, chains = device, exported_chains(fitted)
        self._chains = [
            [
                TRANSLATIONS[type(step)](step, device)
                for step in chain.steps
                if gamma_beta or not isinstance(step, steps.GammaBeta)
            ]
            for chain in chains
        ]
        self._features = [list(chain.features) for chain in chains]
        self._order = np.argsort(np.concatenate(self._features)).tolist()
        self._needs_float64 = _needs_float64(fitted)
        self._missing_numbers = {
            dtype: [Table(row[None], device) for row in missing_number_rows(fitted, np.dtype(name))]
            for dtype, name in _FLOAT_TYPES.items()
        }

    def in_working_type(self, x: Tensor) -> Tensor:
        is_wide = self._needs_float64 or x.dtype in _WIDE_TYPES
        return as_type(x, torch.float64 if is_wide else torch.float32)

    def forward(self, x: Tensor, groups: Tensor | None) -> Tensor:
        """The results have the working type."""
        given_type, x = x.dtype, self.in_working_type(x)
        if given_type not in _FLOAT_TYPES:
            given_type = torch.float64 if given_type in _WIDE_TYPES else torch.float32
        for numbers in self._missing_numbers[given_type]:
            x = torch.where(x == numbers.like(x), torch.nan, x)
        return self._by_chain(_forward, x, groups)

    def backward(self, y: Tensor, groups: Tensor | None) -> Tensor:
        """`y` must have the working type."""
        return self._by_chain(_backward, y, groups)

    def _by_chain(self, run: _Direction, x: Tensor, groups: Tensor | None) -> Tensor:
        if x.requires_grad:  # a missing value gets the gradient 0, where a step would give NaN
            x = _nan_unless(~x.isnan(), x)
        if len(self._chains) == 1:
            return run(self._chains[0], x, groups)
        chains = zip(self._chains, self._features, strict=True)
        parts = [run(chain, x[..., indices], groups) for chain, indices in chains]
        return torch.cat(parts, -1)[..., self._order]


def _forward(chain: list["Translation"], x: Tensor, groups: Tensor | None) -> Tensor:
    samples = Samples(groups, x)
    for step in chain:
        x = step.forward(_finite_or_nan(x) if step.hides_infinity else x, samples)
    return x


def _backward(chain: list["Translation"], y: Tensor, groups: Tensor | None) -> Tensor:
    samples = Samples(groups, y)
    for step in reversed(chain):
        y = step.backward(_finite_or_nan(y) if step.hides_infinity else y, samples)
    return y


def _needs_float64(fitted: FittedScaler) -> bool:
    """Whether float32 would lose more than the last digits of a result."""
    parameters, (smallest, largest) = fitted.parameters, _FLOAT32_RANGE
    if not parameters.is_linear.all():  # a logarithm or a power may leave few digits that differ
        return True
    sizes = np.abs([fitted.center, fitted.scale])
    if (sizes > largest).any() or (fitted.scale < smallest).any():
        return True
    fill = fitted.learned.fill
    if fill is None:
        return False
    distance = np.maximum(fitted.scale, np.abs(fill - fitted.center))
    return bool((np.abs(_float32_rounding(fill)) > _TOLERANCE * distance).any())


class Samples(NamedTuple):
    """What a step may need besides its input."""

    groups: Tensor | None  # each sample's row of a `Table`, shaped to broadcast
    given: Tensor  # the values before the first step


class Table:
    """A step's array as a float32 and a float64 tensor.

    The pooled row is moved to the end, so that a group's row is its index among the labels.
    """

    def __init__(self, array: Floats, device: torch.device) -> None:
        exact = torch.from_numpy(np.roll(array, -1, axis=0))
        self._is_shared = len(array) == 1
        exact = exact[0] if self._is_shared else exact
        self._float32 = exact.float().to(device)
        self._float64 = exact if device.type == "mps" else exact.to(device)  # MPS has no float64

    def like(self, x: Tensor, groups: Tensor | None = None) -> Tensor:
        """The numbers for these values, in their type and on their device."""
        numbers = self._float64 if x.dtype == torch.float64 else self._float32
        if not (x.is_cpu and numbers.is_cpu):
            numbers = numbers.to(x.device)
        return numbers if self._is_shared or groups is None else numbers[groups]


class Translation(ABC):
    """One step on tensors."""

    hides_infinity = False  # it could turn infinity into a finite number

    @abstractmethod
    def __init__(self, step: Any, device: torch.device) -> None: ...

    @abstractmethod
    def forward(self, x: Tensor, samples: Samples) -> Tensor: ...

    def backward(self, y: Tensor, samples: Samples) -> Tensor:
        """Steps that cannot be undone leave the values as they are."""
        return y


class _CenterScale(Translation):
    def __init__(self, step: steps.CenterScale, device: torch.device) -> None:
        self._center, self._scale = Table(step.center, device), Table(step.scale, device)
        # A centre that is large relative to its scale is subtracted in two parts.
        rest = _float32_rounding(step.center)
        self._rest = Table(rest, device) if (np.abs(rest) > _TOLERANCE * step.scale).any() else None

    def forward(self, x: Tensor, samples: Samples) -> Tensor:
        x = x - self._center.like(x, samples.groups)
        if self._rest is not None and x.dtype == torch.float32:
            x -= self._rest.like(x, samples.groups)
        return x.div_(self._scale.like(x, samples.groups))

    def backward(self, y: Tensor, samples: Samples) -> Tensor:
        y = y * self._scale.like(y, samples.groups)
        if self._rest is not None and y.dtype == torch.float32:
            y += self._rest.like(y, samples.groups)
        return y.add_(self._center.like(y, samples.groups))


class _GammaBeta(Translation):
    def __init__(self, step: steps.GammaBeta, device: torch.device) -> None:
        self._gamma = Table(np.ones((1, 1)) if step.gamma is None else step.gamma, device)
        self._beta = Table(np.zeros((1, 1)) if step.beta is None else step.beta, device)

    def forward(self, x: Tensor, samples: Samples) -> Tensor:
        return (x * self._gamma.like(x, samples.groups)).add_(self._beta.like(x, samples.groups))

    def backward(self, y: Tensor, samples: Samples) -> Tensor:
        return (y - self._beta.like(y, samples.groups)).div_(self._gamma.like(y, samples.groups))


class _Clip(Translation):
    hides_infinity = True

    def __init__(self, step: steps.Clip, device: torch.device) -> None:
        self._low, self._high = Table(step.low, device), Table(step.high, device)

    def forward(self, x: Tensor, samples: Samples) -> Tensor:
        return x.clamp(self._low.like(x), self._high.like(x))


class _Fill(Translation):
    def __init__(self, step: steps.Fill, device: torch.device) -> None:
        self._value = Table(step.value, device)

    def forward(self, x: Tensor, samples: Samples) -> Tensor:
        """Fills only missing inputs. A value outside a domain stays NaN."""
        return torch.where(samples.given.isnan(), self._value.like(x, samples.groups), x)


class _Knots(Translation):
    """A binary search in one list of the knots of all groups and features."""

    hides_infinity = True

    def __init__(self, step: steps.Knots, device: torch.device) -> None:
        curves = [curve or NO_KNOTS for curve in step.curves.ravel()]
        sizes = np.array([len(curve.x) for curve in curves], np.float64)
        ends = sizes.cumsum().reshape(step.curves.shape)
        self._first = Table(ends - sizes.reshape(ends.shape), device)
        self._last = Table(ends - 1, device)
        self._depth = int(sizes.max() - 1).bit_length()
        self._x = Table(np.concatenate([curve.x for curve in curves])[None], device)
        self._y = Table(np.concatenate([curve.y for curve in curves])[None], device)

    def forward(self, x: Tensor, samples: Samples) -> Tensor:
        return self._interpolate(x, self._x.like(x), self._y.like(x), samples.groups)

    def backward(self, y: Tensor, samples: Samples) -> Tensor:
        return self._interpolate(y, self._y.like(y), self._x.like(y), samples.groups)

    def _interpolate(self, x: Tensor, xs: Tensor, ys: Tensor, groups: Tensor | None) -> Tensor:
        knot, last = self._first.like(x, groups).long(), self._last.like(x, groups).long()
        x = x.clamp(xs[knot], xs[last])
        for level in reversed(range(self._depth)):
            further = torch.minimum(knot + 2**level, last)
            knot = torch.where(x < xs[further], knot, further)
        following = torch.minimum(knot + 1, last)
        width = torch.where(knot == last, 1, xs[following] - xs[knot])
        return (x - xs[knot]) * ((ys[following] - ys[knot]) / width) + ys[knot]


class _PreTransform(Translation):
    hides_infinity = True

    def __init__(self, step: pre_transforms.PreTransform, device: torch.device) -> None:
        self._given_power = Table(step.power, device)
        self._power = Table(nonzero(step.power), device)
        self._mirrored_power = Table(nonzero(2 - step.power), device)
        self._slack = Table(step.slack, device)


class _Log(_PreTransform):
    def forward(self, x: Tensor, samples: Samples) -> Tensor:
        return _nan_unless(x > 0, x).log()

    def backward(self, y: Tensor, samples: Samples) -> Tensor:
        return y.exp()


class _Log1p(_PreTransform):
    def forward(self, x: Tensor, samples: Samples) -> Tensor:
        return _nan_unless(x > -1, x).log1p()

    def backward(self, y: Tensor, samples: Samples) -> Tensor:
        return y.expm1()


class _Sqrt(_PreTransform):
    def forward(self, x: Tensor, samples: Samples) -> Tensor:
        return _nan_unless(x >= 0, x).sqrt()

    def backward(self, y: Tensor, samples: Samples) -> Tensor:
        return _nan_unless(y >= -self._slack.like(y, samples.groups), y).clamp(min=0).square()


class _Asinh(_PreTransform):
    def forward(self, x: Tensor, samples: Samples) -> Tensor:
        return x.asinh()

    def backward(self, y: Tensor, samples: Samples) -> Tensor:
        return y.sinh()


class _BoxCox(_PreTransform):
    def forward(self, x: Tensor, samples: Samples) -> Tensor:
        power = self._power.like(x)
        return (_nan_unless(x > 0, x).log() * power).expm1() / power

    def backward(self, y: Tensor, samples: Samples) -> Tensor:
        power, slack = self._power.like(y), self._slack.like(y, samples.groups)
        given = self._given_power.like(y)  # at exactly 0, every value is in the range
        edge = y * given
        y = _nan_unless(torch.where(given > 0, edge >= -1 - slack * given, edge > -1), y)
        return ((y * power).clamp(min=-1).log1p() / power).exp()


class _YeoJohnson(_PreTransform):
    def forward(self, x: Tensor, samples: Samples) -> Tensor:
        sign, power = self._sign_and_power(x)
        return ((x * sign).log1p() * power).expm1() / power * sign

    def backward(self, y: Tensor, samples: Samples) -> Tensor:
        sign, power = self._sign_and_power(y)
        product = y * sign * power
        return (_nan_unless(product > -1, product).log1p() / power).expm1() * sign

    def _sign_and_power(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The sign of 0 is 1 here. With `abs` or `sign`, the gradient at 0 would be 0."""
        power = torch.where(x < 0, self._mirrored_power.like(x), self._power.like(x))
        return torch.where(x < 0, -1, 1), power


TRANSLATIONS: Mapping[type[steps.Step], type[Translation]] = {
    pre_transforms.Log: _Log,
    pre_transforms.Log1p: _Log1p,
    pre_transforms.Sqrt: _Sqrt,
    pre_transforms.Asinh: _Asinh,
    pre_transforms.BoxCox: _BoxCox,
    pre_transforms.YeoJohnson: _YeoJohnson,
    steps.Fill: _Fill,
    steps.CenterScale: _CenterScale,
    steps.Knots: _Knots,
    steps.Clip: _Clip,
    steps.GammaBeta: _GammaBeta,
}


@np.errstate(over="ignore")
def _float32_rounding(array: Floats) -> Floats:
    """The error of rounding each number to float32."""
    return array - array.astype(np.float32)


def as_type(x: Tensor, dtype: torch.dtype) -> Tensor:
    """Cast, but skip `to` if the type is right: its overhead shows on small batches."""
    return x if x.dtype == dtype else x.to(dtype)


def _finite_or_nan(x: Tensor) -> Tensor:
    return _nan_unless(x.abs() < torch.inf, x)


def _nan_unless(is_defined: Tensor, x: Tensor) -> Tensor:
    return torch.where(is_defined, x, torch.nan)
