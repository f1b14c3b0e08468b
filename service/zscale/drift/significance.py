"""P-values for the drift tests, and the design effect that corrects them for dependent values.

Each test gives a p-value for every element of its arrays, and NaN where it has no basis.

The pixels of one image are correlated, so a thousand of them say less than a thousand rows do.
Kish's (1965) design effect measures how much less, from the scatter of the samples' means.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from zscale.stats.moments import Floats, Moments

_LARGEST_SQUARE = 9  # of one score among several, so that no outlier decides alone
_CRITICAL_SCORE = 3.3  # about where the tests decide
_SIGNALS = 3  # the standardized value, its clipped square, and being present
# Standardized values should have variance 1. If they show less, the rest is taken to lie between
# samples: a rare kind of sample may just not have come.
_EXPECTED_VARIANCES = np.array([[1.0], [0.0], [0.0]])

_erfc = np.vectorize(math.erfc, otypes=[np.float64])


def effective_size(first: Floats, second: Floats) -> Floats:
    """The size of the one sample whose mean is as uncertain as the difference of these two."""
    return 1 / (1 / first + 1 / second)


def student_test(score: Floats, degrees_of_freedom: Floats) -> Floats:
    """Student's two-sided test, through the normal score that has about the same tail."""
    squared = (degrees_of_freedom - 0.5) * np.log1p(score**2 / degrees_of_freedom)
    return np.where(degrees_of_freedom >= 1, _normal_test(np.sqrt(squared)), np.nan)


@lru_cache(maxsize=1024)
def student_critical_value(level: float, degrees_of_freedom: int) -> float:
    """The score that Student's t passes with probability `level`, counting both sides."""
    if degrees_of_freedom < 1:
        return math.nan
    # With t = sqrt(df) * tan(angle), the distribution function is a finite series in the angle.
    odd = degrees_of_freedom % 2
    powers = np.arange(odd, degrees_of_freedom - 1, 2)
    coefficients = np.cumprod(np.where(powers > 1, (powers - 1) / powers.clip(1), 1))
    low, high = 0.0, math.pi / 2
    for _ in range(60):  # bisection
        angle = (low + high) / 2
        within = math.sin(angle) * (coefficients * math.cos(angle) ** powers).sum()
        if odd:
            within = (angle + within) / (math.pi / 2)
        low, high = (angle, high) if 1 - within > level else (low, angle)
    return math.sqrt(degrees_of_freedom) * math.tan(high)


def student_variance_factor(score: float, degrees_of_freedom: Floats) -> Floats:
    """The factor on an estimated variance that makes Student's test the normal one, at `score`."""
    return np.asarray(
        degrees_of_freedom * np.expm1(score**2 / (degrees_of_freedom - 0.5)) / score**2
    )


def proportion_test(
    first: Floats, first_size: Floats, second: Floats, second_size: Floats
) -> Floats:
    """The likelihood-ratio test of two proportions.

    It serves for any means of values in [0, 1], as none vary more than zeros and ones do
    (Hoeffding 1963).
    """
    pooled = first + (second - first) * second_size / (first_size + second_size)
    ratio = first_size * _divergence(first, pooled) + second_size * _divergence(second, pooled)
    return _normal_test(np.sqrt(2 * np.maximum(ratio, 0)))


def ks_test(distance: Floats, size: Floats) -> Floats:
    """The Kolmogorov-Smirnov test, by the first term of its series, which is an upper bound."""
    return np.asarray(2 * np.exp(-2 * size * np.maximum(distance, 0) ** 2))


def stouffer_test(scores: Floats, weights: Floats, degrees_of_freedom: Floats) -> Floats:
    """Stouffer's test of whether standard scores tend to one sign along axis 0.

    Where they scatter more than they should, their own scatter is the measure.
    """
    is_finite = np.isfinite(scores * weights)
    scores, weights = np.where(is_finite, scores, 0), np.where(is_finite, weights, 0)
    total, variance = (weights * scores).sum(0), (weights**2).sum(0)
    scatter = ((weights * (scores - weights * total / variance)) ** 2).sum(0)
    return student_test(total / np.sqrt(np.maximum(variance, scatter)), degrees_of_freedom)


def chi_squared_test(scores: Floats) -> Floats:
    """Test whether standard scores are too large along axis 0, in either direction.

    This is the chi-squared test in Wilson and Hilferty's form, with fewer degrees of freedom
    where the scores have heavy tails.
    """
    count = np.isfinite(scores).sum(0)
    squares = np.minimum(scores**2, _LARGEST_SQUARE)
    mean = np.nansum(squares, 0) / count
    variance = np.maximum(np.nansum((squares / mean - 1) ** 2, 0) / count, 2) / (9 * count)
    return _normal_test(np.maximum(np.cbrt(mean) - 1 + variance, 0) / np.sqrt(variance))


def false_discovery_cutoff(p_values: Floats, level: float) -> float:
    """The bound below which Benjamini and Hochberg's (1995) procedure rejects a p-value.

    If nothing has changed, the chance that any is below it is at most `level`.
    """
    bounds = level * np.arange(1, len(p_values) + 1) / len(p_values)
    return float(bounds[np.sort(p_values) < bounds].max(initial=0))


def _normal_test(score: Floats) -> Floats:
    """The two-sided p-value of a non-negative standard normal score."""
    return np.asarray(_erfc(score / math.sqrt(2)))


def _divergence(rate: Floats, other: Floats) -> Floats:
    """The Kullback-Leibler divergence of two rates. `log1p` keeps it exact for close ones."""
    heads = np.where(rate <= 0, 0, rate * np.log1p((rate - other) / other))
    tails = np.where(rate >= 1, 0, (1 - rate) * np.log1p((other - rate) / (1 - other)))
    return heads + tails


@dataclass(frozen=True, slots=True, eq=False)
class Scatter:
    """The variance within and between samples, for the design effect. It merges with `+`."""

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
        """Build a scatter from per-sample sums, shaped `[6, features, samples]`.

        They are of the first two signals, each followed by that of its square; then how many
        values are present, and how many are not padding.
        """
        counts, valid_counts = by_sample[4:]
        signals = np.array([by_sample[:2], by_sample[2:4], [counts, counts]])
        weights = np.array([counts, counts, valid_counts])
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
        """Each feature's intraclass correlations: of its values, and of being missing.

        They run from 0 to 1. Few samples give a high estimate, and no basis for one gives 1.
        """
        (within, samples), (count, squared_count) = self.sums, self.means.count
        total = within + self.means.m2[0]
        effect = self.means.m2[1] / total * samples / (samples - 1)
        effect *= student_variance_factor(_CRITICAL_SCORE, samples - 1)
        estimate = (effect - 1) / (squared_count / count - 1)
        observed_share = np.fmin(total / count / _EXPECTED_VARIANCES, 1)
        scores, squares, gaps = np.where(
            np.isfinite(estimate), 1 - (1 - estimate.clip(0, 1)) * observed_share, 1
        )
        return np.maximum(scores, squares), gaps


def effective_count(count: Floats, per_sample: Floats, correlation: Floats) -> Floats:
    """The effective sample size of `count` values in correlated clusters of `per_sample`."""
    effect: Floats = 1 + correlation * (np.maximum(per_sample, 1) - 1)
    return count / effect
