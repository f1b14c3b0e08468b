"""Files through the service, beside pandas and scikit-learn with no service at all."""

import io

import numpy as np
import pyarrow as pa
from pyarrow import csv
from sklearn.preprocessing import StandardScaler

from tests.benchmarks import report
from tests.benchmarks.file_formats import ARROW, CSV, NPY, PARQUET
from tests.benchmarks.load import fetch, send
from tests.benchmarks.rounds import interleave, timed
from tests.benchmarks.samples import WIDTH, as_table, check, matrix, standardized
from tests.benchmarks.servers import Deployment, answer_to

ARROW_BATCH_ROWS = 2**16  # a record batch is read whole
# For each format, its rows and the quickest way to write a frame in it.
FILES = {
    NPY: (1_000_000, lambda frame, file: np.save(file, frame.to_numpy())),
    ARROW: (1_000_000, lambda frame, file: ARROW.write(file, pa.Table.from_pandas(frame), 1)),
    PARQUET: (1_000_000, lambda frame, file: frame.to_parquet(file, use_dictionary=False)),
    CSV: (100_000, lambda frame, file: csv.write_csv(pa.Table.from_pandas(frame), file)),
}


def run(plan, folder):
    report.table(
        f"Elapsed time for {WIDTH} float64 columns. Memory is the peak of the largest process.",
        *("file", "route", "zscale", "memory", "pandas and scikit-learn", "speed-up"),
    )
    deployment = Deployment(folder)
    for kind, (rows, write) in FILES.items():
        with deployment.serve() as server:  # a new one, so that the peak is this format's
            compare(plan, folder, server, kind, matrix(plan.size(rows)), write)


def compare(plan, folder, server, kind, values, write):
    table = pa.Table.from_batches(as_table(values).to_batches(ARROW_BATCH_ROWS))
    content = kind.save(folder / "file", table).read_bytes()

    def fit():
        return StandardScaler().set_output(transform="pandas").fit(kind.read(io.BytesIO(content)))

    def transform():
        write(scaler.transform(kind.read(io.BytesIO(content))), io.BytesIO())

    scaler, peers = fit(), {"/fit": fit, "/transform": transform}
    for route, peer in peers.items():
        request = server.post(f"{route}?dataset_id={kind.name}", content, kind.media_type)
        if route == "/fit":
            check(route, answer_to(request)["statistics"]["scale"], scaler.scale_)
        else:
            check(route, kind.read(io.BytesIO(fetch(request))), standardized(values))
        sides = {"zscale": timed(send, request), "peer": timed(peer)}
        seconds = interleave(sides, plan.rounds, warm_up=False)
        report.row(
            f"{kind.name}, {report.megabytes(len(content))}",
            f"`{route}`",
            report.duration(seconds.median("zscale")),
            report.megabytes(server.peak_memory),
            report.duration(seconds.median("peer")),
            report.times(seconds.ratio("peer", "zscale")),
        )
