"""What a monitor costs, in the server's CPU time, with its background writes."""

import time
from functools import partial
from urllib.parse import urlencode

import numpy as np

import zscale
from tests.benchmarks import report
from tests.benchmarks.file_formats import NPY, PARQUET
from tests.benchmarks.load import send, throughput
from tests.benchmarks.rounds import interleave
from tests.benchmarks.samples import WIDTH, as_table, matrix, names
from tests.benchmarks.servers import Deployment, answer_to

VALUES = matrix(1000)
SIDES = ("plain", "monitored")
MOST_FOR_A_RECORD, MOST_FOR_BULK = 0.2, 0.25
MOST_FOR_REPORTING, REPORTED_AT_ONCE = 0.25, 1000


def run(plan, folder):
    report.table(
        f"The server's CPU time for `/transform`. Tables have {WIDTH} features. A pulled "
        "scaler is timed in its own process, in steady use.",
        *("request", "without a monitor", "with one", "cost"),
    )
    with Deployment(folder).serve() as server:
        records(plan, server)
        pulled(plan, server)
        for kind, rows in ((NPY, 1_000_000), (PARQUET, 500_000)):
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
        images = np.random.default_rng(0).random((plan.size(10_000), 3, 32, 32))
        np.save(file := folder / "images.npy", images)
        title = f"{len(images):,} images of 3 x 32 x 32, npy"
        bulk(plan, server, title, file, NPY, len(images), feature_axis=1)


def records(plan, server):
    record = dict(zip(names(), VALUES[0].tolist(), strict=True))

    def load(side):
        send(server.json("/fit", {"dataset_id": side, "data": VALUES, "columns": names()}))
        request = server.json("/transform", {"dataset_id": side, "version": 1, "data": record})
        return partial(throughput, request, plan.load_seconds)

    sides = {side: partial(cpu_per_call, server, side, load(side)) for side in SIDES}
    send(server.json("/datasets/monitored/monitor", {}, "PUT"))
    cpu = interleave(sides, plan.rounds)
    check_recorded(server, calls(server, "monitored"))
    cost_row("one record", cpu, MOST_FOR_A_RECORD)


def pulled(plan, server):
    def cpu_per_transform(scaler, data):
        start = time.process_time()
        for _ in range(count):
            scaler.transform(data)
        return (time.process_time() - start) / count

    count, record = plan.size(REPORTED_AT_ONCE), dict(zip(names(), VALUES[0].tolist(), strict=True))
    rounds = 5 * plan.rounds  # short ones, so that both sides meet the same load
    with zscale.Client(f"http://127.0.0.1:{server.port}", server.key) as client:
        client.fit("pulled", VALUES, columns=names())
        client.set_monitor("pulled")
        for title, data in (("one record", record), ("an array of one row", VALUES[:1])):
            scalers = {side: client.pull("pulled", report=side != "plain") for side in SIDES}
            sides = {side: partial(cpu_per_transform, scalers[side], data) for side in SIDES}
            cpu = interleave(sides, rounds)
            scalers["monitored"].close()
            cost_row(f"{title}, pulled with `report=True`", cpu, MOST_FOR_REPORTING)
        recorded = sum(period["n_samples"] for period in client.traffic("pulled"))
    assert recorded == 2 * count * (rounds + 1), "some rows were not reported"


def bulk(plan, server, title, file, kind, samples, **options):
    def upload(side):
        send(
            server.post(f"/fit?{urlencode({'dataset_id': side, **options})}", file, kind.media_type)
        )
        return partial(send, server.post(f"/transform?dataset_id={side}", file, kind.media_type))

    sides = {side: partial(cpu_per_call, server, side, upload(side)) for side in SIDES}
    cpu = interleave(sides, plan.rounds)
    check_recorded(server, samples * (plan.rounds + 1))
    cost_row(title, cpu, MOST_FOR_BULK)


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


def cost_row(request, cpu, most):
    cost = report.at_most(cpu.ratio("monitored", "plain") - 1, most, report.percent)
    report.row(request, *(report.duration(cpu.median(side)) for side in SIDES), cost)
