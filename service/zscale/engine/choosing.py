"""Which columns become features. Only the last row can settle that, so a fit keeps a tally."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from zscale.engine.matching import flagged
from zscale.engine.samples import COMPLAINTS, INFINITE, Samples
from zscale.errors import InvalidData, Notice
from zscale.formats.batch import Kind

_NUMBERS_NEEDED = 0.9  # of a column's cells that are not missing


@dataclass
class Tally:
    """What each candidate column has held."""

    names: Sequence[str]
    counts: NDArray[np.int64] = field(init=False)  # [kind, column]
    seen: NDArray[np.bool_] = field(init=False)  # some batch had the column
    # By column: its first text, and its first other cell that no feature may hold.
    texts: dict[int, str] = field(default_factory=dict)
    faults: dict[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.counts = np.zeros((len(Kind), len(self.names)), np.int64)
        self.seen = np.zeros(len(self.names), np.bool_)

    def note_columns(self, samples: Samples) -> None:
        binding, width = samples.binding, samples.view.batch.shape[-1]
        self.seen |= len(binding.names) == width or np.less(binding.columns, width)

    def add(self, samples: Samples, *, all_finite: bool = False) -> None:
        """`all_finite` is True if that is already known."""
        values, kinds = samples.values, samples.kinds
        if kinds is None and samples.real is None and (all_finite or np.isfinite(values).all()):
            self.counts[Kind.PLAIN] += values.size // len(self.names)
            return
        self._note(self.faults, samples, np.isinf(values), INFINITE)
        is_number = samples.among_real(~np.isnan(values))
        if kinds is None:
            self.counts[Kind.PLAIN] += _by_column(is_number)
            return
        for kind in (Kind.PLAIN, Kind.SPELLED, Kind.ZERO_PADDED):
            self.counts[kind] += _by_column(is_number & (kinds == kind))
        for kind, notes in ((Kind.FOREIGN, self.texts), (Kind.UNSETTLED, self.faults)):
            self.counts[kind] += self._note(notes, samples, kinds == kind, COMPLAINTS[kind])

    def __iadd__(self, later: "Tally") -> "Tally":
        self.counts += later.counts
        self.seen |= later.seen
        self.texts, self.faults = later.texts | self.texts, later.faults | self.faults
        return self

    @property
    def has_numbers(self) -> NDArray[np.bool_]:
        return np.greater(self.counts.sum(axis=0), self.counts[Kind.FOREIGN])  # type: ignore[no-any-return]

    def choose(self) -> tuple[list[int], list[Notice]]:
        """The columns that hold numbers, and why those that nearly do were left out."""
        spelled, foreign = self.counts[Kind.SPELLED], self.counts[Kind.FOREIGN]
        cells = self.counts.sum(axis=0)
        identifiers = self.counts[Kind.ZERO_PADDED] > 0
        mostly_text = cells - foreign < _NUMBERS_NEEDED * cells * (1 - 1e-15)
        only_strings = (spelled > 0) & (spelled + foreign == cells)
        notices = []
        if (mixed := mostly_text & self.has_numbers).any():
            first, *others = (self.texts.get(int(i), "") for i in np.flatnonzero(mixed)[:3])
            first += "".join(f" {text.partition(COMPLAINTS[Kind.FOREIGN])[0]}." for text in others)
            message = f"Ignored, as under 90% are numbers: {flagged(self.names, mixed)}."
            notices.append(Notice("mixed_column", f"{message} {first}"))
        for code, flags, reason in (
            ("numbers_as_text", only_strings & ~mostly_text, "the numbers are all strings"),
            ("identifier_column", identifiers & ~mostly_text, "leading zeros mark an identifier"),
        ):
            if flags.any():
                message = f"Ignored, as {reason}: {flagged(self.names, flags)}."
                notices.append(Notice(code, f"{message} Name it in 'features' to fit it."))
        return np.flatnonzero(~(identifiers | mostly_text | only_strings)).tolist(), notices

    def refuse_faults(self, may_hold_text: Callable[[int], bool], features: Sequence[int]) -> None:
        for column in features:
            if column in self.faults:
                raise InvalidData(self.faults[column])
            if column in self.texts and not may_hold_text(column):
                raise InvalidData(self.texts[column])

    def _note(
        self, notes: dict[int, str], samples: Samples, flags: NDArray[np.bool_], complaint: str
    ) -> NDArray[np.int64]:
        """Describe each column's first flagged cell, and count them all."""
        flags = samples.among_real(flags)
        counts = _by_column(flags)
        for column in np.flatnonzero(counts).tolist():
            if column not in notes:
                notes[column] = samples.complain(flags[..., column], column, complaint)
        return counts


def _by_column(flags: NDArray[np.bool_]) -> NDArray[np.int64]:
    if not flags.any():
        return np.zeros(flags.shape[-1], np.int64)
    return flags.reshape(-1, flags.shape[-1]).sum(axis=0)  # type: ignore[no-any-return]
