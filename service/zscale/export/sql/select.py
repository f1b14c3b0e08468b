"""Builds the whole query: reads each feature's column, and applies its steps."""

import math
from collections.abc import Iterator, Sequence
from operator import itemgetter

import numpy as np
from sqlglot import exp

from zscale.errors import InvalidOption, listed, quoted
from zscale.export.sql.dialects import DIALECTS, LARGEST, Dialect
from zscale.export.sql.labels import Groups
from zscale.export.sql.query import Query, Value
from zscale.export.sql.steps import TRANSLATIONS, Feature
from zscale.export.stored_options import check_invertible, exported_chains, sentinels_by_feature
from zscale.options.export import SqlOptions
from zscale.scaler.fitted import FittedScaler
from zscale.schema.missing_values import Sentinel, missing_texts, number_in_type, numbers_among
from zscale.schema.schema import Column
from zscale.steps import Fill, Step

_TERMS_PER_KNOT = 12
_SAMPLED_FEATURES = 50  # built before the size of the whole query is estimated
# The text that the service reads as a missing number. SQLite has no regular expressions.
MISSING_WORDS_IN_ANY_CASE = ("", "na", "n/a", "#n/a", "<na>", "null", "nan", "+nan", "-nan")
MISSING_WORDS = (
    *("?", "-", "\u2013", "\u2014", ".", "None", "ND", "\\N"),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"),
)


def build_select(fitted: FittedScaler, options: SqlOptions) -> str:
    dialect, passthrough = DIALECTS[options.dialect], options.passthrough or []
    names = [*passthrough, *fitted.outputs]
    _check_expressible(fitted, options)
    _check_distinct(names, dialect)
    query = Query(options.table, dialect)
    query.check_width(len(names))
    query.count_constants(_TERMS_PER_KNOT * sum(len(c.x) for c in fitted.learned.all_curves()))
    results = {name: query.column(name) for name in passthrough}
    results |= _numeric_outputs(query, fitted, options.inverse)
    return query.select({name: results[name] for name in names})


def _check_expressible(fitted: FittedScaler, options: SqlOptions) -> None:
    if options.inverse:
        check_invertible(fitted)
    elif fitted.recipe.strip or _was_formatted(fitted):
        raise InvalidOption(
            "SQL cannot read text as 'formatted_numbers' and 'strip' do. If the table holds plain "
            "numbers, export derive(formatted_numbers=False, strip=[])."
        )
    if both := [name for name in options.passthrough or [] if name in fitted.features]:
        raise InvalidOption(
            f"'passthrough' names the feature {listed(both)}, which the query selects anyway, "
            "transformed. Leave it out."
        )


def _was_formatted(fitted: FittedScaler) -> bool:
    """Whether a feature was fitted with a unit. A version without types may have been."""
    columns = zip(_feature_columns(fitted), ~np.isnan(fitted.center[0]), strict=True)
    return fitted.recipe.formatted_numbers and any(
        column.unit is not None or (column.type is None and has_values)
        for column, has_values in columns
    )


def _check_distinct(names: Sequence[str], dialect: Dialect) -> None:
    seen: dict[str | bytes, str] = {}
    for name in names:
        if (other := seen.setdefault(dialect.compared_name(name), name)) != name:
            raise InvalidOption(
                f"{dialect.name} takes {quoted(other)} and {quoted(name)} for the same column. "
                "Rename one, or leave it out."
            )


def _feature_columns(fitted: FittedScaler) -> list[Column]:
    by_name = {column.name: column for column in fitted.schema.columns}
    return [by_name[name] for name in fitted.features]


def _numeric_outputs(
    query: Query, fitted: FittedScaler, inverse: bool
) -> Iterator[tuple[str, Value]]:
    """Each numeric feature's name and result."""
    groups, columns = Groups(query, fitted), _feature_columns(fitted)
    sentinels = sentinels_by_feature(fitted)
    for chain in exported_chains(fitted):
        fewest_terms = math.inf
        for position, index in enumerate(chain.features):
            column, terms_before = columns[index], query.terms
            if np.isnan(fitted.center[0, index]):  # no fitted values, so the column may hold text
                yield column.name, query.number(math.nan)
                continue
            steps = [step.map_arrays(itemgetter(np.s_[:, position])) for step in chain.steps]
            if inverse:  # standardized values are plain numbers, without missing-value codes
                x = query.as_number(query.column(column.name))
                is_missing: Value = exp.false()
            else:
                x, is_missing = _read(query, column.name, sentinels[index], _is_filled(steps))
            yield column.name, _apply_steps(steps, Feature(query, groups, is_missing), x, inverse)
            # A chain's features are of similar size, so too large a query is refused early.
            fewest_terms = min(fewest_terms, query.terms - terms_before)
            if position >= _SAMPLED_FEATURES:
                query.check_size(int(fewest_terms) * (len(chain.features) - position - 1))


def _is_filled(steps: Sequence[Step]) -> bool:
    return any(isinstance(step, Fill) and not np.isnan(step.value).all() for step in steps)


def _read(
    query: Query, name: str, sentinels: list[Sentinel], is_filled: bool
) -> tuple[Value, Value]:
    """A column as doubles, and whether each cell is missing, which only a fill needs to know."""
    cell = query.column(name)
    x = query.named(query.as_number(cell))
    missing = _is_code(query, cell, x, numbers_among(sentinels))
    if is_filled:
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
            x = translate(step, sql, _if_finite(sql, x) if step.hides_infinity else x)
    x = _if_finite(sql, x)
    if sql.groups.is_accepted is None:
        return x
    return sql.formula("CASE WHEN is_accepted THEN x END", is_accepted=sql.groups.is_accepted, x=x)


def _if_finite(sql: Feature, x: Value) -> Value:
    """NULL for infinity, and for NaN, which SQL orders above every number."""
    return sql.formula(f"CASE WHEN ABS(x) <= {LARGEST} THEN x END", x=x)
