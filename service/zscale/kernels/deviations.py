"""The calls to deviations.c, which compares new values with fitted statistics.

A value's score is `(x - mean) / std`. Its three deviations are whether it lies outside the fitted
range, and the square and the fourth power of the score after clipping. Missing values add nothing.

`reference` is shaped `[groups, 4, width]`: the mean, `1 / std`, and the ends of the range.
`groups` gives each sample's index in it, which is 0 by default.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.kernels import library
from zscale.kernels.arrays import Floats, View, address, checked_indices


def add_table_deviations(
    totals: Floats, table: NDArray[Any], groups: NDArray[Any] | None, reference: Floats, clip: float
) -> None:
    """Add each row's deviations to its group's totals, which are shaped `[groups, 3, width]`."""
    rows, width = table.shape
    values, codes = View(table), _checked_groups(groups, rows, reference)
    library.kernel.table_deviations(
        values.packed,
        None if codes is None else codes.ctypes.data,
        address(reference, (len(reference), 4, width)),
        clip,
        address(totals, (len(reference), 3, width), written=True),
    )


def sample_deviations(
    tensor: NDArray[Any], groups: NDArray[Any] | None, reference: Floats, clip: float
) -> Floats:
    """The sums within each sample of `[samples, values, width]`, shaped `[samples, 6, width]`.

    They are of the three deviations, the unclipped score, its square, and the values present.
    """
    samples, length, width = tensor.shape
    values, codes = View(tensor), _checked_groups(groups, samples, reference)
    sums = np.empty((samples, 6, width))
    library.kernel.sample_deviations(
        *(values.packed, samples, length),
        None if codes is None else codes.ctypes.data,
        address(reference, (len(reference), 4, width)),
        clip,
        sums.ctypes.data,
    )
    return sums


def _checked_groups(
    groups: NDArray[Any] | None, samples: int, reference: Floats
) -> NDArray[np.int64] | None:
    if not len(reference):
        raise ValueError("The kernel needs the statistics of at least one group.")
    return None if groups is None else checked_indices(groups, samples, len(reference))
