"""What usage and a monitor cost, in the server's CPU time, with its background writes."""

import time
from functools import partial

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
    with Deployment(folder).serve() as server:
        for side in SIDES:
            send(server.json("/fit", {"dataset_id": side, "data": VALUES, "columns": names()}))
        send(server.json("/datasets/monitored/monitor", {}, "PUT"))
        report.table(
            f"The server's CPU time for `/transform` of {WIDTH} features, with the writing of what "
            "it counted. Usage cannot be turned off, so the recorder's calls are timed apart.",
            *("what is added", "request", "without", "with", "cost"),
        )
        samples = records(plan, folder, server)
        for kind, rows in ((NPY, 1_000_000), (PARQUET, 500_000), (CSV, 100_000)):
            samples += bulk(plan, folder, server, kind, plan.size(rows))
        periods = answer_to(server.get("/datasets/monitored/traffic"))["items"]
        assert sum(each["n_samples"] for each in periods) == samples, "some rows were not recorded"


def records(plan, folder, server):
    record = dict(zip(names(), VALUES[0].tolist(), strict=True))

    def load(side):
        request = server.json("/transform", {"dataset_id": side, "version": 1, "data": record})
        return partial(throughput, request, plan.load_seconds)

    sides = {side: partial(cpu_per_call, server, side, load(side)) for side in SIDES}
    with Registry.open(str(folder / "usage.db")) as registry:
        sides["usage"] = partial(cpu_per_count, Recorder(registry.activity), publish(registry))
        cpu = interleave(sides, plan.rounds)
    cpu["nothing"] = np.subtract(cpu["plain"], cpu["usage"]).tolist()
    cost_row("usage", "one record", cpu, "nothing", "plain", MOST_FOR_USAGE)
    cost_row("a monitor", "one record", cpu, *SIDES, MOST_FOR_A_RECORD)
    return calls(server, "monitored")


def bulk(plan, folder, server, kind, rows):
    file = kind.save(folder / kind.name, as_table(matrix(rows)))

    def upload(side):
        return partial(send, server.post(f"/transform?dataset_id={side}", file, kind.media_type))

    sides = {side: partial(cpu_per_call, server, side, upload(side)) for side in SIDES}
    cpu = interleave(sides, plan.rounds)
    cost_row("a monitor", f"{rows:,} rows of {kind.name}", cpu, *SIDES, MOST_FOR_BULK)
    return rows * (plan.rounds + 1)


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
