"""Builds a scaler from a fit's totals: settles the features, and refuses data that is unfit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from zscale.errors import InvalidData, Notice, listed
from zscale.io.array_batch import FLOAT64
from zscale.limits import Limits
from zscale.ops.fit.accumulate import Totals
from zscale.ops.fit.plan import NO_ROWS, check_same_options
from zscale.scaler import gamma_beta, recipes
from zscale.scaler.checks import check_group_parameters
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.merge import new_column_notices
from zscale.scaler.pre_transform import pre_transform_chains
from zscale.schema import align
from zscale.schema.infer import NEW_COLUMN_REMEDY, settle_columns
from zscale.schema.missing_codes import missing_code_notices
from zscale.schema.schema import Column
from zscale.steps.apply import apply


class Fit(NamedTuple):
    """The scaler of one call's data alone, and the warnings about that data."""

    scaler: FittedScaler
    notices: list[Notice]
    ignored_columns: Sequence[str] = ()  # numeric ones that an append left out


def build(totals: Totals, limits: Limits) -> Fit:
    if not totals.summary.n_samples:
        raise InvalidData(NO_ROWS)
    plan = totals.plan
    fit = _build_new(totals, limits) if plan.base is None else _build_append(totals, plan.base)
    notices = [*totals.notices, *fit.notices, *_missing_code_notices(totals, fit.scaler.features)]
    if assumed := [name for name in plan.assumed_powers if name in fit.scaler.features]:
        message = f"Empty or constant, so the power is 1, also for appends: {listed(assumed)}."
        notices.append(Notice("power_assumed", f"{message} Give 'power' for another."))
    return fit._replace(notices=notices)


def _build_new(totals: Totals, limits: Limits) -> Fit:
    plan, options = totals.plan, totals.plan.options
    is_listed = options.features is not None
    columns, notices = settle_columns(plan.schema.columns, totals.profiles, is_listed=is_listed)
    schema = replace(plan.schema, columns=columns)
    features = schema.features
    if not features:
        reasons = "".join(f" {notice.message}" for notice in notices)
        raise InvalidData(
            "No column holds numbers, so there is no feature among "
            f"{listed(plan.schema.features)}.{reasons}"
        )
    for profile in totals.profiles:
        profile.refuse_faults(set(features))
    if plan.grouped and not totals.summary.labels:
        raise InvalidData(
            "No sample that counts has a label, so there is no group to fit. Send some that "
            "have one, or leave out 'groups' and 'group_by'."
        )
    check_group_parameters(len(features), limits, plan.recipe, options)
    gamma_beta.check_labels(options, totals.summary.labels)
    recipe = recipes.for_features(plan.recipe, plan.schema.features, features)
    recipe = recipes.with_options(recipe, options, schema)  # refuses options for a non-feature
    recipe = recipes.with_gamma_beta(recipe, options, features, options.features)
    recipe = recipes.without_unused(recipe, features, options)
    recipes.check_applicable(recipe, features)
    if later := _ignored_numeric_columns(totals)[0]:
        message = f"Ignored, as the first file does not have it: {listed(later)}."
        remedy = "Give every file every feature, or name those to fit in 'features'."
        notices.append(Notice("new_column", f"{message} {remedy}"))
    return Fit(FittedScaler(schema, recipe, totals.summary.select(features)), notices)


def _build_append(totals: Totals, base: FittedScaler) -> Fit:
    plan, options = totals.plan, totals.plan.options
    candidates = plan.schema.columns[len(base.schema.columns) :]
    is_listed = options.features is not None
    new_columns, unread = settle_columns(candidates, totals.profiles, is_listed=is_listed)
    with_numbers = set().union(*(profile.names_with_numbers() for profile in totals.profiles))
    added = [
        c for c in new_columns if c.role == "feature" and (is_listed or c.name in with_numbers)
    ]
    schema = base.schema.with_added_features(added)
    recipe = recipes.for_features(plan.recipe, plan.schema.features, schema.features)
    if options.new_features == "add":
        check_same_options(replace(plan, schema=schema, recipe=recipe))
    _refuse_unfit_append(totals, base, schema.features)
    ignored, more_unread = _ignored_numeric_columns(totals)
    notices = [*new_column_notices(ignored), *align.mask_notices(base.schema, options)]
    if not is_listed:  # otherwise each new column was either named or ruled out
        notices += [
            Notice(code, f"{text} {NEW_COLUMN_REMEDY}") for code, text in unread + more_unread
        ]
    appended = replace(
        schema,
        masked=options.mask is not None,
        excluded=tuple(options.exclude or ()),
        has_footer=bool(options.skip_footer),
    )
    scaler = FittedScaler(schema.merged(appended), recipe, totals.summary.select(schema.features))
    return Fit(scaler, notices, ignored)


def _refuse_unfit_append(totals: Totals, base: FittedScaler, features: Sequence[str]) -> None:
    """Refuse an append that lacks a feature, or has text in one.

    A feature that has never had a value may turn out to be a column of text, so it is exempt.
    """
    empty = {base.features[index] for index in np.flatnonzero(np.isnan(base.center[0])).tolist()}
    for profile in totals.profiles:
        exempt = empty - profile.names_with_numbers()
        if lacking := [n for n in profile.unseen_names() if n in features and n not in exempt]:
            doubts = "".join(
                f" {n.message}" for n in totals.notices if n.code == "encoding_guessed"
            )
            raise InvalidData(
                f"The data lacks the feature {listed(lacking)}. An append needs every feature; "
                f"send null where one has no value.{doubts}"
            )
        profile.refuse_faults(set(features), may_hold_text=exempt)


def _ignored_numeric_columns(totals: Totals) -> tuple[list[str], list[Notice]]:
    """The ignored late columns that a first fit would have made features, and its warnings."""
    late = [Column(name) for profile in totals.ignored for name in profile.names]
    columns, notices = settle_columns(late, totals.ignored, is_listed=False)
    with_numbers = set().union(*(profile.names_with_numbers() for profile in totals.ignored))
    return [c.name for c in columns if c.role == "feature" and c.name in with_numbers], notices


def _missing_code_notices(totals: Totals, features: Sequence[str]) -> list[Notice]:
    notices, chosen = [], set(features)
    for profile in totals.profiles:
        moments = totals.summary.select(profile.names).moments
        ends = np.array([moments.min[0], moments.max[0]])
        ends[np.isinf(ends)] = np.nan
        ends[1, moments.count[0] < 3] = np.nan  # of two values, neither is far from the rest
        if chains := pre_transform_chains(totals.plan.recipe, profile.names):
            ends = apply(chains, "backward", ends, None, FLOAT64).values
        columns = [column for column, name in enumerate(profile.names) if name in chosen]
        notices += missing_code_notices(profile.names, columns, ends, profile.extremes)
    return notices
