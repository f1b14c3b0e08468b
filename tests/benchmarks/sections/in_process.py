"""The Python API beside scikit-learn and NumPy, and what groups cost."""

import numpy as np
import pyarrow as pa
from sklearn.preprocessing import StandardScaler

import zscale
from tests.benchmarks import report
from tests.benchmarks.file_formats import ARROW
from tests.benchmarks.load import send
from tests.benchmarks.rounds import interleave, timed
from tests.benchmarks.samples import WIDTH, as_table, check, matrix
from tests.benchmarks.servers import Deployment, answer_to

FLOAT32_TOLERANCE = 1e-4
MOST_GROUP_COST = 5


def run(plan, folder):
    report.table("On one core.", "work", "zscale", "peer", "peer's time", "speed-up")
    float_table(plan)
    images(plan)
    layer_norm(plan)
    report.table(
        "A fit by group, beside the fit of the same data without groups. Rows are in random order.",
        *("work", "grouped", "ungrouped", "cost"),
    )
    with Deployment(folder).serve() as server:
        for width in (WIDTH, 4):
            groups(plan, folder, server, width)


def compare(plan, work, ours, peer, theirs, target=None):
    seconds = interleave({"zscale": ours, peer: theirs}, plan.rounds)
    ratio = seconds.ratio(peer, "zscale")
    report.row(
        work,
        report.duration(seconds.median("zscale")),
        peer,
        report.duration(seconds.median(peer)),
        report.at_least(ratio, target) if target else report.times(ratio),
    )


def float_table(plan):
    values = matrix(plan.size(1_000_000))
    ours, theirs = zscale.fit(values), StandardScaler().fit(values)
    check("zscale", ours.transform(values), theirs.transform(values))
    shape = f"{shape_of(values)} float64"
    fits = timed(zscale.fit, values), "scikit-learn", timed(lambda: StandardScaler().fit(values))
    compare(plan, f"fit, {shape}", *fits, target=2.5)
    work, transform = f"transform, {shape}", timed(ours.transform, values)
    compare(plan, work, transform, "scikit-learn", timed(theirs.transform, values), target=2)
    compare(plan, work, transform, "the limit: a copy", timed(values.copy))


def images(plan):
    shape = (plan.size(256), 3, 224, 224)
    pixels = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)

    def numpy_fit():
        return pixels.mean((0, 2, 3), keepdims=True), pixels.std((0, 2, 3), keepdims=True)

    def numpy_transform():
        scaled = pixels - mean
        scaled /= std
        return scaled

    scaler = zscale.fit(pixels, feature_axis=1)
    mean, std = (each.astype(np.float32) for each in numpy_fit())
    check("zscale", scaler.transform(pixels, dtype="float32"), numpy_transform(), FLOAT32_TOLERANCE)
    work = f"NCHW {shape_of(pixels)} uint8"
    fit = timed(zscale.fit, pixels, feature_axis=1)
    compare(plan, f"fit, {work}", fit, "NumPy", timed(numpy_fit))
    transform = timed(scaler.transform, pixels, dtype="float32")
    work = f"transform, {work} to float32"
    compare(plan, work, transform, "NumPy, in float32", timed(numpy_transform))


def layer_norm(plan):
    tokens = np.random.default_rng(0).standard_normal((plan.size(64), 512, 768), np.float32)

    def with_zscale():
        return zscale.normalize(tokens, kind="layer", from_axis=-1)["data"]

    def with_numpy(precision):
        centred = tokens - tokens.mean(-1, precision, keepdims=True)
        centred /= np.sqrt(np.square(centred).mean(-1, keepdims=True) + 1e-5)
        return centred.astype(np.float32, copy=False)

    check("zscale", with_zscale(), with_numpy("float64"), FLOAT32_TOLERANCE)
    work = f"layer norm, {shape_of(tokens)} float32"
    for precision in ("float64", "float32"):
        peer = timed(with_numpy, precision)
        compare(plan, work, timed(with_zscale), f"NumPy, in {precision}", peer)


def groups(plan, folder, server, width):
    values, count = matrix(plan.size(1_000_000), width), plan.size(10_000)
    labels = np.random.default_rng(1).integers(count, size=len(values))
    expected = values[labels == 7].mean(axis=0)
    work = f"{count:,} groups, {shape_of(values)}"

    check("zscale.fit", zscale.fit(values, groups=labels).groups["7"]["mean"], expected)
    grouped, ungrouped = timed(zscale.fit, values, groups=labels), timed(zscale.fit, values)
    report_group_cost(plan, f"{work}, `zscale.fit`, integer labels", grouped, ungrouped)

    stores = pa.array([f"store {number}" for number in range(count)]).take(labels)
    file = ARROW.save(folder / "groups", as_table(values).append_column("store", stores))
    by_store = server.post(f"/fit?dataset_id=by{width}&group_by=store", file, ARROW.media_type)
    pooled = server.post(f"/fit?dataset_id=all{width}&exclude=store", file, ARROW.media_type)
    check("/fit", answer_to(by_store)["groups"]["store 7"]["mean"], expected)
    work = f"{work}, `/fit`, Arrow with text labels"
    report_group_cost(plan, work, timed(send, by_store), timed(send, pooled))


def report_group_cost(plan, work, grouped, ungrouped):
    seconds = interleave({"grouped": grouped, "ungrouped": ungrouped}, plan.rounds)
    report.row(
        work,
        *(report.duration(seconds.median(side)) for side in seconds),
        report.at_most(seconds.ratio("grouped", "ungrouped"), MOST_GROUP_COST),
    )


def shape_of(array):
    return " x ".join(f"{length:,}" for length in array.shape)
