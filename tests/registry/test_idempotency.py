import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.fitting import fitted
from tests.registry.steps import append, eventually, numbers, outcome, sql, store_version
from zscale.errors import Conflict, InvalidOption
from zscale.registry import ANONYMOUS, ENVIRONMENT_ADMIN, Answer, Idempotency, Registry

ONCE = Idempotency("key \0\ud800" + "x" * 10_000, "request \0")
FIRST = Answer(200, b"version 1", 1)
REPLAYED = Answer(200, b"version 1", 1, is_replayed=True)


def age(database, **span):
    then = datetime.now(UTC) - timedelta(**span)
    sql(database, f"UPDATE answers SET created_at = '{then:%Y-%m-%d %H:%M:%S.%f}'")


def test_a_repeat_gets_the_first_answer_on_any_worker(registry, other):
    assert registry.replay(ANONYMOUS, ONCE) is None
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda worker: append(worker, 1, ONCE), [registry, other] * 3))
    assert sorted(answers, key=lambda answer: answer.is_replayed) == [FIRST] + [REPLAYED] * 5
    assert other.replay(ANONYMOUS, ONCE) == REPLAYED
    assert numbers(registry) == [1]


def test_a_key_cannot_serve_another_request(registry):
    append(registry, 1, ONCE)
    another = Idempotency(ONCE.key, "another")
    assert outcome(registry.replay, ANONYMOUS, another) is InvalidOption
    assert outcome(append, registry, 2, another) is InvalidOption
    assert numbers(registry) == [1]


@pytest.mark.slow
def test_of_two_datasets_racing_for_one_key_only_one_is_written(new_database):
    both_inside = threading.Barrier(2, timeout=30)

    def action(writer):
        both_inside.wait()
        return Answer(200, b"", store_version(writer, fitted([1])).number)

    def write(dataset_id):
        return outcome(registry.write, dataset_id, ANONYMOUS, action, Idempotency("k", dataset_id))

    with Registry.open(new_database("postgresql")) as registry, ThreadPoolExecutor(2) as pool:
        assert set(pool.map(write, "ab")) == {Answer(200, b"", 1), InvalidOption}
        assert len(registry.datasets("", 10, None, ANONYMOUS).items) == 1


def test_each_caller_has_its_own_keys_even_under_the_same_name(registry):
    def new_admin():
        return registry.keys.authenticate(registry.keys.create("admin", admin=True))

    callers = [ANONYMOUS, ENVIRONMENT_ADMIN, new_admin()]
    registry.keys.revoke("admin")
    callers.append(new_admin())
    assert [append(registry, 1, ONCE, caller=caller).version for caller in callers] == [1, 2, 3, 4]


def test_a_failed_write_does_not_use_up_its_key(registry):
    with pytest.raises(Conflict):
        registry.write("d", ANONYMOUS, lambda writer: writer.expect_latest(7), ONCE)
    assert append(registry, 1, ONCE) == FIRST


def test_an_answer_is_kept_for_a_day(registry, database):
    append(registry, 1, ONCE)
    age(database, hours=23, minutes=59)
    assert append(registry, 1, ONCE) == REPLAYED
    age(database, hours=24, minutes=1)
    assert append(registry, 1, ONCE).version == 2


def test_expired_answers_are_purged(registry, database):
    append(registry, 1, ONCE)
    age(database, hours=25)
    append(registry, 1, Idempotency("recent", ""))
    with Registry.open(database):
        eventually(lambda: sql(database, "SELECT version FROM answers") == [(2,)])
