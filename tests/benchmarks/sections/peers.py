"""/transform beside a hand-written service and MLServer, with the limits."""

import io
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
from sklearn.preprocessing import StandardScaler

from tests.benchmarks import report
from tests.benchmarks.file_formats import NPY
from tests.benchmarks.load import CONNECTIONS, fetch, send, throughput
from tests.benchmarks.peers import mlserver
from tests.benchmarks.rounds import interleave, repeated, timed
from tests.benchmarks.samples import WIDTH, check, matrix
from tests.benchmarks.servers import JSON, Deployment, Server, answer_to
from tests.serving import free_port, npy

WIDTHS = {"narrow": WIDTH, "wide": 100}
LARGE_ARRAY_ROUNDS = 3  # one call keeps MLServer busy for many seconds


class Field(NamedTuple):
    zscale: Server
    hand_written: Server
    mlserver: mlserver.MLServer
    bare: Server
    scalers: dict


def run(plan, folder):
    with ExitStack() as stack:
        zscale = stack.enter_context(Deployment(folder).serve())
        scalers = {name: fit_everywhere(name, zscale, folder) for name in WIDTHS}
        field = Field(
            zscale,
            stack.enter_context(under_uvicorn("hand_written", folder)),
            stack.enter_context(mlserver.MLServer(folder)),
            stack.enter_context(under_uvicorn("bare", folder)),
            scalers,
        )
        report.table(
            "`/transform`. The limit is a bare ASGI app that reads the request and sends as many "
            f"bytes back. MLServer is {mlserver.VERSION}, with its metrics on, as zscale's are.",
            *("work", "zscale", "hand-written", "MLServer", "limit"),
            *("vs hand-written", "vs MLServer"),
        )
        one_row(plan, field)
        json_matrix(plan, field)
        large_array(plan, field)


def fit_everywhere(name, zscale, folder):
    values = matrix(1000, WIDTHS[name])
    send(zscale.post(f"/fit?dataset_id={name}", npy(values), NPY.media_type))
    scaler = StandardScaler().fit(values)
    (folder / "models" / name).mkdir(parents=True)
    joblib.dump(scaler, folder / "models" / name / "model.joblib")
    return scaler


def under_uvicorn(module, folder):
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", f"tests.benchmarks.peers.{module}:app"]
    command += ["--app-dir", Path(__file__).parents[3], "--host", "127.0.0.1", "--port", port]
    command += ["--loop", "uvloop", "--http", "httptools", "--ws", "none", "--lifespan", "off"]
    command += ["--no-access-log", "--no-proxy-headers", "--no-server-header"]
    return Server(command, port, "/ready", folder)


def checked_json_requests(field, name, values):
    fields, expected = {"dataset_id": name, "data": values}, field.scalers[name].transform(values)
    requests = {
        "zscale": field.zscale.json("/transform", fields),
        "hand-written": field.hand_written.json("/transform", fields),
    }
    for who, request in requests.items():
        check(who, answer_to(request)["data"], expected)
    infer = field.mlserver.infer(name, values)
    check("MLServer", mlserver.values_of(answer_to(infer)), expected)
    limit = field.bare.post("/", requests["zscale"].body, JSON)
    return requests | {"MLServer": infer, "limit": limit}


def one_row(plan, field):
    requests = checked_json_requests(field, "narrow", matrix(1))
    sides = {who: partial(throughput, each, plan.load_seconds) for who, each in requests.items()}
    rates = interleave(sides, plan.rounds)
    report.row(
        f"1 x {WIDTH}, JSON, {CONNECTIONS} connections",
        *(report.rate(rates.median(who)) for who in sides),
        report.at_least(rates.ratio("zscale", "hand-written"), 2.5),
        report.at_least(rates.ratio("zscale", "MLServer"), 4),
    )


def json_matrix(plan, field):
    values = matrix(plan.size(10_000), WIDTHS["wide"])
    requests = checked_json_requests(field, "wide", values)
    seconds = interleave({who: timed(send, each) for who, each in requests.items()}, plan.rounds)
    report_times(f"{len(values):,} x {WIDTHS['wide']}, JSON", seconds, 6, 3)


def large_array(plan, field):
    values = matrix(plan.size(1_000_000))
    body, expected = npy(values), field.scalers["narrow"].transform(values)
    ours = field.zscale.post("/transform?dataset_id=narrow", body, NPY.media_type)
    theirs = field.hand_written.post("/transform/npy?dataset_id=narrow", body, NPY.media_type)
    check("zscale", np.load(io.BytesIO(fetch(ours))), expected)
    check("hand-written", np.load(io.BytesIO(fetch(theirs))), expected)
    trial_rows = len(values) // 20
    trials = try_mlservers_ways(field.mlserver, values[:trial_rows], expected[:trial_rows])
    fastest = min(trials, key=trials.median)
    with ExitStack() as stack:
        sides = {
            "zscale": timed(send, ours),
            "hand-written": timed(send, theirs),
            "MLServer": mlserver_call(stack, field.mlserver, fastest, values, expected),
            "limit": timed(send, field.bare.post("/", body, NPY.media_type)),
            "copy": timed(np.copyto, expected, values),
        }
        sides = {who: repeated(measure) for who, measure in sides.items()}
        seconds = interleave(sides, min(plan.rounds, LARGE_ARRAY_ROUNDS), warm_up=False)
    report_times(f"{len(values):,} x {WIDTH}, npy", seconds, 2, 25)
    tried = ", ".join(f"{way} {report.duration(trials.median(way))}" for way in trials)
    print(
        f"\nThe large array has at most {LARGE_ARRAY_ROUNDS} rounds, and each call is timed "
        "straight after another like it. Copying it in memory takes "
        f"{report.duration(seconds.median('copy'))}. MLServer gets it the way that was fastest "
        f"on {trial_rows:,} rows, **{fastest}** ({tried})."
    )


def try_mlservers_ways(server, values, expected):
    ways = ["REST JSON", *(f"gRPC {contents}" for contents in mlserver.GRPC_WAYS)]
    with ExitStack() as stack:
        sides = {way: mlserver_call(stack, server, way, values, expected) for way in ways}
        return interleave(sides, 3, warm_up=False)


def mlserver_call(stack, server, way, values, expected):
    """A function that times one call, whose answer has been checked."""
    protocol, contents = way.split()
    if protocol == "gRPC":
        return stack.enter_context(server.grpc("narrow", contents, values, expected))
    request = server.infer("narrow", values)
    check("MLServer", mlserver.values_of(answer_to(request)), expected)
    return timed(send, request)


def report_times(work, seconds, over_hand_written, over_mlserver):
    columns = ("zscale", "hand-written", "MLServer", "limit")
    report.row(
        work,
        *(report.duration(seconds.median(who)) for who in columns),
        report.at_least(seconds.ratio("hand-written", "zscale"), over_hand_written),
        report.at_least(seconds.ratio("MLServer", "zscale"), over_mlserver),
    )
