"""Builds a scaler after the last row: settles the features, and refuses data that is unfit."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from zscale.errors import InvalidData, InvalidOption, Notice, listed
from zscale.limits import Limits
from zscale.ops.fit.accumulate import Accumulated
from zscale.ops.fit.plan import NO_ROWS, check_same_options
from zscale.scaler import gamma_beta, recipes
from zscale.scaler.categories import learn_categories
from zscale.scaler.checks import check_group_parameters, check_outputs
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.merge import new_column_notices
from zscale.schema import align
from zscale.schema.infer import no_features_error, refuse_unclear, settle_columns, unit_of
from zscale.schema.missing_codes import LATER_CODES_UP_TO, codes_error, describe_codes
from zscale.schema.missing_values import are_all_real
from zscale.schema.profile import ColumnProfile
from zscale.schema.schema import Column, Schema
from zscale.stats.label_counts import merge_label_counts


class Fit(NamedTuple):
    """The scaler of one call's data alone, and the warnings about that data."""

    scaler: FittedScaler
    notices: list[Notice]
    ignored_columns: Sequence[str] = ()  # numeric ones that only an append or a later file has


def build(accumulated: Accumulated, limits: Limits) -> Fit:
    if not accumulated.summary.n_samples:
        raise InvalidData(NO_ROWS)
    plan = accumulated.plan
    fit = (
        _build_new(accumulated, limits)
        if plan.base is None
        else _build_append(accumulated, plan.base)
    )
    _check_categories(fit.scaler, plan.base, limits)
    notices = [*accumulated.notices, *fit.notices]
    if assumed := [name for name in plan.assumed_powers if name in fit.scaler.features]:
        message = f"Empty or constant, so the power is 1, also for appends: {listed(assumed)}."
        notices.append(Notice("power_assumed", f"{message} Give 'power' for another."))
    return fit._replace(notices=notices)


def _check_categories(fitted: FittedScaler, base: FittedScaler | None, limits: Limits) -> None:
    """Refuse labels and outputs that the scaler cannot have, also once it is added to `base`."""
    if nested := [name for name in fitted.categories if name in fitted.schema.nested_columns]:
        raise InvalidOption(
            f"{listed(nested)} lies in a vector or an object, so it cannot be 'categorical'. Make "
            "it a column of its own."
        )
    n_outputs = len(fitted.outputs)
    for name in () if base is None else base.categories:
        encoding = fitted.recipe.of_feature(name).encoding
        if base is not None and encoding is not None and encoding.categorical == "one_hot":
            counts = merge_label_counts(base.label_counts, {name: fitted.label_counts[name]})[name]
            merged = learn_categories(name, encoding, counts)
            n_outputs += len(merged.names) - len(fitted.categories[name].names)
    check_outputs(n_outputs, limits)


def _build_new(accumulated: Accumulated, limits: Limits) -> Fit:
    plan, summary = accumulated.plan, accumulated.summary
    is_listed = plan.options.features is not None
    profiles, categorical = accumulated.profiles, set(plan.recipe.categorical_features)
    columns = settle_columns(
        plan.schema.columns, profiles, is_listed=is_listed, categorical=categorical
    )
    schema = replace(plan.schema, columns=columns).with_label_types(accumulated.label_types)
    schema = schema.with_nested(plan.finder.nested, accumulated.unfit)
    if not (features := schema.features):
        raise no_features_error(schema.columns)
    options = gamma_beta.with_stored_labels(plan.options_for(features), summary.labels)
    notices = _check_cells(accumulated, set(features))
    if plan.grouped and not summary.labels:
        raise InvalidData(
            "No sample that counts has a label, so there is no group to fit. Send some that "
            "have one, or leave out 'groups' and 'group_by'."
        )
    check_group_parameters(len(features), limits, plan.recipe, options)
    gamma_beta.check_labels(options, summary.labels)
    recipe = recipes.for_features(plan.recipe, plan.schema.features, features)
    recipe = recipes.with_options(recipe, options, schema)  # refuses options for a non-feature
    recipes.check_category_options(recipe, features, options)
    recipe = recipes.with_gamma_beta(recipe, options, features, options.features)
    recipe = recipes.without_unused(recipe, features, options)
    recipes.check_applicable(recipe, features)
    if ignored := _ignored_numbers(columns, accumulated.ignored):
        message = f"Ignored, as the first file does not have it: {listed(ignored)}."
        notices.append(Notice("new_column", f"{message} Give every file every feature."))
    return Fit(FittedScaler(schema, recipe, summary.select(features)), notices, ignored)


def _build_append(accumulated: Accumulated, base: FittedScaler) -> Fit:
    plan, options, profiles = accumulated.plan, accumulated.plan.options, accumulated.profiles
    is_listed = options.features is not None
    columns = settle_columns(
        plan.schema.columns,
        profiles,
        is_listed=is_listed,
        fitted=base.schema.by_name,
        categorical=plan.recipe.categorical_features,
    )
    new_columns = columns[len(base.schema.columns) :]
    added = new_columns if is_listed else _with_numbers(new_columns, profiles)
    schema = base.schema.with_added_features(added).with_label_types(accumulated.label_types)
    schema = schema.with_nested(plan.finder.nested)
    recipe = recipes.for_features(plan.recipe, plan.schema.features, schema.features)
    if options.new_features == "add":
        check_same_options(replace(plan, schema=schema, recipe=recipe))
    notices = _check_cells(accumulated, set(schema.features))
    ignored = _ignored_numbers(columns, accumulated.ignored)
    appended = Schema(
        tuple(Column(p.names[i], unit=unit_of(p, i)) for p in profiles for i in p.formatted),
        masked=align.has_padding(options),
        excluded=tuple(options.exclude or ()),
        has_footer=bool(options.skip_footer),
    )
    summary = accumulated.summary.select(schema.features)
    scaler = FittedScaler(schema.merged(appended), recipe, summary)
    return Fit(scaler, [*notices, *new_column_notices(ignored)], ignored)


def _ignored_numbers(columns: Sequence[Column], profiles: Sequence[ColumnProfile]) -> list[str]:
    """Which of the profiled columns, which came after `columns`, could have been features."""
    late = [Column(name) for profile in profiles for name in profile.names]
    settled = settle_columns([*columns, *late], profiles, is_listed=False)
    return [column.name for column in _with_numbers(settled[len(columns) :], profiles)]


def _with_numbers(columns: Sequence[Column], profiles: Sequence[ColumnProfile]) -> list[Column]:
    """Those of the columns that are features and have some number."""
    names = set().union(*(profile.names_with_numbers() for profile in profiles))
    return [column for column in columns if column.role == "feature" and column.name in names]


def _check_cells(accumulated: Accumulated, features: set[str]) -> list[Notice]:
    """Refuse the features' cells that are wrong or unclear, and return warnings about the rest."""
    plan, base = accumulated.plan, accumulated.plan.base
    empty = set() if base is None else set(compress(base.features, np.isnan(base.center[0])))
    new = features if base is None else features.difference(base.features)
    for profile in accumulated.profiles:
        # A feature that has never had a value may turn out to be a column of text.
        exempt = empty - profile.names_with_numbers()
        if base and (
            lacking := [n for n in profile.unseen_names() if n in features and n not in exempt]
        ):
            raise InvalidData(
                f"The data lacks the feature {listed(lacking)}. An append needs every feature; "
                "send null where one has no value."
            )
    notices = _check_missing_codes(accumulated, features)
    for profile in accumulated.profiles:
        profile.refuse_faults(features, may_hold_text=empty - profile.names_with_numbers())
        refuse_unclear(profile, new, is_listed=plan.options.features is not None)
    return notices


def _check_missing_codes(accumulated: Accumulated, features: set[str]) -> list[Notice]:
    """Refuse a code such as -999 in a table. Where it may well be real, only warn of it."""
    plan, base = accumulated.plan, accumulated.plan.base
    refused, suspected, listed_now = {}, {}, plan.options_for(plan.schema.features).missing_values
    for profile in accumulated.profiles:
        for index in profile.codes.codes:
            name = profile.names[index]
            declared = (listed_now, plan.recipe.missing_values)
            if name not in features or any(are_all_real(option, name) for option in declared):
                continue
            is_fitted = base is not None and name in base.features
            fitted_range = (
                base.value_range[:, base.features.index(name)] if base and is_fitted else ()
            )
            codes = profile.codes.far_codes(index, *(end for end in fitted_range if end == end))
            certain = [code for code in codes if not is_fitted or float(code) <= LATER_CODES_UP_TO]
            if certain and (plan.schema.rank or 0) <= 2:
                refused[name] = certain
            elif codes:
                suspected[name] = codes
    if refused:
        raise codes_error(refused, plan.recipe.missing_values, is_stored=base is not None)
    message = (
        f"Fitted as a value, though it may be a code for missing: {describe_codes(suspected)}."
    )
    remedy = "If it is one, fit afresh with it in 'missing_values'."
    return [Notice("suspected_missing_code", f"{message} {remedy}")] if suspected else []
