"""The summary: everything that a fit keeps of its data, as a value that can be merged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from zscale.errors import Conflict, listed, quoted
from zscale.stats.moments import FIELDS, Floats, Moments
from zscale.stats.sketch import Sketch, SketchRow
from zscale.stats.statistics import SMALLEST_FADED_COUNT


@dataclass(frozen=True, slots=True)
class Reading:
    grouped: bool = False
    group_by: str | list[str] | None = None  # where the labels were; None if they came as a list
    missing_values: object = None  # the cells that were taken as missing
    # By feature, for those that have one: the name of its pre-transform, and the power.
    pre_transforms: Mapping[str, tuple[str, float | None]] = field(default_factory=dict)

    def check_same(self, other: "Reading") -> None:
        """Raise `Conflict` if the same label or value would mean different things in the two."""
        if self.group_by and other.group_by and self.group_by != other.group_by:
            raise Conflict(
                f"One scaler has the 'group_by' {quoted(self.group_by)} and the other "
                f"{quoted(other.group_by)}, so the same label may mean different groups. If the "
                "column was only renamed, first give both one name, with "
                f"derive(group_by={quoted(self.group_by)}) or 'from_version'."
            )
        if self.missing_values != other.missing_values:
            raise different_option("missing_values", self.missing_values, other.missing_values)
        if self.pre_transforms != other.pre_transforms:
            for feature in {**self.pre_transforms, **other.pre_transforms}:
                ours, theirs = (e.pre_transforms.get(feature, (None, None)) for e in (self, other))
                for option, own, given in zip(
                    ("pre_transform", "power"), ours, theirs, strict=True
                ):
                    if own != given:
                        raise different_option(option, own, given, feature)


def different_option(name: str, own: object, given: object, feature: str | None = None) -> Conflict:
    """The error for a merge in which an option differs."""
    index = "" if feature is None else f" of {quoted(feature)}"
    is_fixed = name in ("pre_transform", "power") or (name == "quantiles" and given)
    change = "" if is_fixed else " change it first with derive() or 'from_version',"
    return Conflict(
        f"The option {name!r}{index} is {quoted(given)}, but the scaler to merge with has "
        f"{quoted(own)}. Use the same,{change} or start afresh with mode 'new'."
    )


_T = TypeVar("_T")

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
    unfaded_count: Floats | None = None  # the moments' count without any decay, if there was one

    @property
    def nbytes(self) -> int:
        sketches = sum(sketch.nbytes for row in self.sketches or () for sketch in row)
        return self.moments.state.nbytes + sketches + sum(map(len, map(str.encode, self.labels)))

    @property
    def n_values(self) -> Floats:
        """The count of each group and feature, as it was before any decay."""
        return self.moments.count if self.unfaded_count is None else self.unfaded_count

    def select(self, features: Sequence[str]) -> "Summary":
        """The summary of these features, in this order. One that it lacks has no values."""
        if tuple(features) == self.features:
            return self
        own = {name: index for index, name in enumerate(self.features)}
        indices = [own.get(name, -1) for name in features]
        kept = self.reading.pre_transforms
        return replace(
            self._taken(indices, axis=-1),
            features=tuple(features),
            sketches=self.sketches
            and tuple(_taken(row, indices, Sketch()) for row in self.sketches),
            reading=replace(
                self.reading, pre_transforms={n: kept[n] for n in features if n in kept}
            ),
        )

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
        return self.faded_and_added(1.0, other)

    def faded_and_added(self, factor: float, later: "Summary") -> "Summary":
        """As `+`, but this summary's weights are first multiplied by `factor`."""
        self.check_mergeable(later)
        if (self.sketches is None) != (later.sketches is None):
            raise Conflict("Only one of the two kept a sketch. Give both the same 'quantiles'.")
        assert factor == 1 or self.sketches is None, "a sketch has no weights"
        labels = self.labels
        if not {*labels}.issuperset(later.labels):
            labels = tuple(sorted({*labels, *later.labels}))
        left, right = self._with_labels(labels), later.select(self.features)._with_labels(labels)
        sketches = None
        if left.sketches and right.sketches:
            sketches = tuple(map(_added_rows, left.sketches, right.sketches))
        moments = left.moments if factor == 1 else _faded(left.moments, factor, right.moments)
        has_faded = factor != 1 or any(each.unfaded_count is not None for each in (left, right))
        return Summary(
            self.features,
            self.n_samples + later.n_samples,
            moments + right.moments,
            labels,
            sketches,
            replace(self.reading, grouped=self.reading.grouped or later.reading.grouped),
            left.n_values + right.n_values if has_faded else None,
        )

    def _with_labels(self, labels: tuple[str, ...]) -> "Summary":
        """The rows of these labels, which are empty for labels that are new."""
        if labels == self.labels:
            return self
        own = {label: row for row, label in enumerate(self.labels, 1)}
        rows = [0, *(own.get(label, -1) for label in labels)]
        sketches = self.sketches and _taken(self.sketches, rows, (Sketch(),) * len(self.features))
        return replace(self._taken(rows, axis=-2), labels=labels, sketches=sketches)

    def _taken(self, indices: Sequence[int], axis: int) -> "Summary":
        """With these rows or columns of the moments and counts. The place -1 is an empty one."""
        is_new = np.less(indices, 0) if axis == -1 else np.less(indices, 0)[:, None]
        state, counts = self.moments.state.take(indices, axis), self.unfaded_count
        np.copyto(state, Moments.empty(1, 1).state, where=is_new)
        counts = None if counts is None else np.where(is_new, 0, counts.take(indices, axis))
        return replace(self, moments=Moments(state), unfaded_count=counts)


def _taken(items: Sequence[_T], indices: Sequence[int], empty: _T) -> tuple[_T, ...]:
    return tuple(items[index] if index >= 0 else empty for index in indices)


def _added_rows(ours: SketchRow, theirs: SketchRow) -> SketchRow:
    return tuple(a + b for a, b in zip(ours, theirs, strict=True))


@np.errstate(all="ignore")
def _faded(moments: Moments, factor: float, later: Moments) -> Moments:
    """Where nothing is added, the count stops short of 0, which would lose mean and variance."""
    floor = np.where(later.count > 0, 0, np.minimum(SMALLEST_FADED_COUNT / moments.count, 1))
    state = moments.state.copy()
    for name in ("count", "count_low", "m2", "m2_low"):
        state[FIELDS.index(name)] *= np.maximum(factor, floor)
    state[FIELDS.index("missing")] *= factor
    return Moments(state)
