"""What a model in production sees: one named record at a time."""

import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import joblib
import pytest
from sklearn.preprocessing import StandardScaler

import zscale
from tests.benchmarks import machine, report
from tests.benchmarks.file_formats import CSV, NPY
from tests.benchmarks.load import CONNECTIONS, probe, send, throughput
from tests.benchmarks.rounds import interleave
from tests.benchmarks.samples import (
    as_frame,
    as_table,
    check,
    mixed_recipe,
    skewed,
    standardized,
    with_labels,
)
from tests.benchmarks.servers import Deployment, Server, answer_to
from tests.postgres import running_postgres
from tests.serving import free_port

FEATURES, CATEGORICAL = 24, 8
VALUES = skewed(1000, FEATURES)
FRAME = as_frame(VALUES)
PAUSE_MS = 1
LEAST_RECIPE_SHARE = 0.7
RECIPES = {
    "mixed recipe": (FRAME, {"per_feature": mixed_recipe(FEATURES)}),
    f"{CATEGORICAL} features one-hot": (
        with_labels(FRAME, CATEGORICAL),
        {"categorical": "one_hot"},
    ),
    "by group": (FRAME.assign(shop=["a", "b"] * 500), {"group_by": "shop"}),
}


def run(plan, folder):
    deployment = Deployment(folder)
    with deployment.serve() as server:
        standard = record_request(server, "standard", FRAME, {})
        with ExitStack() as stack:
            requests = {"standard": standard}
            for number, (name, recipe) in enumerate(RECIPES.items()):
                requests[name] = record_request(server, f"recipe{number}", *recipe)
            requests |= on_postgres(stack, folder)
            two_workers = stack.enter_context(deployment.serve(machine.CORES[:2]))
            requests["standard, two workers"] = record_request(two_workers, "shared", FRAME, {})
            requests["hand-written FastAPI and scikit-learn"] = hand_written(stack, folder)
            rates(plan, requests)
        beside_bulk(plan, folder, server, standard)


def record_request(server, dataset_id, frame, options):
    """Fit a scaler, and return a checked request to transform one record by an alias."""
    dataset, records = {"dataset_id": dataset_id}, frame.to_dict("records")
    send(server.json("/fit", {**dataset, "data": records, **options}))
    send(server.json(f"/datasets/{dataset_id}/aliases/prod", {"version": 1}, "PUT"))
    request = server.json("/transform", {**dataset, "version": "prod", "data": records[0]})
    expected = zscale.fit(records, **options).transform(records[0])
    assert answer_to(request)["data"] == expected, f"{dataset_id} differs from the library"
    return request


def on_postgres(stack, folder):
    try:
        with machine.on_server_core():
            postgres = stack.enter_context(running_postgres())
    except pytest.skip.Exception as reason:
        print(f"\nNot measured: {reason}.")
        return {}
    server = stack.enter_context(Deployment(folder, postgres.create_database()).serve())
    return {"standard, on PostgreSQL": record_request(server, "standard", FRAME, {})}


def hand_written(stack, folder):
    joblib.dump(StandardScaler().fit(VALUES), folder / "standard.joblib")
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "tests.benchmarks.hand_written:app"]
    command += ["--app-dir", Path(__file__).parents[3], "--host", "127.0.0.1", "--port", port]
    command += ["--loop", "uvloop", "--http", "httptools", "--ws", "none", "--lifespan", "off"]
    command += ["--no-access-log", "--no-proxy-headers", "--no-server-header"]
    server = stack.enter_context(Server(command, port, "/ready", folder))
    request = server.json("/transform", {"dataset_id": "standard", "data": VALUES[:1]})
    check("the hand-written service", answer_to(request)["data"], standardized(VALUES)[:1])
    return request


def rates(plan, requests):
    sides = {name: partial(throughput, each, plan.load_seconds) for name, each in requests.items()}
    results = interleave(sides, plan.rounds)
    report.table(
        f"`/transform` of {FEATURES} named features, by alias, on {CONNECTIONS} connections.",
        *("scaler", "requests", "share of the first"),
    )
    for name in results:
        target = LEAST_RECIPE_SHARE if name in RECIPES else None
        share = report.at_least(results.ratio(name, "standard"), target, report.percent)
        report.row(name, report.rate(results.median(name)), share)


def beside_bulk(plan, folder, server, record):
    works = {"nothing": partial(time.sleep, plan.load_seconds)}
    for kind, repeats in ((NPY, 1000), (CSV, 100)):
        file = kind.save(folder / kind.name, as_table(VALUES), plan.size(repeats))
        upload = server.post("/transform?dataset_id=standard", file, kind.media_type)
        name = f"{report.megabytes(file.stat().st_size)} of {kind.name}"
        works[name] = partial(keep_sending, upload, plan.load_seconds)
    sides = {name: partial(probe, record, work, pause_ms=PAUSE_MS) for name, work in works.items()}
    results = interleave(sides, plan.rounds)
    report.table(
        f"Latency on one connection, with requests {PAUSE_MS} ms apart.",
        *("another caller transforms", "p99", "slowest"),
    )
    for name, rounds in results.items():
        p99 = median(traffic.p99 for _, traffic in rounds)
        slowest = median(traffic.slowest for _, traffic in rounds)
        report.row(name, report.duration(p99), report.duration(slowest))


def keep_sending(request, seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        send(request)
