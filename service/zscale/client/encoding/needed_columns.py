"""Which of a frame's columns a call needs. The others never leave the caller's machine."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from zscale.io.batch import normalized_name
from zscale.limits import MIB
from zscale.local.data import FrameData
from zscale.options import FitOptions, ReadOptions
from zscale.options.types import as_names

_LARGE_BYTES = MIB  # below this, sending all is quicker than asking for the features


def is_large(frame: FrameData) -> bool:
    """Whether sending fewer columns is worth a request for the version's features."""
    return bool(frame.source.table.nbytes > _LARGE_BYTES)


def keep_for_version(
    frame: FrameData, options: ReadOptions, description: Mapping[str, Any]
) -> None:
    """Keep the features and the group column of the described version."""
    group_by = options.group_by or description["options"]["group_by"]
    keep(frame, [*(options.features or description["features"]), *as_names(group_by)])


def keep_for_new_fit(frame: FrameData, options: FitOptions) -> None:
    """Keep the columns that may become features, and the group and weight columns."""
    excluded = set(options.exclude or ())
    candidates = options.features or [n for n in frame.source.names if n not in excluded]
    keep(frame, [*candidates, *options.group_columns, options.weight_column])


def keep(frame: FrameData, wanted: Collection[str | None]) -> None:
    """Keep each column that the service might match with one of these names."""
    loose = {normalized_name(name) for name in wanted if name is not None}
    names: Sequence[str] = frame.source.names
    needed = {column for column, name in enumerate(names) if normalized_name(name) in loose}
    if len(needed) < len(names):
        frame.source = frame.source.with_only(needed)
