"""A gigabyte in each streamed format: bounded memory, linear time, and a server that answers."""

import io
import math
import os
from statistics import median

from tests.benchmarks import report
from tests.benchmarks.callers import with_curl, with_httpx, with_requests
from tests.benchmarks.file_formats import ARROW, CSV, NDJSON, NPY, PARQUET
from tests.benchmarks.load import fetch, probe, send
from tests.benchmarks.rounds import timed
from tests.benchmarks.samples import WIDTH, as_table, check, matrix, standardized
from tests.benchmarks.servers import Deployment, answer_to

MOST_MEMORY = {NPY: 300e6, CSV: 500e6, NDJSON: 500e6, ARROW: 500e6, PARQUET: 500e6}
MOST_GROWTH = 12
SLOWEST_HEALTH = 0.1
MOST_ROUNDS = 3
NPY_CALLERS = {"httpx": with_httpx, "requests": with_requests, "curl": with_curl}


def run(plan, folder):
    block, deployment = matrix(plan.size(2**15)), Deployment(folder)
    table = as_table(block)
    report.table(
        f"{WIDTH} float64 columns, on a fresh server for each row. A tenth of the rows is sent, "
        f"and then the whole file: each a first time, and then for at most {MOST_ROUNDS} rounds. "
        f"`/healthz` is asked every 10 ms. Arrow has batches of {len(block):,} rows, and Parquet "
        "has pyarrow's default row groups.",
        *("file", "caller", "route", "a tenth", "whole", "growth", "whole, first time"),
        *("peak, a tenth", "peak, whole", "slowest `/healthz`"),
    )
    for kind in MOST_MEMORY:
        sample = kind.save(folder / "block", table)
        repeats = math.ceil(plan.size(2**30) / 10 / sample.stat().st_size)
        tenth = kind.save(folder / "tenth", table, repeats)
        whole = kind.save(folder / "whole", table, 10 * repeats)
        for file in (tenth, whole):
            settle(file)
        for name, caller in (NPY_CALLERS if kind is NPY else {"socket": send}).items():
            for route in ("/fit", "/transform"):
                with deployment.serve() as server:
                    warm_up(server, kind, sample, block)
                    cells = measure(plan, server, kind, caller, route, tenth, whole)
                    if route == "/fit":
                        check_fit(server, block, 10 * repeats)
                size = report.megabytes(whole.stat().st_size)
                report.row(f"{kind.name}, {size}", name, f"`{route}`", *cells)


def settle(path):
    """Have the file written to disk now, and not while the clock runs."""
    with path.open("rb") as file:
        os.fsync(file.fileno())


def warm_up(server, kind, sample, block):
    send(server.post("/fit?dataset_id=bulk", sample, kind.media_type))
    scaled = fetch(server.post("/transform?dataset_id=bulk", sample, kind.media_type))
    check(f"/transform of {kind.name}", kind.read(io.BytesIO(scaled)), standardized(block))


def measure(plan, server, kind, caller, route, tenth, whole):
    sizes = {}

    def upload(file):
        sizes[file] = caller(server.post(f"{route}?dataset_id=bulk", file, kind.media_type))

    def watched(file):
        """The first time stands apart: a virtual machine may have to fetch pages for the spool."""
        work = timed(upload, file)
        rounds = range(1 + min(plan.rounds, MOST_ROUNDS))
        runs = [probe(server.get("/healthz"), work, pause_ms=10) for _ in rounds]
        first, *later = (seconds for seconds, _ in runs)
        return first, median(later), max(health.slowest for _, health in runs)

    _, small_seconds, _ = watched(tenth)
    small_peak = server.peak_memory
    first_seconds, seconds, slowest_health = watched(whole)
    # Parquet's size says little about its rows: it may store repeated values once.
    if route == "/transform" and kind is not PARQUET:
        assert math.isclose(sizes[whole], 10 * sizes[tenth], rel_tol=0.01), "rows are missing"
    return (
        report.duration(small_seconds),
        report.duration(seconds),
        report.at_most(seconds / small_seconds, MOST_GROWTH),
        report.duration(first_seconds),
        report.megabytes(small_peak),
        report.at_most(server.peak_memory, MOST_MEMORY[kind], report.megabytes),
        report.at_most(slowest_health, SLOWEST_HEALTH, report.duration),
    )


def check_fit(server, block, repeats):
    fitted = answer_to(server.get("/datasets/bulk"))
    assert fitted["n_samples"] == len(block) * repeats, f"/fit counted {fitted['n_samples']} rows"
    check("/fit", fitted["statistics"]["std"], block.std(axis=0))
