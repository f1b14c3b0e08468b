"""Converts values such as Decimal, dates and NumPy scalars to plain ones that JSON can carry."""

from datetime import datetime, time
from decimal import Decimal
from typing import Any

import numpy as np

from zscale.formats.numpy.batch import is_pandas_null

Portable = str | float | int | bool | None


def portable(cell: Any) -> Portable:
    """The cell as a str, float, int, bool or None that means the same number or group label."""
    match cell:
        case None:
            return None
        case bool() | np.bool_():
            return bool(cell)
        case np.timedelta64():  # which NumPy counts among the integers
            return str(cell)
        case int() | np.integer():
            return int(cell)
        case Decimal() if cell.is_finite() and cell == cell.to_integral_value():
            return int(cell)
        case float() | np.floating() | Decimal():
            return float(cell)
        case _ if is_pandas_null(cell):
            return None
        case datetime() if cell.time() == time() and cell.tzinfo is None:
            return cell.date().isoformat()
        case bytes():
            return cell.decode(errors="backslashreplace")
    return str(cell)
