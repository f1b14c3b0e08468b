"""Files through the service, beside pandas and scikit-learn with no service at all."""

import io

import pyarrow as pa
from pyarrow import csv
from sklearn.preprocessing import StandardScaler

from tests.benchmarks import report
from tests.benchmarks.file_formats import ARROW, CSV, PARQUET
from tests.benchmarks.load import fetch, send
from tests.benchmarks.rounds import interleave, timed
from tests.benchmarks.samples import WIDTH, as_table, check, matrix, names, standardized
from tests.benchmarks.servers import Deployment, answer_to


def write_csv(frame, file):
    csv.write_csv(pa.Table.from_pandas(frame), file)


def write_arrow(frame, file):
    ARROW.write(file, pa.Table.from_pandas(frame), 1)


WRITERS = {
    CSV: {"`to_csv`": lambda frame, file: frame.to_csv(file, index=False), "pyarrow": write_csv},
    ARROW: {"pyarrow": write_arrow},
    PARQUET: {"`to_parquet`": lambda frame, file: frame.to_parquet(file)},
}


def run(plan, folder):
    values = matrix(plan.size(100_000))
    ids = [f"row-{number}" for number in range(len(values))]
    table = as_table(values).add_column(0, "id", pa.array(ids))
    report.table(
        f"{len(values):,} rows of {WIDTH} numbers and a text id, from bytes in memory to bytes. "
        "zscale's time includes HTTP and storing the version. pandas reads with pyarrow.",
        *("file", "work", "zscale", "pandas and scikit-learn", "speed-up"),
    )
    with Deployment(folder).serve() as server:
        for kind in WRITERS:
            content = kind.save(folder / kind.name, table).read_bytes()
            scaler = fit(plan, server, kind, content)
            transform(plan, server, kind, content, scaler, standardized(values), ids)


def fit(plan, server, kind, content):
    def in_process():
        return StandardScaler().fit(kind.read(io.BytesIO(content))[names()])

    request = server.post(f"/fit?dataset_id={kind.name}", content, kind.media_type)
    scaler = in_process()
    check("/fit", answer_to(request)["statistics"]["scale"], scaler.scale_)
    sides = {"zscale": timed(send, request), "pandas": timed(in_process)}
    report_row(kind, content, "fit", interleave(sides, plan.rounds, warm_up=False), "pandas")
    return scaler


def transform(plan, server, kind, content, scaler, expected, ids):
    def in_process(write):
        frame = kind.read(io.BytesIO(content))
        frame[names()] = scaler.transform(frame[names()])
        write(frame, answer := io.BytesIO())
        return answer.getvalue()

    request = server.post(f"/transform?dataset_id={kind.name}", content, kind.media_type)
    writers = WRITERS[kind]
    answers = {"zscale": fetch(request)} | {name: in_process(w) for name, w in writers.items()}
    for who, answer in answers.items():
        frame = kind.read(io.BytesIO(answer))
        check(who, frame[names()], expected)
        assert frame["id"].tolist() == ids, f"{who} changed the ids"
    sides = {name: timed(in_process, write) for name, write in writers.items()}
    seconds = interleave({"zscale": timed(send, request), **sides}, plan.rounds, warm_up=False)
    for name in writers:
        report_row(kind, content, f"transform (the peer writes with {name})", seconds, name)


def report_row(kind, content, work, seconds, peer):
    report.row(
        f"{kind.name}, {report.megabytes(len(content))}",
        work,
        report.duration(seconds.median("zscale")),
        report.duration(seconds.median(peer)),
        report.times(seconds.ratio(peer, "zscale")),
    )
