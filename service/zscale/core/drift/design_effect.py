"""The design effect: how many independent values a tensor's samples amount to.

The pixels of one image go together, so a thousand of them say less than a thousand rows do.
How much less shows in how far the samples' means scatter: Kish's (1965) design effect.
"""

from dataclasses import dataclass

import numpy as np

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
    @np.errstate(all="ignore")
    def of(cls, by_sample: Floats) -> "Scatter":
        """From sums over each sample's values, shaped `[6, features, samples]`.

        They are of the first two signals, each followed by that of its square; then how many
        values are present, and how many are not padding.
        """
        counts, real_counts = by_sample[4:]
        signals = np.array([by_sample[:2], by_sample[2:4], [counts, counts]])
        weights = np.array([counts, counts, real_counts])
        means = signals[:, 0] / weights.clip(1)
        within = (signals[:, 1] - signals[:, 0] * means).clip(0)
        width, samples = counts.shape
        moments = Moments.of(
            np.array([means, means]).reshape(-1, samples).T,
            np.array([weights, weights**2]).reshape(-1, samples).T,
        )
        sums = np.array([within.sum(axis=-1), np.count_nonzero(weights, axis=-1)])
        shape = 2, _SIGNALS, width
        return cls(Moments(moments.state.reshape(-1, *shape)), sums)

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
