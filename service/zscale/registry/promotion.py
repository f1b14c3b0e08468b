"""Promoting a version: its diff from another, and the move of an alias, which a diff may gate."""

from collections.abc import Callable
from functools import partial
from typing import Any

from zscale.errors import Conflict, listed, quoted
from zscale.ops.diff import changed_options, diff
from zscale.options.service import MoveAliasOptions
from zscale.registry.answers import Answer, Idempotency, json_answer
from zscale.registry.callers import Caller
from zscale.registry.registry import Registry
from zscale.registry.versions import Version
from zscale.registry.writer import AliasMove, Writer


def diff_versions(base: Version, version: Version) -> dict[str, Any]:
    """What changes when `version` replaces `base`, which should have its sketches loaded."""
    found = diff(base.fitted, version.fitted)
    fold_options = (each.fold_options.as_options() for each in (base, version))
    found["options"] |= changed_options(*fold_options)
    return {"base": base.number, "version": version.number, **found}


def move_alias(
    registry: Registry,
    dataset_id: str,
    alias: str,
    options: MoveAliasOptions,
    caller: Caller,
    idempotency: Idempotency | None = None,
    before_commit: Callable[[], None] = lambda: None,
) -> Answer:
    """Point an alias at a version, or roll it back.

    The diff for `max_change` is computed without the dataset's lock. If the alias has moved by the
    time that the lock is held, the gate is checked again, against its new target.
    """

    def commit(approved: AliasMove | None, writer: Writer) -> Answer | None:
        move = writer.plan_move(alias, ref, options.expected_version)
        if approved not in (None, move):
            return None
        before_commit()
        writer.move_alias(move, options.note)
        fields = {"dataset_id": dataset_id, "alias": alias, "version": move.number}
        return json_answer(fields, move.number)

    ref, approved = options.version, None
    answer = registry.replay(caller, idempotency) if idempotency else None
    while answer is None:
        if options.max_change is not None:
            approved = registry.dataset(dataset_id).plan_move(alias, ref, options.expected_version)
            _check_gate(registry, dataset_id, approved, options.max_change)
            ref = None if options.rollback else approved.number  # `latest` may move on meanwhile
        answer = registry.commit(dataset_id, caller, partial(commit, approved), idempotency)
    registry.wait_until_visible()
    return answer


def _check_gate(registry: Registry, dataset_id: str, move: AliasMove, limit: float) -> None:
    """Raise `Conflict` if the move changes results by more than `limit`."""
    if move.previous in (None, move.number):
        return
    base = registry.resolve(dataset_id, move.previous, sketches=True)
    found = diff(base.fitted, registry.resolve(dataset_id, move.number).fitted)
    if found["max_change"] is None or found["max_change"] > limit:
        raise Conflict(
            f"Moving the alias {move.alias!r} of {dataset_id!r} from version {move.previous} to "
            f"{move.number} {_largest_change(found)}, so it fails max_change={limit:g}. Look at "
            "the diff of the two. To move it anyway, leave 'max_change' out."
        )


def _largest_change(found: dict[str, Any]) -> str:
    """What a diff's `max_change` comes from, as a sentence's predicate."""
    for kind, verb in (("removed", "removes"), ("added", "adds")):
        if found[kind]:
            return f"{verb} the outputs {listed(found[kind])}"
    if found["reordered"]:
        return "reorders the outputs"
    name, feature = next(
        item for item in found["features"].items() if item[1]["max_change"] == found["max_change"]
    )
    where = quoted(name) + (f" in the group {quoted(feature['group'])}" if feature["group"] else "")
    if feature["max_change"] is None:
        return f"leaves typical values of {where} without a result"
    return f"changes the results of {where} by up to {feature['max_change']:.6g}"
