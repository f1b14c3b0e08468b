"""What a model in production sees: one named record at a time."""

import time
from contextlib import ExitStack
from functools import partial
from statistics import median

import pytest

import zscale
from tests.benchmarks import machine, report
from tests.benchmarks.file_formats import CSV, NPY
from tests.benchmarks.load import CONNECTIONS, probe, send, throughput
from tests.benchmarks.rounds import interleave
from tests.benchmarks.samples import (
    WIDTH,
    as_table,
    check,
    matrix,
    mixed_recipe,
    names,
    skewed,
    standardized,
)
from tests.benchmarks.servers import Deployment, answer_to
from tests.postgres import running_postgres

VALUES = matrix(1000)
BASELINE = "SQLite, by alias"
PAUSE_MS = 1
LEAST_RECIPE_SHARE = 0.7


def run(plan, folder):
    deployment = Deployment(folder)
    with deployment.serve() as server:
        publish(server)
        with_recipes(plan, server)
        records(plan, folder, deployment, server)
        beside_bulk(plan, folder, server)
    start_up(plan, deployment)


def publish(server):
    send(server.json("/fit", {"dataset_id": "model", "data": VALUES, "columns": names()}))
    send(server.json("/datasets/model/aliases/prod", {"version": 1}, "PUT"))


def checked_record(server, version):
    record = dict(zip(names(), VALUES[0].tolist(), strict=True))
    request = server.json("/transform", {"dataset_id": "model", "version": version, "data": record})
    scaled = answer_to(request)["data"]
    check("zscale", [scaled[name] for name in names()], standardized(VALUES)[0])
    return request


def with_recipes(plan, server):
    values = skewed(1000)
    record = dict(zip(names(), values[0].tolist(), strict=True))
    quantiles = {name: {"method": "quantile_normal"} for name in names()[::4]}
    recipes = {
        "standard": {},
        "the mixed recipe": {"per_feature": mixed_recipe()},
        "the same, with 8 features by quantiles": {"per_feature": mixed_recipe() | quantiles},
        "standard, by group": {"groups": ["a", "b"] * 500},
    }
    sides = {}
    for number, (name, options) in enumerate(recipes.items()):
        dataset = {"dataset_id": f"recipe{number}"}
        send(server.json("/fit", {**dataset, "data": values, "columns": names(), **options}))
        group = {"groups": "a"} if "groups" in options else {}
        request = server.json("/transform", {**dataset, "data": record, **group})
        expected = zscale.fit(values, columns=names(), **options).transform(record, **group)
        assert answer_to(request)["data"] == expected, f"{name} differs from the library"
        sides[name] = partial(throughput, request, plan.load_seconds)
    rates = interleave(sides, plan.rounds)
    report.table(
        f"One record of {WIDTH} named features, {CONNECTIONS} connections, by recipe.",
        *("recipe", "requests", "vs the first row"),
    )
    for name in rates:
        share = report.at_least(rates.ratio(name, "standard"), LEAST_RECIPE_SHARE)
        report.row(name, report.rate(rates.median(name)), "" if name == "standard" else share)


def records(plan, folder, deployment, server):
    with ExitStack() as stack:
        two_workers = stack.enter_context(deployment.serve(machine.CORES[:2]))
        requests = {BASELINE: checked_record(server, "prod"), **on_postgres(stack, folder)}
        requests["SQLite, by alias, two workers"] = checked_record(two_workers, "prod")
        sides = {
            name: partial(throughput, request, plan.load_seconds)
            for name, request in requests.items()
        }
        rates = interleave(sides, plan.rounds)
    sharing = ", one of which also makes the load" if len(machine.CORES) == 2 else ""
    report.table(
        f"One record of {WIDTH} named features, {CONNECTIONS} connections. PostgreSQL shares the "
        f"server's core. Two workers have two cores{sharing}.",
        *("set-up", "requests", "vs the first row"),
    )
    for name in rates:
        report.row(name, report.rate(rates.median(name)), report.times(rates.ratio(name, BASELINE)))


def on_postgres(stack, folder):
    try:
        with machine.on_server_core():
            postgres = stack.enter_context(running_postgres())
    except pytest.skip.Exception as reason:
        print(f"\nNot measured: {reason}.")
        return {}
    server = stack.enter_context(Deployment(folder, postgres.create_database()).serve())
    publish(server)
    return {
        "PostgreSQL, by alias": checked_record(server, "prod"),
        "PostgreSQL, by number": checked_record(server, 1),
    }


def beside_bulk(plan, folder, server):
    record, table = checked_record(server, "prod"), as_table(VALUES)
    works = {"nothing": partial(time.sleep, plan.load_seconds)}
    for kind, repeats in ((NPY, 1000), (CSV, 100)):
        file = kind.save(folder / kind.name, table, plan.size(repeats))
        upload = server.post("/transform?dataset_id=model", file, kind.media_type)
        name = f"`/transform` of {report.megabytes(file.stat().st_size)} of {kind.name}"
        works[name] = partial(keep_sending, upload, plan.load_seconds)
    sides = {name: partial(probe, record, work, pause_ms=PAUSE_MS) for name, work in works.items()}
    results = interleave(sides, plan.rounds)
    report.table(
        f"The same record on one connection, {PAUSE_MS} ms apart, while another caller keeps the "
        "server busy. wrk's p99 also counts the requests that a stall kept from being sent.",
        *("meanwhile", "p99", "slowest"),
    )
    for name, rounds in results.items():
        p99 = median(traffic.p99 for _, traffic in rounds)
        slowest = median(traffic.slowest for _, traffic in rounds)
        report.row(name, report.duration(p99), report.duration(slowest))


def keep_sending(request, seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        send(request)


def start_up(plan, deployment):
    def start_once():
        with deployment.serve() as server:
            idle = server.memory
            checked_record(server, "prod")
            return server.start_seconds, idle, server.memory

    starts = [start_once() for _ in range(plan.rounds)]
    seconds, idle, in_use = map(median, zip(*starts, strict=True))
    report.table(
        "Start-up, on an existing SQLite database.",
        *("until `/readyz` answers", "idle memory", "after one record"),
    )
    report.row(report.duration(seconds), report.megabytes(idle), report.megabytes(in_use))
