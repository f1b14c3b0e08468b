"""Points out a value such as -9999, which probably stands for "missing" and was fitted as data."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from zscale.errors import Notice, quoted
from zscale.schema.missing_values import numbers_among
from zscale.schema.samples import Samples
from zscale.stats.moments import Floats

# A sample, so that looking costs next to nothing: much of the first slice, and little of the rest.
_FIRST_VALUES, _LATER_STEP = 2**13, 512
_MOST_VALUES = 2**15  # are held, before all but the extremes are dropped
_SHOWN = 8
_SURE_MINIMUM = re.compile(r"-9{3,}(?:\.9+)?")
# These are also measurements, so they count only if they are far from the other values.
_POSSIBLE_CODE = re.compile(
    r"(?:-9{2,}|9{3,})(?:\.9+)?|-9\.99+|-?3276[78]|65535|-?214748364[78]|-?3\.4028235e\+38"
    r"|9\.96921e\+36|-?1e\+[23]0|-999\.25|-9984"  # the last is -9999 in bfloat16
)


class ExtremeValues:
    """The two lowest and the two highest distinct values of each column, in a sample of rows."""

    def __init__(self) -> None:
        self._rows: list[Floats] = []
        self._size = 0

    def add(self, samples: Samples) -> None:
        values, valid_mask = samples.values, samples.valid_mask
        wanted = values.size // _LATER_STEP + 1 if self._rows else _FIRST_VALUES
        picked: list[slice] = []
        for _ in range(values.ndim - 1):  # thin out one axis after the other
            picked.append(slice(None, None, values[tuple(picked)].size // wanted + 1))
        chosen = values[tuple(picked)].astype(np.float64)
        if valid_mask is not None:
            chosen[~valid_mask[tuple(picked)]] = np.nan
        self._keep(chosen.reshape(-1, values.shape[-1]))

    def __iadd__(self, other: "ExtremeValues") -> "ExtremeValues":
        for rows in other._rows:
            self._keep(rows)
        return self

    def _keep(self, rows: Floats) -> None:
        self._rows.append(rows)
        self._size += rows.size
        if self._size > max(_MOST_VALUES, 16 * rows.shape[1]):
            self._rows, self._size = [_extremes(np.concatenate(self._rows))], 0

    def is_far(self, column: int, code: float) -> bool:
        """Whether the gap from the other values to `code` is twice their range, and their size."""
        own = np.concatenate([rows[:, column] for rows in self._rows])
        others = own[np.abs(own - code) > 1e-6 * abs(code)]
        if not len(others):
            return False
        nearest = others[np.argmin(np.abs(others - code))]
        return bool(abs(code - nearest) > max(2 * np.ptp(others), abs(code) / 2))


def _extremes(rows: Floats) -> Floats:
    """Four rows, with the two lowest and the two highest distinct values of each column."""
    low, high = np.fmin.reduce(rows), np.fmax.reduce(rows)
    above = np.fmin.reduce(np.where(rows > low, rows, np.nan))
    below = np.fmax.reduce(np.where(rows < high, rows, np.nan))
    return np.array([low, above, below, high])


def missing_code_notices(
    names: Sequence[str], columns: Sequence[int], ends: Floats, sampled: ExtremeValues
) -> list[Notice]:
    """A warning, if the minimum or maximum of one of these columns looks like such a code.

    `ends` has a row of minima and a row of maxima, for all of `names`.
    """
    found = []
    for index, side in np.argwhere(_may_be_codes(ends[:, columns]).T).tolist():
        column = columns[index]
        code = _as_code(float(ends[side, column]))
        is_sure = code and side == 0 and _SURE_MINIMUM.fullmatch(code)
        if code and (is_sure or sampled.is_far(column, float(code))):
            found.append(f"{code} in {quoted(names[column])}")
    if not found:
        return []
    more = f" and {len(found) - _SHOWN:,} more" if len(found) > _SHOWN else ""
    message = (
        f"Fitted as a value, but it looks like a code for missing: {', '.join(found[:_SHOWN])}"
        f"{more}. If it is one, fit afresh with it in 'missing_values'."
    )
    return [Notice("suspected_missing_code", message)]


@np.errstate(all="ignore")
def _may_be_codes(values: Floats) -> NDArray[np.bool_]:
    """Each code is whole or starts with 99. This spares most columns of a wide table the search."""
    sizes = np.abs(values)
    leading = sizes / 10 ** np.floor(np.log10(sizes))
    flags: NDArray[np.bool_] = (sizes > 9.9) & ((sizes == np.floor(sizes)) | (leading > 9.9))
    return flags


@np.errstate(over="ignore")
def _as_code(value: float) -> str | None:
    """The text of a value that is a well-known code, also after it has been a float32."""
    if _POSSIBLE_CODE.fullmatch(text := f"{value:.12g}"):
        return text
    text = str(np.float32(value))
    return text if _POSSIBLE_CODE.fullmatch(text) and value in numbers_among([text]) else None
