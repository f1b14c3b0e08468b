"""The design effect: how many independent values a tensor's samples amount to.

The pixels of one image go together, so a thousand of them say less than a thousand rows do.
How much less shows in how far the samples' means scatter: Kish's (1965) design effect.
"""

import numpy as np
from numpy.typing import NDArray

from zscale.core.drift import p_values
from zscale.core.summary.moments import Accumulator, Floats

_CRITICAL_SCORE = 3.3  # about where the tests decide


class WithinSampleCorrelation:
    """Measures the correlation of a signal's values within a sample, for each feature."""

    def __init__(self, width: int) -> None:
        self._values, self._means = Accumulator(width), Accumulator(width)
        self._samples = np.zeros(width)

    def add(self, signal: Floats, used: NDArray[np.bool_]) -> None:
        """Take arrays shaped `[samples, values, features]`."""
        counts = used.sum(axis=1, dtype=np.float64)
        self._samples += np.count_nonzero(counts, axis=0)
        self._values.add(np.where(used, signal, np.nan).reshape(-1, signal.shape[-1]))
        self._means.add(signal.sum(axis=1, where=used) / counts.clip(1), counts**2)

    @np.errstate(all="ignore")
    def correlation(self, variance: float = 0) -> Floats:
        """From 0 to 1. Few samples give a high estimate, and no basis for one gives 1.

        If the signal should have this `variance` and shows less, the rest is taken to lie between
        samples: a rare kind of sample may just not have come.
        """
        values, means, degrees_of_freedom = (
            self._values.result(),
            self._means.result(),
            self._samples - 1,
        )
        effect = means.m2 / values.m2 * self._samples / degrees_of_freedom
        effect *= p_values.student_variance_factor(_CRITICAL_SCORE, degrees_of_freedom)
        correlation = (effect - 1) / (means.count / values.count - 1)
        shown = np.fmin(values.m2 / values.count / variance, 1)
        return np.where(np.isfinite(correlation), 1 - (1 - correlation.clip(0, 1)) * shown, 1)


def effective_count(count: Floats, per_sample: Floats, correlation: Floats) -> Floats:
    """How many independent values say as much as `count` that come `per_sample` at a time."""
    effect: Floats = 1 + correlation * (np.maximum(per_sample, 1) - 1)
    return count / effect
