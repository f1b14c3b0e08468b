"""A gigabyte in each streamed format: bounded memory, linear time, and a server that answers."""

import io
import math
import os
import time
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
SMALL_ROUNDS = 3
# A virtual machine may hand free pages back within seconds, and files then fill several times as
# slowly. Without a rest, only the small file would find pages that are still there.
REST_SECONDS = 4
NPY_CALLERS = {"httpx": with_httpx, "requests": with_requests, "curl": with_curl}


def run(plan, folder):
    block, deployment = matrix(plan.size(2**15)), Deployment(folder)
    table = as_table(block)
    report.table(
        f"{WIDTH} float64 columns, on a fresh server for each row. The whole file is sent once, "
        f"after a tenth of its rows (the median of at most {SMALL_ROUNDS}), each after "
        f"{REST_SECONDS} s of rest. `/healthz` is asked every 10 ms. Arrow has batches of {len(block):,} "
        "rows, and Parquet has pyarrow's default row groups.",
        *("file", "caller", "route", "a tenth", "whole", "growth"),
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
        time.sleep(0 if plan.quick else REST_SECONDS)
        return probe(server.get("/healthz"), timed(upload, file), pause_ms=10)

    small_seconds = median(watched(tenth)[0] for _ in range(min(plan.rounds, SMALL_ROUNDS)))
    small_peak = server.peak_memory
    seconds, health = watched(whole)
    # Parquet's size says little about its rows: it may store repeated values once.
    if route == "/transform" and kind is not PARQUET:
        assert math.isclose(sizes[whole], 10 * sizes[tenth], rel_tol=0.01), "rows are missing"
    return (
        report.duration(small_seconds),
        report.duration(seconds),
        report.at_most(seconds / small_seconds, MOST_GROWTH),
        report.megabytes(small_peak),
        report.at_most(server.peak_memory, MOST_MEMORY[kind], report.megabytes),
        report.at_most(health.slowest, SLOWEST_HEALTH, report.duration),
    )


def check_fit(server, block, repeats):
    fitted = answer_to(server.get("/datasets/bulk"))
    assert fitted["n_samples"] == len(block) * repeats, f"/fit counted {fitted['n_samples']} rows"
    check("/fit", fitted["statistics"]["std"], block.std(axis=0))
