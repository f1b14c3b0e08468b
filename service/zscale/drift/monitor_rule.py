"""The rule of a monitor's `baseline=auto`, which allows for daily and weekly cycles.

An hour is a slice of the fitted data, and no random sample of it. So the rule asks three things:

- Do the latest rows hold what no slice of the fit can, such as values far outside its range?
- Are they grossly unlike both the fit and every earlier period of the week?
- Has the whole week changed, and is that change still there in the last day?

Arrays are shaped `[periods, columns]`, oldest period first. docs/drift.md has the measured rates.
"""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from zscale.drift import significance
from zscale.drift.baseline import Baseline
from zscale.drift.comparison import Comparison
from zscale.drift.row_rule import CLIP, LEVEL
from zscale.drift.timeline import Columns, Timeline, Traffic
from zscale.stats.moments import Floats

DAY = 86400
WEEK = 7 * DAY  # how far back a verdict looks

Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

_COLUMNS_AT_ONCE = 512  # bounds the memory of the windows
_RECENT_SAMPLES = 30
_CONCENTRATION = 24  # a rare kind of value may all come in one hour of the day
_FEWEST_FAR_VALUES = 3  # a heavy tail brings its far values one at a time
_USUAL_TAIL = 1 / CLIP**2  # standardized values have variance 1
_USUAL_REFUSALS = 0.001
_FEWEST_REFUSALS = 10  # values
_ENDED = 5  # faulty values that the latest rows would have, if the day's fault went on
_NEAR_ZERO = 0.05  # of the fitted magnitude; a feature that gets this low may also reach 0
_SPARSE_NOISE = 4  # the squared coefficient of variation of a flag that is set in 20% of rows
_ROUNDING = 1e-6  # of the fitted magnitude, in a difference of running sums
_MANY = np.array(1e9)


@np.errstate(all="ignore")
def verdicts(
    baseline: Baseline,
    periods: Iterable[tuple[float, float, Comparison]],
    threshold: float,
    *,
    refusals_only: bool = False,
) -> Flags:
    """Which features have drifted as of each period, shaped `[periods, features]`.

    `periods` come oldest first, each with the Unix times that it has covered. A verdict depends
    only on its own period and earlier ones. A jump in refusals is drift under any baseline.
    """
    timeline, width = Timeline(baseline), len(baseline.features)
    times, sums = [], []
    for start, end, comparison in periods:
        times.append((start, end))
        sums.append(timeline.sums(comparison))
    sizes = np.array([Traffic(*each).size.max() for each in sums])
    by_feature = np.zeros((len(sums), width), np.bool_)
    for first in range(0, len(timeline.columns.feature) if sums else 0, _COLUMNS_AT_ONCE):
        chunk = slice(first, first + _COLUMNS_AT_ONCE)
        columns = Columns._make(array[chunk] for array in timeline.columns)
        traffic = Traffic(*np.stack([each[:, chunk] for each in sums], axis=1))
        rule = _Rule(columns, traffic, sizes, np.array(times), threshold, LEVEL / width)
        rows, flagged = np.nonzero(rule.refusals() | (False if refusals_only else rule.drifted()))
        by_feature[rows, columns.feature[flagged]] = True
    return by_feature


class _Rule:
    """The tests of some columns, for all periods at once."""

    def __init__(
        self,
        columns: Columns,
        sums: Traffic,
        sizes: Floats,
        times: Floats,
        threshold: float,
        level: float,
    ) -> None:
        self._columns, self._sums, self._threshold, self._level = columns, sums, threshold, level
        self._starts, self._ends = times.T
        self._week, self._day = self._first_within(WEEK), self._first_within(DAY)
        # The latest rows: the period itself, and as many before it as it takes to have 30 samples.
        totals = np.append(0, sizes.cumsum())
        enough = totals.searchsorted(totals[1:] - _RECENT_SAMPLES + 1e-6, "right") - 1
        self._latest = enough.clip(self._day, np.arange(len(sizes)))
        self._recent, self._today = sums.averages(self._latest), sums.averages(self._day)

    def drifted(self) -> Flags:
        day = self._today
        sudden: Flags = self._foreign(self._recent) | self._far_cluster() | (self._sums.invalid > 0)
        sudden |= self._missing() | self._larger() | self._smaller(self._recent, self._latest)
        # A rare kind of value takes longer to show.
        is_rare = self._magnitude_size(self._recent) < -np.log(self._level)
        slow: Flags = self._rarely_foreign(day) | self._smaller(day, self._day) & is_rare
        return sudden | slow | self._lasting(sudden)

    def refusals(self) -> Flags:
        """Far more values that make a transform fail than in the earlier periods."""
        recent, day = self._recent, self._today
        has_ended = (recent.refused == 0) & (day.refused / day.size * recent.size > _ENDED)
        has_earlier = (self._day > self._week + 1)[:, None]
        slow: Flags = self._refusals(day, self._day) & ~has_ended & has_earlier
        return self._refusals(recent, self._latest) | slow

    def _refusals(self, traffic: Traffic, firsts: Indices) -> Flags:
        size = traffic.size
        rate, margin = traffic.refused / size, self._threshold / 10
        candidates = (traffic.refused >= _FEWEST_REFUSALS) & (rate > margin)

        def is_jump(period: int, columns: Indices, earlier: _Earlier) -> Flags:
            now, before = rate[period, columns], np.fmax(earlier.mean(rate), _USUAL_REFUSALS)
            p_values = significance.proportion_test(before, _MANY, now, size[period, columns])
            is_higher = now > np.fmax(earlier.max(rate), 2 * before) + margin
            return np.asarray(is_higher & (p_values < self._level) | (now > 0.5))

        return self._against_earlier(candidates, is_jump, firsts)

    def _foreign(self, traffic: Traffic) -> Flags:
        """Unseen labels, or values clearly outside the fitted range."""
        threshold, expected = self._threshold, traffic.expected_outside
        allowance = np.clip(_CONCENTRATION * expected, None, np.maximum(expected, 0.05))
        is_large = traffic.well_outside > allowance + threshold
        is_large |= traffic.far_outside > allowance + threshold / 100
        outside = self._is_higher(is_large, traffic.outside, traffic.values, allowance)
        expected = self._columns.expected_unseen
        allowance = np.clip(_CONCENTRATION * expected, None, expected + 0.05)
        is_large = traffic.unseen > allowance + threshold / 100
        return outside | self._is_higher(is_large, traffic.unseen, traffic.values, expected)

    def _far_cluster(self) -> Flags:
        """Several values far outside the range, even if they are a small part of the period."""
        recent = self._recent
        is_large = recent.far_values * recent.values >= _FEWEST_FAR_VALUES
        is_large &= recent.far_outside > self._threshold / 100
        return self._is_higher(is_large, recent.outside, recent.values, recent.expected_outside)

    def _rarely_foreign(self, day: Traffic) -> Flags:
        """The same over the last day, unless the latest rows are enough to show that it ended."""
        recent, rate = self._recent, day.unseen + day.well_outside
        has_ended: Flags = (recent.unseen + recent.outside == 0) & (rate * recent.values > _ENDED)
        return self._foreign(day) & ~has_ended

    def _missing(self) -> Flags:
        recent, threshold = self._recent, self._threshold
        rate, expected = recent.missing, recent.expected_missing
        # Known statistics have no missing rate.
        is_large = rate > np.where(self._columns.has_range | (expected > 0), 0, 0.5)
        is_large &= rate > expected + threshold / 10
        candidates = self._is_higher(is_large, rate, recent.samples, expected)

        def is_new(period: int, columns: Indices, earlier: _Earlier) -> Flags:
            now, fitted = rate[period, columns], expected[period, columns]
            limit = np.where(earlier.has_a_day, earlier.max(rate) + threshold, (1 + fitted) / 2)
            return np.asarray(now > np.fmin(limit, _CONCENTRATION * fitted + threshold / 10))

        return self._against_earlier(candidates, is_new)

    def _larger(self) -> Flags:
        """Values that lie much further from the fitted mean than they did, as in a smaller unit."""
        recent, threshold = self._recent, self._threshold
        distance = CLIP * np.sqrt(recent.tail)  # the root mean square of the clipped scores
        is_large = (distance > 1 + 10 * threshold) & self._has_large_groups(recent)
        candidates = self._is_higher(is_large, recent.tail, recent.values, np.array(_USUAL_TAIL))
        leaves_range = np.where(self._columns.has_range, recent.outside > 0, distance > 0.75 * CLIP)
        is_gross = leaves_range & (distance > 1 + 15 * threshold)

        def is_new(period: int, columns: Indices, earlier: _Earlier) -> Flags:
            is_further = distance[period, columns] > earlier.max(distance) + 7.5 * threshold
            is_typical = earlier.is_typical(recent.shift)
            return np.asarray(np.where(is_typical, is_further, is_gross[period, columns]))

        return self._against_earlier(candidates, is_new)

    def _smaller(self, recent: Traffic, firsts: Indices) -> Flags:
        """Values that have shrunk towards 0, as in a larger unit, or a label that has vanished."""
        fit, threshold = self._columns, self._threshold
        ratio = recent.magnitude.clip(0) ** (1 / fit.power)
        size = self._magnitude_size(recent)
        # The likelihood ratio for the mean of a gamma distribution with the fitted variance. If
        # few values make up that mean, a rare event may just be absent, which is far likelier.
        variance = recent.square - recent.shift**2
        carriers = recent.values * ratio**2 / fit.magnitude_noise / variance
        is_rescaled = (ratio > 0) & ((fit.power > 1) | ~(np.abs(carriers) < size / 3))
        evidence = recent.magnitude - 1 - np.log(recent.magnitude)
        evidence = size * np.fmin(evidence, np.where(is_rescaled, 1.5, 0.6))
        candidates = (ratio < 1 / (1 + 20 * threshold)) & (evidence > -np.log(self._level))
        candidates &= self._has_large_groups(recent)
        # The mean of the values weighted by themselves has their unit, but does not depend on how
        # many are 0. So it shows a new unit even of a rare event whose rate has cycles.
        noise = fit.magnitude_noise
        weighted = (ratio + noise * variance / ratio) / (1 + noise)
        is_sparse = (fit.power == 1) & (noise > _SPARSE_NOISE) & (ratio > _ROUNDING)
        levels = ratio, np.where(is_sparse, weighted, np.nan)
        reliable = [np.where(size > 5, level, np.nan) for level in levels]

        def is_new(period: int, columns: Indices, earlier: _Earlier) -> Flags:
            is_lower = np.zeros(len(columns), np.bool_)
            for level, history in zip(levels, reliable, strict=True):
                lowest = -earlier.max(-history) - _NEAR_ZERO
                is_lower |= level[period, columns] * (1 + 10 * threshold) < lowest
            leaves_range = recent.outside[period, columns] > 0.5
            return np.asarray(is_lower & earlier.is_typical(recent.shift) | leaves_range)

        return self._against_earlier(candidates, is_new, firsts)

    def _magnitude_size(self, traffic: Traffic) -> Floats:
        """How many values with a coefficient of variation of 1 would give as exact a magnitude."""
        fit = self._columns
        size = significance.effective_size(fit.size, traffic.values) / fit.magnitude_noise
        # A common label, or a flag, has little noise. A cycle can still take most of its share.
        return np.asarray(size / np.where(fit.extent < 3.5, 3, 1))

    def _lasting(self, sudden: Flags) -> Flags:
        """Changes of the week that the last three days and the last day share.

        Periods with a sudden fault are left out, so that one cannot raise a second alarm.
        """
        fit, threshold = self._columns, self._threshold
        sums = Traffic(*(np.where(sudden, 0, each) for each in self._sums))
        firsts = self._week, self._first_within(3 * DAY), self._day
        windows = week, _, day = [sums.averages(first) for first in firsts]
        lost = np.cumsum(sudden * (self._ends - self._starts)[:, None], axis=0)
        lost -= np.where(self._week[:, None] > 0, lost[self._week - 1], 0)
        share = np.minimum(((self._ends - self._starts[self._week])[:, None] - lost) / WEEK, 1)

        def persists(
            measure: Callable[[Traffic], Floats], of_week: Floats, of_days: float
        ) -> Flags:
            first, second, third = map(measure, windows)
            return (first > of_week) & (np.minimum(second, third) > of_days)

        # By the law of total variance, no slice with this share of a week has its mean further off.
        variance, sign = week.square - week.shift**2, np.sign(week.shift)
        reach = np.sqrt((1 - share) * (1 - share * variance.clip(0, 1)) / share) + threshold / 2
        limit = np.maximum(reach, np.maximum(3 * threshold, 4 * fit.weekly_noise))
        size = significance.effective_size(fit.size, week.values)
        score = np.abs(week.shift) * np.sqrt(size / np.maximum(variance, 1))
        shifted = persists(lambda each: sign * each.shift, limit, 5 * threshold)
        shifted &= significance.student_test(np.where(shifted, score, 0), size) < self._level

        limit = np.maximum((1 + 3 * threshold) ** 2, 1 / share + threshold)
        wider = persists(_clipped_variance, limit, (1 + 5 * threshold) ** 2)
        wider = self._is_higher(wider, week.tail, week.values, np.array(_USUAL_TAIL))

        limit = fit.partition_variance / (1 + 10 * threshold) ** 2
        narrower = (share > 0.9) & (np.maximum(variance, day.square - day.shift**2) < limit)
        bound = fit.extent**-2  # a bounded mean, as in the rule of `rows`
        narrower = self._is_higher(narrower, 1 - bound * variance.clip(0), week.values, 1 - bound)

        rate, expected = week.missing, week.expected_missing
        sign = np.sign(rate - expected)
        reach = np.where(sign > 0, expected, 1 - expected) * (1 / share - 1)
        missing = persists(
            lambda each: sign * (each.missing - expected), reach + threshold, threshold
        )
        missing &= fit.has_range | (expected > 0)
        rate, expected = (np.where(sign > 0, each, 1 - each) for each in (rate, expected))
        missing = self._is_higher(missing, rate, week.samples, expected)

        spread = (wider | narrower) & self._has_large_groups(week)
        return np.asarray((shifted | spread | missing) & (share * WEEK > 2.5 * DAY))

    def _is_higher(self, is_large: Flags, rate: Floats, size: Floats, expected: Floats) -> Flags:
        """Where a change is large, and the rate is significantly above the fitted one."""
        flags: Flags = is_large & (rate > expected)
        arrays = np.broadcast_arrays(expected, np.fmax(self._columns.size, 1), rate, size)
        flags[flags] = significance.proportion_test(*(a[flags] for a in arrays)) < self._level
        return flags

    def _against_earlier(
        self,
        candidates: Flags,
        is_new: Callable[[int, Indices, "_Earlier"], Flags],
        firsts: Indices | None = None,
    ) -> Flags:
        """Keep the candidates that the earlier periods of the week do not explain.

        While a column is flagged, its earlier periods stay those from before the alarm. Otherwise
        a lasting fault would soon explain itself. `firsts` gives the first period of each window
        that was judged, by default of the latest rows.
        """
        flags, firsts = np.zeros_like(candidates), self._latest if firsts is None else firsts
        stops = np.zeros(candidates.shape[1], np.intp)
        for period in np.flatnonzero(candidates.any(axis=1)).tolist():
            first, columns = self._week[period], np.flatnonzero(candidates[period])
            # A slow feed's alarm may pause, and a fault may begin in the period before it.
            was_flagged = flags[max(firsts[period] - 1, 0) : period, columns].any(axis=0)
            is_frozen = was_flagged & (stops[columns] > first)
            stops[columns[~is_frozen]] = max(firsts[period] - 1, first)
            earlier = _Earlier(self._starts, first, stops[columns], columns)
            flags[period, columns] = is_new(period, columns, earlier)
        return flags

    def _first_within(self, seconds: int) -> Indices:
        """For each period, the first of those that began at most this long before its end."""
        first = self._starts.searchsorted(self._ends - seconds)
        return np.asarray(np.minimum(first, np.arange(len(first))))

    @staticmethod
    def _has_large_groups(traffic: Traffic) -> Flags:
        """Small groups have too uncertain a spread for the tests that rest on it."""
        return traffic.in_small_groups < 0.1


class _Earlier:
    """The periods that some columns are held against: from `first`, and before each one's stop."""

    def __init__(self, starts: Floats, first: int, stops: Indices, columns: Indices) -> None:
        self._rows, self._columns = slice(first, stops.max()), columns
        self._is_earlier = np.arange(first, stops.max())[:, None] < stops
        self._seconds = starts[stops] - starts[first]

    @property
    def has_a_day(self) -> Flags:
        return np.asarray(self._seconds >= DAY)

    def is_typical(self, shifts: Floats) -> Flags:
        """Whether they show the whole cycle: nearly a week, or a day with about the fitted mean."""
        has_fitted_mean = self.has_a_day & (abs(self.mean(shifts)) < 0.2)
        return np.asarray((self._seconds >= WEEK - DAY / 2) | has_fitted_mean)

    def max(self, values: Floats) -> Floats:
        return np.asarray(np.fmax.reduce(self._of(values), initial=np.nan))

    def mean(self, values: Floats) -> Floats:
        values = self._of(values)
        return np.asarray(np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0))

    def _of(self, values: Floats) -> Floats:
        return np.where(self._is_earlier, values[self._rows, self._columns], np.nan)


def _clipped_variance(traffic: Traffic) -> Floats:
    return CLIP**2 * traffic.tail - traffic.shift**2
