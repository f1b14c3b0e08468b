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

FAR = 100  # scales from the centre

_FEW_VALUES = 2**16  # are not worth cutting into blocks
_BLOCK_VALUES = 2**17
_TILE_VALUES = 2**12  # parameters that are repeated to this size still stay in the nearest cache
_RUN_VALUES = 2**10  # the squares of this many standardized values stay well below FAR's
_LONG_RUN = 2**8  # values; NumPy works through shorter runs slowly
_THREAD_VALUES = 2**22  # more than a stream's batch has, so that only whole arrays get threads
_MOST_THREADS = 4

Direction = Literal["forward", "backward"]
Groups = NDArray[np.intp] | None


class Scaled(NamedTuple):
    """The results, and what was noticed on the way to them."""

    values: NDArray[Any]
    finite: bool  # no value was infinite, before or after any step
    far: bool  # going forward, some value lay more than FAR scales from its centre
    complete: bool  # no result is missing; False tells nothing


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
    if values.size <= _FEW_VALUES:
        own = chains if groups is None else _for_samples(chains, groups, values.ndim)
        return Scaled(result, *_apply_chains(own, direction, values, result))
    return Scaled(result, *_apply_in_blocks(chains, direction, values, groups, result))


def _apply_in_blocks(
    chains: Sequence[Chain],
    direction: Direction,
    values: NDArray[Any],
    groups: Groups,
    result: NDArray[Any],
) -> _Checks:
    @np.errstate(all="ignore")
    def run(rows: slice) -> _Checks:
        if groups is None and _is_by_column(result):
            return _apply_by_column(chains, direction, values[rows], result[rows])
        blocks = _blocks(
            chains, values[rows], result[rows], groups if groups is None else groups[rows]
        )
        return _combined(_apply_chains(own, direction, x, y) for own, x, y in blocks)

    # Half of the time goes to the system's clearing of the result's pages, which cores can share.
    threads = min(values.size // _THREAD_VALUES, len(values), _MOST_THREADS, _cores())
    if threads < 2:
        return run(slice(None))
    size = -(-len(values) // threads)
    with ThreadPoolExecutor(threads) as pool:
        parts = pool.map(run, (slice(at, at + size) for at in range(0, len(values), size)))
        return _combined(parts)


@np.errstate(all="ignore")
def _apply_chains(
    chains: Sequence[Chain], direction: Direction, values: NDArray[Any], result: NDArray[Any]
) -> _Checks:
    if len(chains) == 1:
        return _apply_steps(chains[0].steps, direction, values, result)
    checks = []
    for features, steps in chains:
        indices = np.array(features)
        own = values.take(indices, -1)
        own_result = own if own.dtype == result.dtype else np.empty(own.shape, result.dtype)
        checks.append(_apply_steps(steps, direction, own, own_result))
        result[..., indices] = own_result
    return _combined(checks)


def _is_by_column(array: NDArray[Any]) -> bool:
    """Whether each feature's values lie together in long runs, as in a frame or in NCHW."""
    is_long = array.size >= _LONG_RUN * array.shape[-1]
    return is_long and array.ndim > 1 and array.strides[-1] >= _LONG_RUN * array.itemsize


def _apply_by_column(
    chains: Sequence[Chain], direction: Direction, values: NDArray[Any], result: NDArray[Any]
) -> _Checks:
    """Work on a few features at a time, so that a block is in one piece and needs no gathering."""
    by_sample = math.prod(values.shape[1:-1])
    size = min(max(_BLOCK_VALUES // by_sample, 1), len(values))
    checks = []
    for chain in chains:
        for features, steps in _runs(chain, max(_BLOCK_VALUES // (size * by_sample), 1)):
            for start in range(0, len(values), size):
                block = np.s_[start : start + size, ..., features]
                checks.append(_apply_steps(steps, direction, values[block], result[block]))
    return _combined(checks)


def _apply_steps(
    steps: Sequence[Step], direction: Direction, values: NDArray[Any], result: NDArray[Any]
) -> _Checks:
    """Write one block's results, and look for infinity as seldom as possible."""
    out = result if result.itemsize == 8 else np.empty_like(result, np.float64)
    if values.dtype != out.dtype:  # sooner at once than piecemeal, inside the first step
        out[...] = values
        values = out
    is_forward = direction == "forward"
    finite, far = True, False
    squares = None  # of `values`, if they have been checked
    for step in steps if is_forward else reversed(steps):
        if step.hides_infinity and squares is None:
            finite = finite and _is_finite(values, _sum_of_squares(values))
        values = step.forward(values, out) if is_forward else step.backward(values, out)
        squares = _sum_of_squares(values) if is_forward and step.standardizes else None
        if squares is not None and not squares < FAR**2:
            largest = _largest_magnitude(values)
            finite, far = finite and largest < np.inf, largest > FAR
    if values is not result:
        result[...] = values
        squares = squares if squares is not None and squares < FAR**2 else None
    if squares is None:
        squares = _sum_of_squares(result)
        finite = finite and _is_finite(result, squares)
    return finite, far, squares < np.inf


def _combined(checks: Iterable[_Checks]) -> _Checks:
    finite, far, complete = zip((True, False, True), *checks, strict=True)
    return all(finite), any(far), all(complete)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _is_finite(block: NDArray[Any], squares: float) -> bool:
    """Whether no value is infinite. Missing values do not count."""
    return squares < np.inf or _largest_magnitude(block) < np.inf


def _sum_of_squares(block: NDArray[Any]) -> float:
    """The largest for any run of values, or NaN. One quick pass bounds every value's square."""
    if block.size <= _RUN_VALUES:
        flat = block.ravel("K")
        return float(flat.dot(flat))
    lines = block.T if block.ndim == 2 and _is_by_column(block) else block.ravel("K")[None]
    whole = lines.shape[1] - lines.shape[1] % _RUN_VALUES
    runs, rest = lines[:, :whole].reshape(len(lines), -1, _RUN_VALUES), lines[:, whole:]
    largest = np.maximum.reduce(vecdot(rest, rest)) if rest.size else 0.0
    return float(np.maximum.reduce(vecdot(runs, runs), None, initial=largest))


def _largest_magnitude(block: NDArray[Any]) -> float:
    """Of the values that are not missing."""
    high, low = np.fmax.reduce(block, None, initial=0.0), np.fmin.reduce(block, None, initial=0.0)
    return float(max(high, -low))


def _blocks(
    chains: Sequence[Chain], values: NDArray[Any], result: NDArray[Any], groups: Groups
) -> Iterator[tuple[Sequence[Chain], NDArray[Any], NDArray[Any]]]:
    """Matching blocks of the values and the result, each after chains that broadcast to it."""
    by_sample = values.size // len(values)
    size = max(_BLOCK_VALUES // by_sample, 1)
    if groups is not None:
        for start in range(0, len(values), size):
            rows = slice(start, start + size)
            yield _for_samples(chains, groups[rows], values.ndim), values[rows], result[rows]
        return
    # NumPy pays for each row that it broadcasts over, so the parameters cover a tile of samples.
    tile = min(max(_TILE_VALUES // by_sample, 1), len(values))
    size, whole = size - size % tile, len(values) - len(values) % tile
    tiled = [_for_block(chain, result[:tile]) for chain in chains] if size > 1 else chains
    shape = (-1, tile, *values.shape[1:])
    for start in range(0, whole, size):
        rows = slice(start, min(start + size, whole))
        yield tiled, values[rows].reshape(shape), result[rows].reshape(shape)
    if whole < len(values):
        yield chains, values[whole:], result[whole:]


def _for_samples(chains: Sequence[Chain], groups: NDArray[np.intp], rank: int) -> list[Chain]:
    by_sample = groups.reshape(len(groups), *[1] * (rank - 2))
    return [Chain(f, [step.for_samples(by_sample) for step in steps]) for f, steps in chains]


def _runs(chain: Chain, most: int) -> Iterator[tuple[slice, list[Step]]]:
    """The chain's features in runs of at most this many neighbours, each with its own steps."""
    features, start = chain.features, 0
    while start < len(features):
        stop = min(start + most, len(features))
        while features[stop - 1] - features[start] >= stop - start:
            stop = (start + stop + 1) // 2
        steps = (_for_features(step, slice(start, stop)) for step in chain.steps)
        needed = [step for step in steps if not step.is_neutral]
        yield slice(features[start], features[stop - 1] + 1), needed
        start = stop


def _for_features(step: Step, indices: slice) -> Step:
    return step.map_arrays(lambda array: array if array.shape[1] == 1 else array[:, indices])


def _for_block(chain: Chain, block: NDArray[Any]) -> Chain:
    if len(chain.features) < block.shape[-1]:
        block = block[..., chain.features]
    return Chain(chain.features, [step.for_block(block) for step in chain.steps])
