"""The scalers that result from changing or selecting a version's partitions. Nothing is stored."""

from collections.abc import Iterable
from itertools import chain, pairwise
from typing import NamedTuple

from zscale.errors import Conflict, InvalidOption, NotFound, Notice, TooLarge
from zscale.registry.partitions.store import Member, NewPartition, PartitionChange, PartitionReader
from zscale.registry.versions import Version
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.partition_names import (
    check_same_form,
    check_same_order,
    check_sorts_by_time,
    rank,
    sort_key,
)
from zscale.scaler.partitions import FoldOptions, encode
from zscale.stats.summary import Summary

MOST_PARTITIONS = 10_000  # in one version: a backfill merges them all again


class Folded(NamedTuple):
    """A new version's scaler, and the partitions that were merged into it."""

    fitted: FittedScaler
    change: PartitionChange


def start(
    store: PartitionReader,
    latest: Version | None,
    name: str,
    sent: FittedScaler,
    options: FoldOptions,
) -> Folded | Notice:
    """A version with only this partition, or a warning if `latest` is already the same."""
    options.check_scaler(sent)
    if options.depends_on_order:
        check_sorts_by_time(name)
    summary = sent.complete_summary()
    if (
        latest is not None
        and (latest.n_partitions, latest.fold_options) == (1, options)
        and latest.fitted.recipe.as_options() == sent.recipe.as_options()
        and (latest.fitted.schema, latest.fitted.digest) == (sent.schema, sent.digest)
        and _is_stored(store, store.find(latest, name), summary)
    ):
        return _unchanged(latest, name)
    return Folded(sent, PartitionChange(None, options, added=NewPartition(name, encode(summary))))


def put(store: PartitionReader, parent: Version, name: str, sent: FittedScaler) -> Folded | Notice:
    """`parent` with this partition added or replaced, or a warning if that changes nothing.

    `sent` is the scaler of the partition's data, with the schema and recipe of the version to be.
    """
    options, key, summary = parent.fold_options, sort_key(name), sent.complete_summary()
    options.check_scaler(sent)
    last, replaced = store.last(parent), _replaced_member(store, parent, name)
    if options.depends_on_order:
        check_sorts_by_time(name)
        check_sorts_by_time(last.name)
        check_same_order(name, last.name)
    if sent.features == parent.fitted.features and _is_stored(store, replaced, summary):
        return _unchanged(parent, name)
    pushes_one_out = replaced is None and parent.n_partitions == options.window
    if replaced is None and not pushes_one_out:
        _check_partition_limit(parent)
    added = NewPartition(name, encode(summary))
    total = parent.fitted.complete_summary().select(sent.features, sent.sketched)

    if key > last.sort_key and not pushes_one_out:  # one more step of the parent's fold
        change = PartitionChange(parent, options, added=added)
        if options.half_life is None:  # as an append, which reuses other groups' quantiles
            return Folded(parent.fitted.extended(sent), change)
        return _folded(sent, [total, summary], change)

    members = store.members(parent)
    if pushes_one_out and key < members[0].sort_key:
        return _outside_window(parent, name)
    removed = [replaced] if replaced else members[:1] if pushes_one_out else []
    kept = [member for member in members if member not in removed]
    summaries = chain(
        store.summaries([member for member in kept if member.sort_key < key], total),
        [summary],
        store.summaries([member for member in kept if member.sort_key > key], total),
    )
    return _folded(sent, summaries, PartitionChange(parent, options, removed, added))


def remove(store: PartitionReader, parent: Version, name: str) -> Folded:
    """`parent` without this partition."""
    removed = store.find(parent, name) if parent.n_partitions else None
    if removed is None:
        raise NotFound(
            f"The latest version of {parent.dataset_id!r}, {parent.number}, has no partition "
            f"{name!r}. Check the name in the list of its partitions."
        )
    if parent.n_partitions == 1:
        raise Conflict(
            f"{name!r} is the only partition of {parent.dataset_id!r}, and a version needs data. "
            "Send it again to replace it, send another first, or delete the dataset."
        )
    kept = [member for member in store.members(parent) if member != removed]
    fitted, change = parent.fitted, PartitionChange(parent, parent.fold_options, [removed])
    summaries = store.summaries(kept, fitted.complete_summary())
    return _folded(fitted, summaries, change)


def derive(
    store: PartitionReader, parent: Version, derived: FittedScaler, options: FoldOptions
) -> Folded:
    """`derived`, which is `parent`'s scaler with other options, folded as `options` say."""
    options.check_scaler(derived)
    if options.depends_on_order and options != parent.fold_options:
        names = [member.name for member in store.members(parent)]
        for name in names:
            check_sorts_by_time(name)
        for earlier, later in pairwise(names):
            check_same_order(later, earlier)
    n_leaving = max(parent.n_partitions - (options.window or parent.n_partitions), 0)
    # A version with decay need not have kept the plain counts that `min_group_count` reads.
    needs_counts = options.half_life and derived.recipe.min_group_count
    if not (n_leaving or needs_counts) and options.half_life == parent.fold_options.half_life:
        return Folded(derived, PartitionChange(parent, options))
    members = store.members(parent)
    summaries = store.summaries(members[n_leaving:], derived.complete_summary())
    change = PartitionChange(parent, options, members[:n_leaving])
    return _folded(derived, summaries, change)


def in_range(
    store: PartitionReader, version: Version, since: str | None, until: str | None
) -> FittedScaler:
    """The scaler of the version's partitions from one name to another, with both ends."""
    if not version.n_partitions:
        raise InvalidOption(
            f"Version {version.number} of {version.dataset_id!r} is not made of partitions, so "
            "'since' and 'until' do not apply. Leave them out, or fit the data with 'partition'."
        )
    members = kept = store.members(version)
    if since is not None:
        low = _rank_of_bound("since", since, members)
        kept = [member for member in kept if rank(member.name) >= low]
    if until is not None:
        high = _rank_of_bound("until", until, members)
        kept = [member for member in kept if rank(member.name) <= high]
    if not kept:
        raise InvalidOption(
            f"Version {version.number} has no partition in the range that 'since' and 'until' "
            f"give. Its partitions go from {members[0].name!r} to {members[-1].name!r}."
        )
    summaries = store.summaries(kept, version.fitted.complete_summary())
    change = PartitionChange(version, version.fold_options)
    return _folded(version.fitted, summaries, change).fitted.validated()


def _rank_of_bound(option: str, name: str, members: list[Member]) -> str:
    """Refuses a date that would select the wrong partitions, such as a backtest's future."""
    try:
        check_sorts_by_time(name)
        for member in members:
            check_same_order(name, member.name)
        check_same_form(name, [member.name for member in members])
    except (Conflict, InvalidOption):
        raise InvalidOption(
            f"{option!r} is {name!r}, which does not sort by time among partitions such as "
            f"{members[-1].name!r}, and a range goes by the order of the names. Spell all dates "
            "alike, with the year first, in the form 2025-12-31."
        ) from None
    return rank(name)


def _replaced_member(store: PartitionReader, parent: Version, name: str) -> Member | None:
    """The member with this name. Raises `Conflict` if only another spelling of it is stored."""
    spellings = {member.name: member for member in store.spellings(parent, name)}
    if spellings and name not in spellings:
        raise Conflict(
            f"The 'partition' {name!r} is another spelling of the stored {min(spellings)!r}, so "
            "the same data could be counted twice. Use the stored spelling to replace it, or "
            "another name."
        )
    return spellings.get(name)


def _folded(like: FittedScaler, summaries: Iterable[Summary], change: PartitionChange) -> Folded:
    """The fold of these summaries, with the schema and recipe of `like`."""
    summary = change.fold_options.fold(summaries)
    if change.parent and change.parent.fitted.labels and not summary.labels:
        raise Conflict(
            "No sample in the partitions that would be left has a label, so the version would "
            "have no group. Send a partition with labels first, or start afresh with mode 'new'."
        )
    return Folded(FittedScaler(like.schema, like.recipe, summary), change)


def _is_stored(store: PartitionReader, member: Member | None, sent: Summary) -> bool:
    """Whether `member` has the summary that was sent, bit for bit."""
    if member is None:
        return False
    [stored] = store.summaries([member], sent)
    return encode(stored) == encode(sent)


def _check_partition_limit(parent: Version) -> None:
    if parent.n_partitions >= MOST_PARTITIONS:
        raise TooLarge(
            f"{parent.dataset_id!r} has {parent.n_partitions:,} partitions, the most that a "
            "version may have. Give it a 'window' with 'from_version', or delete some partitions."
        )


def _unchanged(latest: Version, name: str) -> Notice:
    return Notice(
        "unchanged",
        f"Version {latest.number} already has the partition {name!r} with the same statistics, "
        "so no version was made.",
    )


def _outside_window(latest: Version, name: str) -> Notice:
    return Notice(
        "outside_window",
        f"The partition {name!r} comes before the {latest.n_partitions:,} that the window keeps, "
        "so no version was made. To keep more, raise 'window' with 'from_version'.",
    )
