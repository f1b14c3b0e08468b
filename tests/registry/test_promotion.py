"""Gated moves under concurrency, digests in the cache, and keys that may fit or that expire."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.fitting import fitted
from tests.registry.steps import change, store_version
from zscale.errors import Conflict, InvalidOption, Unauthorized
from zscale.options.service import MoveAliasOptions
from zscale.registry import ANONYMOUS, Registry, backup, keys, promotion, restore


def move(registry, **options):
    parsed = MoveAliasOptions.parse(options)
    return promotion.move_alias(registry, "d", "prod", parsed, ANONYMOUS).version


@pytest.fixture
def versions(registry):
    """Versions 1 to 3, whose results are 0, -1 and 1 from those of the first."""
    for start in (0, 1, -1):
        change(
            registry, lambda writer, start=start: store_version(writer, fitted([start, start + 2]))
        )
    move(registry, version=1)


def move_during_next_diff(monkeypatch, registry, **options):
    """This would deadlock if the diff were computed under the dataset's lock."""
    diff = promotion.diff

    def interrupted(*scalers):
        monkeypatch.setattr(promotion, "diff", diff)
        move(registry, **options)
        return diff(*scalers)

    monkeypatch.setattr(promotion, "diff", interrupted)


@pytest.mark.usefixtures("versions")
def test_two_promotions_cannot_both_pass_against_the_old_target(registry, monkeypatch):
    move_during_next_diff(monkeypatch, registry, version=2, max_change=1)
    with pytest.raises(Conflict, match="from version 2 to 3"):
        move(registry, version=3, max_change=1)
    assert registry.aliases("d") == {"prod": 2}


@pytest.mark.usefixtures("versions")
def test_a_promotion_that_also_passes_against_the_new_target_lands(registry, monkeypatch):
    move_during_next_diff(monkeypatch, registry, version=2)
    assert move(registry, version="latest", max_change=2) == 3
    assert move(registry, rollback=True) == 2


@pytest.mark.usefixtures("versions")
def test_a_digest_keeps_its_version_until_that_is_deleted(registry):
    digest = registry.resolve("d", 2).fitted.digest
    assert registry.resolve("d", digest).number == 2
    change(registry, lambda writer: store_version(writer, fitted([1, 3])))
    assert registry.resolve("d", digest).number == 2
    change(registry, lambda writer: writer.delete_version(2))
    assert registry.resolve("d", digest).number == 4


def test_a_key_is_refused_once_it_expires(registry, monkeypatch):
    secret = registry.keys.create("nightly", fit=["*"], expires_in_days=30)
    assert registry.keys.authenticate(secret).name == "nightly"

    class AMonthLater(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days=30)

    monkeypatch.setattr(keys, "datetime", AMonthLater)
    with pytest.raises(Unauthorized, match="'nightly' expired"):
        registry.keys.authenticate(secret)


@pytest.mark.parametrize("days", [0, -1, 1e9, float("nan")])
def test_an_impossible_expiry_is_refused(registry, days):
    with pytest.raises(InvalidOption, match="--expires-in"):
        registry.keys.create("nightly", fit=["*"], expires_in_days=days)


@pytest.mark.usefixtures("versions")
def test_rights_expiry_and_notes_survive_a_backup(registry, database, tmp_path):
    secret = registry.keys.create("nightly", fit=["risk.*"], expires_in_days=1)
    move(registry, version=2, note="Reviewed")
    backup(database, tmp_path / "backup")
    restore(copy := str(tmp_path / "copy.db"), tmp_path / "backup")
    with Registry.open(copy) as restored:
        caller = restored.keys.authenticate(secret)
        assert (caller.may_fit("risk.a"), caller.may_write("risk.a")) == (True, False)
        assert datetime.now(UTC) < caller.expires_at == registry.keys.list()[0].expires_at
        assert restored.history("d", 1, None).items[0].note == "Reviewed"
        assert move(restored, rollback=True) == 1
