import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.registry.steps import append, change, in_processes, outcome, publish, sql
from zscale.errors import Conflict, Unavailable
from zscale.registry import Registry
from zscale.registry.db.pool import FairLocks


def start_and_append(barrier, index, database):
    import alembic.command  # noqa: F401 - loaded early, so that the migrations really collide

    barrier.wait()
    with Registry.open(database) as registry, ThreadPoolExecutor(3) as pool:
        return list(pool.map(lambda value: append(registry, value).version, range(20)))


def test_replicas_that_start_together_migrate_once_and_all_their_appends_count(database):
    versions = in_processes(3, start_and_append, database)
    assert sorted(number for own in versions for number in own) == list(range(1, 61))
    assert len(sql(database, "SELECT * FROM zscale_state")) == 1
    with Registry.open(database) as registry:
        assert registry.resolve("d", None).fitted.n_samples == 60


def test_a_writer_that_never_rests_does_not_starve_another(registry, other):
    done = threading.Event()

    def keep_writing():
        for _ in range(5000):
            if done.is_set():
                return "overtaken"
            append(registry, 1)
        return "never overtaken"

    with ThreadPoolExecutor(3) as pool:
        busy = [pool.submit(keep_writing) for _ in range(3)]
        try:
            for worker in [registry, other] * 5:
                append(worker, 2)
        finally:
            done.set()
        assert {future.result() for future in busy} == {"overtaken"}


def test_of_racing_alias_moves_exactly_one_wins(registry, other):
    for _ in range(6):
        publish(registry)

    def claim(number):
        worker = (registry, other)[number % 2]
        return outcome(change, worker, lambda writer: writer.set_alias("prod", number, 0))

    with ThreadPoolExecutor(6) as pool:
        winners = [result for result in pool.map(claim, range(1, 7)) if result is not Conflict]
    assert winners == [registry.aliases("d")["prod"]]


def test_a_lock_that_is_not_granted_is_given_up_and_blocks_nobody():
    locks = FairLocks(wait_seconds=0.01)
    with locks.hold("a"), locks.hold("b"), pytest.raises(Unavailable), locks.hold("a"):
        pytest.fail("Two held the lock at once")
    with locks.hold("a"):
        pass
