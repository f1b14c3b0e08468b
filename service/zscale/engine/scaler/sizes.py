"""The limit on a scaler's size, checked before the memory is spent."""

from zscale.core.summary.summary import MOMENT_BYTES
from zscale.engine.options import GammaBetaOptions
from zscale.limits import Limits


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
