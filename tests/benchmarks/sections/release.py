"""This checkout beside an earlier release, in processor time, so that no change slows it unseen."""

import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from tests.benchmarks import report
from tests.benchmarks.file_formats import ARROW, NPY, PARQUET
from tests.benchmarks.load import send, throughput
from tests.benchmarks.rounds import interleave
from tests.benchmarks.samples import as_table, matrix, names
from tests.benchmarks.servers import Deployment

# Runs in either environment, and times each call that it is sent.
TIMER = """
import sys, time, numpy, zscale
values = numpy.load(sys.argv[1])
calls = {"fit": zscale.fit, "transform": zscale.fit(values).transform}
for line in sys.stdin:
    start = time.process_time()
    calls[line.strip()](values)
    print(time.process_time() - start, flush=True)
"""


def run(plan, folder):
    if plan.release is None:
        print("\nNot measured: name a release's virtual environment with `--release`.")
        return
    programs = {"release": plan.release / "bin", "now": Path(sys.executable).parent}
    values = matrix(plan.size(1_000_000))
    report.table(
        f"{len(values):,} x {values.shape[1]} float64. Over HTTP, the time is the server's.",
        *("work", "release", "now", "speed-up"),
    )
    in_process(plan, folder, programs, values)
    with ExitStack() as stack:
        servers = {
            who: stack.enter_context(
                Deployment(folder, folder / f"{who}.db", own / "zscale").serve()
            )
            for who, own in programs.items()
        }
        over_http(plan, folder, servers, values)


def in_process(plan, folder, programs, values):
    np.save(path := folder / "values.npy", values)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": folder}
    with ExitStack() as stack:
        timers = {
            who: stack.enter_context(subprocess.Popen([own / "python", "-c", TIMER, path], **pipes))
            for who, own in programs.items()
        }
        for call in ("fit", "transform"):
            sides = {who: partial(ask, timer, call) for who, timer in timers.items()}
            compare(plan, f"{call} in process, C order", sides, 1)


def ask(timer, call):
    print(call, file=timer.stdin, flush=True)
    return float(timer.stdout.readline())


def over_http(plan, folder, servers, values):
    table = as_table(values)
    for route, kind, target in (("fit", ARROW, 1.5), ("fit", PARQUET, 1.5), ("transform", NPY, 1)):
        file = kind.save(folder / kind.name, table)
        sides = {
            who: partial(
                one_call, server, server.post(f"/{route}?dataset_id=d", file, kind.media_type)
            )
            for who, server in servers.items()
        }
        compare(plan, f"`/{route}` of {kind.name}", sides, target)
    body = {"dataset_id": "d", "data": dict(zip(names(), values[0].tolist(), strict=True))}
    sides = {
        who: partial(many_calls, server, server.json("/transform", body), plan.load_seconds)
        for who, server in servers.items()
    }
    compare(plan, "`/transform` of one record", sides, 1)


def one_call(server, request):
    before = server.cpu_seconds
    send(request)
    time.sleep(0.1)  # for the spool to be freed
    return max(server.cpu_seconds - before, 0.01)  # the clock counts hundredths


def many_calls(server, request, seconds):
    before = server.cpu_seconds
    calls = throughput(request, seconds) * seconds
    return (server.cpu_seconds - before) / calls


def compare(plan, work, sides, target):
    seconds = interleave(sides, plan.rounds)
    report.row(
        work,
        *(report.duration(seconds.median(who)) for who in sides),
        report.at_least(seconds.ratio("release", "now"), target),
    )
