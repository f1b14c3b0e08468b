"""Finding each row's group, by joining a table of the labels and their numbers."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from itertools import product

import numpy as np
from sqlglot import exp

from zscale.errors import InvalidOption, quoted
from zscale.export.sql.query import Query, Value
from zscale.scaler.fitted import FittedScaler
from zscale.stats.moments import Floats

_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))  # what `str.strip` takes off
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_LONG_WHOLE_NUMBER = re.compile(r"-?[1-9][0-9]{7,15}")
_FRACTION_OR_TIME = re.compile(r"-?\d+(\.\d+|(\.\d+)?e-\d+)|(\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d.*")


class Groups:
    """Turns the arrays of steps, which may have a row for each group, into values of a query."""

    def __init__(self, query: Query, fitted: FittedScaler) -> None:
        self._query = query
        self._columns: dict[bytes, Value] = {}
        self.is_accepted: Value | None = None  # whether a row has a result; None if all have
        pools_unseen = fitted.recipe.unseen_group == "pooled"
        # With shared statistics, a group without a gamma of its own simply has the shared one.
        self.has_fallback = pools_unseen or not fitted.labels
        if not fitted.label_rows:
            return
        if not (names := fitted.recipe.group_columns):
            raise InvalidOption(
                "This scaler has groups, but does not know which column holds their labels. "
                "Name it with derive(group_by=...), or with 'group_by' on 'from_version'."
            )
        rows = self._rows_by_spelling(fitted, names)
        labels = [query.named(_label_in(query, query.column(name))) for name in names]
        query.join(labels, list(rows))
        self._rows = np.array(list(rows.values()))
        if pools_unseen:
            return
        self.is_accepted = query.formula("n IS NOT NULL", n=query.joined(self._rows.tolist()))
        if self.has_fallback:
            has_label = "label NOT IN ('', 'NaN', 'nan', '-nan')"
            all_given = exp.and_(*(query.formula(has_label, label=each) for each in labels))
            self.is_accepted = exp.or_(self.is_accepted, all_given)
        self.is_accepted = query.named(self.is_accepted)

    def number(self, by_group: Floats) -> Value:
        """Each row's own number, from one for all rows, or the pooled one and each group's."""
        if np.array_equal(by_group[1:], by_group[:-1], equal_nan=True):
            return self._query.number(by_group[0])
        if (key := by_group.tobytes()) not in self._columns:
            own = self._query.joined(by_group[self._rows].tolist())
            if self.has_fallback:
                own = self._query.formula("COALESCE(own, pooled)", own=own, pooled=by_group[0])
            self._columns[key] = self._query.named(own)
        return self._columns[key]

    def _rows_by_spelling(
        self, fitted: FittedScaler, names: Sequence[str]
    ) -> dict[tuple[str, ...], int]:
        """The row of each group, under each way in which the engine may print its label."""
        rows = {
            tuple(parts): row
            for label, row in fitted.label_rows.items()
            if len(parts := _split(label) if len(names) > 1 else [label]) == len(names)
        }
        if not rows:
            raise InvalidOption(
                f"No label of this scaler has a part for each of the {len(names)} columns of "
                "'group_by'. Name the columns that it was fitted with."
            )
        by_column = [set(parts) for parts in zip(*rows, strict=True)]
        for label in set().union(*by_column):
            self._check_comparable(label)
        dialect = self._query.dialect.name
        return {
            spelling: row
            for parts, row in rows.items()
            for spelling in product(*map(_spellings, parts, by_column, [dialect] * len(parts)))
        }

    def _check_comparable(self, label: str) -> None:
        if "\0" in label:
            raise InvalidOption(f"SQL cannot hold the label {quoted(label)}. Fit with another.")
        if self.has_fallback and _FRACTION_OR_TIME.fullmatch(label):
            raise InvalidOption(
                f"Engines print a label such as {quoted(label)} in different ways, so its rows "
                "could be scaled as an unseen group's. Use whole numbers, dates or words as "
                "labels, or fit each group with unseen_group='error', which gives NULL for a "
                "label that does not match."
            )


def _split(label: str) -> list[str]:
    """The labels that `joined_label` made this one of."""
    parts = re.findall(r"(?:\\.|[^\\/])+", label, re.DOTALL)
    return [re.sub(r"\\(.)", r"\1", part) for part in parts]


def _label_in(query: Query, cell: Value) -> Value:
    """A cell's text as `label_text` gives it: without spaces around it, and 12 for 12.0."""
    text = query.named(trimmed_text(query, cell))
    return query.formula(
        f"CASE WHEN {query.dialect.is_whole_with_zeros} "
        "THEN TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM text)) ELSE text END",
        text=text,
    )


def trimmed_text(query: Query, cell: Value) -> Value:
    formula = "TRIM(BOTH spaces FROM CAST(cell AS TEXT))"
    return query.formula(formula, cell=cell, spaces=query.text(_SPACES))


def _spellings(label: str, all_labels: Collection[str], dialect: str) -> list[str]:
    others = _other_spellings(label, all_labels, dialect)
    return [label, *(other for other in others if other not in all_labels)]


def _other_spellings(label: str, all_labels: Collection[str], dialect: str) -> Iterator[str]:
    yield unicodedata.normalize("NFD", label)
    if label == "0":
        yield from ("-0", "-0.0")
    if _DATE.fullmatch(label):
        yield from (f"{label} 00:00:00", f"{label} 00:00:00.000000")
    if dialect == "sqlite" and all(each in ("true", "false") for each in all_labels):
        yield "1" if label == "true" else "0"
    if dialect == "spark" and _LONG_WHOLE_NUMBER.fullmatch(label):  # a double, as Java prints it
        digits, exponent = f"{Decimal(label).normalize():E}".split("E+")
        yield f"{digits if '.' in digits else digits + '.0'}E{exponent}"
