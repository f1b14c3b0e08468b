"""Options with an entry for each sample, dealt out to the batches as they come."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.engine.inputs.layout import Arranged, Binding
from zscale.errors import InvalidOption
from zscale.formats.numpy.batch import ArrayBatch


class PerSample:
    def __init__(self, option: str, array: NDArray[Any]) -> None:
        self._option, self.array, self.taken = option, array, 0

    def take(self, view: Arranged) -> NDArray[Any]:
        """The entries of this batch's samples."""
        if view.axis == 0 and len(view.sent_shape) > 1:
            raise InvalidOption(
                f"{self._option!r} has an entry for each sample, and samples lie along axis 0, "
                "so 'feature_axis' cannot be 0 too. Transpose the data."
            )
        start, self.taken = self.taken, self.taken + view.batch.shape[0]
        if self.taken > len(self.array):
            self._refuse(f"at least {self.taken:,}" if start else f"{self.taken:,}")
        return self.array[start : self.taken]

    def check_all_taken(self) -> None:
        if self.taken != len(self.array):
            self._refuse(f"{self.taken:,}")

    def _refuse(self, expected: str) -> None:
        raise InvalidOption(
            f"{self._option!r} has the shape {list(self.array.shape)}; expected an entry for "
            f"each sample, of which the data has {expected}."
        )


def mask_of(mask: PerSample, view: Arranged, binding: Binding) -> NDArray[np.bool_]:
    """The mask of a batch's features, which broadcasts against their values."""
    sent, axis, given = view.sent_shape, view.axis, mask.array.shape
    short = sent if axis is None else sent[:axis] + sent[axis + 1 :]
    skipped = 0 if axis == 0 else 1  # a stream's length is only known at its end
    if not any(len(given) == len(s) and given[skipped:] == s[skipped:] for s in (sent, short)):
        raise InvalidOption(
            f"'mask' has the shape {list(given)}; expected the data's shape {list(sent)}, "
            f"or that without the feature axis, {list(short)}."
        )
    if axis == 0:
        part, mask.taken = mask.array, len(mask.array)
    else:
        part = mask.take(view)
    if axis is not None and part.ndim < len(sent):
        return ArrayBatch(np.expand_dims(part, axis)).arranged(axis).array
    part = ArrayBatch(part).arranged(axis).array
    lacking = len(binding.names) - part.shape[-1]  # features that were left out are not padding
    part = np.pad(part, [(0, 0)] * (part.ndim - 1) + [(0, lacking)], constant_values=True)
    return part[..., list(binding.columns)]
