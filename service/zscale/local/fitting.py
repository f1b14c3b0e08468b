"""Fitting a scaler in process."""

from typing import Any, Unpack

from zscale.local.docstrings import lists_options
from zscale.local.keywords import FitKeywords
from zscale.local.scaler import Scaler, fit_scaler
from zscale.options import FitOptions


@lists_options(FitOptions)
def fit(data: Any, **options: Unpack[FitKeywords]) -> Scaler:
    """Learn the statistics of each feature, in this process and with no service.

    By default, every column that holds numbers is a feature. Missing values are skipped.

    Args:
        data: Lists or dicts, an array, a pandas, Polars or Arrow table, or a file's path.
            Or data in parts: a folder, a list of pathlib paths, a Polars LazyFrame, an Arrow
            stream such as DuckDB's, a DataLoader, or an iterator of batches.
        **options: See Options below.

    Returns:
        A `Scaler`, which transforms data with these statistics.

    Raises:
        InvalidOption: An option is unknown, has a wrong value, or contradicts another.
        InvalidData: The data has no rows or no features, or a feature holds text or infinity.
        Unreadable: A file is absent or damaged.

    Example:
        >>> scaler = zscale.fit({"id": [7, 8], "income": [50, 54]}, exclude="id")
        >>> scaler.transform({"id": 9, "income": 56})
        {'id': 9, 'income': 2.0}
    """
    return fit_scaler(data, options, template=None)
