"""The warning for a row that is scaled by a group whose statistics say nothing of its spread."""

from collections.abc import Sequence

import numpy as np

from zscale.core.steps.apply import apply
from zscale.engine.inputs.samples import Samples
from zscale.engine.scaler.fitted import FittedScaler
from zscale.engine.scaler.pre_transform import pre_transform_chains
from zscale.errors import Notice, quoted
from zscale.formats.numpy.batch import FLOAT64


def small_group_notice(
    fitted: FittedScaler, places: Sequence[int] | None, samples: Samples
) -> Notice | None:
    """Warn of a group of one value, or of a constant one that a row differs from.

    `places` are those of the samples' features among the fitted ones; None for all.
    """
    if samples.groups is None or fitted.constant_groups is None or fitted.summary is None:
        return None
    rows = samples.groups.reshape(-1, *[1] * (samples.values.ndim - 2))
    columns = slice(None) if places is None else places
    if not (constant := fitted.constant_groups[rows][..., columns]).any():
        return None
    values, statistics = samples.values, fitted.statistics
    if chains := pre_transform_chains(fitted.recipe, samples.features):
        values = apply(chains, "forward", values, None, FLOAT64).values
    count, low, high = (
        each[rows][..., columns]
        for each in (fitted.summary.n_values, statistics.min, statistics.max)
    )
    flags = constant & ~np.isnan(values) & ((count <= 1) | (values < low) | (values > high))
    flags = flags if samples.real is None else flags & samples.real
    if not flags.any():
        return None
    sample, *_, feature = np.unravel_index(np.argmax(flags), flags.shape)
    label = fitted.labels[samples.groups[sample] - 1]
    return Notice(
        "small_group",
        f"{samples.describe(flags[..., feature], int(feature))}, and its group {quoted(label)} was "
        "fitted on one value or a constant, so its scale is a guess. Set 'min_group_count' to "
        "use the statistics of all rows for small groups.",
    )
