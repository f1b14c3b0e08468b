"""A batch's numbers without the batch: what drift compares, and an observer sees."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.engine.inputs.samples import Flags, Samples


class CheckedBatch(NamedTuple):
    """Values in the data's own units: not yet filled or pre-transformed, and NaN where missing."""

    values: NDArray[Any]  # [samples, ..., features]
    n_samples: int  # as a report counts them
    places: Sequence[int] | None = None  # of its features among the fitted ones; None for all
    real: Flags | None = None  # false for padding
    groups: NDArray[np.intp] | None = None  # the summary's row for each sample

    @classmethod
    def of(cls, samples: Samples, places: Sequence[int] | None) -> "CheckedBatch":
        values, real, groups = samples.values, samples.real, samples.groups
        # With features on axis 0 all is read as one sample, but its next axis has observations.
        if samples.arranged.axis == 0 and values.ndim > 2:
            values = values[0]
            real = None if real is None else real[0]
            groups = None if groups is None else groups.repeat(len(values))
        return cls(values, samples.count, places, real, groups)


Observer = Callable[[CheckedBatch], None]
"""Sees each batch of a transform once. The arrays are valid only until it returns."""
