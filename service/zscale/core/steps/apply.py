"""The two formulas, applied in float64 to blocks that fit the processor's cache.

    forward:   y = gamma * clip((x - center) / scale) + beta
    backward:  x = (y - beta) / gamma * scale + center

Every step is one IEEE operation on one value, so a result never depends on its neighbours.
"""

import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.core.summary.moments import Floats

FAR = 100  # scales from the centre

_BLOCK_VALUES = 2**16
_RUN_VALUES = 2**10  # the squares of this many standardized values stay well below FAR's
_THREAD_VALUES = 2**22  # more than a stream's batch has, so that only whole arrays get threads
_MOST_THREADS = 4


class Scaling(NamedTuple):
    """Each array is `[1, features]` if all groups share it, and else has a row for each group."""

    center: Floats
    scale: Floats
    gamma: Floats | None = None  # None is 1, and saves a pass
    beta: Floats | None = None  # None is 0


class Scaled(NamedTuple):
    values: NDArray[Any]
    finite: bool  # no value is infinite
    far: bool  # going forward, some value lay more than FAR scales from its centre


Groups = NDArray[np.intp] | None
Blocks = Iterable[tuple[NDArray[Any], NDArray[Any], Scaling]]  # values, results, and parameters
Verdict = tuple[bool, bool]  # as in `Scaled`


def forward(
    values: NDArray[Any],
    scaling: Scaling,
    groups: Groups,
    dtype: np.dtype[Any],
    clip: tuple[float, float] | None = None,
) -> Scaled:
    """Scale `[samples, ..., features]`. `groups` gives each sample's row of the scaling."""
    return _apply(lambda blocks: _forward(blocks, clip), values, scaling, groups, dtype)


def backward(
    values: NDArray[Any], scaling: Scaling, groups: Groups, dtype: np.dtype[Any]
) -> Scaled:
    """Undo `forward`, all but its clip."""
    return _apply(_backward, values, scaling, groups, dtype)


@np.errstate(all="ignore")
def _forward(blocks: Blocks, clip: tuple[float, float] | None) -> Verdict:
    finite, far = True, False
    for x, y, (center, scale, gamma, beta) in blocks:
        z = np.subtract(x, center, out=y if y.itemsize == 8 else None, dtype=np.float64)
        z /= scale
        if not _sum_of_squares(z) < FAR**2:
            largest = _largest_magnitude(z)
            finite, far = finite and largest < np.inf, far or largest > FAR
        if clip is not None:
            z.clip(*clip, out=z)
        if gamma is not None:
            z *= gamma
        if beta is not None:
            z += beta
        if z is not y:
            y[...] = z
        if z is not y or gamma is not None or beta is not None:
            finite = finite and _is_finite(y)
    return finite, far


@np.errstate(all="ignore")
def _backward(blocks: Blocks) -> Verdict:
    finite = True
    for y, x, (center, scale, gamma, beta) in blocks:
        out = x if x.itemsize == 8 else None
        if beta is not None:
            y = out = np.subtract(y, beta, out=out, dtype=np.float64)
        if gamma is not None:
            y = out = np.divide(y, gamma, out=out, dtype=np.float64)
        out = np.multiply(y, scale, out=out, dtype=np.float64)
        out += center
        if out is not x:
            x[...] = out
        finite = finite and _is_finite(x)
    return finite, False


def _apply(
    formula: Callable[[Blocks], Verdict],
    values: NDArray[Any],
    scaling: Scaling,
    groups: Groups,
    dtype: np.dtype[Any],
) -> Scaled:
    result = np.empty_like(values, dtype)
    if groups is None and values.size <= _BLOCK_VALUES:
        return Scaled(result, *formula([(values, result, scaling)]))

    def run(rows: slice) -> Verdict:
        own_groups = None if groups is None else groups[rows]
        return formula(_blocks(values[rows], result[rows], scaling, own_groups))

    # Half of the time goes to the system's clearing of the result's pages, which cores can share.
    threads = min(values.size // _THREAD_VALUES, len(values), _MOST_THREADS, _cores())
    if threads < 2:
        return Scaled(result, *run(slice(None)))
    step = -(-len(values) // threads)
    with ThreadPoolExecutor(threads) as pool:
        parts = pool.map(run, (slice(at, at + step) for at in range(0, len(values), step)))
        finite, far = zip(*parts, strict=True)
    return Scaled(result, all(finite), any(far))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@np.errstate(all="ignore")
def misfits(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[np.bool_]:
    """Where a type cannot hold a value. Missing values fit, and infinity fits any float."""
    if dtype.kind == "f":
        return np.isinf(values.astype(dtype)) & np.isfinite(values)  # type: ignore[no-any-return]
    limits = np.iinfo(dtype)
    outside = (values < float(limits.min)) | (values >= float(limits.max + 1))
    return outside | (np.abs(values - np.rint(values)) > 0)  # type: ignore[no-any-return]


def _is_finite(block: NDArray[Any]) -> bool:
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


def _blocks(values: NDArray[Any], result: NDArray[Any], scaling: Scaling, groups: Groups) -> Blocks:
    """Matching blocks of the values and the result, with a scaling that broadcasts to them."""
    step = max(_BLOCK_VALUES * len(values) // max(values.size, 1), 1)
    # NumPy pays for each row of a broadcast, so narrow rows get parameters of a whole block.
    filled = _filled(scaling, result[:step]) if groups is None and step > 1 else None
    for start in range(0, len(values), step):
        rows = slice(start, start + step)
        if groups is not None:
            yield values[rows], result[rows], _of_groups(scaling, groups[rows], values.ndim)
        else:
            is_whole = filled is not None and rows.stop <= len(values)
            yield values[rows], result[rows], filled if filled and is_whole else scaling


def _filled(scaling: Scaling, block: NDArray[Any]) -> Scaling:
    return Scaling._make(
        None if array is None else np.full_like(block, array, np.float64) for array in scaling
    )


def _of_groups(scaling: Scaling, groups: NDArray[np.intp], rank: int) -> Scaling:
    rows = groups.reshape(-1, *[1] * (rank - 2))
    return Scaling._make(
        array if array is None or len(array) == 1 else array.take(rows, axis=0) for array in scaling
    )
