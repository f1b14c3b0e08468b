import time

import pytest

from tests.registry.steps import outcome, sql
from zscale.errors import Conflict, InvalidOption, NotFound, Unauthorized
from zscale.registry import Caller


def test_a_new_key_works_at_once_on_every_worker(registry, other):
    secret = registry.keys.create("risk", read=["ads.public"], write=["risk.*"])
    caller = other.keys.authenticate(secret)
    assert (caller.name, caller.read, caller.write) == ("risk", ("ads.public",), ("risk.*",))
    assert not caller.admin
    assert other.keys.authenticate_from_memory(secret) == caller


@pytest.mark.parametrize(
    ("dataset_id", "rights"),
    [
        ("risk.loans", (True, True)),
        ("ads.public", (True, False)),
        ("ads.public2", (False, False)),
        ("adsXpublic", (False, False)),
        ("Risk.loans", (False, False)),
        ("my.risk.loans", (False, False)),
        ("v7", (True, False)),
    ],
)
def test_patterns_are_whole_case_sensitive_globs_and_writing_includes_reading(dataset_id, rights):
    caller = Caller("k", "k", read=("ads.public", "v[0-9]"), write=("risk.*",))
    assert (caller.may_read(dataset_id), caller.may_write(dataset_id)) == rights


def test_no_pattern_allows_nothing_and_an_admin_everything():
    assert not Caller("k", "k", read=("*",)).may_write("d")
    assert Caller("k", "k", admin=True).may_write("d")


def test_only_a_hash_is_stored_and_it_opens_nothing(registry, database):
    secret = registry.keys.create("risk", admin=True)
    assert secret[3:] not in repr(sql(database, "SELECT * FROM api_keys"))
    ((stored,),) = sql(database, "SELECT secret_hash FROM api_keys")
    for wrong in (stored, secret[:-1], secret.upper(), "", "\0", "\ud800"):
        assert registry.keys.authenticate_from_memory(wrong) is None
        assert outcome(registry.keys.authenticate, wrong) is Unauthorized


def test_a_revoked_key_is_refused_everywhere_a_second_later(registry, other):
    secret = registry.keys.create("risk", admin=True)
    assert registry.keys.authenticate(secret) == other.keys.authenticate(secret)
    registry.keys.revoke("risk")
    assert outcome(registry.keys.authenticate, secret) is Unauthorized
    time.sleep(1)
    assert other.keys.authenticate_from_memory(secret) is None
    assert outcome(other.keys.authenticate, secret) is Unauthorized


def test_keys_are_required_from_the_first_one_on_for_good(registry, other):
    assert other.keys.required() is False
    registry.keys.create("risk", admin=True)
    registry.keys.revoke("risk")
    assert other.keys.required_from_memory() is not False
    assert other.keys.required() is other.keys.required_from_memory() is True


def test_keys_can_be_required_without_making_one(registry, other):
    registry.keys.require()
    assert other.keys.required()
    assert other.keys.list() == []


def test_names_are_unique_and_listed_in_order(registry):
    for name in ("b", "a", "B"):
        registry.keys.create(name, read=["*"])
    with pytest.raises(Conflict, match="'a'"):
        registry.keys.create("a", admin=True)
    assert [key.name for key in registry.keys.list()] == ["B", "a", "b"]
    assert outcome(registry.keys.revoke, "c") is NotFound


def test_a_key_that_could_not_work_is_not_made(registry):
    for name, rights in [
        ("", {"admin": True}),
        ("a\0", {"admin": True}),
        ("\ud800", {"admin": True}),
        ("k", {}),
        ("k", {"admin": True, "read": ["a"]}),
        ("k", {"read": ["a.*,b.*"]}),
        ("k", {"write": [""]}),
    ]:
        with pytest.raises(InvalidOption):
            registry.keys.create(name, **rights)
    assert not registry.keys.required()
