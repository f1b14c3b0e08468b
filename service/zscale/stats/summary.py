"""The summary: everything that a fit keeps of its data, as a value that can be merged."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from zscale.stats.label_counts import LabelCounts, label_bytes, merge_label_counts
from zscale.stats.moments import FIELDS, Floats, Moments
from zscale.stats.sketch import Sketch
from zscale.stats.statistics import SMALLEST_FADED_COUNT

MOMENT_BYTES = 8 * len(FIELDS)  # of one feature in one group

Sketches = tuple[Sketch | None, ...]  # one for each feature, or None where it keeps none

_EMPTY_SKETCH = Sketch()


@dataclass(frozen=True, slots=True, eq=False)
class Summary:
    """The moments of some features, with quantile sketches and label counts where needed.

    In the moments, each label of a categorical feature counts as the value 0.

    Row 0 pools all the data. Row `1 + i` belongs to the group `labels[i]`, and labels are sorted.
    """

    features: tuple[str, ...]
    n_samples: int
    moments: Moments  # shaped [rows, features]
    labels: tuple[str, ...] = ()
    sketches: tuple[Sketches, ...] | None = None  # by row; None if no feature has one
    unfaded_count: Floats | None = None  # the moments' count without any decay, if there was one
    label_counts: LabelCounts = field(default_factory=dict)  # of each categorical feature

    @property
    def nbytes(self) -> int:
        sketches = sum(sketch.nbytes for row in self.sketches or () for sketch in filter(None, row))
        labels = len("".join(self.labels).encode()) + label_bytes(self.label_counts)
        return self.moments.state.nbytes + sketches + labels

    @property
    def n_values(self) -> Floats:
        """The count of each group and feature, as it was before any decay."""
        return self.moments.count if self.unfaded_count is None else self.unfaded_count

    @property
    def sketched(self) -> tuple[bool, ...]:
        """Whether each feature has a sketch."""
        if self.sketches is None:
            return (False,) * len(self.features)
        return tuple(sketch is not None for sketch in self.sketches[0])

    def select(self, features: Sequence[str], sketched: Sequence[bool] | None = None) -> "Summary":
        """The summary of these features, in this order. A feature that it lacks has no values.

        `sketched` says which features keep their sketch. By default, all that have one do.
        """
        if tuple(features) == self.features and sketched in (None, self.sketched):
            return self
        index_of = {name: index for index, name in enumerate(self.features)}
        indices = [index_of.get(name, -1) for name in features]
        if sketched is None:
            has_sketch = (*self.sketched, False)
            sketched = [has_sketch[index] for index in indices]
        sketches = None
        if any(sketched):
            rows = [(*row, _EMPTY_SKETCH) for row in self._sketch_rows()]
            sketches = tuple(
                tuple(row[i] if keep else None for i, keep in zip(indices, sketched, strict=True))
                for row in rows
            )
        counts = {name: self.label_counts[name] for name in features if name in self.label_counts}
        selected = self._take(indices, axis=-1)
        return replace(selected, features=tuple(features), sketches=sketches, label_counts=counts)

    def __add__(self, other: "Summary") -> "Summary":
        return self.merge(other)

    def merge(self, later: "Summary", decay: float = 1.0) -> "Summary":
        """The summary of both one's data, after this one's weights are multiplied by `decay`.

        Both must have the same features, in any order, and sketches of the same ones.
        """
        assert decay == 1 or self.sketches is None, "a sketch has no weights"
        labels = self.labels
        if not {*labels}.issuperset(later.labels):
            labels = tuple(sorted({*labels, *later.labels}))
        left, right = self._with_labels(labels), later.select(self.features)._with_labels(labels)
        assert left.sketched == right.sketched
        sketches = left.sketches and right.sketches
        if left.sketches and right.sketches:
            sketches = tuple(map(_merge_sketches, left.sketches, right.sketches))
        moments = left.moments if decay == 1 else _decayed(left.moments, decay, right.moments)
        has_faded = decay != 1 or any(side.unfaded_count is not None for side in (left, right))
        return Summary(
            self.features,
            self.n_samples + later.n_samples,
            moments + right.moments,
            labels,
            sketches,
            left.n_values + right.n_values if has_faded else None,
            merge_label_counts(left.label_counts, right.label_counts, decay),
        )

    def join(self, late: "Summary") -> "Summary":
        """This summary with the features of `late`, which has only the last of the same rows.

        In the earlier rows, those features count as missing.
        """
        late = late._with_labels(self.labels)
        row_weight = (self.moments.count + self.moments.missing).max(axis=1, keepdims=True)
        state = late.moments.state.copy()
        state[FIELDS.index("missing")] = np.maximum(row_weight - late.moments.count, 0)
        sketches = None
        if self.sketches or late.sketches:
            rows = zip(self._sketch_rows(), late._sketch_rows(), strict=True)
            sketches = tuple(left + right for left, right in rows)
        moments = Moments(np.concatenate([self.moments.state, state], axis=-1))
        features, counts = self.features + late.features, {**self.label_counts, **late.label_counts}
        return Summary(features, self.n_samples, moments, self.labels, sketches, None, counts)

    def _sketch_rows(self) -> Sequence[Sketches]:
        return self.sketches or [(None,) * len(self.features)] * (1 + len(self.labels))

    def _with_labels(self, labels: tuple[str, ...]) -> "Summary":
        """The summary with the rows of these labels. A label that it lacks gets an empty row."""
        if labels == self.labels:
            return self
        row_of = {label: row for row, label in enumerate(self.labels, 1)}
        rows, sketches = [0, *(row_of.get(label, -1) for label in labels)], None
        if self.sketches:
            padded = (
                *self.sketches,
                tuple(sketch and _EMPTY_SKETCH for sketch in self.sketches[0]),
            )
            sketches = tuple(padded[row] for row in rows)
        return replace(self._take(rows, axis=-2), labels=labels, sketches=sketches)

    def _take(self, indices: Sequence[int], axis: int) -> "Summary":
        """The summary with these rows or columns of its arrays. The index -1 is an empty one."""
        is_new = np.less(indices, 0) if axis == -1 else np.less(indices, 0)[:, None]
        state, counts = self.moments.state.take(indices, axis), self.unfaded_count
        np.copyto(state, Moments.empty(1, 1).state, where=is_new)
        counts = None if counts is None else np.where(is_new, 0, counts.take(indices, axis))
        return replace(self, moments=Moments(state), unfaded_count=counts)


def _merge_sketches(left: Sketches, right: Sketches) -> Sketches:
    return tuple(a and b and a + b for a, b in zip(left, right, strict=True))


@np.errstate(all="ignore")
def _decayed(moments: Moments, decay: float, later: Moments) -> Moments:
    """The moments with their weights multiplied by `decay`.

    Where `later` adds nothing, the count stops short of 0, which would lose mean and variance.
    """
    floor = np.where(later.count > 0, 0, np.minimum(SMALLEST_FADED_COUNT / moments.count, 1))
    state = moments.state.copy()
    for name in ("count", "count_low", "m2", "m2_low"):
        state[FIELDS.index(name)] *= np.maximum(decay, floor)
    state[FIELDS.index("missing")] *= decay
    return Moments(state)
