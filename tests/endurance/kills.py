"""Kills writers in the middle of concurrent writes, and checks that nothing is lost or doubled.

    python -m tests.endurance.kills --kills 1000

Each writer is a process with the whole app in it. It is forked, so a kill costs no start-up. A
new one repeats, under the same key, the write that the killed one had not seen answered. In a
second round the writes are bulk requests, and most kills hit their job processes.
"""

import argparse
import asyncio
import io
import itertools
import json
import multiprocessing
import random
import sys
import time
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

import httpx
import psutil
import pytest

from tests.endurance.databases import add_database_option, fresh_database
from tests.serving import ok, warning_codes
from tests.system.processes import eventually, has_ended, job_processes
from zscale.server import create_app

DATASETS = ("appended", "appended", "partitioned", "partitioned")  # one for each writer
WINDOW = 5
BULK_PADDING = b" " * 2**20  # makes a JSON body a bulk one
JOB_KILLS = 0.9  # the share among bulk writes; a new worker takes a second to start its first job
FORKING = multiprocessing.get_context("fork")


class Receipt(NamedTuple):
    """What a writer was told. Write `number` holds the values `number` and `number + 0.5`."""

    number: int
    version: int | None  # None if it made none
    digest: str
    was_replayed: bool


class Writer:
    """A writing process that is restarted after each kill, with all its receipts."""

    def __init__(self, app, index, padding):
        self._app, self._index, self.dataset_id = app, index, DATASETS[index]
        self._padding, self.receipts = padding, []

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
        descendants = psutil.Process(self._process.pid).children(recursive=True)
        self._process.kill()
        self.finish()
        eventually(lambda: all(map(has_ended, descendants)))

    def kill_job(self):
        """Kill the job process, at work or idle."""
        job = eventually(lambda: job_processes(self._process.pid))[0]
        with suppress(psutil.NoSuchProcess):
            job.kill()
        eventually(lambda: has_ended(job))

    def await_new_receipt(self):
        """Wait until it is at work, and not still starting."""
        while self._reading.poll():
            self.await_receipt()
        self.await_receipt()

    def finish(self):
        with self._reading, suppress(EOFError):
            while True:
                self.await_receipt()
        self._process.join()

    async def _write(self, receipts, writes):
        sys.stdout = io.StringIO()  # each killed job is logged
        async with self._app.router.lifespan_context(self._app), client_of(self._app) as http:
            for turn in range(len(self.receipts), len(self.receipts) + writes):
                number = turn * len(DATASETS) + self._index
                body = {"dataset_id": self.dataset_id, "data": [number, number + 0.5]}
                if self.dataset_id == "partitioned":
                    body |= {"partition": str(number), "window": WINDOW}
                answer = await self._send(http, body | {"mode": "append"}, str(number))
                version, digest = (answer.json()[name] for name in ("version", "digest"))
                if "outside_window" in warning_codes(answer.json()):
                    version = None
                replayed = "idempotent-replayed" in answer.headers
                receipts.send(Receipt(number, version, digest, replayed))
                await asyncio.sleep(random.uniform(0, 0.02))

    async def _send(self, http, body, key):
        """Send a write, and repeat it whenever its job process was killed."""
        content = json.dumps(body).encode() + self._padding
        headers = {"Content-Type": "application/json", "Idempotency-Key": key}
        while True:
            answer = await http.post("/fit", content=content, headers=headers)
            if "The process that ran this request" not in answer.text:
                return ok(answer)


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


def run(database, spool, kills, *, bulk):
    """Returns the receipts of all writes. Raises AssertionError if one was lost or doubled."""
    app = create_app(database=database, spool_directory=spool, log_level="error")
    chance = random.Random(0)
    asyncio.run(warm_up(app))
    writers = [Writer(app, index, BULK_PADDING if bulk else b"") for index in range(len(DATASETS))]
    for writer in writers:
        writer.start()
    for _ in range(kills):
        writer = chance.choice(writers)
        writer.await_new_receipt()
        time.sleep(chance.uniform(0, 0.03))
        if bulk and chance.random() < JOB_KILLS:
            writer.kill_job()
        else:
            writer.kill()
            writer.start()
    for writer in writers:
        writer.kill()
        writer.start(writes=1)
        writer.finish()
    assert not list(spool.iterdir()), "A spool file was left behind."
    for dataset_id in set(DATASETS):
        own = [each for w in writers if w.dataset_id == dataset_id for each in w.receipts]
        asyncio.run(verify(app, dataset_id, own))
    return [each for writer in writers for each in writer.receipts]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=1000, help="in each round, on each database")
    add_database_option(parser)
    options = parser.parse_args()
    for kind, bulk in itertools.product(options.kinds, (False, True)):
        started = time.monotonic()
        with fresh_database(kind) as (database, folder):
            (spool := folder / "spool").mkdir()
            receipts = run(database, spool, options.kills, bulk=bulk)
        print(
            f"{kind}: {options.kills:,} kills among {len(receipts):,} "
            f"{'bulk' if bulk else 'light'} writes, of which "
            f"{sum(each.was_replayed for each in receipts):,} were cut off between commit and "
            f"answer. None was lost or doubled. {time.monotonic() - started:.0f} s."
        )


if __name__ == "__main__":
    main()
