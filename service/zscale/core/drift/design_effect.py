"""The design effect: how many independent values a tensor's samples amount to.

The pixels of one image go together, so a thousand of them say less than a thousand rows do.
How much less shows in how far the samples' means scatter: Kish's (1965) design effect.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from zscale.core.dots import vecdot
from zscale.core.drift import p_values
from zscale.core.summary.moments import Floats, Moments

_CRITICAL_SCORE = 3.3  # about where the tests decide
_SIGNALS = 3  # the standardized value, its clipped square, and being present
# Standardized values should have variance 1. If they show less, the rest is taken to lie between
# samples: a rare kind of sample may just not have come.
_EXPECTED_VARIANCES = np.array([[1.0], [0.0], [0.0]])


@dataclass(frozen=True, slots=True, eq=False)
class Scatter:
    """How three signals vary within samples and between them. It merges with `+`."""

    # Of the samples' means, weighted by their counts and by the squares of those.
    means: Moments  # [2, signals, features]
    # The squared distances of values from their sample's mean, and the number of samples.
    sums: Floats  # [2, signals, features]

    @classmethod
    def empty(cls, width: int) -> "Scatter":
        return cls(Moments.empty(2, _SIGNALS, width), np.zeros((2, _SIGNALS, width)))

    @classmethod
    def of(
        cls, scores: Floats, squares: Floats, present: NDArray[np.bool_], real_counts: Floats
    ) -> "Scatter":
        """Arrays are `[samples, features, values]`, and 0 where no value is present.

        `real_counts` is how many values of each sample and feature are not padding.
        """
        counts = present.sum(axis=-1, dtype=np.uint32).astype(np.float64)
        means, within = [], []
        for signal in (scores, squares):
            means.append(signal.sum(axis=-1) / counts.clip(1))
            centred = signal - means[-1][..., None]
            centred *= present
            within.append(vecdot(centred, centred))
        means.append(counts / real_counts.clip(1))
        within.append(counts * (1 - means[-1]))
        weights, width = np.hstack([counts, counts, real_counts]), counts.shape[1]
        moments = Moments.of(np.hstack(means * 2), np.hstack([weights, weights**2]))
        sums = np.array([np.hstack(within).sum(axis=0), np.count_nonzero(weights, axis=0)])
        shape = 2, _SIGNALS, width
        return cls(Moments(moments.state.reshape(-1, *shape)), sums.reshape(shape))

    def __add__(self, other: "Scatter") -> "Scatter":
        return Scatter(self.means + other.means, self.sums + other.sums)

    @np.errstate(all="ignore")
    def correlations(self) -> tuple[Floats, Floats]:
        """Within a sample, for each feature: that of its values, and that of its gaps.

        They run from 0 to 1. Few samples give a high estimate, and no basis for one gives 1.
        """
        (within, samples), (count, squared_count) = self.sums, self.means.count
        total = within + self.means.m2[0]
        effect = self.means.m2[1] / total * samples / (samples - 1)
        effect *= p_values.student_variance_factor(_CRITICAL_SCORE, samples - 1)
        found = (effect - 1) / (squared_count / count - 1)
        shown = np.fmin(total / count / _EXPECTED_VARIANCES, 1)
        scores, squares, gaps = np.where(np.isfinite(found), 1 - (1 - found.clip(0, 1)) * shown, 1)
        return np.maximum(scores, squares), gaps


def effective_count(count: Floats, per_sample: Floats, correlation: Floats) -> Floats:
    """How many independent values say as much as `count` that come `per_sample` at a time."""
    effect: Floats = 1 + correlation * (np.maximum(per_sample, 1) - 1)
    return count / effect
