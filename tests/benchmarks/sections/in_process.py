"""The Python API beside scikit-learn and NumPy, and what groups and the client cost."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)

import zscale
from tests.benchmarks import report
from tests.benchmarks.file_formats import ARROW
from tests.benchmarks.load import send
from tests.benchmarks.rounds import cpu_timed, interleave, timed
from tests.benchmarks.samples import (
    WIDTH,
    as_frame,
    as_table,
    check,
    matrix,
    mixed_recipe,
    names,
    skewed,
)
from tests.benchmarks.servers import Deployment, answer_to

FLOAT32_TOLERANCE = 1e-4
SKETCH_TOLERANCE = 0.05
MOST_GROUP_COST = 5
ONE_ROW_CALLS = 100
FEW_FEATURES = 4  # scikit-learn takes seconds for the power of each

TITLES = ("work", "zscale", "peer", "peer's time", "speed-up")


def run(plan, folder):
    warnings.simplefilter("ignore", zscale.DataWarning)
    values = matrix(plan.size(1_000_000))
    report.table(f"Frames of {shape_of(values)} float64. Processor time, on one core.", *TITLES)
    frames(plan, values)
    report.table("Recipes, on a pandas frame of skewed values.", *TITLES)
    recipes(plan, as_frame(skewed(len(values))))
    report.table(f"Arrays, of {shape_of(values)} unless said.", *TITLES)
    arrays(plan, values)
    memory_limit(plan, values)
    images(plan)
    layer_norm(plan)
    with Deployment(folder).serve() as server:
        report.table(
            "A fit by group, beside the fit of the same data without. Rows are in random order.",
            *("work", "grouped", "ungrouped", "cost"),
        )
        for width in (WIDTH, 4):
            groups(plan, folder, server, width)
        report.table("The client, over loopback.", "work", "a frame", "its array", "cost")
        client(plan, server, values[: len(values) // 4])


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


def frames(plan, values):
    frame = as_frame(values)
    standard(plan, "pandas", frame, "pandas", 5, 1.7, one_row_target=2)
    polars = pl.from_pandas(frame)
    standard(plan, "Polars", polars, "polars", None, 1.7, one_row_target=2)
    own_methods = cpu_timed(lambda: (polars.mean(), polars.var()))
    compare(
        plan, "fit, Polars", cpu_timed(zscale.fit, polars), "`mean` and `var`", own_methods, 1.2
    )
    by_column = pd.concat([frame[name].copy() for name in frame], axis=1)
    standard(plan, "pandas, built column by column", by_column, "pandas")
    standard(plan, "pandas, with a text column", frame.assign(note="text"), "pandas", 4)
    standard(plan, "pandas, float32", frame.astype("float32"), "pandas", None, 1.4, tolerance=1e-3)
    standard(plan, "pandas, int64", frame.astype("int64"), "pandas")
    standard(plan, "pandas, nullable Float64", frame.astype("Float64"), "pandas")
    wide = as_frame(values.reshape(-1, 10_000))
    standard(plan, f"pandas, {shape_of(wide)}", wide, "pandas", 2)
    by_group(plan)


def by_group(plan):
    frame, count = as_frame(matrix(plan.size(1_000_000), 4)), plan.size(10_000)
    frame["store"] = np.random.default_rng(1).integers(count, size=len(frame))

    def with_pandas():
        return frame.groupby("store").agg(["count", "mean", "var", "min", "max"])

    expected = with_pandas().loc[7].xs("mean", level=1)
    check("zscale", zscale.fit(frame, group_by="store").groups["7"]["mean"], expected)
    fit, work = cpu_timed(zscale.fit, frame, group_by="store"), f"fit, 4 features, {count:,} groups"
    compare(plan, work, fit, "`groupby().agg`", cpu_timed(with_pandas), 2)


def memory_limit(plan, values):
    """A fit cannot be quicker than reading its data, nor a transform than copying it."""
    columns = np.asfortranarray(values)
    fit, read = cpu_timed(zscale.fit, columns), cpu_timed(columns.max)
    compare(plan, "fit, float64 in Fortran order", fit, "reading it", read)
    transform, copy = cpu_timed(zscale.fit(columns).transform, columns), cpu_timed(np.copy, columns)
    compare(plan, "transform, float64 in Fortran order", transform, "copying it", copy)


def arrays(plan, values):
    standard(plan, "float64 in C order", values, "default", one_row_target=2)
    standard(plan, "float64 in Fortran order", np.asfortranarray(values), "default")
    gappy = np.where(np.random.default_rng(1).random(values.shape) < 0.05, np.nan, values)
    check("zscale", zscale.fit(gappy).statistics["std"], StandardScaler().fit(gappy).scale_)
    fits = cpu_timed(zscale.fit, gappy), "StandardScaler", cpu_timed(StandardScaler().fit, gappy)
    compare(plan, "fit, float64 with 5% missing", *fits, 12)


def standard(
    plan, kind, data, output, fit_target=None, target=None, *, one_row_target=None, tolerance=1e-9
):
    """Fit and transform beside `StandardScaler`, which gets the numeric columns alone."""
    numbers = data.select_dtypes("number") if isinstance(data, pd.DataFrame) else data
    ours, theirs = zscale.fit(data), StandardScaler().set_output(transform=output).fit(numbers)
    head = np.asarray(ours.transform(data[:100]))[:, : numbers.shape[1]].astype(float)
    check("zscale", head, theirs.transform(numbers[:100]), tolerance)

    def pair(own_work, peers_work, rows=slice(None), calls=1):
        own = cpu_timed(own_work, data[rows], calls=calls)
        return own, "StandardScaler", cpu_timed(peers_work, numbers[rows], calls=calls)

    compare(plan, f"fit, {kind}", *pair(zscale.fit, theirs.fit), fit_target)
    compare(plan, f"transform, {kind}", *pair(ours.transform, theirs.transform), target)
    if one_row_target:
        one_row = pair(ours.transform, theirs.transform, slice(1), ONE_ROW_CALLS)
        compare(plan, f"transform, one row of {kind}", *one_row, one_row_target)


def recipes(plan, frame):
    elementwise = partial(FunctionTransformer, feature_names_out="one-to-one")
    pipelines = (
        [StandardScaler()],
        [elementwise(np.log), StandardScaler()],
        [RobustScaler(), elementwise(lambda scaled: scaled.clip(-5, 5))],
        [SimpleImputer(), MinMaxScaler()],
    )
    columns = ColumnTransformer(
        [(str(i), make_pipeline(*steps), names()[i::4]) for i, steps in enumerate(pipelines)],
        verbose_feature_names_out=False,
    )
    recipe(plan, "mixed", frame, {"per_feature": mixed_recipe()}, columns, fit=2, transform=1.7)
    few = frame.iloc[:, :FEW_FEATURES]
    recipe(plan, "Yeo-Johnson", few, {"pre_transform": "yeo_johnson"}, PowerTransformer(), fit=5)
    quantiles = QuantileTransformer(subsample=None)
    recipe(plan, "uniform quantiles", few, {"method": "quantile_uniform"}, quantiles, transform=2)


def recipe(plan, kind, frame, options, peer, *, fit=None, transform=None):
    """Times those of fit and transform that have a target."""
    ours, theirs = zscale.fit(frame, **options), peer.set_output(transform="pandas").fit(frame)
    expected = theirs.transform(frame[:100])[frame.columns]
    check("zscale", ours.transform(frame[:100]), expected, SKETCH_TOLERANCE)
    work, name = f"{kind}, {shape_of(frame)}", type(peer).__name__
    if fit:
        own = cpu_timed(zscale.fit, frame, **options)
        compare(plan, f"fit, {work}", own, name, cpu_timed(theirs.fit, frame), fit)
    if transform:
        own, peers = cpu_timed(ours.transform, frame), cpu_timed(theirs.transform, frame)
        compare(plan, f"transform, {work}", own, name, peers, transform)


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
    fit = cpu_timed(zscale.fit, pixels, feature_axis=1)
    compare(plan, f"fit, {work}", fit, "NumPy", cpu_timed(numpy_fit), 6)
    transform = cpu_timed(scaler.transform, pixels, dtype="float32")
    work = f"transform, {work} to float32"
    compare(plan, work, transform, "NumPy, in float32", cpu_timed(numpy_transform), 1)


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
    for precision, target in (("float64", 1), ("float32", 2)):
        peer = cpu_timed(with_numpy, precision)
        compare(plan, work, cpu_timed(with_zscale), f"NumPy, in {precision}", peer, target)


def groups(plan, folder, server, width):
    values, count = matrix(plan.size(1_000_000), width), plan.size(10_000)
    labels = np.random.default_rng(1).integers(count, size=len(values))
    expected = values[labels == 7].mean(axis=0)
    work = f"{count:,} groups, {shape_of(values)}"

    check("zscale.fit", zscale.fit(values, groups=labels).groups["7"]["mean"], expected)
    grouped, ungrouped = cpu_timed(zscale.fit, values, groups=labels), cpu_timed(zscale.fit, values)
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


def client(plan, server, values):
    frame = as_frame(values)
    with zscale.Client(f"http://127.0.0.1:{server.port}", server.key) as service:
        for name, work in {"fit": service.fit, "transform": service.transform}.items():
            sides = {"frame": timed(work, "frame", frame), "array": timed(work, "array", values)}
            seconds = interleave(sides, plan.rounds)
            report.row(
                f"`client.{name}`, {shape_of(values)}",
                *(report.duration(seconds.median(side)) for side in seconds),
                report.times(seconds.ratio("frame", "array")),
            )


def shape_of(array):
    return " x ".join(f"{length:,}" for length in array.shape)
