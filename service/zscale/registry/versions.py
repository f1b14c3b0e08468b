"""Versions: the rules for names and references, and finding and loading the one that is meant."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from zscale.errors import Conflict, Gone, InvalidOption, NotFound, Notice, quoted
from zscale.options.service import DIGEST
from zscale.registry.db import tables
from zscale.registry.db.database import Read
from zscale.registry.stored_warnings import without_quoted_cells
from zscale.scaler import document
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.partitions import FoldOptions

Ref = int | str | None
"""A number, a digest, an alias, `LATEST`, or None for `DEFAULT_ALIAS` if set and else `LATEST`.

A digest means the oldest version that has it, so that a new version never changes its meaning.
"""

LATEST = "latest"
DEFAULT_ALIAS = "default"
# Like None, but a conflict if it would have to choose among versions whose results differ.
# No caller can send it, because an alias starts with a letter.
UNAMBIGUOUS = ":unambiguous"
LARGEST_NUMBER = 2**63 - 1
LONGEST_DESCRIPTION = 65_536

DATASET_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}")
NUMERAL = re.compile(r"[0-9]{1,18}")
_ALIAS = re.compile(r"[A-Za-z][A-Za-z0-9._-]{0,127}")
_SURROGATE = re.compile("[\ud800-\udfff]")


def check_alias(alias: str) -> None:
    if alias == LATEST:
        raise InvalidOption(
            "'latest' always means the newest version, so it cannot be an alias. "
            "Choose another name."
        )
    if not _ALIAS.fullmatch(alias):
        raise InvalidOption(
            f"{quoted(alias)} cannot be an alias. Use up to 128 letters, digits, "
            "'.', '_' and '-', and start with a letter."
        )


def check_description(description: str) -> None:
    if len(description) > LONGEST_DESCRIPTION:
        raise InvalidOption(
            f"The description has {len(description):,} characters. "
            f"Shorten it to {LONGEST_DESCRIPTION:,}."
        )
    if half := _SURROGATE.search(description):
        raise InvalidOption(
            f"Character {half.start() + 1} of the description is a lone surrogate, "
            f"{quoted(half.group())}. Send valid Unicode."
        )


def parse_ref(ref: Ref) -> Ref:
    """`ref`, checked, and with a numeral turned into its number."""
    if isinstance(ref, str) and NUMERAL.fullmatch(ref):
        ref = int(ref)
    if isinstance(ref, int) and (isinstance(ref, bool) or not 1 <= ref <= LARGEST_NUMBER):
        raise InvalidOption(f"A version's number is from 1 to {LARGEST_NUMBER:,}.")
    if isinstance(ref, str) and not (_ALIAS.fullmatch(ref) or is_digest(ref)):
        raise InvalidOption(
            f"{quoted(ref)} cannot be a version. Give a version's number, an alias, 'latest', or "
            "a digest, which is 'sha256:' and 64 hexadecimal digits."
        )
    return ref


def is_digest(ref: Ref) -> bool:
    return isinstance(ref, str) and DIGEST.fullmatch(ref) is not None


class VersionId(NamedTuple):
    """Identifies one version.

    A database that is restored from an older copy gives out numbers again. `created_at` tells
    two versions with the same number apart.
    """

    dataset_id: str
    number: int
    created_at: datetime


@dataclass(frozen=True, slots=True)
class Version:
    """A stored scaler, with who made it, when, and the warnings of its fit."""

    dataset_id: str
    number: int
    fitted: FittedScaler
    created_at: datetime
    created_by: str | None
    description: str | None
    warnings: tuple[Notice, ...]
    n_partitions: int = 0
    fold_options: FoldOptions = field(default_factory=FoldOptions)

    @property
    def id(self) -> VersionId:
        return VersionId(self.dataset_id, self.number, self.created_at)


class LoadedVersion(NamedTuple):
    """A version in memory. `has_all_sketches` is false if its sketches were not loaded."""

    version: Version
    has_all_sketches: bool


_datasets, _versions, _aliases = tables.datasets.c, tables.versions.c, tables.aliases.c
_DATASET_ID: sa.BindParameter[str] = sa.bindparam("dataset_id")


def _query_for(number: sa.ColumnElement[Any]) -> sa.Select[*tuple[Any, ...]]:
    is_wanted = (_versions.dataset_id == _datasets.dataset_id) & (_versions.number == number)
    return (
        sa.select(_datasets.last_number, _datasets.latest, _versions.number, _versions.created_at)
        .select_from(tables.datasets.outerjoin(tables.versions, is_wanted))
        .where(_datasets.dataset_id == _DATASET_ID)
    )


# Built once: building a query takes longer than running it.
_ALIASED = (
    sa.select(_aliases.number)
    .where(_aliases.dataset_id == _DATASET_ID, _aliases.alias == sa.bindparam("ref"))
    .scalar_subquery()
)
_BY_NUMBER = _query_for(sa.bindparam("ref"))
_BY_ALIAS = _query_for(_ALIASED)
_BY_ALIAS_OR_LATEST = _query_for(sa.func.coalesce(_ALIASED, _datasets.latest))
_others = tables.versions.alias().c
_BY_DIGEST = _query_for(
    sa.select(sa.func.min(_others.number))
    .where(_others.dataset_id == _DATASET_ID, _others.digest == sa.bindparam("ref"))
    .scalar_subquery()
)
_HAS_OTHER_DIGEST = sa.exists().where(
    _others.dataset_id == _DATASET_ID, _others.digest != _versions.digest
)
_UNAMBIGUOUS = _BY_ALIAS_OR_LATEST.add_columns(_ALIASED.is_(None) & _HAS_OTHER_DIGEST)
_ALIASES = (
    sa.select(_aliases.alias, _aliases.number)
    .where(_aliases.dataset_id == _DATASET_ID)
    .order_by(_aliases.alias)
)
_WITH_SKETCHES = (
    sa.select(
        tables.versions, *tables.partitioned_versions.c["n_partitions", "window_size", "half_life"]
    )
    .select_from(tables.versions.outerjoin(tables.partitioned_versions))
    .where(_versions.dataset_id == _DATASET_ID, _versions.number == sa.bindparam("number"))
)
_WITHOUT_SKETCHES = _WITH_SKETCHES.with_only_columns(
    *(column for column in _WITH_SKETCHES.selected_columns if column is not _versions.sketches),
    sa.func.length(_versions.sketches).label("sketch_bytes"),
)
_SIZES = _WITH_SKETCHES.with_only_columns(
    sa.func.length(_versions.document), sa.func.length(_versions.sketches)
)


def stored_bytes(read: Read, version_id: VersionId, *, sketches: bool) -> int:
    """The number of bytes that `load` would read."""
    rows = read(_SIZES, {"dataset_id": version_id.dataset_id, "number": version_id.number})
    return sum(size or 0 for row in rows for size in (row if sketches else row[:1]))


def locate(read: Read, dataset_id: str, ref: Ref) -> VersionId:
    """The version that `ref` means now. Raises `NotFound`, or `Gone` for a deleted number."""
    if ref == UNAMBIGUOUS:
        return _locate_unambiguous(read, dataset_id)
    ref = parse_ref(ref)
    if isinstance(ref, int):
        query = _BY_NUMBER
    elif is_digest(ref):
        query = _BY_DIGEST
    else:  # no alias is called "latest", so that name always falls through
        query = _BY_ALIAS_OR_LATEST if ref in (None, LATEST) else _BY_ALIAS
    rows = read(query, {"dataset_id": dataset_id, "ref": ref or DEFAULT_ALIAS})
    if not rows:
        raise no_dataset(dataset_id)
    last_number, latest, number, created_at = rows[0]
    if number is not None:
        return VersionId(dataset_id, number, created_at)
    if isinstance(ref, int) and ref <= last_number:
        raise Gone(f"Version {ref} of {dataset_id!r} was deleted. Use another version.")
    if latest is None:
        raise no_dataset(dataset_id)
    if isinstance(ref, int):
        raise NotFound(f"{dataset_id!r} has no version {ref}. Its latest is {latest}.")
    if is_digest(ref):
        raise NotFound(
            f"No version of {dataset_id!r} has the digest {ref}. Check it in the list of versions; "
            "the version may have been deleted."
        )
    raise no_alias(dataset_id, str(ref))


def _locate_unambiguous(read: Read, dataset_id: str) -> VersionId:
    rows = read(_UNAMBIGUOUS, {"dataset_id": dataset_id, "ref": DEFAULT_ALIAS})
    if not rows or rows[0].number is None:
        raise no_dataset(dataset_id)
    _, _, number, created_at, is_ambiguous = rows[0]
    if is_ambiguous:
        raise Conflict(
            f"The versions of {dataset_id!r} give different results, and only the one that scaled "
            "the data can invert it. Give that as 'version': the transform's answer names it, in "
            "the header Zscale-Version, and the history shows when each version was made. Or give "
            "'latest', or set the alias 'default'."
        )
    return VersionId(dataset_id, number, created_at)


def load(read: Read, version_id: VersionId, *, sketches: bool) -> LoadedVersion | None:
    """Load a version. None if it was deleted after it was located."""
    dataset_id, number, _ = version_id
    query = _WITH_SKETCHES if sketches else _WITHOUT_SKETCHES
    rows = read(query, {"dataset_id": dataset_id, "number": number})
    if not rows:
        return None
    row = rows[0]
    fitted = document.load(row.document, row.sketches if sketches else None)
    warnings = tuple(Notice(code, without_quoted_cells(code, text)) for code, text in row.warnings)
    version = Version(
        dataset_id,
        number,
        fitted,
        row.created_at,
        row.created_by,
        row.description,
        warnings,
        row.n_partitions or 0,
        FoldOptions(row.window_size, row.half_life),
    )
    return LoadedVersion(version, has_all_sketches=sketches or row.sketch_bytes is None)


def aliases_of(read: Read, dataset_id: str) -> dict[str, int]:
    return {row.alias: row.number for row in read(_ALIASES, {"dataset_id": dataset_id})}


def deleted_among(read: Read, version_ids: Iterable[VersionId]) -> set[VersionId]:
    """Those of these versions that the database no longer has."""
    ordered = sorted(version_ids)
    deleted = set(ordered)
    step = 200
    for start in range(0, len(ordered), step):
        dataset_ids, numbers, _ = zip(*ordered[start : start + step], strict=True)
        query = sa.select(_versions.dataset_id, _versions.number, _versions.created_at).where(
            _versions.dataset_id.in_(set(dataset_ids)), _versions.number.in_(set(numbers))
        )
        deleted.difference_update(VersionId(*row) for row in read(query))
    return deleted


def no_dataset(dataset_id: str) -> NotFound:
    return NotFound(f"There is no dataset {dataset_id!r}. Check the dataset_id, or fit it first.")


def no_alias(dataset_id: str, alias: str) -> NotFound:
    return NotFound(f"{dataset_id!r} has no alias {alias!r}. Check the name, or set it first.")
