"""The base class of steps, and the chain that puts steps in order."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from zscale.stats.moments import Floats


@dataclass(frozen=True, eq=False)
class Step(ABC):
    """An elementwise operation, computed in float64.

    A step's arrays have a column for each feature. They have one row if all groups share it, and
    otherwise a row for each group. Missing values are NaN.
    """

    # The step can turn infinity into a finite number, so its input has to be checked first.
    hides_infinity: ClassVar[bool] = False

    @abstractmethod
    def forward(self, values: NDArray[Any], out: Floats) -> NDArray[Any]:
        """Apply the step. Returns `out`, which may be `values`, or `values` if nothing changes."""

    @abstractmethod
    def backward(self, values: NDArray[Any], out: Floats) -> NDArray[Any]:
        """Undo `forward` as far as that is possible. The arguments are the same."""

    def map_arrays(self, function: Callable[[NDArray[Any]], NDArray[Any]]) -> Self:
        """A copy of the step with `function` applied to each of its arrays."""
        values = (getattr(self, field.name) for field in fields(self))
        return type(self)(
            *(function(value) if isinstance(value, np.ndarray) else value for value in values)
        )

    def for_samples(self, groups: NDArray[np.intp]) -> Self:
        """The step with a row for each sample, taken from the row of that sample's group."""
        return self.map_arrays(lambda array: array if len(array) == 1 else array.take(groups, 0))


class Chain(NamedTuple):
    """The steps that a set of features goes through. A transform has a chain for each such set."""

    features: Sequence[int]  # their indices, ascending
    steps: Sequence[Step]

    def up_to(self, kind: type[Step]) -> "Chain":
        """The chain without the steps that follow the one of this kind, if it has one."""
        ends = [end for end, step in enumerate(self.steps, 1) if isinstance(step, kind)]
        return Chain(self.features, self.steps[: ends[0]]) if ends else self
