"""Builds the whole query: reads each feature's column, and applies its steps or encoding."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress
from operator import itemgetter

import numpy as np
from sqlglot import exp

from zscale.errors import InvalidOption, listed, quoted
from zscale.export.categories import encodings
from zscale.export.sql.categories import decode, encode, one_hot
from zscale.export.sql.dialects import DIALECTS, LARGEST, Dialect
from zscale.export.sql.labels import Groups
from zscale.export.sql.query import Query, Value
from zscale.export.sql.steps import TRANSLATIONS, Feature
from zscale.export.stored_options import (
    check_invertible,
    exported_chains,
    missing_indicators,
    numeric_features,
)
from zscale.options.export import SqlOptions
from zscale.scaler.fitted import FittedScaler
from zscale.schema.missing_values import Sentinel, missing_texts, number_in_type, numbers_among
from zscale.steps import Fill, Step

_TERMS_PER_KNOT = 12
_SAMPLED_FEATURES = 50  # built before the size of the whole query is estimated
# The text that the service reads as a missing number. SQLite has no regular expressions, so
# a translated spreadsheet error gives NULL, as any other text does.
MISSING_WORDS_IN_ANY_CASE = ("", "na", "n/a", "#n/a", "<na>", "null", "nan", "+nan", "-nan")
MISSING_WORDS = (
    *("?", "-", "\u2013", "\u2014", ".", "None", "ND", "\\N"),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"),
)


def build_select(fitted: FittedScaler, options: SqlOptions) -> str:
    dialect, passthrough = DIALECTS[options.dialect], options.passthrough or []
    names = [*passthrough, *(fitted.features if options.inverse else fitted.outputs)]
    _check_expressible(fitted, options)
    _check_distinct(names, dialect)
    _check_distinct(fitted.outputs if options.inverse else fitted.features, dialect)
    query = Query(options.table, dialect)
    query.check_width(len(names))
    query.count_constants(_TERMS_PER_KNOT * sum(len(c.x) for c in fitted.learned.all_curves()))
    results = {name: query.column(name) for name in passthrough}
    groups = Groups(query, fitted)
    for build in (_numeric_results, _categorical_results):
        for name, value in build(query, groups, fitted, options.inverse):
            results[name] = groups.if_accepted(value)
    return query.select({name: results[name] for name in names})


def _check_expressible(fitted: FittedScaler, options: SqlOptions) -> None:
    read = (*fitted.features, *(fitted.recipe.group_columns or ()))
    if nested := [name for name in read if name in fitted.schema.nested_columns]:
        raise InvalidOption(
            f"The query reads only plain columns, but {listed(nested)} lies in a vector or an "
            "object. Leave it out with derive(exclude=...), or fit a view that has a column for "
            "each number."
        )
    if fitted.schema.feature_axes:
        raise InvalidOption(
            "A table's features are its columns, but this scaler's lie along several axes. "
            "Export it to ONNX or PyTorch, or fit a table."
        )
    if options.inverse:
        check_invertible(fitted)
    elif fitted.recipe.strip or _was_formatted(fitted):
        raise InvalidOption(
            "SQL cannot read text as 'formatted_numbers' and 'strip' do. If the table holds plain "
            "numbers, export derive(formatted_numbers=False, strip=[])."
        )
    taken = {*fitted.features, *fitted.outputs}
    if both := [name for name in options.passthrough or [] if name in taken]:
        raise InvalidOption(
            f"'passthrough' names {listed(both)}, which is a feature or one of the outputs. "
            "Leave it out."
        )


def _was_formatted(fitted: FittedScaler) -> bool:
    """Whether a feature was fitted with a unit. A version without types may have been."""
    columns, empty = (
        map(fitted.schema.by_name.__getitem__, numeric_features(fitted)),
        _empty(fitted),
    )
    return fitted.recipe.formatted_numbers and any(
        column.unit is not None or (column.type is None and column.name not in empty)
        for column in columns
    )


def _empty(fitted: FittedScaler) -> set[str]:
    """The features that had no values in the fit. Their columns may be of any type."""
    return set(compress(fitted.features, np.isnan(fitted.center[0])))


def _check_distinct(names: Sequence[str], dialect: Dialect) -> None:
    seen: dict[str | bytes, str] = {}
    for name in names:
        if (other := seen.setdefault(dialect.compared_name(name), name)) != name:
            raise InvalidOption(
                f"{dialect.name} takes {quoted(other)} and {quoted(name)} for the same column. "
                "Rename one, or leave it out."
            )


def _numeric_results(
    query: Query, groups: Groups, fitted: FittedScaler, inverse: bool
) -> Iterator[tuple[str, Value]]:
    """The name and value of each result column of the numeric features."""
    names, indicators, empty = numeric_features(fitted), missing_indicators(fitted), _empty(fitted)
    for chain in exported_chains(fitted):
        fewest_terms = math.inf
        for position, index in enumerate(chain.features):
            name, terms_before = names[index], query.terms
            indicator, sentinels = indicators.get(name), fitted.recipe.missing_values_of(name)
            if name in empty:
                yield name, query.number(math.nan)
                if indicator and not inverse:
                    _, is_missing = _read(query, name, sentinels, finds_missing=True)
                    yield indicator, _indicator(query, query.number(math.nan), is_missing)
                continue
            steps = [step.map_arrays(itemgetter(np.s_[:, position])) for step in chain.steps]
            if inverse:  # standardized values are plain numbers, without missing-value codes
                x, is_missing = query.as_number(query.column(name)), exp.false()
                x = _unless_indicated(query, x, indicator)
            else:
                finds_missing = indicator is not None or _is_filled(steps)
                x, is_missing = _read(query, name, sentinels, finds_missing=finds_missing)
            result = _apply_steps(steps, Feature(query, groups, is_missing), x, inverse)
            if indicator and not inverse:
                result = query.named(result)
                yield indicator, _indicator(query, result, is_missing)
            yield name, result
            # A chain's features are of similar size, so too large a query is refused early.
            fewest_terms = min(fewest_terms, query.terms - terms_before)
            if position >= _SAMPLED_FEATURES:
                query.check_size(int(fewest_terms) * (len(chain.features) - position - 1))


def _categorical_results(
    query: Query, groups: Groups, fitted: FittedScaler, inverse: bool
) -> Iterator[tuple[str, Value]]:
    """The name and value of each result column of the categorical features."""
    indicators = missing_indicators(fitted)
    for encoding in encodings(fitted, inverse=inverse):
        indicator = indicators.get(encoding.name)
        if inverse:
            yield encoding.name, _unless_indicated(query, decode(query, encoding), indicator)
            continue
        number, is_missing = encode(query, encoding)
        number, outputs = query.named(number), encoding.outputs
        values = one_hot(query, number, len(outputs)) if encoding.is_one_hot else [number]
        yield from zip(outputs, values, strict=True)
        if indicator:
            yield indicator, _indicator(query, number, is_missing)


def _indicator(query: Query, result: Value, is_missing: Value) -> Value:
    """1 for a missing cell, 0 for one with a result, and NULL for one that is invalid."""
    formula = "CASE WHEN is_missing THEN 1 WHEN result IS NOT NULL THEN 0 END"
    return exp.cast(query.formula(formula, is_missing=is_missing, result=result), "DOUBLE")


def _unless_indicated(query: Query, value: Value, indicator: str | None) -> Value:
    """NULL where the column of a missing indicator says that the cell was missing."""
    if indicator is None:
        return value
    formula = f"CASE WHEN x >= 0.5 AND NOT ({query.dialect.is_nan}) THEN NULL ELSE result END"
    return query.formula(formula, x=query.as_number(query.column(indicator)), result=value)


def _is_filled(steps: Sequence[Step]) -> bool:
    return any(isinstance(step, Fill) and not np.isnan(step.value).all() for step in steps)


def _read(
    query: Query, name: str, sentinels: list[Sentinel], *, finds_missing: bool
) -> tuple[Value, Value]:
    """A column as doubles, and whether each cell is missing; all are found only on request."""
    cell = query.column(name)
    x = query.named(query.as_number(cell))
    missing = _is_code(query, cell, x, numbers_among(sentinels))
    if finds_missing:
        missing.append(query.formula(f"cell IS NULL OR {query.dialect.is_nan}", cell=cell, x=x))
        missing.append(_is_missing_word(query, cell, sentinels))
    if not missing:
        return x, exp.false()
    is_missing = query.named(exp.or_(*missing))
    formula = "CASE WHEN is_missing THEN NULL ELSE x END"
    return query.formula(formula, is_missing=is_missing, x=x), is_missing


def _is_code(query: Query, cell: Value, x: Value, codes: Sequence[float]) -> list[Value]:
    """A condition for each missing-value code, also as a float32 column would round it."""
    conditions = []
    for code in codes:
        if math.isinf(code):
            conditions.append(query.formula(f"{'-' * (code < 0)}x > {LARGEST}", x=x))
            continue
        conditions.append(query.formula("x = code", x=x, code=code))
        if (rounded := number_in_type(code, np.dtype(np.float32))) not in codes:
            formula = f"{query.dialect.is_float32} AND x = code"
            conditions.append(query.formula(formula, cell=cell, x=x, code=rounded))
    return conditions


def _is_missing_word(query: Query, cell: Value, sentinels: list[Sentinel]) -> Value:
    """Whether a cell is text that stands for a missing value. Numbers skip the comparison."""
    words = sorted({*MISSING_WORDS, *(word.strip() for word in missing_texts(sentinels))})
    text = query.as_text(cell, unless_number=True)
    return exp.or_(
        text.isin(*map(query.text, words)),
        exp.Lower(this=text.copy()).isin(*map(query.text, MISSING_WORDS_IN_ANY_CASE)),
        query.formula("text LIKE '***%' AND REPLACE(text, '*', '') = ''", text=text),
    )


def _apply_steps(steps: Sequence[Step], sql: Feature, x: Value, inverse: bool) -> Value:
    for step in reversed(steps) if inverse else steps:
        translation = TRANSLATIONS[type(step)]
        if (translate := translation.backward if inverse else translation.forward) is not None:
            x = translate(step, sql, sql.query.finite(x) if step.hides_infinity else x)
    return sql.query.finite(x)
