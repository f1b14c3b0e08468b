"""A version's partitions with their pooled statistics. Groups and sketches are never read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from zscale.options.service import PARTITION_NAME
from zscale.registry import versions
from zscale.registry.db.database import Read, Row
from zscale.registry.db.tables import partition_ranges, partitions
from zscale.registry.listings import Page, bad_cursor
from zscale.registry.partitions.store import MEMBERS
from zscale.registry.versions import Version
from zscale.scaler.partition_names import sort_key
from zscale.scaler.partitions import pooled_moments
from zscale.stats.moments import Floats
from zscale.stats.statistics import Statistics

_CELLS_PER_PAGE = 2**18  # partitions times features: a wide table gets shorter pages


@dataclass(frozen=True)
class PartitionStatistics:
    """A value for each feature, over all groups and without decay; null where it has no values."""

    count: list[float]
    missing: list[float]
    mean: list[float | None]
    std: list[float | None]
    min: list[float | None]
    max: list[float | None]


@dataclass(frozen=True)
class PartitionItem:
    """One of a version's partitions, with who sent it and when."""

    partition: str
    n_samples: int
    created_at: datetime
    created_by: str | None
    features: list[str]
    statistics: PartitionStatistics


_sort_key = partition_ranges.c.sort_key
_LAST_FIRST = (
    MEMBERS.join(partitions)
    .with_only_columns(
        *partitions.c["name", "n_samples", "created_at", "created_by", "features", "pooled"]
    )
    .order_by(_sort_key.desc())
    .limit(sa.bindparam("count"))
)


def page(
    read: Read, version: Version, features: Sequence[str], limit: int, cursor: str | None
) -> Page[PartitionItem]:
    """A page of partitions, last first. The cursor names the previous page's last one."""
    if cursor and not PARTITION_NAME.fullmatch(cursor):
        raise bad_cursor(cursor)
    limit = min(limit, max(_CELLS_PER_PAGE // len(version.fitted.features), 1))
    query = _LAST_FIRST.where(_sort_key < sort_key(cursor)) if cursor else _LAST_FIRST
    rows = _rows(read, query, version, limit + 1)
    known = _statistics(rows[:limit], features, version.fitted.recipe.ddof)
    counts = np.stack([known.count, known.missing])
    if (counts == np.rint(counts)).all() and (counts < 2**53).all():  # weights may have fractions
        counts = counts.astype(np.int64)
    has_labels = [name in version.fitted.categories for name in features]
    numeric = np.where(has_labels, np.nan, [known.mean, known.std, known.min, known.max])
    arrays = *counts, *numeric
    items = [
        PartitionItem(
            row.name,
            row.n_samples,
            row.created_at,
            row.created_by,
            list(features),
            PartitionStatistics(*(array[index].tolist() for array in arrays)),
        )
        for index, row in enumerate(rows[:limit])
    ]
    return Page(items, items[-1].partition if len(rows) > limit else None)


def statistics(read: Read, version: Version) -> tuple[list[str], Statistics]:
    """The names, last first, and arrays shaped [partitions, features] with a `ddof` of 0."""
    rows = _rows(read, _LAST_FIRST, version, version.n_partitions)
    return [row.name for row in rows], _statistics(rows, version.fitted.features, ddof=0)


def sizes(read: Read, version: Version) -> tuple[NDArray[np.int64], Floats]:
    """Each partition's number of samples, and its weight in the version. First partition first."""
    query = _LAST_FIRST.with_only_columns(partitions.c.n_samples)
    rows = _rows(read, query, version, version.n_partitions)
    weights = np.power(version.fold_options.decay, np.arange(len(rows)), dtype=np.float64)
    return np.array([row.n_samples for row in rows], np.int64)[::-1], weights[::-1]


def _rows(read: Read, query: sa.Executable, version: Version, count: int) -> Sequence[Row]:
    if not version.n_partitions:
        return []
    rows = read(query, {"dataset": version.dataset_id, "number": version.number, "count": count})
    # If the version was deleted meanwhile, some partitions went with it, and this raises `Gone`.
    versions.locate(read, version.dataset_id, version.number)
    return rows


def _statistics(rows: Sequence[Row], features: Sequence[str], ddof: int) -> Statistics:
    moments = pooled_moments([(row.features, row.pooled) for row in rows], features)
    known = Statistics.of(moments, ddof)
    # A partition may have too few values for a variance, even though its version has enough.
    return replace(known, var=np.where(known.count > ddof, known.var, np.nan))
