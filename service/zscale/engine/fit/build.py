"""From summarized data to a scaler. This is quick, so it can run under a dataset's lock."""

from dataclasses import replace

import numpy as np

from zscale.engine.fit.summarize import NO_ROWS, SummarizedData, check_summary_size, summarize
from zscale.engine.inputs.names import find_names, flagged
from zscale.engine.options import FitOptions
from zscale.engine.scaler import recipes
from zscale.engine.scaler.fitted import FittedScaler
from zscale.errors import InvalidData, Notice, listed
from zscale.formats.source import Source
from zscale.limits import Limits

Fit = tuple[FittedScaler, list[Notice]]


def fit(
    source: Source, options: FitOptions, limits: Limits, base: FittedScaler | None = None
) -> Fit:
    """A new scaler, or `base` with more data."""
    return build_scaler(summarize(source, options, limits, base), options, limits, base)


def build_scaler(
    found: SummarizedData, options: FitOptions, limits: Limits, base: FittedScaler | None = None
) -> Fit:
    """The scaler of the data, added to `base`. That must read data as the one in `summarize`."""
    if not found.summary.n_samples:
        raise InvalidData(NO_ROWS)
    fitted, notices = _new(found, options) if base is None else _appended(found, options, base)
    assert fitted.summary is not None
    check_summary_size(fitted.summary.nbytes, limits)
    return fitted, [*found.notices, *notices, *fitted.notices()]


def reads_data_alike(one: FittedScaler | None, other: FittedScaler | None) -> bool:
    """Whether data that was summarized for an append to one may be appended to the other."""
    if one is None or other is None:
        return one is other
    same_table = replace(one.layout, masked=other.layout.masked) == other.layout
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


def _new(found: SummarizedData, options: FitOptions) -> Fit:
    candidates, order = found.layout.features, None
    if options.features is None:
        chosen, notices = found.types.numeric_columns()
    else:
        chosen, notices = list(range(len(candidates))), []
        order = [
            candidates[i] for i in find_names("features", options.features, candidates, "columns")
        ]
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
    layout = replace(found.layout, features=tuple(candidates[i] for i in chosen))
    stored = recipes.for_features(found.recipe, layout.features)
    recipe = recipes.revised(
        stored, recipes.changes(options, stored, layout, order), layout.features
    )
    if assumed := [
        name for name in found.assumed_powers if name in (recipe.estimated_powers or ())
    ]:
        message = f"Empty or constant, so the power is 1, also for appends: {listed(assumed)}."
        notices.append(Notice("power_assumed", f"{message} Give 'power' for another."))
    fitted = FittedScaler.of_summary(recipe, layout, found.summary)
    fitted.check_groups()
    return fitted, notices


def _appended(found: SummarizedData, options: FitOptions, base: FittedScaler) -> Fit:
    empty = np.isnan(base.center[0]) & ~found.types.has_numbers
    if (lacking := ~found.types.seen & ~empty).any():
        raise InvalidData(
            f"The data lacks the feature {flagged(base.features, lacking)}. An append needs "
            "every feature; send null where one has no value."
        )
    found.types.refuse_faults(lambda column: bool(empty[column]), range(len(base.features)))
    return base.extended(found.summary, masked=options.mask is not None), []
