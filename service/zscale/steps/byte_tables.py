"""Images have only 256 values for each channel, so their results are looked up in a table."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FEWEST_VALUES = 2**18  # of each channel; fewer do not repay making its table
_SMALLEST_PLANE = 2**12
_PAIRS_AT_ONCE = 2**14  # `take` first widens its indices, which should stay in the cache


def is_worth_a_table(values: NDArray[Any]) -> bool:
    """Whether these are many bytes, of which each channel of a sample is in one piece (NCHW)."""
    if values.itemsize > 1 or values.dtype != np.uint8 or values.ndim < 3:
        return False
    plane = math.prod(values.shape[1:-1])
    is_large = plane >= _SMALLEST_PLANE and len(values) * plane >= _FEWEST_VALUES
    return is_large and plane % 2 == 0 and np.moveaxis(values, -1, 1).flags.c_contiguous


def every_byte(values: NDArray[Any]) -> NDArray[np.uint8]:
    """The values 0 to 255, for each channel."""
    return np.arange(256, dtype=np.uint8)[:, None].repeat(values.shape[-1], axis=1)


def look_up(results: NDArray[Any], values: NDArray[Any], out: NDArray[Any]) -> None:
    """Write each value's row of `results` to `out`, which is laid out as `values`.

    Two neighbours are looked up at once, which halves the time.
    """
    shape = len(values), values.shape[-1], -1
    pair = np.dtype((np.void, 2 * out.itemsize))
    pairs = np.moveaxis(values, -1, 1).reshape(shape).view(np.uint16)
    paired_out = np.moveaxis(out, -1, 1).reshape(shape).view(pair)
    assert np.may_share_memory(paired_out, out)
    every_pair = np.arange(2**16, dtype=np.uint16).view(np.uint8)
    for channel in range(values.shape[-1]):
        table = results[:, channel].take(every_pair).view(pair)
        for plane, plane_out in zip(pairs[:, channel], paired_out[:, channel], strict=True):
            for start in range(0, len(plane), _PAIRS_AT_ONCE):
                part = slice(start, start + _PAIRS_AT_ONCE)
                table.take(plane[part], out=plane_out[part], mode="wrap")  # "raise" would copy
