"""A scaler's whole transform, on tensors that have their features on the last axis."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from zscale.export.stored_options import exported_chains, missing_number_rows
from zscale.scaler.fitted import FittedScaler
from zscale.steps import GammaBeta
from zscale.torch._steps import (
    TOLERANCE,
    TRANSLATIONS,
    Samples,
    Table,
    Translation,
    as_type,
    float32_rounding,
)

_WIDE_TYPES = {torch.float64, torch.int32, torch.int64, torch.uint32, torch.uint64}
_FLOAT_TYPES = {torch.float16: "float16", torch.float32: "float32", torch.float64: "float64"}
_FLOAT32_RANGE = 1e-30, 1e30  # with room for results of an ordinary size

_Direction = Callable[[list[Translation], Tensor, Tensor | None], Tensor]


class TensorTransform:
    """Immutable, and no module: it holds nothing that is trained, saved or cast."""

    def __init__(self, fitted: FittedScaler, device: torch.device, *, gamma_beta: bool) -> None:
        """Without `gamma_beta`, that last step is left to the caller."""
        self.device, chains = device, exported_chains(fitted)
        self._chains = [
            [
                TRANSLATIONS[type(step)](step, device)
                for step in chain.steps
                if gamma_beta or not isinstance(step, GammaBeta)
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
        if len(self._chains) == 1:
            return run(self._chains[0], x, groups)
        chains = zip(self._chains, self._features, strict=True)
        parts = [run(steps, x[..., indices], groups) for steps, indices in chains]
        return torch.cat(parts, -1)[..., self._order]


def _forward(steps: list[Translation], x: Tensor, groups: Tensor | None) -> Tensor:
    samples = Samples(groups, x)
    for step in steps:
        x = step.forward(x, samples)
    return x


def _backward(steps: list[Translation], y: Tensor, groups: Tensor | None) -> Tensor:
    samples = Samples(groups, y)
    for step in reversed(steps):
        y = step.backward(y, samples)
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
    return bool((np.abs(float32_rounding(fill)) > TOLERANCE * distance).any())
