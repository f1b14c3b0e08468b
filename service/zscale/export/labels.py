"""Label columns as the exports look them up: each label's index, by text, number or time."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time
from decimal import Decimal
from typing import Self

from zscale.errors import InvalidOption
from zscale.io.array_batch import NUMBER_PATTERN
from zscale.io.batch import ColumnType
from zscale.io.labels import canonical_label, label_text, split_label
from zscale.scaler.fitted import FittedScaler

# ISO 8601 to the microsecond, in the regular expression syntax that all SQL engines share.
_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLOCK = "[T ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]{1,6}0*)?)?"
LOCAL_TIME_PATTERN = f"{_DATE}({_CLOCK})?"
INSTANT_PATTERN = f"{_DATE}{_CLOCK}(Z|[+-][0-9]{{2}}(:?[0-9]{{2}})?)"

_BOOLEANS = (("TRUE", "True", "true"), ("FALSE", "False", "false"))
_NUMBER = re.compile(NUMBER_PATTERN)
_WHOLE_NUMBER = re.compile("-?[0-9]+")
_TIME = re.compile(f"{LOCAL_TIME_PATTERN}|{INSTANT_PATTERN}")


@dataclass(frozen=True)
class LabelColumn:
    """A column and its known labels. Each lookup table maps a key to an index into `labels`."""

    name: str
    type: ColumnType | None
    labels: tuple[str, ...]
    text_matches_by_value: bool = False  # in a numeric column, so that `1.50` is the label 1.5

    @property
    def is_numeric(self) -> bool:
        """Whether it was fitted on numbers. An old version shows that only by its labels."""
        if self.type is None:
            return all(_NUMBER.fullmatch(label) for label in self.labels)
        return self.type in ("integer", "float")

    def by_text(self) -> dict[str, int]:
        """The labels, also in decomposed Unicode, and booleans in each of their spellings."""
        exact = {label: index for index, label in enumerate(self.labels)}
        decomposed = {unicodedata.normalize("NFD", text): index for text, index in exact.items()}
        booleans = {
            spelling: exact[label]
            for spellings in _BOOLEANS
            for label in spellings
            if label in exact
            for spelling in spellings
        }
        return decomposed | booleans | exact

    def by_number(self) -> dict[float, int]:
        """The labels that a float64 can equal. Of `01` and `1`, the number 1 gets the second."""
        indices = defaultdict(list)
        for index, label in enumerate(self.labels):
            if _NUMBER.fullmatch(label) and math.isfinite(number := float(label)):
                is_rounded = _WHOLE_NUMBER.fullmatch(label) and Decimal(label) != Decimal(number)
                if not is_rounded:
                    indices[number].append(index)
        return {
            number: index
            for number, found in indices.items()
            for index in found
            if len(found) == 1 or self.labels[index] == label_text(number)
        }

    def by_time(self) -> dict[datetime, int]:
        """The labels that are dates or timestamps. A date is its midnight."""
        times = enumerate(map(parse_time, self.labels))
        return {moment: index for index, moment in times if moment is not None}

    def by_spelling(self) -> dict[str, int]:
        """`by_text`, and the usual spellings of each value, for a runtime that cannot parse."""
        numbers = {
            text: index
            for number, index in (self.by_number() if self.is_numeric else {}).items()
            for text in (repr(number), str(label_text(number)))
        }
        with_fraction = {
            f"{label}.0": index
            for index, label in enumerate(self.labels)
            if label_text(f"{label}.0") == label
        }
        times = {text: i for moment, i in self.by_time().items() for text in _iso_texts(moment)}
        return numbers | with_fraction | times | self.by_text()


@dataclass(frozen=True)
class Grouping:
    """How a scaler's groups follow from its label columns."""

    columns: tuple[LabelColumn, ...]
    rows: dict[
        tuple[int, ...], int
    ]  # a label index for each column -> the row in the steps' arrays
    accepts_unseen: bool  # an unseen label gets the pooled row, 0
    accepts_missing: bool  # so does a missing label

    @classmethod
    def of(cls, fitted: FittedScaler) -> Self:
        """A scaler that was fitted with the option `groups` gets one column of that name."""
        names = fitted.recipe.group_columns or ["groups"]
        rows = {
            tuple(parts): row
            for label, row in fitted.label_rows.items()
            if len(parts := split_label(label) if len(names) > 1 else [label]) == len(names)
        }
        if not rows:
            raise InvalidOption(
                f"No label of this scaler has a part for each of the {len(names)} columns of "
                "'group_by'. Name the columns that it was fitted with."
            )
        by_value = fitted.schema.matches_by_value("01")  # the strictest case: a leading zero
        types = {column.name: column.type for column in fitted.schema.columns}
        columns = tuple(
            LabelColumn(name, types.get(name), tuple(dict.fromkeys(labels)), by_value)
            for name, labels in zip(names, zip(*rows, strict=True), strict=True)
        )
        indices = [column.by_text() for column in columns]
        return cls(
            columns,
            {tuple(map(dict.__getitem__, indices, parts)): row for parts, row in rows.items()},
            accepts_unseen_groups(fitted),
            fitted.recipe.unseen_group == "pooled",
        )


def accepts_unseen_groups(fitted: FittedScaler) -> bool:
    """True if they are pooled, or if groups share their statistics and differ only in gamma."""
    return fitted.recipe.unseen_group == "pooled" or not fitted.labels


def parse_time(label: str) -> datetime | None:
    """The date or timestamp that a label spells, in UTC if it has an offset. Otherwise None."""
    if _TIME.fullmatch(text := canonical_label(label)):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    return None


def _iso_texts(moment: datetime) -> Iterator[str]:
    """The ways in which Python, NumPy, JavaScript and databases print a timestamp."""
    digits = f"{moment.microsecond:06}".rstrip("0")
    fractions = [digits, *(digits.ljust(width, "0") for width in (3, 6, 9))]
    seconds = moment.replace(microsecond=0, tzinfo=None)
    for separator in "T ":
        for fraction in fractions:
            text = seconds.isoformat(separator) + (f".{fraction}" if fraction else "")
            yield from (f"{text}Z", f"{text}+00:00") if moment.tzinfo else (text,)
    if moment.tzinfo is None and moment.time() == time():
        yield from (moment.date().isoformat(), moment.date().isoformat().replace("-", "/"))
