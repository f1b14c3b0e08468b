"""Running chains of steps over an array.

The kernel computes the arithmetic steps in one pass. Pre-transforms and knots are left to NumPy,
so a chain that has one goes through blocks that fit the processor's cache. Each step works on one
value at a time, so a result never depends on its neighbours.
"""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.kernels.arrays import Values, View, as_array, with_three_axes
from zscale.kernels.steps import (
    FAR,
    HAS_FAR,
    HAS_INFINITY,
    HAS_LOW,
    HAS_NAN,
    LOW,
    PARAMETERS,
    Parameter,
    Pass,
)
from zscale.kernels.threads import in_parts
from zscale.steps.arithmetic import ArithmeticStep
from zscale.steps.base import Chain, Step

__all__ = ["FAR", "LOW", "Direction", "Program", "Scaled", "apply"]

_BLOCK_VALUES = 2**16
_BLOCK_WIDTH = 16  # features that are read together, where a row's values lie together

Direction = Literal["forward", "backward"]
Groups = NDArray[np.intp] | None


class Scaled(NamedTuple):
    """The transformed values, and the outcome of the checks made while computing them."""

    values: NDArray[Any]
    finite: bool  # no value was infinite, before or after any step
    far: bool  # going forward, some value lay more than FAR scales from its centre
    complete: bool  # True if the result is known to have no NaN
    low: bool  # going forward, False if no value was LOW or less


class Program:
    """Chains that are prepared for values of one width. Calls on any thread may share one."""

    def __init__(self, chains: Sequence[Chain], direction: Direction, width: int) -> None:
        self._stages = [_Stages(chain, direction == "backward", width) for chain in chains]

    def run(
        self, values: Values, groups: Groups, dtype: np.dtype[Any], out: NDArray[Any] | None = None
    ) -> Scaled:
        """Transform `[samples, ..., features]`. `groups` gives each sample's row of the steps.

        The results go to `out`, or else to a new array of `dtype` that is laid out as `values`.
        """
        result = _empty_like(values, dtype) if out is None else out
        source, target, flags = View(values), View(result), 0
        for stages in self._stages:
            if stages.between and len(stages.chain.features) * source.rows > _BLOCK_VALUES:
                flags |= _run_in_blocks(stages, source.array, as_array(target.array), groups)
            else:
                flags |= stages.run(source, target, groups)
        if target.array is not result:
            written = as_array(target.array)
            if not np.may_share_memory(written, result):  # the view had to be a copy
                result[...] = written.reshape(result.shape)
        finite, complete = not flags & HAS_INFINITY, not flags & HAS_NAN
        return Scaled(result, finite, bool(flags & HAS_FAR), complete, bool(flags & HAS_LOW))


def apply(
    chains: Sequence[Chain],
    direction: Direction,
    values: Values,
    groups: Groups,
    dtype: np.dtype[Any],
) -> Scaled:
    """Run chains once, as `Program.run` does."""
    return Program(chains, direction, values.shape[-1]).run(values, groups, dtype)


def _empty_like(values: Values, dtype: np.dtype[Any]) -> NDArray[Any]:
    if isinstance(values, np.ndarray):
        return np.empty_like(values, dtype)
    return np.empty(values.shape, dtype, order="F")


class _Stages:
    """A chain's steps in running order, with neighbouring arithmetic steps joined into one pass."""

    def __init__(self, chain: Chain, backward: bool, width: int) -> None:
        self.chain, self.backward = chain, backward
        self.between: list[Step] = []  # the one other step between each two passes
        runs: list[dict[str, Parameter]] = [{}]  # an empty one still converts and checks the values
        last = -1
        for step in chain.steps:
            if isinstance(step, ArithmeticStep):
                position = PARAMETERS.index(step.kernel_names[0])
                assert position > last, "the steps are not in the kernel's order"
                runs[-1].update(step.parameters)
                last = position
            else:
                runs.append({})
                self.between.append(step)
        if backward:
            runs.reverse()
            self.between.reverse()
        # Only the first pass reads the table, and only the last one writes it.
        columns = None if len(chain.features) == width else chain.features
        self._passes = []
        for index, parameters in enumerate(runs):
            read = columns if index == 0 else None
            written = columns if index == len(runs) - 1 else None
            self._passes.append(
                Pass(
                    parameters,
                    len(chain.features) if read is None and written is None else width,
                    backward=backward,
                    value_columns=read,
                    result_columns=written,
                )
            )

    def run(self, source: View, target: View, groups: Groups) -> int:
        """Transform the chain's features, and return the kernel's `HAS_` bits."""
        flags = 0
        if self.between:  # NumPy works in a buffer in which each feature's values lie together
            width = len(self.chain.features)
            buffer = np.empty((source.rows, width), order="F")
            buffered = View(buffer := buffer.reshape(*source.array.shape[:-1], width))
            for arithmetic, step in zip(self._passes, self.between, strict=False):
                flags |= arithmetic.run(source, buffered, groups)
                _run_in_numpy(step, self.backward, buffer, groups)
                source = buffered
        # A later step may have filled the gaps.
        return flags & ~HAS_NAN | self._passes[-1].run(source, target, groups)


@np.errstate(all="ignore")
def _run_in_numpy(step: Step, backward: bool, values: NDArray[Any], groups: Groups) -> None:
    """Run one step in place."""
    if groups is not None:
        step = step.for_samples(groups.reshape(-1, *[1] * (values.ndim - 2)))
    (step.backward if backward else step.forward)(values, values)


def _run_in_blocks(whole: _Stages, values: Values, result: NDArray[Any], groups: Groups) -> int:
    """Run a chain that needs NumPy, on blocks of few features and many samples."""
    result, features, is_by_row = with_three_axes(result), whole.chain.features, False
    if isinstance(values, np.ndarray):
        values = with_three_axes(values)
        is_by_row = abs(values.strides[-1]) == values.itemsize
    samples, per_sample, all_columns = result.shape
    least_width = min(_BLOCK_WIDTH, len(features)) if is_by_row else 1
    length = min(max(_BLOCK_VALUES // (per_sample * least_width), 1), samples)
    width = max(_BLOCK_VALUES // (per_sample * length), least_width)

    parts = [whole]
    if width < len(features):
        chains = (_part(whole.chain, slice(i, i + width)) for i in range(0, len(features), width))
        parts = [_Stages(chain, whole.backward, all_columns) for chain in chains]

    def run(start: int, stop: int) -> int:
        flags = 0
        for row in range(start, stop, length):
            rows = slice(row, min(row + length, stop))
            block_groups = None if groups is None else groups[rows]
            source, target = View(values[rows]), View(result[rows])
            for stages in parts:
                flags |= stages.run(source, target, block_groups)
        return flags

    return reduce(operator.or_, in_parts(run, samples, samples * per_sample * len(features)))


def _part(chain: Chain, indices: slice) -> Chain:
    """The chain of a slice of its features."""
    steps = [
        step.map_arrays(lambda array: array if array.shape[1] == 1 else array[:, indices])
        for step in chain.steps
    ]
    return Chain(chain.features[indices], steps)
