"""Builds a query as a sequence of stages.

SQL has no variables, so a formula that uses a value twice would repeat its expression, and a few
nested steps would repeat it thousands of times. Such a value becomes a column of a stage instead.
Each stage is a common table expression that selects from the one before it.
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
from zscale.export.sql.dialects import LARGEST, Dialect

Value = exp.Expr

_MAX_TERMS = 600_000  # bounds the time and memory of building a query, and of planning it
_MAX_TERMS_TO_INDENT = 2000
_MAX_JOINS = 60  # in one stage; SQLite joins at most 64 tables
# What an engine's settings may reinterpret inside quotes: escapes, and Spark's `${name}`.
_UNSAFE_IN_TEXT = re.compile(r"([\x00-\x1f\\$'])")
_WHITESPACE = "".join(filter(str.isspace, map(chr, range(0x3001))))  # what `str.strip` removes


class _Definition(NamedTuple):
    value: Value
    stage: int  # the first is 1


class Lookup(NamedTuple):
    """A table of constants that a stage left-joins. Its keys must be unique."""

    name: str
    stage: int
    condition: Value
    columns: list[list[Value]]  # its keys first


class Query:
    """Every value must be safe to compute for every row: it is NULL where it has no result."""

    def __init__(self, table: str, dialect: Dialect) -> None:
        self.dialect = dialect
        self._table = self._parse_table(table)
        self._definitions: dict[str, _Definition] = {}
        self._lookups: list[Lookup] = []
        self._joins: Counter[int] = Counter()  # by stage
        self.terms = 0  # in formulas
        self._constants = 0  # in lookup tables and knots
        # The stages' names must not shadow the user's table.
        self._prefix = "scaler" if self._table.name.lower().startswith("zscale") else "zscale"

    def column(self, name: str) -> Value:
        """A column of the table. Unqualified, SQLite would read an unknown name as a string."""
        return self._define(exp.column(self._identifier(name), "source"), stage=1)

    def number(self, number: float) -> Value:
        """Exactly this double, or NULL if it is not finite."""
        if not math.isfinite(number):
            return exp.cast(exp.null(), "DOUBLE")
        text = self.dialect.literal(float(number))
        return exp.Literal(this=f"({text})" if text[0] == "-" else text, is_string=False)

    def text(self, text: str) -> Value:
        if "\0" in text:
            raise InvalidOption(f"SQL cannot hold the text {quoted(text)}. Fit with another.")
        pieces: list[Value] = [
            exp.Chr(expressions=[exp.Literal.number(ord(piece))])
            if _UNSAFE_IN_TEXT.fullmatch(piece)
            else exp.Literal.string(piece)
            for piece in [piece for piece in _UNSAFE_IN_TEXT.split(text) if piece] or [""]
        ]
        return reduce(lambda left, right: exp.DPipe(this=left, expression=right), pieces)

    def formula(self, formula: str, **values: Value | float) -> Value:
        """Parse a formula, and substitute these values for its names."""
        tree, uses, terms = _parsed(formula, self.dialect.name)
        self.terms += terms
        self.check_size()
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

    def as_number(self, cell: Value) -> Value:
        """A cell as a double, or NULL if it is text that is not a decimal number."""
        sql = self.dialect
        formula = f"CASE WHEN {sql.is_number} OR {sql.is_number_text} THEN {sql.to_double} END"
        return self.formula(formula, cell=cell)

    def finite(self, x: Value) -> Value:
        """NULL for infinity, and for NaN, which SQL orders above every number."""
        return self.formula(f"CASE WHEN ABS(x) <= {LARGEST} THEN x END", x=x)

    def as_text(self, cell: Value, *, unless_number: bool = False) -> Value:
        """A cell as text that compares byte by byte, without surrounding whitespace."""
        formula = f"TRIM(BOTH spaces FROM {self.dialect.to_text})"
        if unless_number:
            formula = f"CASE WHEN {self.dialect.is_number} THEN NULL ELSE {formula} END"
        return self.named(self.formula(formula, cell=cell, spaces=self.text(_WHITESPACE)))

    def named(self, value: Value) -> Value:
        """The value as a column of a stage, which is cheap to use many times."""
        if isinstance(value, exp.Column) or value.find(exp.Column) is None:
            return value
        return self._define(value, self._stage_after([value]))

    def join(
        self, keys: Sequence[Value], rows: Sequence[Sequence[Value]], is_equal: str = "a = b"
    ) -> Lookup:
        """Match each row's keys against these rows of constants. `joined` reads the result."""
        self.count_constants(len(keys) * len(rows))
        keys, name = list(map(self.named, keys)), f"{self._prefix}_lookup_{len(self._lookups) + 1}"
        matches = [
            self.formula(is_equal, a=key, b=exp.column(f"c{index}", name))
            for index, key in enumerate(keys)
        ]
        columns = [list(column) for column in zip(*rows, strict=True)]
        stage = self._stage_after(keys)
        while self._joins[stage] >= _MAX_JOINS:
            stage += 1
        self._joins[stage] += 1
        self._lookups.append(Lookup(name, stage, exp.and_(*matches), columns))
        return self._lookups[-1]

    def joined(self, lookup: Lookup, numbers: Sequence[float]) -> Value:
        """Given a number for each row of the lookup table, that of the matching row, or NULL."""
        self.check_size(len(numbers))
        first, *others = map(self.number, numbers)
        return self.joined_constants(lookup, [exp.cast(first, "DOUBLE"), *others])

    def joined_constants(self, lookup: Lookup, constants: list[Value]) -> Value:
        """`joined`, for constants of any one type."""
        self.count_constants(len(constants))
        lookup.columns.append(constants)
        return self._define(exp.column(f"c{len(lookup.columns) - 1}", lookup.name), lookup.stage)

    def count_constants(self, count: int) -> None:
        """Call this before building many constants, so that too large a query is refused first."""
        self._constants += count
        self.check_size()

    def check_size(self, expected_terms: int = 0) -> None:
        """Raise if the query is too large, or will be with this many more terms."""
        if self.terms + self._constants + expected_terms > _MAX_TERMS:
            raise InvalidOption(
                f"The query would have more than {_MAX_TERMS:,} terms. Export fewer features at "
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
        tables += [self._lookup_table(each) for each in self._lookups if each.stage <= last]
        select.set("with_", exp.With(expressions=tables[::-1]))
        pretty = self.terms + self._constants <= _MAX_TERMS_TO_INDENT
        return select.sql(self.dialect.name, pretty=pretty, copy=False)

    def _stage(self, stage: int, needed: set[str]) -> tuple[exp.CTE, set[str]]:
        """The stage that gives the needed columns, and the columns that it needs in turn."""
        columns: list[Value] = []
        for name in sorted(needed, key=lambda name: int(name[1:])):
            value, defined_in = self._definitions[name]
            is_new = defined_in == stage
            columns.append(exp.alias_(value, name, copy=False) if is_new else exp.column(name))
        select = self._select(columns, self._table if stage == 1 else self._stage_name(stage - 1))
        for lookup in self._lookups:
            if lookup.stage == stage:
                select.join(lookup.name, lookup.condition, join_type="left", copy=False)
        if self.dialect.inlines_subqueries and stage > 1:
            select.offset(0, copy=False)
        alias = exp.TableAlias(this=self._stage_name(stage).this)
        return exp.CTE(this=select, alias=alias), _names_in([select])

    def _select(self, columns: list[Value] | list[exp.Alias], table: exp.Table) -> exp.Select:
        self.check_width(len(columns))
        return exp.Select(expressions=columns).from_(table, copy=False)

    def _lookup_table(self, lookup: Lookup) -> exp.CTE:
        self.check_width(len(lookup.columns))
        rows = [exp.Tuple(expressions=list(row)) for row in zip(*lookup.columns, strict=True)]
        names = [exp.to_identifier(f"c{index}") for index in range(len(lookup.columns))]
        alias = exp.TableAlias(this=exp.to_identifier(lookup.name), columns=names)
        return exp.CTE(this=exp.Values(expressions=rows), alias=alias)

    def check_width(self, columns: int) -> None:
        if columns > self.dialect.max_columns:
            raise InvalidOption(
                f"The query needs {columns:,} columns at once, and {self.dialect.name} allows "
                f"{self.dialect.max_columns:,}. Export fewer features at a time with "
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

    def _parse_table(self, table: str) -> exp.Table:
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
                "Give the column or table another name."
            )
        return exp.Identifier(this=name, quoted=True)


@cache
def _parsed(formula: str, dialect: str) -> tuple[Value, Counter[str], int]:
    """The formula's tree, how often it uses each name, and its number of terms."""
    # On its own, a formula that starts with REPLACE would be parsed as a statement.
    tree = sqlglot.parse_one(f"SELECT {formula}", read=dialect).expressions[0].pop()
    for collate in tree.find_all(exp.Collate):  # or its name could pass for a placeholder
        collate.set("expression", exp.to_identifier(collate.expression.name, quoted=True))
    uses = Counter(name.name for name in tree.find_all(exp.Column))
    return tree, uses, sum(1 for _ in tree.walk())


def _names_in(values: Iterable[Value]) -> set[str]:
    """The columns of stages that these values use."""
    return {c.name for value in values for c in value.find_all(exp.Column) if not c.table}
