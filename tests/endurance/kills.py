"""Kills writers in the middle of concurrent writes, and checks that nothing is lost or doubled.

    python -m tests.endurance.kills --kills 1000

Each writer is a process with the whole app in it. It is forked, so a kill costs no start-up. A
new one repeats, under the same key, the write that the killed one had not seen answered.
"""

import argparse
import asyncio
import multiprocessing
import random
import time
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

import httpx
import pytest

from tests.endurance.databases import add_database_option, fresh_database
from tests.serving import ok, warning_codes
from zscale.server import create_app

DATASETS = ("appended", "appended", "partitioned", "partitioned")  # one for each writer
WINDOW = 5
FORKING = multiprocessing.get_context("fork")


class Receipt(NamedTuple):
    """What a writer was told. Write `number` holds the values `number` and `number + 0.5`."""

    number: int
    version: int | None  # None if it made none
    digest: str
    was_replayed: bool


class Writer:
    """One place for a writing process, with the receipts of all that have held it."""

    def __init__(self, app, index):
        self._app, self._index, self.dataset_id = app, index, DATASETS[index]
        self.receipts = []

    def start(self, writes=10**9):
        self._reading, writing = FORKING.Pipe(duplex=False)
        self._process = FORKING.Process(
            target=lambda: asyncio.run(self._write(writing, writes)), daemon=True
        )
        self._process.start()
        writing.close()

    def await_receipt(self):
        assert self._reading.poll(120), "A writer hangs."
        self.receipts.append(self._reading.recv())  # EOFError if the writer has failed

    def kill(self):
        assert self._process.is_alive(), "A writer has failed."
        self._process.kill()
        self.finish()

    def finish(self):
        with self._reading, suppress(EOFError):
            while True:
                self.await_receipt()
        self._process.join()

    async def _write(self, receipts, writes):
        async with self._app.router.lifespan_context(self._app), client_of(self._app) as http:
            for turn in range(len(self.receipts), len(self.receipts) + writes):
                number = turn * len(DATASETS) + self._index
                body = {"dataset_id": self.dataset_id, "data": [number, number + 0.5]}
                if self.dataset_id == "partitioned":
                    body |= {"partition": str(number), "window": WINDOW}
                key = {"Idempotency-Key": str(number)}
                answer = ok(await http.post("/fit", json=body | {"mode": "append"}, headers=key))
                version, digest = (answer.json()[name] for name in ("version", "digest"))
                if "outside_window" in warning_codes(answer.json()):
                    version = None
                replayed = "idempotent-replayed" in answer.headers
                receipts.send(Receipt(number, version, digest, replayed))
                await asyncio.sleep(random.uniform(0, 0.02))


def client_of(app):
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")


async def warm_up(app):
    """Import what a write needs, so that no forked process has to."""
    async with app.router.lifespan_context(app), client_of(app) as http:
        for name in "12":
            ok(await http.post("/fit", json={"dataset_id": "w", "data": [1, 2], "partition": name}))


async def verify(app, dataset_id, receipts):
    """Each stored version is the one before plus the write that was told its number."""
    made = sorted((each for each in receipts if each.version), key=lambda each: each.version)
    assert [each.version for each in made] == list(range(1, len(made) + 1))
    async with app.router.lifespan_context(app), client_of(app) as http:
        path, held, total = f"/datasets/{dataset_id}", [], 0
        assert ok(await http.get(path)).json()["version"] == len(made)
        for receipt in made:
            held.append(receipt.number)
            total += receipt.number
            if dataset_id == "partitioned" and len(held) > WINDOW:
                held.remove(oldest := min(held))
                total -= oldest
            stored = ok(await http.get(path, params={"version": receipt.version})).json()
            assert (stored["digest"], stored["n_samples"]) == (receipt.digest, 2 * len(held))
            mean = Fraction(total, len(held)) + Fraction(1, 4)
            assert stored["statistics"]["mean"] == pytest.approx([float(mean)], rel=1e-13)
        if dataset_id == "partitioned":
            listed = ok(await http.get(f"{path}/partitions")).json()["items"]
            last = sorted((each.number for each in receipts), reverse=True)[:WINDOW]
            assert [int(item["partition"]) for item in listed] == last


def run(database, kills):
    """Returns the receipts of all writes. Raises AssertionError if one was lost or doubled."""
    app, chance = create_app(database=database, log_level="error"), random.Random(0)
    asyncio.run(warm_up(app))
    writers = [Writer(app, index) for index in range(len(DATASETS))]
    for writer in writers:
        writer.start()
    for _ in range(kills):
        writer = chance.choice(writers)
        writer.await_receipt()  # so that it is at work, and not still starting
        time.sleep(chance.uniform(0, 0.03))
        writer.kill()
        writer.start()
    for writer in writers:
        writer.kill()
        writer.start(writes=1)
        writer.finish()
    for dataset_id in set(DATASETS):
        own = [each for w in writers if w.dataset_id == dataset_id for each in w.receipts]
        asyncio.run(verify(app, dataset_id, own))
    return [each for writer in writers for each in writer.receipts]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=1000, help="on each database")
    add_database_option(parser)
    options = parser.parse_args()
    for kind in options.kinds:
        started = time.monotonic()
        with fresh_database(kind) as (database, _):
            receipts = run(database, options.kills)
        print(
            f"{kind}: {options.kills:,} kills among {len(receipts):,} writes, of which "
            f"{sum(each.was_replayed for each in receipts):,} were cut off between commit and "
            f"answer. None was lost or doubled. {time.monotonic() - started:.0f} s."
        )


if __name__ == "__main__":
    main()
