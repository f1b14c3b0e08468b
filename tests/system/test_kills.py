"""A few kills amid writes. `python -m tests.endurance.kills` is the long run."""

import itertools
import os
import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.exact import assert_exact
from tests.registry.steps import sql
from tests.serving import Dataset, Service, ok, warning_codes
from tests.system.processes import eventually

KILLS = int(os.environ.get("KILLS", "3"))
CALLERS = 4
WINDOW = 5


def rows_of(number):
    return [[3 * number], [3 * number + 1], [3 * number + 2]]


def append(dataset, number, key):
    return dataset.post("/fit", rows_of(number), key, mode="append")


def send_partition(dataset, number, key):
    """The names creep upwards, so writes add, replace, backfill and push others out."""
    return dataset.post("/fit", rows_of(number), key, partition=name_of(number), window=WINDOW)


def name_of(number):
    return number // 2 + number * 5 % 7


class Callers:
    """Each sends one write after another, and repeats it under its key until it is answered."""

    def __init__(self, url, dataset_id, write):
        self._url, self._id, self._write = url, dataset_id, write
        self._numbers = itertools.count()
        self.answers, self.interrupted = {}, set()
        self.finish, self.give_up = threading.Event(), threading.Event()

    def run(self):
        with httpx.Client(base_url=self._url, timeout=60, trust_env=False) as http:
            while not self.finish.is_set():
                number = next(self._numbers)
                self.answers[number] = self._send(Dataset(http, self._id), number)

    def _send(self, dataset, number):
        key = {"Idempotency-Key": f"write-{number}"}
        while not self.give_up.is_set():
            try:
                response = self._write(dataset, number, key)
                if response.status_code != 503:
                    return ok(response).json()
            except httpx.ConnectError:
                pass
            except httpx.TransportError:
                self.interrupted.add(number)
            time.sleep(0.05)
        raise AssertionError(f"Write {number} was never answered.")


def kill_again_and_again(service, callers, threads):
    pauses = random.Random(0)
    for _ in range(KILLS):
        due = len(callers.answers) + CALLERS
        eventually(lambda due=due: len(callers.answers) > due or any(t.done() for t in threads))
        time.sleep(pauses.uniform(0, 0.05))
        service.kill()
        service.start()


def write_amid_kills(service, dataset, write):
    callers = Callers(service.url, dataset.id, write)
    with ThreadPoolExecutor(CALLERS) as pool:
        threads = [pool.submit(callers.run) for _ in range(CALLERS)]
        try:
            kill_again_and_again(service, callers, threads)
            callers.finish.set()
            for thread in threads:
                thread.result(120)
        finally:
            callers.give_up.set()
    assert callers.interrupted, "No kill met a write."
    for number in callers.interrupted:
        answer = callers.answers[number]
        assert dataset.describe(version=answer["version"])["digest"] == answer["digest"]
    return callers


def test_after_kills_and_retries_every_row_counts_exactly_once(database):
    with Service(database) as service:
        callers = write_amid_kills(service, dataset := service.dataset(), append)
        latest, appends = dataset.describe(), len(callers.answers)

    assert (latest["version"], latest["n_samples"]) == (appends, 3 * appends)
    # Each version is the one before plus the rows of the one caller who was given its number.
    by_version = sorted(callers.answers.items(), key=lambda item: item[1]["version"])
    total = 0
    for version, (number, answer) in enumerate(by_version, 1):
        total += sum(value for [value] in rows_of(number))
        assert (answer["version"], answer["n_samples"]) == (version, 3 * version)
        assert answer["statistics"]["mean"] == pytest.approx([total / (3 * version)], rel=1e-12)
    variance = statistics.pvariance(range(3 * appends))
    assert latest["statistics"]["var"] == pytest.approx([variance], rel=1e-12)
    print(f"\n{KILLS} kills, {appends} appends, {len(callers.interrupted)} cut off and repeated")


def test_after_kills_every_version_has_its_partitions_and_none_is_left_over(database):
    with Service(database) as service:
        callers = write_amid_kills(service, dataset := service.dataset(), send_partition)
        landed = sorted(
            (answer["version"], number)
            for number, answer in callers.answers.items()
            if "outside_window" not in warning_codes(answer)
        )
        assert [version for version, _ in landed] == list(range(1, len(landed) + 1))
        assert dataset.describe()["version"] == len(landed)
        kept = {}  # by name, the number of the write whose rows the partition has
        for version, number in landed:
            kept = dict(sorted((kept | {name_of(number): number}).items())[-WINDOW:])
            page = dataset.http.get(f"{dataset.path}/partitions", params={"version": version})
            assert [
                (int(item["partition"]), item["statistics"]["min"])
                for item in ok(page).json()["items"]
            ] == [(name, rows_of(kept[name])[0]) for name in reversed(kept)]
            values = [value for each in kept.values() for [value] in rows_of(each)]
            found = callers.answers[number]["statistics"]
            assert_exact(*found["count"], *found["mean"], *found["var"], values)
    stored = sql(database, "SELECT partition_id FROM partitions ORDER BY partition_id")
    assert stored == [(version,) for version, _ in landed]
