"""How often each label of the categorical features occurs, over all groups together."""

from collections import Counter
from collections.abc import Iterable, Mapping

from zscale.stats.statistics import SMALLEST_FADED_COUNT

LabelCounts = Mapping[str, Mapping[str, float]]  # by feature: each label's total weight

_BYTES_PER_LABEL = 100  # beside its text: a string, a float and an entry in a dictionary


def merge_label_counts(earlier: LabelCounts, later: LabelCounts, decay: float = 1.0) -> LabelCounts:
    """The sum of both, after `earlier` is multiplied by `decay`. No label decays to 0."""
    merged = {}
    for feature in {**earlier, **later}:
        counts = earlier.get(feature, {})
        if decay != 1:
            counts = {label: max(n * decay, SMALLEST_FADED_COUNT) for label, n in counts.items()}
        merged[feature] = total = Counter(counts)
        total.update(later.get(feature, {}))
    return merged


def total_label_counts(parts: Iterable[LabelCounts]) -> LabelCounts:
    """The sum of many counts, without the copy that each merge would make."""
    totals: dict[str, dict[str, float]] = {}
    for part in parts:
        for feature, counts in part.items():
            total = totals.setdefault(feature, {})
            for label, count in counts.items():
                total[label] = total.get(label, 0) + count
    return totals


def label_bytes(label_counts: LabelCounts) -> int:
    """About how much memory the counts take."""
    return sum(
        len("".join(counts).encode()) + _BYTES_PER_LABEL * len(counts)
        for counts in label_counts.values()
    )
