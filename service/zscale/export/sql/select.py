"""The whole query: reading each feature's column, and putting it through its steps."""

import math
from collections.abc import Sequence
from operator import itemgetter

import numpy as np
from sqlglot import exp

from zscale.errors import InvalidOption, listed, quoted
from zscale.export.sql.dialects import DIALECTS, LARGEST, Dialect
from zscale.export.sql.feature import Feature
from zscale.export.sql.groups import Groups, trimmed_text
from zscale.export.sql.query import Query, Value
from zscale.export.sql.steps import TRANSLATIONS
from zscale.export.stored_options import exported_chains, missing_number_rows, sentinels_by_feature
from zscale.io.array_batch import FLOAT64
from zscale.options.export import SqlOptions
from zscale.scaler.fitted import FittedScaler
from zscale.schema.missing_values import missing_texts
from zscale.schema.names import flagged
from zscale.stats.moments import Floats
from zscale.steps import Step

_TERMS_PER_KNOT = 12


def build_select(fitted: FittedScaler, options: SqlOptions) -> str:
    dialect, passthrough = DIALECTS[options.dialect], options.passthrough or []
    _check_expressible(fitted, options)
    _check_distinct([*passthrough, *fitted.features], dialect)
    query = Query(options.table, dialect)
    query.count_terms(_TERMS_PER_KNOT * sum(len(c.x) for c in fitted.learned.all_curves()))
    results = {name: query.column(name) for name in passthrough}
    groups = Groups(query, fitted)
    codes, sentinels = missing_number_rows(fitted, FLOAT64), sentinels_by_feature(fitted)
    for index, steps in _steps_by_feature(fitted):
        name = fitted.features[index]
        if np.isnan(fitted.center[0, index]):  # the fit had no values, so the column may hold text
            results[name] = query.number(math.nan)
            continue
        if options.inverse:  # `missing_values` are in the data's own units
            x, is_missing = _read(query, name, np.empty(0), [])
        else:
            words = sorted({word.strip() for word in missing_texts(sentinels[index])})
            x, is_missing = _read(query, name, codes[:, index], words)
        results[name] = _through(steps, Feature(query, groups, is_missing), x, options.inverse)
    return query.select(results)


def _check_expressible(fitted: FittedScaler, options: SqlOptions) -> None:
    gamma = fitted.parameters.gamma
    if not options.inverse and (fitted.recipe.formatted_numbers or fitted.recipe.strip):
        raise InvalidOption(
            "SQL cannot read text as 'formatted_numbers' and 'strip' do. If the table holds plain "
            "numbers, export derive(formatted_numbers=False, strip=[])."
        )
    if options.inverse and not gamma.all():
        raise InvalidOption(
            f"gamma is 0 for {flagged(fitted.features, ~gamma.all(axis=0))}, which maps every "
            "value to beta, so there is no inverse. Leave the feature out with derive(exclude=...)."
        )
    if both := [name for name in options.passthrough or [] if name in fitted.features]:
        raise InvalidOption(
            f"'passthrough' names the feature {listed(both)}, which the query selects anyway, "
            "transformed. Leave it out."
        )


def _check_distinct(names: Sequence[str], dialect: Dialect) -> None:
    seen: dict[str | bytes, str] = {}
    for name in names:
        if (other := seen.setdefault(dialect.compared_name(name), name)) != name:
            raise InvalidOption(
                f"{dialect.name} takes {quoted(other)} and {quoted(name)} for the same column. "
                "Rename one, or leave it out."
            )


def _steps_by_feature(fitted: FittedScaler) -> list[tuple[int, list[Step]]]:
    """Each feature's position and steps, in the fitted order."""
    found = [
        (index, [step.map_arrays(itemgetter(np.s_[:, column])) for step in chain.steps])
        for chain in exported_chains(fitted)
        for column, index in enumerate(chain.features)
    ]
    return sorted(found, key=itemgetter(0))


def _read(query: Query, name: str, codes: Floats, words: Sequence[str]) -> tuple[Value, Value]:
    """A column as doubles, and whether each cell is missing. Codes and words are missing too."""
    cell = query.column(name)
    x = query.formula(query.dialect.to_double, cell=cell)
    missing = [query.formula("cell IS NULL", cell=cell)]
    if words:
        is_word = query.named(trimmed_text(query, cell).isin(*map(query.text, words)))
        x = query.formula("CASE WHEN NOT is_word THEN x END", is_word=is_word, x=x)
        missing.append(is_word)
    x = query.named(x)
    missing.append(query.formula(query.dialect.is_nan, x=x))
    is_code: list[Value] = [x.eq(query.number(code)) for code in codes[np.isfinite(codes)]]
    if np.inf in codes:
        is_code.append(query.formula(f"x > {LARGEST}", x=x))
    if -np.inf in codes:
        is_code.append(query.formula(f"x < -{LARGEST}", x=x))
    if is_code:
        x = query.formula("CASE WHEN NOT is_code THEN x END", is_code=exp.or_(*is_code), x=x)
    return x, exp.or_(*missing, *is_code)


def _through(steps: Sequence[Step], sql: Feature, x: Value, inverse: bool) -> Value:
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
