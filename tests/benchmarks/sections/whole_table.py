"""A model's whole input: text columns beside a `ColumnTransformer`, and a column of embeddings."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import zscale
from tests.benchmarks import report
from tests.benchmarks.load import CONNECTIONS, send, throughput
from tests.benchmarks.rounds import cpu_timed, interleave
from tests.benchmarks.samples import check
from tests.benchmarks.servers import Deployment, answer_to

NUMERIC, TEXT, LABELS, EMBEDDING = 16, 8, 5, 768
LEAST_SPEED_UP, MOST_VECTOR_COST, LEAST_RECORD_SHARE = 2, 1.5, 0.7


def run(plan, folder):
    text_columns(plan)
    embeddings(plan)
    with Deployment(folder).serve() as server:
        one_record(plan, server)


def mixed_table(rows):
    random = np.random.default_rng(0)
    labels = np.array([f"label {index}" for index in range(LABELS)], object)
    numbers = {f"x{index}": random.normal(size=rows) for index in range(NUMERIC)}
    texts = {f"k{index}": random.choice(labels, rows) for index in range(TEXT)}
    return pd.DataFrame(numbers | texts)


def text_columns(plan):
    frame = mixed_table(plan.size(1_000_000))
    peer = make_column_transformer(
        (StandardScaler(), list(frame)[:NUMERIC]),
        (OneHotEncoder(sparse_output=False), list(frame)[NUMERIC:]),
    ).fit(frame)
    scaler = zscale.fit(frame, categorical="one_hot")
    check("zscale", scaler.transform(frame[:1000]).to_numpy(), peer.transform(frame[:1000]))
    report.table(
        f"A pandas frame of {len(frame):,} rows, with {NUMERIC} numeric columns and {TEXT} text "
        f"columns of {LABELS} labels each, encoded one-hot. Processor time.",
        *("work", "zscale", "ColumnTransformer", "speed-up"),
    )
    sides = {
        "fit": (partial(zscale.fit, categorical="one_hot"), peer.fit),
        "transform": (scaler.transform, peer.transform),
    }
    for work, (ours, theirs) in sides.items():
        times = interleave(
            {"ours": cpu_timed(ours, frame), "peer": cpu_timed(theirs, frame)}, plan.rounds
        )
        speed_up = report.at_least(times.ratio("peer", "ours"), LEAST_SPEED_UP)
        report.row(work, *(report.duration(times.median(side)) for side in times), speed_up)


def embeddings(plan):
    array = np.random.default_rng(0).standard_normal((plan.size(100_000), EMBEDDING), np.float32)
    table = pa.table({"e": pa.FixedSizeListArray.from_arrays(pa.array(array.ravel()), EMBEDDING)})
    by_column, by_array = zscale.fit(table), zscale.fit(array)
    scaled = by_column.transform(table[:100])["e"].to_pylist()
    check("zscale", np.array(scaled), by_array.transform(array[:100]))
    report.table(
        f"{len(array):,} embeddings of {EMBEDDING} float32. Processor time.",
        *("work", "a column of an Arrow table", "an array", "cost"),
    )
    sides = {
        "fit": (zscale.fit, zscale.fit),
        "transform": (by_column.transform, by_array.transform),
    }
    for work, (of_table, of_array) in sides.items():
        measures = {"table": cpu_timed(of_table, table), "array": cpu_timed(of_array, array)}
        times = interleave(measures, plan.rounds)
        cost = report.at_most(times.ratio("table", "array"), MOST_VECTOR_COST)
        report.row(work, *(report.duration(times.median(side)) for side in times), cost)


def one_record(plan, server):
    frame = mixed_table(1000)
    plain = frame.assign(**dict.fromkeys(list(frame)[NUMERIC:], frame["x0"]))
    recipes = {"all numeric": (plain, {}), f"{TEXT} one-hot": (frame, {"categorical": "one_hot"})}
    sides = {}
    for number, (name, (data, options)) in enumerate(recipes.items()):
        dataset, records = {"dataset_id": f"table{number}"}, data.to_dict("records")
        send(server.json("/fit", {**dataset, "data": records, **options}))
        request = server.json("/transform", {**dataset, "data": records[0]})
        expected = zscale.fit(records, **options).transform(records[0])
        assert answer_to(request)["data"] == expected, f"{name} differs from the library"
        sides[name] = partial(throughput, request, plan.load_seconds)
    rates = interleave(sides, plan.rounds)
    report.table(
        f"One record of {NUMERIC + TEXT} features over HTTP, {CONNECTIONS} connections.",
        *("features", "requests", "vs the first row"),
    )
    baseline, encoded = rates
    report.row(baseline, report.rate(rates.median(baseline)), "")
    share = report.at_least(rates.ratio(encoded, baseline), LEAST_RECORD_SHARE)
    report.row(encoded, report.rate(rates.median(encoded)), share)
