"""Refuses a scaler that is too large, or whose statistics allow no right scale."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidData
from zscale.limits import Limits
from zscale.options import GammaBetaOptions
from zscale.schema.names import flagged
from zscale.stats.statistics import Statistics
from zscale.stats.summary import MOMENT_BYTES

# Shares seldom total exactly 1, least of all in float32, and ddof 1 would divide by the excess.
_WEIGHT_SLACK = 1e-6


def check_summary_size(size: int, limits: Limits) -> None:
    remedy = "Use fewer groups or features, shorter labels, or no sketch"
    limits.check("max_summary_bytes", size, "The summary's size in bytes", remedy)


def check_outputs(n_outputs: int, limits: Limits) -> None:
    remedy = "Use 'min_category_count', or another encoding than 'one_hot'"
    limits.check("max_features", n_outputs, "The number of outputs", remedy)


def check_group_parameters(n_features: int, limits: Limits, *all_options: GammaBetaOptions) -> None:
    """A label with a gamma or beta of its own gets a row of each, so it counts as a group does."""
    labels = {
        label
        for options in all_options
        for label in (*(options.group_gamma or ()), *(options.group_beta or ()))
    }
    subject = f"The size in bytes of {len(labels):,} groups with {n_features:,} features each"
    remedy = "Give 'group_gamma' and 'group_beta' fewer labels"
    limits.check("max_summary_bytes", len(labels) * n_features * MOMENT_BYTES, subject, remedy)


def check_statistics(
    statistics: Statistics, ddof: int, features: Sequence[str], labels: Sequence[str]
) -> None:
    """Refuse statistics from which no right scale can be made."""
    count = statistics.count
    one_value = (count == 1) & (statistics.min == statistics.max)
    if (too_light := (count > 0) & (count <= ddof * (1 + _WEIGHT_SLACK)) & ~one_value).any():
        raise InvalidData(
            f"With ddof 1 the weights must total more than 1, as they count as repeats, but for "
            f"{flagged_in_groups(too_light, features, labels)} they do not. Scale them up, or use "
            "ddof 0."
        )
    if (lost := (count != 0) & np.isnan(statistics.var) | ~np.isfinite(statistics.missing)).any():
        raise InvalidData(
            f"The variance of {flagged_in_groups(lost, features, labels)} is beyond what float64 "
            "can hold, which is about 1e-308 to 1e308. Change the unit of the values or weights."
        )


def flagged_in_groups(
    flags: NDArray[np.bool_], features: Sequence[str], labels: Sequence[str]
) -> str:
    """Name the flagged features for a message, with their groups if only some are flagged."""
    in_groups = flags[1:] & ~flags[0]
    parts = [flagged(features, flags[0])] if flags[0].any() else []
    if in_groups.any():
        names = flagged(features, in_groups.any(axis=0))
        groups = flagged(labels, in_groups.any(axis=1))
        parts.append(f"{names} in the groups {groups}")
    return "; ".join(parts)
