"""Running chains of steps over an array, in blocks that fit the processor's cache.

Each step works on one value at a time, so a result never depends on its neighbours.
"""

import math
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.stats.blocks import vecdot
from zscale.steps.base import Chain, Step

FAR = 100  # a value this many scales from its centre gets a warning

_MAX_UNBLOCKED_VALUES = 2**16  # smaller arrays are not worth cutting into blocks
_BLOCK_VALUES = 2**17
_TILE_VALUES = 2**12  # parameters that are repeated to this size still stay in the L1 cache
_RUN_VALUES = 2**10  # the squares of this many standardized values sum to well below FAR**2
_LONG_RUN = 2**8  # values; NumPy works through shorter runs slowly
_THREAD_VALUES = 2**22  # more than a stream's batch has, so that only whole arrays get threads
_MAX_THREADS = 4

Direction = Literal["forward", "backward"]
Groups = NDArray[np.intp] | None


class Scaled(NamedTuple):
    """The transformed values, and the outcome of the checks made while computing them."""

    values: NDArray[Any]
    finite: bool  # no value was infinite, before or after any step
    far: bool  # going forward, some value lay more than FAR scales from its centre
    complete: bool  # True if the result is known to have no NaN


_Checks = tuple[bool, bool, bool]  # `finite`, `far` and `complete`


def apply(
    chains: Sequence[Chain],
    direction: Direction,
    values: NDArray[Any],
    groups: Groups,
    dtype: np.dtype[Any],
    out: NDArray[Any] | None = None,
) -> Scaled:
    """Transform `[samples, ..., features]`. `groups` gives each sample's row of the steps.

    The results go to `out`, or else to a new array of `dtype` that is laid out as `values`.
    """
    result = np.empty_like(values, dtype) if out is None else out
    if values.size <= _MAX_UNBLOCKED_VALUES:
        sample_chains = chains if groups is None else _for_samples(chains, groups, values.ndim)
        return Scaled(result, *_apply_chains(sample_chains, direction, values, result))
    return Scaled(result, *_apply_in_blocks(chains, direction, values, groups, result))


def _apply_in_blocks(
    chains: Sequence[Chain],
    direction: Direction,
    values: NDArray[Any],
    groups: Groups,
    result: NDArray[Any],
) -> _Checks:
    """Transform a large array block by block, on several threads if it is very large."""

    @np.errstate(all="ignore")
    def run(rows: slice) -> _Checks:
        if groups is None and _is_by_column(result):
            return _apply_by_column(chains, direction, values[rows], result[rows])
        blocks = _blocks(
            chains, values[rows], result[rows], groups if groups is None else groups[rows]
        )
        return _combine_checks(
            _apply_chains(block_chains, direction, x, y) for block_chains, x, y in blocks
        )

    # Half of the time goes to the system's clearing of the result's pages, which cores can share.
    threads = min(values.size // _THREAD_VALUES, len(values), _MAX_THREADS, _available_cores())
    if threads < 2:
        return run(slice(None))
    size = -(-len(values) // threads)
    with ThreadPoolExecutor(threads) as pool:
        parts = pool.map(run, (slice(start, start + size) for start in range(0, len(values), size)))
        return _combine_checks(parts)


@np.errstate(all="ignore")
def _apply_chains(
    chains: Sequence[Chain], direction: Direction, values: NDArray[Any], result: NDArray[Any]
) -> _Checks:
    """Transform one block, passing each chain its own features."""
    if len(chains) == 1:
        return _apply_steps(chains[0].steps, direction, values, result)
    checks = []
    for features, steps in chains:
        indices = np.array(features)
        chain_values = values.take(indices, -1)
        chain_result = (
            chain_values
            if chain_values.dtype == result.dtype
            else np.empty(chain_values.shape, result.dtype)
        )
        checks.append(_apply_steps(steps, direction, chain_values, chain_result))
        result[..., indices] = chain_result
    return _combine_checks(checks)


def _is_by_column(array: NDArray[Any]) -> bool:
    """Whether each feature's values lie together in long runs, as in a frame or in NCHW."""
    is_long = array.size >= _LONG_RUN * array.shape[-1]
    return is_long and array.ndim > 1 and array.strides[-1] >= _LONG_RUN * array.itemsize


def _apply_by_column(
    chains: Sequence[Chain], direction: Direction, values: NDArray[Any], result: NDArray[Any]
) -> _Checks:
    """Transform a column-major array a few features at a time, so blocks are contiguous."""
    by_sample = math.prod(values.shape[1:-1])
    size = min(max(_BLOCK_VALUES // by_sample, 1), len(values))
    checks = []
    for chain in chains:
        for features, steps in _feature_runs(chain, max(_BLOCK_VALUES // (size * by_sample), 1)):
            for start in range(0, len(values), size):
                block = np.s_[start : start + size, ..., features]
                checks.append(_apply_steps(steps, direction, values[block], result[block]))
    return _combine_checks(checks)


def _apply_steps(
    steps: Sequence[Step], direction: Direction, values: NDArray[Any], result: NDArray[Any]
) -> _Checks:
    """Run the steps on one block and check the results, in as few passes as possible."""
    out = result if result.itemsize == 8 else np.empty_like(result, np.float64)
    if values.dtype != out.dtype:  # one cast is faster than casting inside the first step
        out[...] = values
        values = out
    is_forward = direction == "forward"
    finite, far = True, False
    squares = None  # of `values`, if they have been checked
    for step in steps if is_forward else reversed(steps):
        if step.hides_infinity and squares is None:
            finite = finite and _is_finite(values, _squares_bound(values))
        values = step.forward(values, out) if is_forward else step.backward(values, out)
        squares = _squares_bound(values) if is_forward and step.standardizes else None
        if squares is not None and not squares < FAR**2:
            largest = _largest_magnitude(values)
            finite, far = finite and largest < np.inf, largest > FAR
    if values is not result:
        result[...] = values
        squares = squares if squares is not None and squares < FAR**2 else None
    if squares is None:
        squares = _squares_bound(result)
        finite = finite and _is_finite(result, squares)
    return finite, far, squares < np.inf


def _combine_checks(checks: Iterable[_Checks]) -> _Checks:
    finite, far, complete = zip((True, False, True), *checks, strict=True)
    return all(finite), any(far), all(complete)


def _available_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _is_finite(block: NDArray[Any], squares: float) -> bool:
    """Whether no value is infinite. Missing values do not count."""
    return squares < np.inf or _largest_magnitude(block) < np.inf


def _squares_bound(block: NDArray[Any]) -> float:
    """An upper bound on every value's square, from one fast pass. NaN if a value is NaN."""
    if block.size <= _RUN_VALUES:
        flat = block.ravel("K")
        return float(flat.dot(flat))
    lines = block.T if block.ndim == 2 and _is_by_column(block) else block.ravel("K")[None]
    tiled_length = lines.shape[1] - lines.shape[1] % _RUN_VALUES
    runs, rest = (
        lines[:, :tiled_length].reshape(len(lines), -1, _RUN_VALUES),
        lines[:, tiled_length:],
    )
    largest = np.maximum.reduce(vecdot(rest, rest)) if rest.size else 0.0
    return float(np.maximum.reduce(vecdot(runs, runs), None, initial=largest))


def _largest_magnitude(block: NDArray[Any]) -> float:
    """The largest absolute value, ignoring NaN."""
    high, low = np.fmax.reduce(block, None, initial=0.0), np.fmin.reduce(block, None, initial=0.0)
    return float(max(high, -low))


def _blocks(
    chains: Sequence[Chain], values: NDArray[Any], result: NDArray[Any], groups: Groups
) -> Iterator[tuple[Sequence[Chain], NDArray[Any], NDArray[Any]]]:
    """Yield `(chains, values, result)` for each block, with chains that broadcast to it."""
    by_sample = values.size // len(values)
    size = max(_BLOCK_VALUES // by_sample, 1)
    if groups is not None:
        for start in range(0, len(values), size):
            rows = slice(start, start + size)
            yield _for_samples(chains, groups[rows], values.ndim), values[rows], result[rows]
        return
    # NumPy pays for each row that it broadcasts over, so the parameters cover a tile of samples.
    tile = min(max(_TILE_VALUES // by_sample, 1), len(values))
    size, tiled_length = size - size % tile, len(values) - len(values) % tile
    tiled = [_for_block(chain, result[:tile]) for chain in chains] if size > 1 else chains
    shape = (-1, tile, *values.shape[1:])
    for start in range(0, tiled_length, size):
        rows = slice(start, min(start + size, tiled_length))
        yield tiled, values[rows].reshape(shape), result[rows].reshape(shape)
    if tiled_length < len(values):
        yield chains, values[tiled_length:], result[tiled_length:]


def _for_samples(chains: Sequence[Chain], groups: NDArray[np.intp], rank: int) -> list[Chain]:
    """The chains with each sample's parameters, looked up by its group."""
    by_sample = groups.reshape(len(groups), *[1] * (rank - 2))
    return [Chain(f, [step.for_samples(by_sample) for step in steps]) for f, steps in chains]


def _feature_runs(chain: Chain, max_length: int) -> Iterator[tuple[slice, list[Step]]]:
    """Split a chain into runs of at most `max_length` adjacent features, and yield their steps."""
    features, start = chain.features, 0
    while start < len(features):
        stop = min(start + max_length, len(features))
        while features[stop - 1] - features[start] >= stop - start:
            stop = (start + stop + 1) // 2
        steps = (_for_features(step, slice(start, stop)) for step in chain.steps)
        needed = [step for step in steps if not step.is_neutral]
        yield slice(features[start], features[stop - 1] + 1), needed
        start = stop


def _for_features(step: Step, indices: slice) -> Step:
    """The step restricted to a slice of its features."""
    return step.map_arrays(lambda array: array if array.shape[1] == 1 else array[:, indices])


def _for_block(chain: Chain, block: NDArray[Any]) -> Chain:
    """The chain with its parameters expanded to this block's shape."""
    if len(chain.features) < block.shape[-1]:
        block = block[..., chain.features]
    return Chain(chain.features, [step.for_block(block) for step in chain.steps])
