"""`KILLS=200 pytest -s tests/system/test_kills.py` is the long run."""

import itertools
import os
import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.serving import Dataset, Service, ok
from tests.system.processes import eventually

KILLS = int(os.environ.get("KILLS", "3"))
CALLERS = 4


def rows_of(number):
    return [[3 * number], [3 * number + 1], [3 * number + 2]]


class Callers:
    """Each sends one append after another, and repeats it under its key until it is answered."""

    def __init__(self, url, dataset_id):
        self._url, self._id, self._numbers = url, dataset_id, itertools.count()
        self.answers, self.interrupted = {}, set()
        self.finish, self.give_up = threading.Event(), threading.Event()

    def run(self):
        with httpx.Client(base_url=self._url, timeout=60, trust_env=False) as http:
            while not self.finish.is_set():
                number = next(self._numbers)
                self.answers[number] = self._append(Dataset(http, self._id), number)

    def _append(self, dataset, number):
        key = {"Idempotency-Key": f"append-{number}"}
        while not self.give_up.is_set():
            try:
                response = dataset.post("/fit", rows_of(number), key, mode="append")
                if response.status_code != 503:
                    return ok(response).json()
            except httpx.ConnectError:
                pass
            except httpx.TransportError:
                self.interrupted.add(number)
            time.sleep(0.05)
        raise AssertionError(f"Append {number} was never answered.")


def kill_again_and_again(service, callers, threads):
    pauses = random.Random(0)
    for _ in range(KILLS):
        due = len(callers.answers) + CALLERS
        eventually(lambda due=due: len(callers.answers) > due or any(t.done() for t in threads))
        time.sleep(pauses.uniform(0, 0.05))
        service.kill()
        service.start()


def test_after_kills_and_retries_every_row_counts_exactly_once(database):
    with Service(database) as service, ThreadPoolExecutor(CALLERS) as pool:
        dataset = service.dataset()
        callers = Callers(service.url, dataset.id)
        threads = [pool.submit(callers.run) for _ in range(CALLERS)]
        try:
            kill_again_and_again(service, callers, threads)
            callers.finish.set()
            for thread in threads:
                thread.result(120)
        finally:
            callers.give_up.set()
        latest, appends = dataset.describe(), len(callers.answers)
        for number in callers.interrupted:
            answer = callers.answers[number]
            assert dataset.describe(version=answer["version"])["digest"] == answer["digest"]

    assert callers.interrupted, "No kill met an append."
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
