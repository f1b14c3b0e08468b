"""What usage and a monitor cost, in the server's CPU time, with its background writes."""

import time
from functools import partial
from urllib.parse import urlencode

import numpy as np

from tests.benchmarks import report
from tests.benchmarks.file_formats import CSV, NPY, PARQUET
from tests.benchmarks.load import send, throughput
from tests.benchmarks.rounds import interleave
from tests.benchmarks.samples import WIDTH, as_table, matrix, names
from tests.benchmarks.servers import Deployment, answer_to
from tests.registry.steps import publish
from zscale.registry import Registry
from zscale.registry.recorder import Recorder

VALUES = matrix(1000)
SIDES = ("plain", "monitored")
MOST_FOR_USAGE, MOST_FOR_A_RECORD, MOST_FOR_BULK = 0.03, 0.2, 0.5
COUNTED_AT_ONCE = 20_000


def run(plan, folder):
    report.table(
        "The server's CPU time for `/transform`, with the writing of what it counted. Tables have "
        f"{WIDTH} features. Usage cannot be turned off, so the recorder's calls are timed apart.",
        *("what is added", "request", "without", "with", "cost"),
    )
    with Deployment(folder).serve() as server:
        records(plan, folder, server)
        for kind, rows in ((NPY, 1_000_000), (PARQUET, 500_000), (CSV, 100_000)):
            file = kind.save(folder / kind.name, as_table(matrix(rows := plan.size(rows))))
            bulk(plan, server, f"{rows:,} rows of {kind.name}", file, kind, rows)
        rows = plan.size(250_000)
        table = as_table(matrix(rows)).append_column("shop", [np.arange(rows) % 100])
        file = PARQUET.save(folder / "groups", table)
        bulk(
            plan,
            server,
            f"{rows:,} rows of Parquet, 100 groups",
            file,
            PARQUET,
            rows,
            group_by="shop",
        )
        images = np.random.default_rng(0).random((plan.size(2500), 3, 32, 32))
        np.save(file := folder / "images.npy", images)
        title = f"{len(images):,} images of 3 x 32 x 32, npy"
        bulk(plan, server, title, file, NPY, len(images), feature_axis=1)


def records(plan, folder, server):
    record = dict(zip(names(), VALUES[0].tolist(), strict=True))

    def load(side):
        send(server.json("/fit", {"dataset_id": side, "data": VALUES, "columns": names()}))
        request = server.json("/transform", {"dataset_id": side, "version": 1, "data": record})
        return partial(throughput, request, plan.load_seconds)

    sides = {side: partial(cpu_per_call, server, side, load(side)) for side in SIDES}
    send(server.json("/datasets/monitored/monitor", {}, "PUT"))
    with Registry.open(str(folder / "usage.db")) as registry:
        sides["usage"] = partial(cpu_per_count, Recorder(registry.activity), publish(registry))
        cpu = interleave(sides, plan.rounds)
    check_recorded(server, calls(server, "monitored"))
    cpu["nothing"] = np.subtract(cpu["plain"], cpu["usage"]).tolist()
    cost_row("usage", "one record", cpu, "nothing", "plain", MOST_FOR_USAGE)
    cost_row("a monitor", "one record", cpu, *SIDES, MOST_FOR_A_RECORD)


def bulk(plan, server, title, file, kind, samples, **options):
    def upload(side):
        send(
            server.post(f"/fit?{urlencode({'dataset_id': side, **options})}", file, kind.media_type)
        )
        return partial(send, server.post(f"/transform?dataset_id={side}", file, kind.media_type))

    sides = {side: partial(cpu_per_call, server, side, upload(side)) for side in SIDES}
    cpu = interleave(sides, plan.rounds)
    check_recorded(server, samples * (plan.rounds + 1))
    cost_row("a monitor", title, cpu, *SIDES, MOST_FOR_BULK)


def check_recorded(server, samples):
    periods = answer_to(server.get("/datasets/monitored/traffic?version=latest"))["items"]
    assert sum(each["n_samples"] for each in periods) == samples, "some rows were not recorded"


def calls(server, dataset_id):
    """Asking for usage also makes the server write what it holds."""
    items = answer_to(server.get(f"/datasets/{dataset_id}/usage"))["items"]
    return sum(item["calls"] for item in items)


def cpu_per_call(server, dataset_id, work):
    before, start = calls(server, dataset_id), server.cpu_seconds
    work()
    answered = calls(server, dataset_id) - before
    return (server.cpu_seconds - start) / answered


def cpu_per_count(recorder, version):
    """All that a transform without a monitor asks of the recorder, and a share of one flush."""
    start = time.process_time()
    for _ in range(COUNTED_AT_ONCE):
        recorder.recording(version)
        recorder.count_use(version, "bench")
    recorder.flush()
    return (time.process_time() - start) / COUNTED_AT_ONCE


def cost_row(added, request, cpu, without, with_it, most):
    cost = report.at_most(cpu.ratio(with_it, without) - 1, most, "{:.1%}".format)
    report.row(
        added, request, *(report.duration(cpu.median(side)) for side in (without, with_it)), cost
    )
