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
    transform,
)
from zscale.kernels.threads import in_parts
from zscale.steps.arithmetic import ArithmeticStep
from zscale.steps.base import Chain, Step

__all__ = ["FAR", "LOW", "Direction", "Scaled", "apply"]

_BLOCK_VALUES = 2**16
_BLOCK_WIDTH = 16  # features that are read together, where a row's values lie together

Direction = Literal["forward", "backward"]
Groups = NDArray[np.intp] | None
_Pass = dict[str, Parameter]  # the arithmetic steps that one call to the kernel computes


class Scaled(NamedTuple):
    """The transformed values, and the outcome of the checks made while computing them."""

    values: NDArray[Any]
    finite: bool  # no value was infinite, before or after any step
    far: bool  # going forward, some value lay more than FAR scales from its centre
    complete: bool  # True if the result is known to have no NaN
    low: bool  # going forward, False if no value was LOW or less


class _Stages(NamedTuple):
    """A chain's steps, in the order in which to run them."""

    passes: list[_Pass]  # an empty one still converts the values and checks them
    between: list[Step]  # the one other step between each two passes
    backward: bool


def apply(
    chains: Sequence[Chain],
    direction: Direction,
    values: Values,
    groups: Groups,
    dtype: np.dtype[Any],
    out: NDArray[Any] | None = None,
) -> Scaled:
    """Transform `[samples, ..., features]`. `groups` gives each sample's row of the steps.

    The results go to `out`, or else to a new array of `dtype` that is laid out as `values`.
    """
    result = _empty_like(values, dtype) if out is None else out
    source, target, backward, flags = View(values), View(result), direction == "backward", 0
    for chain in chains:
        stages = _stages(chain.steps, backward)
        if stages.between and len(chain.features) * source.rows > _BLOCK_VALUES:
            flags |= _apply_in_blocks(chain, backward, source.array, as_array(target.array), groups)
        else:
            flags |= _run(stages, chain.features, source, target, groups)
    written = as_array(target.array)
    if written is not result and not np.may_share_memory(written, result):
        result[...] = written.reshape(result.shape)  # the view had to be a copy
    finite, complete = not flags & HAS_INFINITY, not flags & HAS_NAN
    return Scaled(result, finite, bool(flags & HAS_FAR), complete, bool(flags & HAS_LOW))


def _empty_like(values: Values, dtype: np.dtype[Any]) -> NDArray[Any]:
    if isinstance(values, np.ndarray):
        return np.empty_like(values, dtype)
    return np.empty(values.shape, dtype, order="F")


def _stages(steps: Sequence[Step], backward: bool) -> _Stages:
    """Gather each run of arithmetic steps into one pass."""
    passes: list[_Pass] = [{}]
    between, last = [], -1
    for step in steps:
        if isinstance(step, ArithmeticStep):
            position = PARAMETERS.index(step.kernel_names[0])
            assert position > last, "the steps are not in the order in which the kernel runs them"
            passes[-1].update(step.parameters)
            last = position
        else:
            passes.append({})
            between.append(step)
    if backward:
        passes.reverse()
        between.reverse()
    return _Stages(passes, between, backward)


def _run(
    stages: _Stages, features: Sequence[int], source: View, target: View, groups: Groups
) -> int:
    """Transform these features, and return the kernel's `HAS_` bits."""
    passes, between, backward = stages
    columns = read = None if len(features) == source.width else features
    flags = 0
    if between:  # NumPy works in a buffer in which each feature's values lie together
        shape = (*source.array.shape[:-1], len(features))
        buffer = np.empty((source.rows, len(features)), order="F").reshape(shape)
        buffered = View(buffer)
        for parameters, step in zip(passes, between, strict=False):
            flags |= transform(
                parameters, source, buffered, backward=backward, groups=groups, value_columns=read
            )
            _run_in_numpy(step, backward, buffer, groups)
            source, read = buffered, None
    last = transform(
        passes[-1],
        source,
        target,
        backward=backward,
        groups=groups,
        value_columns=read,
        result_columns=columns,
    )
    return flags & ~HAS_NAN | last  # a later step may have filled the gaps


@np.errstate(all="ignore")
def _run_in_numpy(step: Step, backward: bool, values: NDArray[Any], groups: Groups) -> None:
    """Run one step in place."""
    if groups is not None:
        step = step.for_samples(groups.reshape(-1, *[1] * (values.ndim - 2)))
    (step.backward if backward else step.forward)(values, values)


def _apply_in_blocks(
    chain: Chain, backward: bool, values: Values, result: NDArray[Any], groups: Groups
) -> int:
    """Run a chain that needs NumPy, on blocks of few features and many samples."""
    result, features, is_by_row = with_three_axes(result), chain.features, False
    if isinstance(values, np.ndarray):
        values = with_three_axes(values)
        is_by_row = abs(values.strides[-1]) == values.itemsize
    samples, per_sample, _ = result.shape
    least_width = min(_BLOCK_WIDTH, len(features)) if is_by_row else 1
    length = min(max(_BLOCK_VALUES // (per_sample * least_width), 1), samples)
    width = max(_BLOCK_VALUES // (per_sample * length), least_width)

    parts = [chain]
    if width < len(features):
        parts = [_part(chain, slice(i, i + width)) for i in range(0, len(features), width)]
    staged = [(_stages(part.steps, backward), part.features) for part in parts]

    def run(start: int, stop: int) -> int:
        flags = 0
        for row in range(start, stop, length):
            rows = slice(row, min(row + length, stop))
            block_groups = None if groups is None else groups[rows]
            source, target = View(values[rows]), View(result[rows])
            for stages, columns in staged:
                flags |= _run(stages, columns, source, target, block_groups)
        return flags

    return reduce(operator.or_, in_parts(run, samples, samples * per_sample * len(features)))


def _part(chain: Chain, indices: slice) -> Chain:
    """The chain of a slice of its features."""
    steps = [
        step.map_arrays(lambda array: array if array.shape[1] == 1 else array[:, indices])
        for step in chain.steps
    ]
    return Chain(chain.features[indices], steps)
