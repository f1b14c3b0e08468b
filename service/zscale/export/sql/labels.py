"""Looks up each row's labels in SQL, and through them its group's parameters.

The table's column may have another type than the fitted one. So the query checks each cell's type,
and compares numbers and timestamps by value, never by the engine's way of printing them.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np
from sqlglot import exp

from zscale.errors import InvalidOption, quoted
from zscale.export.labels import Grouping, LabelColumn
from zscale.export.sql.query import Query, Value
from zscale.scaler.fitted import FittedScaler
from zscale.stats.moments import Floats

_LARGEST_EXACT = 2**53  # larger integers are compared as text, since doubles would round them
_UUID = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TIME_OF_DAY = re.compile(r"\d\d:\d\d:\d\d.*")
_NANOSECONDS = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\.\d{6}0*[1-9].*")


def _insert(addition: str, offset: int, condition: str) -> str:
    """A formula that inserts text after `offset` characters of `text`, if the condition holds."""
    longer = f"SUBSTRING(text, 1, {offset}) || '{addition}' || SUBSTRING(text, {offset + 1})"
    return f"CASE WHEN {condition} THEN {longer} ELSE text END"


# Rewrites text such as `2026/1/2 6:00 UTC` to the one form that all engines parse.
_TO_ISO_8601 = (
    "REPLACE(REPLACE(REPLACE(text, '/', '-'), ',', '.'), 'UTC', 'Z')",
    "REPLACE(REPLACE(REPLACE(text, ' Z', 'Z'), ' +', '+'), ' -', '-')",
    _insert("0", 5, "SUBSTRING(text, 7, 1) = '-'"),
    _insert("0", 8, "SUBSTRING(text, 10, 1) IN ('', ' ', 'T')"),
    _insert("0", 11, "SUBSTRING(text, 13, 1) = ':'"),
    _insert(":00", 16, "SUBSTRING(text, 14, 1) = ':' AND SUBSTRING(text, 17, 1) <> ':'"),
)


class Groups:
    """Turns a step's array, which may have a row for each group, into a value of the query."""

    def __init__(self, query: Query, fitted: FittedScaler) -> None:
        self._query = query
        self._columns: dict[bytes, Value] = {}
        self._is_accepted: Value | None = None  # whether a row has a result; None if all have
        if not fitted.label_rows:
            return
        if not fitted.recipe.group_columns:
            raise InvalidOption(
                "This scaler has groups, but does not know which column holds their labels. "
                "Name it with derive(group_by=...), or with 'group_by' on 'from_version'."
            )
        self._grouping = grouping = Grouping.of(fitted)
        if grouping.accepts_unseen:
            for column in grouping.columns:
                check_comparable(column, "unseen_group")
        labels = [Label(query, column) for column in grouping.columns]
        keys = [[query.number(index) for index in key] for key in grouping.rows]
        self._lookup = query.join([label.value for label in labels], keys)
        self._rows = np.array(list(grouping.rows.values()))
        if grouping.accepts_missing:
            return
        row = query.joined(self._lookup, self._rows.tolist())
        is_accepted = query.formula("n IS NOT NULL", n=row)
        if grouping.accepts_unseen:
            is_unlabelled = exp.or_(*(label.is_empty() for label in labels))
            is_accepted = exp.or_(is_accepted, exp.not_(is_unlabelled))
        self._is_accepted = query.named(is_accepted)

    def if_accepted(self, value: Value) -> Value:
        """The value, or NULL in a row whose group the service would refuse."""
        if self._is_accepted is None:
            return value
        return self._query.formula("CASE WHEN ok THEN x END", ok=self._is_accepted, x=value)

    def number(self, by_group: Floats) -> Value:
        """Each row's parameter. `by_group` has one number, or the pooled one and each group's."""
        if np.array_equal(by_group[1:], by_group[:-1], equal_nan=True):
            return self._query.number(by_group[0])
        if (key := by_group.tobytes()) not in self._columns:
            value = self._query.joined(self._lookup, by_group[self._rows].tolist())
            if self._grouping.accepts_unseen:
                value = self._query.formula("COALESCE(x, pooled)", x=value, pooled=by_group[0])
            self._columns[key] = self._query.named(value)
        return self._columns[key]


class Label:
    """A label column in a query. `value` is the number of each row's label, or NULL."""

    def __init__(
        self, query: Query, column: LabelColumn, numbers: Sequence[float] | None = None
    ) -> None:
        """`numbers` has one for each of the column's labels. By default it is the label's index."""
        self._query, self._column = query, column
        self._numbers = numbers or range(len(column.labels))
        self._cell = query.column(column.name)
        self._text = query.as_text(self._cell)
        first, *others = self._matches() if column.labels else [query.number(np.nan)]
        self.value = query.named(exp.Coalesce(this=first, expressions=others) if others else first)

    def is_empty(self) -> Value:
        """Whether the cell is NULL, blank or the number NaN."""
        is_nan = self._is_number_like("%nan")
        return self._query.formula("COALESCE(text, '') = '' OR nan", text=self._text, nan=is_nan)

    def is_infinite(self) -> Value:
        """Whether the cell is the number infinity, which cannot be a label."""
        return self._is_number_like("%inf%")

    def _is_number_like(self, pattern: str) -> Value:
        formula = f"{self._query.dialect.is_number} AND LOWER(text) LIKE '{pattern}'"
        return self._query.formula(formula, cell=self._cell, text=self._text)

    def _matches(self) -> Iterator[Value]:
        """The number that each way of comparing finds. The first that is not NULL counts."""
        query, dialect, column = self._query, self._query.dialect, self._column
        text = query.formula(
            f"CASE WHEN {dialect.is_whole_with_zeros} "
            "THEN TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM text)) ELSE text END",
            text=self._text,
        )
        if numbers := column.by_number():
            # Only a numeric column is sure to have a cast to double. An enum has none.
            x = query.named(query.as_number(self._cell if column.is_numeric else self._text))
            is_exact = f"{dialect.is_float} OR ABS(x) < {_LARGEST_EXACT}"
            is_typed = f"{dialect.is_number} AND ({is_exact})"
            text = query.formula(
                f"CASE WHEN {is_typed} THEN NULL ELSE text END", cell=self._cell, x=x, text=text
            )
            is_by_value = (
                is_exact if column.is_numeric and column.text_matches_by_value else is_typed
            )
            x = query.formula(f"CASE WHEN {is_by_value} THEN x END", cell=self._cell, x=x)
        yield self._look_up(text, self._by_text(), query.text, dialect.is_same_text)
        if numbers:
            yield self._look_up(x, numbers, lambda n: exp.cast(query.number(n), "DOUBLE"))
        if times := column.by_time():
            yield from self._match_times(times)

    def _match_times(self, times: Mapping[datetime, int]) -> Iterator[Value]:
        """Timestamps with a time zone never equal those without, so each kind has its lookup."""
        query, dialect, text = self._query, self._query.dialect, self._text
        for formula in _TO_ISO_8601:
            text = query.formula(formula, text=text)
        text = query.named(text)
        for has_zone, key, literal in (
            (False, dialect.local_time_key, dialect.local_time_literal),
            (True, dialect.instant_key, dialect.instant_literal),
        ):
            table = {
                moment.isoformat(timespec="microseconds"): index
                for moment, index in times.items()
                if bool(moment.tzinfo) == has_zone
            }
            if table:
                value = query.formula(key, cell=self._cell, text=text)
                yield self._look_up(value, table, self._cast_text(literal))

    def _by_text(self) -> dict[str, int]:
        texts = self._column.by_text()
        if self._query.dialect.name == "sqlite" and {text.lower() for text in texts} <= {
            "true",
            "false",
        }:
            # SQLite stores booleans as integers.
            return texts | {
                str(int(text.lower() == "true")): index for text, index in texts.items()
            }
        return texts

    def _cast_text(self, formula: str) -> Callable[[str], Value]:
        return lambda text: self._query.formula(formula, text=self._query.text(text))

    def _look_up(
        self,
        key: Value,
        table: Mapping[Any, int],
        literal: Callable[[Any], Value],
        is_equal: str = "a = b",
    ) -> Value:
        lookup = self._query.join([key], [[literal(each)] for each in table], is_equal)
        return self._query.joined(lookup, [self._numbers[index] for index in table.values()])


def check_comparable(column: LabelColumn, option: str) -> None:
    """Raise if a label may fail to match, because its rows would then pass for unseen ones."""
    for label in column.labels:
        is_printed_freely = _NANOSECONDS.fullmatch(label) or _TIME_OF_DAY.fullmatch(label)
        if (column.type == "other" and not _UUID.fullmatch(label)) or (
            column.type != "text" and is_printed_freely
        ):
            raise InvalidOption(
                f"Engines print a label such as {quoted(label)} in different ways, so its rows "
                "could pass for those of an unseen label. Use text, numbers, dates or timestamps "
                f"as labels, or fit with {option}='error', which gives NULL for a label that does "
                "not match."
            )
