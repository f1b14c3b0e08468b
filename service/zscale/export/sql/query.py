"""A query that is being built, as a sequence of stages.

SQL has no variables, so a formula that uses a value twice would hold its expression twice, and a
few nested steps thousands of times. Such a value becomes a column of a stage instead. Each stage
is a common table expression that selects from the one before it.
"""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, reduce
from typing import NamedTuple

import sqlglot
from sqlglot import exp

from zscale.errors import InvalidOption, quoted
from zscale.export.sql.dialects import Dialect

Value = exp.Expr

_MOST_TERMS = 600_000  # bounds the time and memory of building a query, and of planning it
_MOST_TERMS_TO_INDENT = 2000
# What an engine's settings may reinterpret inside quotes: escapes, Spark's `${name}`, controls.
_UNSAFE_IN_TEXT = re.compile(r"([\x00-\x1f\\$])")


class _Definition(NamedTuple):
    value: Value
    stage: int  # the first is 1


class _Join(NamedTuple):
    stage: int
    keys: Sequence[Value]


class Query:
    """Every value must be safe to compute for every row: it is NULL where it has no result."""

    def __init__(self, table: str, dialect: Dialect) -> None:
        self.dialect = dialect
        self._table = self._table_named(table)
        self._definitions: dict[str, _Definition] = {}
        self._join: _Join | None = None
        self._lookup: list[Sequence[Value]] = []  # the joined table's columns, its keys first
        self._terms = 0
        # The query's own tables must not hide the user's.
        self._prefix = "scaler" if self._table.name.lower().startswith("zscale") else "zscale"

    def column(self, name: str) -> Value:
        """A column of the table. It is qualified, or SQLite would take an unknown one for text."""
        return self._define(exp.column(self._identifier(name), "source"), stage=1)

    def number(self, number: float) -> Value:
        """Exactly this double, or NULL if it is not finite."""
        if not math.isfinite(number):
            return exp.cast(exp.null(), "DOUBLE")
        text = self.dialect.literal(float(number))
        return exp.Literal(this=f"({text})" if text[0] == "-" else text, is_string=False)

    def text(self, text: str) -> Value:
        pieces: list[Value] = [
            exp.Chr(expressions=[exp.Literal.number(ord(piece))])
            if _UNSAFE_IN_TEXT.fullmatch(piece)
            else exp.Literal.string(piece)
            for piece in [piece for piece in _UNSAFE_IN_TEXT.split(text) if piece] or [""]
        ]
        return reduce(lambda left, right: exp.DPipe(this=left, expression=right), pieces)

    def formula(self, formula: str, **values: Value | float) -> Value:
        """The formula with these values in place of its names."""
        tree, uses, terms = _parsed(formula, self.dialect.name)
        self.count_terms(terms)
        given = {
            name: value if isinstance(value, Value) else self.number(value)
            for name, value in values.items()
        }
        given |= {name: self.named(given[name]) for name in uses if uses[name] > 1}
        result = exp.Paren(this=tree.copy())
        for name in list(result.find_all(exp.Column)):
            value = given[name.name].copy()
            is_operand = isinstance(name.parent, exp.Binary | exp.Unary | exp.Predicate)
            is_compound = isinstance(value, exp.Binary | exp.Predicate)
            name.replace(exp.Paren(this=value) if is_operand and is_compound else value)
        return result.this.pop()  # type: ignore[no-any-return]

    def named(self, value: Value) -> Value:
        """The value as a column of a stage, which is cheap to use many times."""
        if isinstance(value, exp.Column) or value.find(exp.Column) is None:
            return value
        return self._define(value, self._stage_after([value]))

    def join(self, keys: Sequence[Value], rows: Sequence[Sequence[str]]) -> None:
        """Look up each row's keys among these rows of text. See `joined`."""
        self.count_terms(len(keys) * len(rows))
        self._join = _Join(self._stage_after(keys), keys)
        self._lookup = [[self.text(row[index]) for row in rows] for index in range(len(keys))]

    def joined(self, numbers: Sequence[float]) -> Value:
        """The number of the row of `join` that matches, or NULL if none does."""
        assert self._join is not None
        self.count_terms(len(numbers))
        first, *others = map(self.number, numbers)
        self._lookup.append([exp.cast(first, "DOUBLE"), *others])
        return self._define(self._lookup_column(len(self._lookup) - 1), self._join.stage)

    def count_terms(self, terms: int) -> None:
        """Call this before making many terms."""
        self._terms += terms
        if self._terms > _MOST_TERMS:
            raise InvalidOption(
                f"The query would have more than {_MOST_TERMS:,} terms. Export fewer features at "
                "a time with derive(features=...), or choose a linear 'method'."
            )

    def select(self, results: Mapping[str, Value]) -> str:
        """The text of the query that gives these values under these names."""
        last = self._stage_after(results.values()) - 1
        columns = [exp.Alias(this=v, alias=self._identifier(name)) for name, v in results.items()]
        select = self._select(columns, self._stage_name(last))
        needed, tables = _names_in(results.values()), []
        for stage in range(last, 0, -1):
            table, needed = self._stage(stage, needed)
            tables.append(table)
        if self._join is not None and self._join.stage <= last:
            tables.append(self._lookup_table())
        select.set("with_", exp.With(expressions=tables[::-1]))
        pretty = self._terms <= _MOST_TERMS_TO_INDENT
        return select.sql(self.dialect.name, pretty=pretty, copy=False)

    def _stage(self, stage: int, needed: set[str]) -> tuple[exp.CTE, set[str]]:
        """The stage that gives the needed columns, and the columns that it needs in turn."""
        columns: list[Value] = []
        for name in sorted(needed, key=lambda name: int(name[1:])):
            value, own_stage = self._definitions[name]
            is_new = own_stage == stage
            columns.append(exp.alias_(value, name, copy=False) if is_new else exp.column(name))
        select = self._select(columns, self._table if stage == 1 else self._stage_name(stage - 1))
        if self._join is not None and self._join.stage == stage:
            matches = (key.eq(self._lookup_column(i)) for i, key in enumerate(self._join.keys))
            select.join(f"{self._prefix}_groups", exp.and_(*matches), join_type="left", copy=False)
        if self.dialect.inlines_subqueries and stage > 1:
            select.offset(0, copy=False)
        alias = exp.TableAlias(this=self._stage_name(stage).this)
        return exp.CTE(this=select, alias=alias), _names_in([select])

    def _select(self, columns: list[Value] | list[exp.Alias], table: exp.Table) -> exp.Select:
        self._check_width(len(columns))
        return exp.Select(expressions=columns).from_(table, copy=False)

    def _lookup_table(self) -> exp.CTE:
        self._check_width(len(self._lookup))
        rows = [exp.Tuple(expressions=list(row)) for row in zip(*self._lookup, strict=True)]
        names = [self._lookup_column(index).this for index in range(len(self._lookup))]
        alias = exp.TableAlias(this=exp.to_identifier(f"{self._prefix}_groups"), columns=names)
        return exp.CTE(this=exp.Values(expressions=rows), alias=alias)

    def _check_width(self, columns: int) -> None:
        if columns > self.dialect.most_columns:
            raise InvalidOption(
                f"The query needs {columns:,} columns at once, and {self.dialect.name} allows "
                f"{self.dialect.most_columns:,}. Export fewer features at a time with "
                "derive(features=...)."
            )

    def _define(self, value: Value, stage: int) -> Value:
        name = f"v{len(self._definitions) + 1}"
        self._definitions[name] = _Definition(value, stage)
        return exp.column(name)

    def _stage_after(self, values: Iterable[Value]) -> int:
        return 1 + max((self._definitions[name].stage for name in _names_in(values)), default=1)

    def _stage_name(self, stage: int) -> exp.Table:
        return exp.table_(f"{self._prefix}_{stage}")

    def _lookup_column(self, index: int) -> exp.Column:
        return exp.column(f"g{index + 1}", f"{self._prefix}_groups")

    def _table_named(self, table: str) -> exp.Table:
        try:
            [parts] = csv.reader([table], delimiter=".", strict=True)
        except csv.Error:
            parts = []
        if not 1 <= len(parts) <= 3:
            raise InvalidOption(
                f"The 'table' {quoted(table)} is not of the form name, schema.name or "
                "catalog.schema.name. Put a part that has a dot in double quotes."
            )
        names = zip(("this", "db", "catalog"), map(self._identifier, reversed(parts)), strict=False)
        return exp.Table(**dict(names), alias=exp.TableAlias(this=exp.to_identifier("source")))

    def _identifier(self, name: str) -> exp.Identifier:
        # Spark replaces `${name}` by a setting or an environment variable, even inside quotes.
        if not name or "\0" in name or (self.dialect.name == "spark" and "${" in name):
            raise InvalidOption(
                f"The name {quoted(name)} cannot be written in {self.dialect.name}'s SQL. "
                "Give the column or table another."
            )
        return exp.Identifier(this=name, quoted=True)


@cache
def _parsed(formula: str, dialect: str) -> tuple[Value, Counter[str], int]:
    """The formula's tree, how often it uses each name, and its number of terms."""
    tree = sqlglot.parse_one(formula, read=dialect)
    uses = Counter(name.name for name in tree.find_all(exp.Column))
    return tree, uses, sum(1 for _ in tree.walk())


def _names_in(values: Iterable[Value]) -> set[str]:
    """The columns of stages that these values use."""
    return {c.name for value in values for c in value.find_all(exp.Column) if not c.table}
