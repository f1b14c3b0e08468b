"""From summarized data to a scaler. This is quick, so it can run under a dataset's lock."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from zscale.errors import InvalidData, Notice, listed
from zscale.io.source import Source
from zscale.limits import UNLIMITED, Limits
from zscale.ops.fit.notices import data_notices
from zscale.ops.fit.one_pass import SummarizedData
from zscale.ops.fit.summarize import NO_ROWS, summarize
from zscale.options import FitOptions, Recipe
from zscale.scaler import gamma_beta, recipes
from zscale.scaler.checks import check_group_parameters
from zscale.scaler.fitted import FittedScaler
from zscale.schema.names import find_names, flagged
from zscale.schema.schema import Schema
from zscale.stats.summary import Summary

Fit = tuple[FittedScaler, list[Notice]]


class Contribution(NamedTuple):
    """The summary of one call's data alone, with the recipe and layout of the scaler to be."""

    recipe: Recipe
    schema: Schema
    summary: Summary
    notices: list[Notice]


def fit(source: Source, options: FitOptions, base: FittedScaler | None = None) -> Fit:
    """A new scaler, or `base` with more data. It is made in process, so no limit applies."""
    return build_scaler(summarize(source, options, UNLIMITED, base), options, base)


def build_scaler(
    found: SummarizedData, options: FitOptions, base: FittedScaler | None = None
) -> Fit:
    """The scaler of the data, added to `base`. That must read data as the one in `summarize`."""
    recipe, schema, summary, notices = contribution(found, options, UNLIMITED, base)
    if base is None:
        fitted = FittedScaler.of_summary(recipe, schema, summary)
    else:
        fitted = base.extended(recipe, schema, summary)
    return fitted, [*notices, *fitted.notices()]


def contribution(
    found: SummarizedData, options: FitOptions, limits: Limits, base: FittedScaler | None = None
) -> Contribution:
    """Settle the features, and refuse data that does not suit them. Nothing is merged yet."""
    if not found.summary.n_samples:
        raise InvalidData(NO_ROWS)
    new = _of_new_fit(found, options, limits) if base is None else _of_append(found, options, base)
    notices = [*found.notices, *new.notices, *data_notices(found, new.schema.features)]
    if assumed := [n for n in found.assumed_powers if n in (new.recipe.estimated_powers or ())]:
        message = f"Empty or constant, so the power is 1, also for appends: {listed(assumed)}."
        notices.append(Notice("power_assumed", f"{message} Give 'power' for another."))
    return new._replace(notices=notices)


def is_append_compatible(one: FittedScaler | None, other: FittedScaler | None) -> bool:
    """Whether data that was summarized for an append to one may be appended to the other."""
    if one is None or other is None:
        return one is other
    same_table = replace(one.schema, masked=other.schema.masked) == other.schema
    same_powers = one.recipe.estimated_powers == other.recipe.estimated_powers
    return same_table and same_powers and not one.differences(other)


def differences_from_previous(previous: FittedScaler | None, fitted: FittedScaler) -> list[Notice]:
    """A warning, if a fresh version has other features or options than the one before it."""
    if previous is None or not (names := fitted.differences(previous)):
        return []
    message = f"This version differs from the one before in {listed(names)}."
    if "features" in names:
        message += f" It has {listed(fitted.features)}, where that had {listed(previous.features)}."
    return [Notice("differs_from_previous", message)]


def _of_new_fit(found: SummarizedData, options: FitOptions, limits: Limits) -> Contribution:
    candidates, order = found.schema.features, None
    if options.features is None:
        chosen, notices = found.types.numeric_columns()
    else:
        chosen, notices = list(range(len(candidates))), []
        indices = find_names("features", options.features, candidates, "columns")
        order = [candidates[index] for index in indices]
    if not chosen:
        reasons = "".join(f" {notice.message}" for notice in notices)
        raise InvalidData(
            f"No column holds numbers, so there is no feature among {listed(candidates)}.{reasons}"
        )
    found.types.refuse_faults(lambda _: False, chosen)
    if options.has_groups and not found.summary.labels:
        raise InvalidData(
            "No sample that counts has a label, so there is no group to fit. Send some that "
            "have one, or leave out 'groups' and 'group_by'."
        )
    features = tuple(candidates[index] for index in chosen)
    check_group_parameters(len(features), limits, options)
    gamma_beta.check_labels(options, found.summary.labels)
    schema, stored = replace(found.schema, features=features), found.recipe
    stored = recipes.for_features(stored, features)
    recipe = recipes.revised(stored, recipes.changes(options, stored, schema, order), features)
    return Contribution(recipe, schema, found.summary.select(features), notices)


def _of_append(found: SummarizedData, options: FitOptions, base: FittedScaler) -> Contribution:
    features = found.schema.features
    was_empty = np.pad(np.isnan(base.center[0]), (0, len(features) - len(base.features)))
    empty = was_empty & ~found.types.has_numbers
    if (lacking := ~found.types.seen & ~empty).any():
        doubts = "".join(f" {n.message}" for n in found.notices if n.code == "encoding_guessed")
        raise InvalidData(
            f"The data lacks the feature {flagged(features, lacking)}. An append needs "
            f"every feature; send null where one has no value.{doubts}"
        )
    found.types.refuse_faults(lambda column: bool(empty[column]), range(len(features)))
    recipe, schema = (base.recipe, base.schema)
    if features != base.features:
        recipe, schema = found.recipe, replace(found.schema, source=base.schema.source)
    schema = replace(schema, masked=base.schema.masked or options.mask is not None)
    return Contribution(recipe, schema, found.summary, [])
