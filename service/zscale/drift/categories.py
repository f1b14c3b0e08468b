"""The drift of a categorical feature: how its labels' shares changed, and how many are unseen.

New labels are counted in an array with an entry for each fitted label, and a last one for all the
unseen labels together. So the text of an unseen label is never kept.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from zscale.drift import significance
from zscale.stats.moments import Floats

_OWN_BINS = 16  # the most frequent labels are tested one by one, and the others together


class FittedLabels:
    """The labels of one feature that are not unseen, and how often the fit had each."""

    def __init__(self, counts: Mapping[str, float]) -> None:
        self._index = {label: index for index, label in enumerate(counts)}
        self.counts = np.array([*counts.values(), 0], np.float64)

    def counts_of(self, label_counts: Mapping[str, float]) -> Floats:
        """The counts of any labels, in the order of `counts`."""
        indices = [self._index.get(label, len(self._index)) for label in label_counts]
        counts = np.zeros(len(self.counts))
        np.add.at(counts, np.array(indices, np.intp), list(label_counts.values()))
        return counts

    def bin_shares(self, counts: Floats) -> Floats:
        """The shares of the bins that are tested, which leave out unseen labels.

        But where rare labels share a bin, the unseen ones join it: they are more of that kind.
        """
        totals = np.bincount(self._bins, counts[:-1], 1).astype(np.float64)
        totals[_OWN_BINS:] += counts[-1]
        with np.errstate(invalid="ignore"):
            return np.asarray(totals / totals.sum())

    def distance(self, counts: Floats) -> float:
        """The total variation distance from the fitted shares. NaN if either side has no label."""
        with np.errstate(invalid="ignore"):
            return float(np.abs(counts / counts.sum() - self.counts / self.counts.sum()).sum() / 2)

    def expected_unseen(self, size: float) -> float:
        """The share of unseen labels without drift, for a fit of `size` independent values.

        It is about the share of the fitted labels that occurred once (Good 1953).
        """
        singletons = np.count_nonzero((self.counts > 0) & (self.counts <= 1))
        return min((singletons + 1) / (size + 1), 1.0)

    @cached_property
    def _bins(self) -> NDArray[np.intp]:
        ranks = np.argsort(-self.counts[:-1], kind="stable").argsort()
        return np.minimum(ranks, _OWN_BINS)


@np.errstate(all="ignore")
def p_value_of_unseen(
    fitted: FittedLabels, counts: Floats, old_size: float, new_size: float, threshold: float
) -> float:
    """The p-value of the share of unseen labels, or 1 unless that is too high to be a trifle."""
    expected, rate = fitted.expected_unseen(old_size), counts[-1] / counts.sum()
    if not rate - expected > np.clip(expected, threshold / 10, threshold):
        return 1.0
    return float(significance.proportion_test(*np.array([expected, old_size, rate, new_size])))


@np.errstate(all="ignore")
def p_value_of_shares(
    fitted: FittedLabels, counts: Floats, old_size: float, new_size: float, threshold: float
) -> float:
    """The p-value of the most changed share, or 1 unless the shares moved by over `threshold`."""
    old, new = fitted.bin_shares(fitted.counts), fitted.bin_shares(counts)
    if not np.abs(new - old).sum() / 2 > threshold:
        return 1.0
    new_size *= 1 - counts[-1] / counts.sum()
    p_values = significance.proportion_test(old, np.array(old_size), new, np.array(new_size))
    return float(p_values.min() * len(p_values))
