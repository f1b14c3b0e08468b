"""The summary: everything that a fit keeps of its data, as a value that can be merged."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from zscale.core.summary.moments import FIELDS, Moments
from zscale.core.summary.reading import Reading
from zscale.core.summary.sketch import Sketch, SketchRow
from zscale.errors import Conflict, listed

MOMENT_BYTES = 8 * len(FIELDS)  # of one feature in one group


@dataclass(frozen=True, slots=True, eq=False)
class Summary:
    """The moments, and perhaps the sketches, of some data, with a description of that data.

    Row 0 pools all the data. Row `1 + i` belongs to the group `labels[i]`, and labels are sorted.
    """

    features: tuple[str, ...]
    n_samples: int
    moments: Moments  # shaped [rows, features]
    labels: tuple[str, ...] = ()
    sketches: tuple[SketchRow, ...] | None = None
    reading: Reading = field(default_factory=Reading)

    @property
    def nbytes(self) -> int:
        sketches = sum(sketch.nbytes for row in self.sketches or () for sketch in row)
        return self.moments.state.nbytes + sketches

    def select(self, features: Sequence[str]) -> "Summary":
        """The summary of these features alone, in this order."""
        if tuple(features) == self.features:
            return self
        own = {name: place for place, name in enumerate(self.features)}
        places = [own[name] for name in features]
        sketches = self.sketches and tuple(tuple(row[i] for i in places) for row in self.sketches)
        moments = Moments(self.moments.state.take(places, axis=-1))
        kept = self.reading.pre_transforms
        reading = replace(self.reading, pre_transforms={n: kept[n] for n in features if n in kept})
        return Summary(tuple(features), self.n_samples, moments, self.labels, sketches, reading)

    def check_mergeable(self, other: "Summary") -> None:
        """Raise `Conflict` unless both summarize the same features, read in the same way."""
        if other.features != self.features and set(other.features) != set(self.features):
            raise Conflict(
                f"Only scalers with the same features merge: one has {listed(self.features)}, "
                f"the other {listed(other.features)}."
            )
        ungrouped = other if self.reading.grouped else self
        if self.reading.grouped != other.reading.grouped and ungrouped.moments.count.any():
            raise Conflict("A scaler with groups cannot merge with one that has none.")
        self.reading.check_same(other.reading)

    def __add__(self, other: "Summary") -> "Summary":
        """The summary of both one's data and the other's, with the features in this one's order."""
        self.check_mergeable(other)
        if (self.sketches is None) != (other.sketches is None):
            raise Conflict("Only one of the two kept a sketch. Give both the same 'quantiles'.")
        labels = tuple(sorted({*self.labels, *other.labels}))
        left, right = self._with_labels(labels), other.select(self.features)._with_labels(labels)
        sketches = None
        if left.sketches and right.sketches:
            sketches = tuple(
                tuple(a + b for a, b in zip(*rows, strict=True))
                for rows in zip(left.sketches, right.sketches, strict=True)
            )
        n_samples, moments = self.n_samples + other.n_samples, left.moments + right.moments
        reading = replace(self.reading, grouped=self.reading.grouped or other.reading.grouped)
        return Summary(self.features, n_samples, moments, labels, sketches, reading)

    def _with_labels(self, labels: tuple[str, ...]) -> "Summary":
        """The rows of these labels, which are empty for labels that are new."""
        if labels == self.labels:
            return self
        width = len(self.features)
        own = {label: row for row, label in enumerate(self.labels, 1)}
        rows = [0, *(own.get(label, -1) for label in labels)]
        state = np.concatenate([self.moments.state, Moments.empty(1, width).state], axis=1)
        sketches = self.sketches and (*self.sketches, (Sketch(),) * width)
        sketches = sketches and tuple(sketches[row] for row in rows)
        return replace(self, moments=Moments(state[:, rows]), labels=labels, sketches=sketches)
