"""A pandas frame with the labels and types that conversions tend to lose."""

from decimal import Decimal

import numpy as np
import pandas as pd

FEATURES = ["plain", 2024, "narrow", "arrow", "mixed", "exact", "sparse"]


def awkward_frame():
    frame = pd.DataFrame(
        {
            "plain": [1.0, 3.0, np.nan],
            2024: pd.array([1, 3, None], "Int64"),
            "narrow": np.array([1, 3, np.nan], "f4"),
            "arrow": pd.array([1, 3, None], "int32[pyarrow]"),
            "mixed": [1, 3.0, "?"],
            "coded": pd.Categorical([1, 3, None]),
            "exact": [Decimal(1), Decimal("3.00"), None],
            "sparse": pd.arrays.SparseArray([1, 3, np.nan]),
            "text": pd.Series(["a", None, "\ud800"], dtype=object),
            "grade": pd.Categorical(["b", "a", "b"], ["b", "a", "unused"], ordered=True),
            "flag": pd.array([True, None, False], "boolean"),
            "when": pd.date_range("2026-01-01", periods=3, tz="Europe/Oslo"),
            "month": pd.period_range("2026-01", periods=3, freq="M"),
            "anything": [{"a": 1}, (1, 2), True],
            "complex": [1j, 2, 3],
        }
    )
    frame.index = pd.MultiIndex.from_tuples([("x", 1), ("x", 1), ("a", 0)], names=["plain", None])
    frame.columns.name, frame.attrs = "measure", {"unit": "mm"}
    return frame
