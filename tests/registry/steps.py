"""Steps that the registry's tests share."""

import multiprocessing
import sqlite3
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager

from tests.fitting import fitted
from zscale import errors
from zscale.registry import ANONYMOUS, Answer
from zscale.registry.writer import PreparedVersion


def change(registry, action, dataset_id="d", caller=ANONYMOUS):
    """Run `action` in a write, and return what it returned."""
    results = []

    def run(writer):
        results.append(action(writer))
        return Answer(204, b"")

    registry.write(dataset_id, caller, run)
    return results[0]


def store_version(writer, scaler, *, partitions=None, description=None, warnings=(), action="fit"):
    """Store the next version without any of the policy in `registry.publishing`."""
    version = writer.next_version(scaler, writer._author, partitions, description, warnings)
    writer.store(PreparedVersion.of(version, partitions, action))
    return version


def publish(registry, data=(0, 2), dataset_id="d", caller=ANONYMOUS, **details):
    scaler = fitted(list(data))
    return change(
        registry, lambda writer: store_version(writer, scaler, **details), dataset_id, caller
    )


def append(registry, value, idempotency=None, dataset_id="d", caller=ANONYMOUS):
    more = fitted([value])

    def merge(writer):
        latest = writer.latest(sketches=True)
        version = store_version(
            writer, latest.fitted.extended(more) if latest else more, action="append"
        )
        return Answer(200, b"version %d" % version.number, version.number)

    return registry.write(dataset_id, caller, merge, idempotency)


def numbers(registry, dataset_id="d"):
    return [item.version for item in registry.versions(dataset_id, 1000, None).items]


def every_page(fetch):
    """The pages' items, where `fetch` takes a cursor."""
    pages = [fetch(None)]
    while pages[-1].next_cursor:
        pages.append(fetch(pages[-1].next_cursor))
    return [page.items for page in pages]


def outcome(call, *arguments):
    """What `call` returns, or the class of the zscale error that it raises."""
    try:
        return call(*arguments)
    except errors.Error as error:
        return type(error)


def eventually(condition):
    for _ in range(1000):
        if condition():
            return
        time.sleep(0.02)
    raise AssertionError("The condition never held")


@contextmanager
def raw_connection(database):
    """A connection that goes round the registry, and commits each statement."""
    if database.startswith("postgresql://"):
        import psycopg

        connection = psycopg.connect(database, autocommit=True)
    else:
        connection = sqlite3.connect(database, isolation_level=None)
    with closing(connection):
        yield connection


def sql(database, statement):
    with raw_connection(database) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def in_processes(count, work, *arguments):
    """The results of `work(barrier, index, *arguments)`, each from a process of its own."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(count, context) as pool:
        barrier = manager.Barrier(count, timeout=60)
        futures = [pool.submit(work, barrier, index, *arguments) for index in range(count)]
        return [future.result() for future in futures]
