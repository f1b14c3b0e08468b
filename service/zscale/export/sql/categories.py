"""Encodes a categorical feature in SQL, and restores its labels."""

import math
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from typing import Any

from sqlglot import exp

from zscale.export.categories import Encoding
from zscale.export.sql.labels import Label, check_comparable
from zscale.export.sql.query import Query, Value

_MAX_ARGUMENTS = 100  # of one function call; SQLite allows 127


def encode(query: Query, encoding: Encoding) -> tuple[Value, Value]:
    """Each row's number, which is a code or a share, and whether its label is missing."""
    if not math.isnan(encoding.if_unseen):
        check_comparable(encoding.column, "unseen_category")
    label = Label(query, encoding.column, encoding.numbers)
    is_missing = label.is_empty()
    if encoding.missing.labels:
        listed = Label(query, encoding.missing).value
        is_missing = exp.or_(is_missing, query.formula("n IS NOT NULL", n=listed))
    is_missing = query.formula("n IS NULL AND is_missing", n=label.value, is_missing=is_missing)
    is_missing = query.named(is_missing)
    number = query.formula(
        "CASE WHEN is_missing THEN if_missing WHEN NOT is_infinite THEN COALESCE(n, if_unseen) END",
        n=label.value,
        is_missing=is_missing,
        is_infinite=label.is_infinite(),
        if_missing=encoding.if_missing,
        if_unseen=encoding.if_unseen,
    )
    return number, is_missing


def one_hot(query: Query, code: Value, width: int) -> Iterator[Value]:
    for each in range(width):
        formula = "CASE WHEN code = k THEN 1 WHEN code <> k THEN 0 END"
        yield exp.cast(query.formula(formula, code=code, k=each), "DOUBLE")


def decode(query: Query, encoding: Encoding) -> Value:
    """Each row's label, in the fitted type, from the feature's outputs."""
    outputs = [
        query.named(query.finite(query.as_number(query.column(n)))) for n in encoding.outputs
    ]
    labels = [_literal(query, label) for label in encoding.typed_labels()]
    if not labels:  # all were rare
        return exp.cast(exp.null(), "TEXT")
    if encoding.is_one_hot:
        code = _index_of_largest(query, outputs)
    else:
        code = _nearest_index(query, outputs[0], len(labels))
    lookup = query.join([code], [[exp.Literal.number(index)] for index in range(len(labels))])
    return query.joined_constants(lookup, labels)


def _index_of_largest(query: Query, values: Sequence[Value]) -> Value:
    """The first on a tie. NULL if some value is, or if all are 0."""
    query.count_constants(8 * len(values))
    largest, smallest = (_reduce(query, function, values) for function in ("GREATEST", "LEAST"))
    has_none = [query.formula("x IS NULL", x=x) for x in values]
    has_none.append(query.formula("high = 0 AND low = 0", high=largest, low=smallest))
    branches = [exp.If(this=condition, true=exp.null()) for condition in has_none]
    branches += [
        exp.If(this=query.formula("x = high", x=x, high=largest), true=exp.Literal.number(index))
        for index, x in enumerate(values)
    ]
    return exp.Case(ifs=branches)


def _reduce(query: Query, function: str, values: Sequence[Value]) -> Value:
    result, *others = values
    for start in range(0, len(others), _MAX_ARGUMENTS):
        chunk = [result, *others[start : start + _MAX_ARGUMENTS]]
        arguments = {f"x{index}": x for index, x in enumerate(chunk)}
        result = query.named(query.formula(f"{function}({', '.join(arguments)})", **arguments))
    return result


def _nearest_index(query: Query, x: Value, count: int) -> Value:
    """Rounds half to even. Some engines' casts truncate and others round, so this corrects both."""
    near = query.formula("CASE WHEN ABS(x) <= top THEN CAST(x AS BIGINT) END", x=x, top=count)
    return query.formula(
        "CASE WHEN ABS(x - n) < 0.5 OR (ABS(x - n) = 0.5 AND n % 2 = 0) THEN n "
        "WHEN x > n THEN n + 1 ELSE n - 1 END",
        x=x,
        n=near,
    )


def _literal(query: Query, label: Any) -> Value:
    match label:
        case bool():
            return exp.Boolean(this=label)
        case int():
            return exp.cast(exp.Literal.number(label), "BIGINT")
        case float():
            return exp.cast(query.number(label), "DOUBLE")
        case date() if query.dialect.name == "sqlite":  # it keeps dates and timestamps as text
            return query.text(str(label))
        case datetime():
            sql = query.dialect
            formula = sql.instant_literal if label.tzinfo else sql.local_time_literal
            return query.formula(formula, text=query.text(label.isoformat()))
        case date():
            return exp.cast(query.text(label.isoformat()), "DATE")
    return query.text(label)
