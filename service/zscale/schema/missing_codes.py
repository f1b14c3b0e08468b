"""Finds a value such as -9999 that probably stands for "missing" and is far from all the others."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidData, quoted
from zscale.kernels.arrays import Values
from zscale.schema.missing_values import MissingValues, numbers_among
from zscale.stats.moments import Floats
from zscale.steps.apply import LOW

# Only these are refused in a transform or an append. The kernel reports them as it transforms.
LATER_CODES_UP_TO = LOW

_SHOWN = 8
_KNOWN_CODE = re.compile(
    r"(?:-9{2,}|9{3,})(?:\.9+)?|-9\.99+|-?3276[78]|65535|-?214748364[78]|-?3\.4(?:028\d*)?e\+38"
    r"|9\.9692\d*e\+36|-?1e\+[23]0|-999\.25|-9984"  # the last is -9999 in bfloat16
)

Codes = Mapping[str, Sequence[str]]  # by column, as they are written


class CodeFinder:
    """The known codes at either end of each column, and the range of its other values."""

    def __init__(self, width: int) -> None:
        self.low, self.high = np.full(width, np.inf), np.full(width, -np.inf)
        self.codes: dict[int, dict[float, str]] = {}  # by column: each code's value and text

    def add(self, values: Values, low: Floats, high: Floats) -> None:
        """Take values shaped `[samples, ..., columns]`, with each column's extremes."""
        low, high = low.copy(), high.copy()
        for column in np.flatnonzero(_may_be_codes(low) | _may_be_codes(high)).tolist():
            others = values[..., column]
            while codes := {v: c for v in (low[column], high[column]) if (c := _as_code(v))}:
                self.codes.setdefault(column, {}).update(codes)
                others = others[~np.isin(others, list(codes))].astype(np.float64)
                low[column] = np.fmin.reduce(others, initial=np.inf)
                high[column] = np.fmax.reduce(others, initial=-np.inf)
        self.low, self.high = np.fmin(self.low, low), np.fmax(self.high, high)

    def __iadd__(self, later: Self) -> Self:
        self.low, self.high = np.fmin(self.low, later.low), np.fmax(self.high, later.high)
        for column, codes in later.codes.items():
            self.codes.setdefault(column, {}).update(codes)
        return self

    def far_codes(self, column: int, low: float = np.inf, high: float = -np.inf) -> list[str]:
        """The column's codes that are far from its other values, which include `low` to `high`."""
        low, high = min(low, self.low[column]), max(high, self.high[column])
        far = []
        for value, code in sorted(
            self.codes.get(column, {}).items(), key=lambda item: abs(item[0])
        ):
            if low <= high and is_far(value, low, high):
                far.append(code)
            else:  # it is a measurement, and widens the range for the codes beyond it
                low, high = min(low, value), max(high, value)
        return list(dict.fromkeys(far))


def is_far(code: float, low: Any, high: Any) -> Any:
    """Whether a code lies beyond values from `low` to `high` by more than chance would put it.

    Measurements are more often skewed to the right, so a positive code must be further out.
    """
    gap, factor = (low - code, 1) if code < 0 else (code - high, 5)
    return (gap > factor * (high - low)) & (gap > abs(code) / 100)


def later_codes(values: NDArray[Any], low: float, high: float) -> list[str]:
    """The codes of -999 or below in a feature's new values that are far from the fitted range."""
    suspects = np.unique(values[values <= LATER_CODES_UP_TO]).astype(np.float64)
    suspects = suspects[_may_be_codes(suspects)].tolist()
    return [code for value in suspects if is_far(value, low, high) and (code := _as_code(value))]


def describe_codes(codes: Codes) -> str:
    """Each column's codes, for a message."""
    parts = [f"{' and '.join(texts)} in {quoted(name)}" for name, texts in codes.items()]
    more = f" and more in {len(parts) - _SHOWN:,} columns" if len(parts) > _SHOWN else ""
    return ", ".join(parts[:_SHOWN]) + more


def codes_error(codes: Codes, listed: MissingValues | None, *, is_stored: bool) -> InvalidData:
    """The refusal of these codes, with an option to copy. `listed` is the option as it is now."""
    numbers = {name: [json.loads(text) for text in texts] for name, texts in codes.items()}
    option: MissingValues
    if isinstance(listed, list) and listed:
        option = [*listed, *dict.fromkeys(n for of_column in numbers.values() for n in of_column)]
    else:
        by_column = listed if isinstance(listed, dict) else {}
        option = by_column | {name: [*by_column.get(name, ()), *numbers[name]] for name in numbers}
    remedy = "make a version with 'from_version' and" if is_stored else "give"
    return InvalidData(
        f"This looks like a code for missing, as it is far from the other values: "
        f"{describe_codes(codes)}. If it is, {remedy} 'missing_values': "
        f"{json.dumps(option, ensure_ascii=False)}. If the values are real, give "
        "'missing_values': [], for all columns or for one."
    )


@np.errstate(all="ignore")
def _may_be_codes(values: Floats) -> NDArray[np.bool_]:
    """Each code is whole or starts with 99. This spares most columns of a wide table the search."""
    sizes = np.abs(values)
    leading = sizes / 10 ** np.floor(np.log10(sizes))
    is_code_like = (sizes == np.floor(sizes)) | (leading > 9.9)
    flags: NDArray[np.bool_] = (sizes > 9.9) & (sizes < np.inf) & is_code_like
    return flags


@np.errstate(over="ignore")
def _as_code(value: float) -> str | None:
    """The text of a value that is a well-known code, also after it has been a float32."""
    if _KNOWN_CODE.fullmatch(text := f"{value:.12g}") and float(text) == value:
        return text
    text = str(np.float32(value))
    return text if _KNOWN_CODE.fullmatch(text) and value in numbers_among([text]) else None
