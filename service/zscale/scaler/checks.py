"""What is refused in a scaler's size and statistics, and what is only worth a warning."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidData, Notice
from zscale.limits import Limits
from zscale.options import GammaBetaOptions
from zscale.schema.names import flagged
from zscale.stats.statistics import Statistics
from zscale.stats.summary import MOMENT_BYTES
from zscale.steps.methods import METHODS

if TYPE_CHECKING:
    from zscale.scaler.fitted import FittedScaler


def check_summary_size(size: int, limits: Limits) -> None:
    remedy = "Use fewer groups or features, shorter labels, or no sketch"
    limits.check("max_summary_bytes", size, "The summary's size in bytes", remedy)


def check_group_parameters(n_features: int, limits: Limits, *given: GammaBetaOptions) -> None:
    """A label with a gamma or beta of its own gets a row of each, so it counts as a group does."""
    labels = {
        label for each in given for label in (*(each.group_gamma or ()), *(each.group_beta or ()))
    }
    subject = f"The size in bytes of {len(labels):,} groups with {n_features:,} features each"
    remedy = "Give 'group_gamma' and 'group_beta' fewer labels"
    limits.check("max_summary_bytes", len(labels) * n_features * MOMENT_BYTES, subject, remedy)


# Shares seldom total exactly 1, least of all in float32, and ddof 1 would divide by the excess.
_WEIGHT_SLACK = 1e-6


def check_statistics(
    statistics: Statistics, ddof: int, features: Sequence[str], labels: Sequence[str]
) -> None:
    """Refuse statistics from which no right scale can be made."""
    count = statistics.count
    one_value = (count == 1) & (statistics.min == statistics.max)
    if (too_light := (count > 0) & (count <= ddof * (1 + _WEIGHT_SLACK)) & ~one_value).any():
        raise InvalidData(
            f"With ddof 1 the weights must total more than 1, as they count as repeats, but for "
            f"{_indices(too_light, features, labels)} they do not. Scale them up, or use ddof 0."
        )
    if (lost := (count != 0) & np.isnan(statistics.var) | ~np.isfinite(statistics.missing)).any():
        raise InvalidData(
            f"The variance of {_indices(lost, features, labels)} is beyond what float64 can hold, "
            "which is about 1e-308 to 1e308. Change the unit of the values or the weights."
        )


def notices_about(fitted: FittedScaler) -> list[Notice]:
    """What a user should know about a scaler's statistics."""
    found = {
        "empty_feature": (
            np.isnan(fitted.center),
            "No values yet, so no statistics: {}. An append can add them.",
        ),
        "constant_feature": (fitted.group_statistics.var == 0, "Constant, so the std is 0: {}."),
        "zero_spread": (
            _varies_without_spread(fitted),
            "The two percentiles are equal, so the scale is 1 although the values vary: {}. "
            "Widen 'quantile_range', or choose another 'method'.",
        ),
    }
    notices = [
        Notice(code, message.format(_indices(flags, fitted.features, fitted.labels)))
        for code, (flags, message) in found.items()
        if flags.any()
    ]
    sketches = fitted.summary and fitted.summary.sketches
    sets = fitted.recipe.feature_sets(fitted.features).items()
    users = (indices for own, indices in sets if METHODS[own.method].sketch or own.fill == "median")
    if sketches and not all(sketches[0][index].exact for indices in users for index in indices):
        message = "Past 4,096 values, quantiles come from a sketch, within 0.1% of their rank."
        notices.append(Notice("approximate_quantiles", message))
    return notices


def _varies_without_spread(fitted: FittedScaler) -> NDArray[np.bool_]:
    flags = np.zeros(fitted.scale.shape, np.bool_)
    suspects = (fitted.scale == 1) & (fitted.group_statistics.var > 0)
    for own, indices in fitted.recipe.feature_sets(fitted.features).items():
        is_by_percentiles = own.with_std and "quantile_range" in METHODS[own.method].options
        if (
            is_by_percentiles
            and suspects[:, indices].any()
            and (sketches := fitted.group_sketches())
        ):
            for row, at in np.argwhere(suspects[:, indices]).tolist():
                low, high = sketches[row][indices[at]].quantiles(np.divide(own.quantile_range, 100))
                flags[row, indices[at]] = low == high
    return flags


def _indices(flags: NDArray[np.bool_], features: Sequence[str], labels: Sequence[str]) -> str:
    """The flagged features; and if only some of their groups are, those groups."""
    in_groups = flags[1:] & ~flags[0]
    parts = [flagged(features, flags[0])] if flags[0].any() else []
    if in_groups.any():
        names = flagged(features, in_groups.any(axis=0))
        groups = flagged(labels, in_groups.any(axis=1))
        parts.append(f"{names} in the groups {groups}")
    return "; ".join(parts)
