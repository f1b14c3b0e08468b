"""Finds which bytes of CSV text are inside quotes, for a whole chunk at once."""

from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.formats.arrow.buffers import Mask
from zscale.formats.csv.decode import line_ends

Bytes = NDArray[np.uint8]
Positions = NDArray[np.intp]

QUOTE: Final = ord('"')


class Quoting(NamedTuple):
    """What the quotes in a chunk mean. The masks have an entry for each byte."""

    inside: Mask  # between an opening and a closing quote
    syntax: Mask  # no part of a cell: enclosing quotes, spaces before them, half of each `""`
    stray: int | None  # the position of the first unclosed quote that runs over a line end


def find_quoting(data: Bytes, borders: Mask) -> Quoting:
    """A quote opens only at the start of a cell, just after one of `borders`, so `5"` is text.

    A run of an even number of quotes leaves a cell as open or closed as it was. An odd run opens
    or closes if it starts a cell; elsewhere it can only close.
    """
    starts, stops = find_runs(data == QUOTE)
    borders = np.append(borders, True)  # also read as the byte before the first
    spaces = np.append(data == ord(" "), False) & ~borders
    indents = starts.copy()
    if (indented := spaces[starts - 1]).any():
        space_starts, space_stops = find_runs(spaces)
        indents[indented] = space_starts[np.searchsorted(space_stops, starts[indented])]
    starts_cell = borders[indents - 1]

    counts = stops - starts
    odd = counts & 1 == 1
    toggles = np.cumsum(odd & starts_cell)
    is_open = (toggles - np.maximum.accumulate(toggles * (odd & ~starts_cell))) & 1 == 1
    was_open = np.concatenate(([False], is_open[:-1]))
    opens, closes = stops[is_open & ~was_open], stops[was_open & ~is_open]
    inside = _mask_from_runs(opens, np.append(closes, len(data))[: len(opens)], len(data))

    stray = None
    if (early := ~(borders | spaces)[closes]).any():
        breaks = np.flatnonzero(line_ends(data))
        suspects = opens[: len(closes)][early]
        swallows = np.searchsorted(breaks, suspects) < np.searchsorted(breaks, closes[early])
        stray = int(suspects[swallows][0]) if swallows.any() else None

    opening = starts_cell & ~was_open
    kept = np.where(opening | was_open, (counts - opening) >> 1, counts)
    return Quoting(
        inside, _mask_from_runs(np.where(opening, indents, starts), stops - kept, len(data)), stray
    )


def find_runs(mask: Mask) -> tuple[Positions, Positions]:
    """Where each run of True starts and stops."""
    padded = np.concatenate(([False], mask, [False]))
    edges = np.flatnonzero(padded[1:] != padded[:-1])
    return edges[::2], edges[1::2]


def _mask_from_runs(starts: Positions, stops: Positions, size: int) -> Mask:
    """A mask of this size that is True from each start up to its stop."""
    edges = np.concatenate(([0], np.column_stack((starts, stops)).ravel(), [size]))
    return np.repeat(np.arange(len(edges) - 1) & 1 == 1, np.diff(edges))
