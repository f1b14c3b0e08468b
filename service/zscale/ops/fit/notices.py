"""Warnings about the data that a fit has just read."""

from collections.abc import Sequence

import numpy as np

from zscale.errors import Notice
from zscale.io.array_batch import FLOAT64
from zscale.ops.fit.one_pass import SummarizedData
from zscale.scaler.pre_transform import pre_transform_chains
from zscale.schema.missing_codes import missing_code_notices
from zscale.steps.apply import apply


def data_notices(found: SummarizedData, features: Sequence[str]) -> list[Notice]:
    """What to say about the new data of the columns that became, or are, these features."""
    names, moments, chosen = found.summary.features, found.summary.moments, set(features)
    ends = np.array([moments.min[0], moments.max[0]])
    ends[np.isinf(ends)] = np.nan
    ends[1, moments.count[0] < 3] = np.nan  # of two values, neither is far from the rest
    if chains := pre_transform_chains(found.recipe, names):
        ends = apply(chains, "backward", ends, None, FLOAT64).values
    columns = [column for column, name in enumerate(names) if name in chosen]
    return missing_code_notices(names, columns, ends, found.types.extremes)
