"""Running chains of steps over an array, in blocks that fit the processor's cache.

Each step works on one value at a time, so a result never depends on its neighbours.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.core.steps.base import Chain, Step

FAR = 100  # scales from the centre

_BLOCK_VALUES = 2**16
_RUN_VALUES = 2**10  # the squares of this many standardized values stay well below FAR's
_THREAD_VALUES = 2**22  # more than a stream's batch has, so that only whole arrays get threads
_MOST_THREADS = 4

Direction = Literal["forward", "backward"]
Groups = NDArray[np.intp] | None


class Scaled(NamedTuple):
    """The results, and what was noticed on the way to them."""

    values: NDArray[Any]
    finite: bool  # no value was infinite, before or after any step
    far: bool  # going forward, some value lay more than FAR scales from its centre


_Checks = tuple[bool, bool]  # `finite` and `far`


def apply(
    chains: Sequence[Chain],
    direction: Direction,
    values: NDArray[Any],
    groups: Groups,
    dtype: np.dtype[Any],
) -> Scaled:
    """Transform `[samples, ..., features]`. `groups` gives each sample's row of the steps."""
    result = np.empty_like(values, dtype)
    if groups is None and values.size <= _BLOCK_VALUES:
        return Scaled(result, *_apply_chains(chains, direction, values, result))

    def run(rows: slice) -> _Checks:
        blocks = _blocks(
            chains, values[rows], result[rows], groups if groups is None else groups[rows]
        )
        return _combined(_apply_chains(own, direction, x, y) for own, x, y in blocks)

    # Half of the time goes to the system's clearing of the result's pages, which cores can share.
    threads = min(values.size // _THREAD_VALUES, len(values), _MOST_THREADS, _cores())
    if threads < 2:
        return Scaled(result, *run(slice(None)))
    size = -(-len(values) // threads)
    with ThreadPoolExecutor(threads) as pool:
        parts = pool.map(run, (slice(at, at + size) for at in range(0, len(values), size)))
        return Scaled(result, *_combined(parts))


def _apply_chains(
    chains: Sequence[Chain], direction: Direction, values: NDArray[Any], result: NDArray[Any]
) -> _Checks:
    if len(chains) == 1:
        return _apply_steps(chains[0].steps, direction, values, result)
    checks = []
    for features, steps in chains:
        own_values = values[..., features]
        own_result = np.empty_like(own_values, result.dtype)
        checks.append(_apply_steps(steps, direction, own_values, own_result))
        result[..., features] = own_result
    return _combined(checks)


@np.errstate(all="ignore")
def _apply_steps(
    steps: Sequence[Step], direction: Direction, values: NDArray[Any], result: NDArray[Any]
) -> _Checks:
    """Write one block's results, and look for infinity as seldom as possible."""
    out = result if result.itemsize == 8 else np.empty_like(result, np.float64)
    is_forward = direction == "forward"
    finite, far, is_checked = True, False, False
    for step in steps if is_forward else reversed(steps):
        if step.hides_infinity and not is_checked:
            finite = finite and _is_finite(values)
        values = step.forward(values, out) if is_forward else step.backward(values, out)
        is_checked = is_forward and step.standardizes
        if is_checked and not _sum_of_squares(values) < FAR**2:
            largest = _largest_magnitude(values)
            finite, far = finite and largest < np.inf, largest > FAR
    if values is not result:
        result[...], is_checked = values, False
    return finite and (is_checked or _is_finite(result)), far


def _combined(checks: Iterable[_Checks]) -> _Checks:
    finite, far = True, False
    for is_finite, is_far in checks:
        finite, far = finite and is_finite, far or is_far
    return finite, far


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _is_finite(block: NDArray[Any]) -> bool:
    """Whether no value is infinite. Missing values do not count."""
    if block.dtype.kind != "f":
        return True
    return _sum_of_squares(block) < np.inf or _largest_magnitude(block) < np.inf


def _sum_of_squares(block: NDArray[Any]) -> float:
    """The largest for any run of values, or NaN. One quick pass bounds every value's square."""
    flat = block.ravel("K")
    if len(flat) <= _RUN_VALUES:
        return float(flat.dot(flat))
    runs, first = flat[len(flat) % _RUN_VALUES :].reshape(-1, _RUN_VALUES), flat[:_RUN_VALUES]
    return float(np.vecdot(runs, runs).max(initial=first.dot(first)))


def _largest_magnitude(block: NDArray[Any]) -> float:
    """Of the values that are not missing."""
    return float(np.fmax.reduce(np.abs(block), None, initial=0.0))


def _blocks(
    chains: Sequence[Chain], values: NDArray[Any], result: NDArray[Any], groups: Groups
) -> Iterator[tuple[Sequence[Chain], NDArray[Any], NDArray[Any]]]:
    """Matching blocks of the values and the result, each after chains that broadcast to it."""
    size = max(_BLOCK_VALUES * len(values) // max(values.size, 1), 1)
    for_full_blocks = chains
    if groups is None and size > 1:
        for_full_blocks = [_for_block(chain, result[:size]) for chain in chains]
    for start in range(0, len(values), size):
        rows = slice(start, start + size)
        own = for_full_blocks if rows.stop <= len(values) else chains
        if groups is not None:
            by_sample = groups[rows].reshape(-1, *[1] * (values.ndim - 2))
            own = [Chain(f, [step.for_samples(by_sample) for step in steps]) for f, steps in chains]
        yield own, values[rows], result[rows]


def _for_block(chain: Chain, block: NDArray[Any]) -> Chain:
    if len(chain.features) < block.shape[-1]:
        block = block[..., chain.features]
    return Chain(chain.features, [step.for_block(block) for step in chain.steps])
