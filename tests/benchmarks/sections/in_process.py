"""The Python API beside its peers, and beside the time to read or copy the data."""

import warnings
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)

import zscale
from tests.benchmarks import report
from tests.benchmarks.rounds import cpu_timed, interleave
from tests.benchmarks.samples import (
    WIDTH,
    as_frame,
    check,
    matrix,
    mixed_recipe,
    names,
    skewed,
    with_labels,
)

FLOAT32_TOLERANCE = 1e-3
SKETCH_TOLERANCE = 0.05
ONE_ROW_CALLS = 100
EMBEDDING = 768
LEAST_FOR_VECTORS = 1 / 1.5  # a column of them may cost half as much again as an array


def run(plan, folder):
    warnings.simplefilter("ignore", zscale.DataWarning)
    rows = plan.size(1_000_000)
    frames = (
        f"Unless a row says otherwise, the data is a pandas frame of {rows:,} x {WIDTH} float64."
    )
    titles = ("peer", "its time", "speed-up")
    report.table(f"CPU time on one core. {frames}", "fit", "zscale", "reading", *titles)
    plain_fits(partial(compare, plan), rows)
    grouped_fit(partial(compare, plan), rows)
    fits, transforms = zip(mixed(rows), one_hot(rows), images(plan), embeddings(plan), strict=True)
    for case in fits:
        compare(plan, *case)
    report.table("The same for transforms.", "transform", "zscale", "copying", *titles)
    plain_transforms(partial(compare, plan), rows)
    for case in (*transforms, layer_norm(plan)):
        compare(plan, *case)


def compare(plan, work, ours, limit, peer, theirs, target, calls=1):
    """`limit` only reads the numbers, or only writes a result of that size."""
    works = {"zscale": ours, "limit": limit, "peer": theirs}
    sides = {name: cpu_timed(each, calls=calls) for name, each in works.items() if each}
    seconds = interleave(sides, plan.rounds)
    own, bare, peers = (report.duration(seconds.median(n)) if n in sides else "" for n in works)
    report.row(
        work, own, bare, peer, peers, report.at_least(seconds.ratio("peer", "zscale"), target)
    )


def as_polars(frame):
    """Each column has memory of its own, as in a frame that Polars has read or computed."""
    return pl.DataFrame({name: column.to_numpy(copy=True) for name, column in frame.items()})


def plain_fits(compare, rows):
    values = matrix(rows)
    frame = as_frame(values)

    def beside_standard_scaler(work, data, numbers, target):
        peer = partial(StandardScaler().fit, numbers)
        check("zscale", zscale.fit(data).statistics["std"], peer().scale_)
        compare(work, partial(zscale.fit, data), values.max, "`StandardScaler`", peer, target)

    beside_standard_scaler("pandas", frame, frame, 5)
    gappy = frame.mask(np.random.default_rng(1).random(values.shape) < 0.05)
    beside_standard_scaler("5% missing", gappy, gappy, 12)
    beside_standard_scaler("with a text column", frame.assign(note="text"), frame, 4)
    wide = as_frame(values.reshape(-1, 10_000))
    beside_standard_scaler(f"{len(wide):,} x 10,000", wide, wide, 2)

    polars = as_polars(frame)
    check("zscale", zscale.fit(polars).statistics["mean"], polars.mean().row(0))
    fit, peer = partial(zscale.fit, polars), lambda: (polars.mean(), polars.var())
    compare("Polars", fit, values.max, "`mean`, `var`", peer, 1.2)


def grouped_fit(compare, rows):
    values, count = matrix(rows, 4), rows // 100
    frame = as_frame(values).assign(store=np.random.default_rng(1).integers(count, size=rows))
    fit = partial(zscale.fit, frame, group_by="store")

    def with_pandas():
        return frame.groupby("store").agg(["count", "mean", "var", "min", "max"])

    check("zscale", fit().groups["7"]["mean"], with_pandas().loc[7].xs("mean", level=1))
    compare(f"4 features, {count:,} groups", fit, values.max, "`groupby().agg`", with_pandas, 2)


def plain_transforms(compare, rows):
    frame = as_frame(matrix(rows))

    def beside_standard_scaler(work, fitted, data, output, target, calls=1):
        ours, theirs = zscale.fit(fitted), StandardScaler().set_output(transform=output).fit(fitted)
        check("zscale", ours.transform(data[:100]), theirs.transform(data[:100]), FLOAT32_TOLERANCE)
        own, peer = partial(ours.transform, data), partial(theirs.transform, data)
        copy = partial(np.copy, np.asarray(data)) if calls == 1 else None
        compare(work, own, copy, "`StandardScaler`", peer, target, calls)

    polars, narrow = as_polars(frame), frame.astype("float32")
    beside_standard_scaler("pandas", frame, frame, "pandas", 1.7)
    beside_standard_scaler("Polars", polars, polars, "polars", 1.7)
    beside_standard_scaler("float32", narrow, narrow, "pandas", 1.4)
    beside_standard_scaler("one row", frame, frame[:1], "pandas", 2, ONE_ROW_CALLS)


# Each of these functions returns the arguments of `compare`: for a fit, and for a transform.


def mixed(rows):
    elementwise = partial(FunctionTransformer, feature_names_out="one-to-one")
    pipelines = (
        [StandardScaler()],
        [elementwise(np.log), StandardScaler()],
        [RobustScaler(), elementwise(lambda scaled: scaled.clip(-5, 5))],
        [SimpleImputer(), MinMaxScaler()],
    )
    peer = ColumnTransformer(
        [(str(i), make_pipeline(*steps), names()[i::4]) for i, steps in enumerate(pipelines)],
        verbose_feature_names_out=False,
    )
    frame, options = as_frame(skewed(rows)), {"per_feature": mixed_recipe()}
    return beside_column_transformer("mixed recipe", frame, options, peer, 2, 1.7)


def one_hot(rows):
    frame = with_labels(as_frame(matrix(rows, 24)), 8)
    encoder = OneHotEncoder(sparse_output=False, feature_name_combiner="{}={}".format)
    peer = make_column_transformer(
        (StandardScaler(), names(16)), (encoder, names(24)[16:]), verbose_feature_names_out=False
    )
    options = {"categorical": "one_hot"}
    return beside_column_transformer("16 numeric, 8 one-hot", frame, options, peer, 2, 2)


def beside_column_transformer(work, frame, options, peer, fit_target, transform_target):
    fit = partial(zscale.fit, frame, **options)
    ours, theirs = fit(), peer.set_output(transform="pandas").fit(frame)
    head = ours.transform(frame[:100])
    check("zscale", head, theirs.transform(frame[:100])[head.columns], SKETCH_TOLERANCE)
    read = frame.select_dtypes("number").to_numpy().max
    copy = np.ones((len(frame), head.shape[1])).copy
    own, peers = partial(ours.transform, frame), partial(theirs.transform, frame)
    return (
        (work, fit, read, "`ColumnTransformer`", partial(theirs.fit, frame), fit_target),
        (work, own, copy, "`ColumnTransformer`", peers, transform_target),
    )


def images(plan):
    shape = (plan.size(256), 3, 224, 224)
    pixels = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)

    def numpy_fit():
        return pixels.mean((0, 2, 3), keepdims=True), pixels.std((0, 2, 3), keepdims=True)

    def numpy_transform():
        scaled = pixels - mean
        scaled /= std
        return scaled

    fit = partial(zscale.fit, pixels, feature_axis=1)
    transform = partial(fit().transform, pixels, dtype="float32")
    mean, std = (each.astype(np.float32) for each in numpy_fit())
    check("zscale", transform(), numpy_transform(), FLOAT32_TOLERANCE)
    copy = partial(pixels.astype, np.float32)
    return (
        ("images", fit, pixels.max, "NumPy", numpy_fit, 6),
        ("images", transform, copy, "NumPy, float32", numpy_transform, None),
    )


def embeddings(plan):
    array = np.random.default_rng(0).standard_normal((plan.size(100_000), EMBEDDING), np.float32)
    table = pa.table({"e": pa.FixedSizeListArray.from_arrays(pa.array(array.ravel()), EMBEDDING)})
    by_column, by_array = zscale.fit(table), zscale.fit(array)
    scaled = by_column.transform(table[:100])["e"].to_pylist()
    check("zscale", scaled, by_array.transform(array[:100]))
    sides = (
        (partial(zscale.fit, table), array.max, partial(zscale.fit, array)),
        (partial(by_column.transform, table), array.copy, partial(by_array.transform, array)),
    )
    return [
        ("embeddings", ours, limit, "zscale, as an array", peer, LEAST_FOR_VECTORS)
        for ours, limit, peer in sides
    ]


def layer_norm(plan):
    """Returns the arguments for the transform alone, since a norm has no fit."""
    tokens = np.random.default_rng(0).standard_normal((plan.size(64), 512, 768), np.float32)

    def with_zscale():
        return zscale.normalize(tokens, kind="layer", from_axis=-1)["data"]

    def with_numpy():
        centred = tokens - tokens.mean(-1, keepdims=True)
        centred /= np.sqrt(np.square(centred).mean(-1, keepdims=True) + 1e-5)
        return centred

    check("zscale", with_zscale(), with_numpy(), FLOAT32_TOLERANCE)
    return "layer norm", with_zscale, tokens.copy, "NumPy, float32", with_numpy, 2
