"""A batch's numbers without the batch: what drift compares, and an observer sees."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.engine.inputs.samples import Flags, Samples

Arrays = tuple[NDArray[Any], Flags | None, NDArray[np.intp] | None]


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

    @classmethod
    def joined(cls, batches: Sequence["CheckedBatch"]) -> "CheckedBatch":
        """One or more batches of the same `kind`, as one."""
        values, n_samples, places, real, groups = zip(*batches, strict=True)
        return cls(
            np.concatenate(values, dtype=np.float64),
            sum(n_samples),
            places[0],
            None if real[0] is None else np.concatenate(real),
            None if groups[0] is None else np.concatenate(groups),
        )

    @property
    def kind(self) -> Hashable:
        """Equal for batches that can be joined."""
        values, _, places, real, groups = self
        return places and tuple(places), values.shape[1:], real is None, groups is None

    def slices(self, size: int) -> Iterator[Arrays]:
        """The values, `real` and `groups` of runs of samples that hold about this many values."""
        values, real, groups = self.values, self.real, self.groups
        step = max(size * len(values) // max(values.size, 1), 1)
        for start in range(0, len(values) if values.size else 0, step):
            rows = slice(start, start + step)
            yield (
                values[rows],
                None if real is None else real[rows],
                None if groups is None else groups[rows],
            )


Observer = Callable[[CheckedBatch], None]
"""Sees each batch of a transform once. The arrays are valid only until it returns."""
