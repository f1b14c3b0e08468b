"""This checkout beside an earlier release, in processor time, so that no change slows it unseen."""

import io
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tests.benchmarks import report
from tests.benchmarks.file_formats import ARROW, CSV, NPY, PARQUET
from tests.benchmarks.load import send, throughput
from tests.benchmarks.rounds import cpu_timed, interleave
from tests.benchmarks.samples import as_table, matrix, names
from tests.benchmarks.servers import Deployment
from tests.serving import clean_environment

# Runs in either environment, and times the transform of each kind of row that it is sent.
TIMER = """
import sys, time, numpy, pandas, zscale
frame = pandas.DataFrame(numpy.random.default_rng(0).random((1000, 32))).add_prefix("x")
rows = {"array": frame.to_numpy()[:1], "record": frame.iloc[0].to_dict(), "frame": frame[:1]}
transform = zscale.fit(frame).transform
for line in sys.stdin:
    row, start = rows[line.strip()], time.process_time()
    for _ in range(1000):
        transform(row)
    print((time.process_time() - start) / 1000, flush=True)
"""
# The route, the format, its rows, and the least speed-up over 0.2.0.
UPLOADS = (
    ("fit", CSV, 100_000, 0.95),
    ("fit", ARROW, 1_000_000, 1.5),
    ("fit", PARQUET, 1_000_000, 1.5),
    ("transform", NPY, 1_000_000, 1),
)


def run(plan, folder):
    if plan.release is None:
        print("\nNot measured: name a release's virtual environment with `--release`.")
        return
    # With PYTHONPATH, the release's Python could import this checkout.
    programs = {
        "release": (plan.release / "bin", clean_environment() | {"PYTHONPATH": ""}),
        "now": (Path(sys.executable).parent, clean_environment()),
    }
    report.table(
        "CPU time for 32 float64 columns. Over HTTP, it is the server's.",
        *("work", "release", "now", "pandas' read", "speed-up"),
    )
    in_process(plan, folder, programs)
    with ExitStack() as stack:
        servers = {
            who: stack.enter_context(
                Deployment(folder, folder / f"{who}.db", own / "zscale", env).serve()
            )
            for who, (own, env) in programs.items()
        }
        over_http(plan, folder, servers)


def in_process(plan, folder, programs):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": folder}
    with ExitStack() as stack:
        timers = {
            who: stack.enter_context(
                subprocess.Popen([own / "python", "-c", TIMER], env=env, **pipes)
            )
            for who, (own, env) in programs.items()
        }
        for row in ("array", "record", "frame"):
            sides = {who: partial(ask, timer, row) for who, timer in timers.items()}
            compare(plan, f"one row in process, as {row}", sides, 1)


def ask(timer, call):
    print(call, file=timer.stdin, flush=True)
    return float(timer.stdout.readline())


def over_http(plan, folder, servers):
    for route, kind, rows, target in UPLOADS:
        file = kind.save(folder / kind.name, as_table(matrix(rows := plan.size(rows))))
        sides = {
            who: partial(
                one_call, server, server.post(f"/{route}?dataset_id=d", file, kind.media_type)
            )
            for who, server in servers.items()
        }
        sides["read"] = cpu_timed(read, kind, file.read_bytes())
        compare(plan, f"`/{route}` of {rows:,} rows of {kind.name}", sides, target)
    body = {"dataset_id": "d", "data": dict(zip(names(), matrix(1)[0].tolist(), strict=True))}
    sides = {
        who: partial(many_calls, server, server.json("/transform", body), plan.load_seconds)
        for who, server in servers.items()
    }
    compare(plan, "`/transform` of one record", sides, 1)


def read(kind, content):
    kind.read(io.BytesIO(content))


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
        *(report.duration(seconds.median(who)) for who in ("release", "now")),
        report.duration(seconds.median("read")) if "read" in sides else "",
        report.at_least(seconds.ratio("release", "now"), target),
    )
