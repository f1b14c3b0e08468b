"""Options with an entry for each sample: `mask`, `groups` and `weights`."""

from typing import Any

from numpy.typing import NDArray

from zscale.engine.inputs.axes import ArrangedBatch
from zscale.errors import InvalidOption


class PerSampleOption:
    """Hands each batch its own entries, and checks that their number is that of the samples."""

    def __init__(self, option: str, array: NDArray[Any]) -> None:
        self._option, self.array, self._taken = option, array, 0

    def take(self, arranged: ArrangedBatch) -> NDArray[Any]:
        """The entries of this batch's samples."""
        if arranged.axis == 0 and len(arranged.sent_shape) > 1:
            raise InvalidOption(
                f"{self._option!r} has an entry for each sample, and samples lie along axis 0, "
                "so 'feature_axis' cannot be 0 too. Transpose the data."
            )
        start, self._taken = self._taken, self._taken + arranged.batch.shape[0]
        if self._taken > len(self.array):
            self._refuse(f"at least {self._taken:,}" if start else f"{self._taken:,}")
        return self.array[start : self._taken]

    def take_all(self) -> NDArray[Any]:
        self._taken = len(self.array)
        return self.array

    def check_all_taken(self) -> None:
        if self._taken != len(self.array):
            self._refuse(f"{self._taken:,}")

    def _refuse(self, expected: str) -> None:
        raise InvalidOption(
            f"{self._option!r} has the shape {list(self.array.shape)}; expected an entry for "
            f"each sample, of which the data has {expected}."
        )
