"""Each pair of a fit's capabilities works with each use of a scaler, or is refused clearly."""

import sqlite3
from itertools import combinations_with_replacement

import numpy as np
import onnxruntime
import pytest

import zscale
from tests.combinations import (
    CAPABILITIES,
    FEATURES,
    as_sent,
    combined,
    expected,
    numeric_features,
    table,
)
from tests.exact import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::zscale.DataWarning")

PAIRS = list(combinations_with_replacement(CAPABILITIES, 2))
GROUPED = {"groups", "two columns", "small groups"}
CATEGORIES = {"one hot", "frequency"}
REFUSED_FITS = {  # with a word of the refusal
    ("power", "weights"): "'power'",
    ("quantiles", "weights"): "weights",
    ("quantiles", "decay"): "half_life",
}
# A job on Spark takes a second, so each case there has many capabilities at once.
GO_WITH_ALL = (
    "log",
    "fill",
    "gamma",
    "missing values",
    "formatted",
    "one hot",
    "frequency",
    "indicator",
    "vector",
)
ON_SPARK = [
    ("power", "quantiles", "small groups", "two columns"),
    ("quantiles", "groups", "window"),
    ("weights", "partitions"),
    ("weights", "small groups", "two columns", "window", "decay"),
]
REFUSED_ON_SPARK = {
    **{pair: (zscale.InvalidOption, word) for pair, word in REFUSED_FITS.items()},
    ("power", "partitions"): (zscale.Conflict, "'power'"),  # each day estimates its own
}


def through_document(scaler, frame, options):
    loaded = zscale.Scaler.from_json(scaler.to_json())
    return loaded.transform(as_sent(frame, options), passthrough=False)


def through_sql(scaler, frame, options):
    query = scaler.to_sql("rows", dialect="sqlite")
    as_sent(frame, options).to_sql("rows", database := sqlite3.connect(":memory:"))
    return database.execute(query).fetchall()


def numbers(frame, options):
    """Models take numbers, so those are not formatted."""
    values = frame[numeric_features(options)]
    return values.fillna({"a": -1}) if "missing_values" in options else values


def through_onnx(scaler, frame, options):
    session = onnxruntime.InferenceSession(scaler.to_onnx())
    labels = {each.name: frame[each.name].tolist() for each in session.get_inputs()[1:]}
    return session.run(None, {"input": numbers(frame, options).to_numpy(), **labels})[0]


def through_sklearn(scaler, frame, options):
    return scaler.to_sklearn().transform(numbers(frame, options))


def through_torch(scaler, frame, options):
    torch = pytest.importorskip("torch", reason="PyTorch is missing; install it with pip")
    layer, groups = zscale.torch.Standardize(scaler), None
    if columns := np.atleast_1d(options.get("group_by", [])).tolist():
        labels = frame[columns].agg("/".join, axis=1)
        groups = torch.tensor([layer.labels.index(label) for label in labels])
    return layer(torch.tensor(numbers(frame, options).to_numpy()), groups).numpy()


# Each way to use a pulled scaler, and the capabilities that it refuses.
USES = {
    through_document: set(),
    through_sql: {"formatted", "vector"},
    through_onnx: set(),
    through_sklearn: {
        *GROUPED,
        *CATEGORIES,
        *("log", "power", "quantiles", "fill", "gamma", "missing values", "indicator"),
    },
    through_torch: {*CATEGORIES, "indicator"},
}


@pytest.fixture(scope="module")
def client(service):
    with zscale.Client(service.url) as client:
        yield client


def fit_day_by_day(client, dataset_id, frame, options):
    for day, rows in as_sent(frame, options).groupby("day"):
        way = {"partition": str(day)} if "partition" in options else {"mode": "append"}
        stored = client.fit(dataset_id, rows, **options | way)
    return stored


def expected_outputs(frame, options, stored):
    """The results from the definitions, in the order of the stored version's outputs."""
    powers = dict(zip(stored["features"], stored["statistics"]["power"], strict=True))
    results = expected(frame, options, powers)
    assert sorted(results) == sorted(stored["outputs"])
    return results[stored["outputs"]].to_numpy()


def assert_served_and_monitored(client, dataset_id, sent, due):
    client.set_monitor(dataset_id, period_seconds=366 * 86400)
    assert_close(client.transform(dataset_id, sent, passthrough=False).to_numpy(float), due, 1e-9)
    [period], report = client.traffic(dataset_id), client.drift(dataset_id, sent)
    for measure in ("mean_shift", "std_ratio", "missing_rate", "out_of_range"):
        served, uploaded = ([r["features"][n][measure] for n in FEATURES] for r in (period, report))
        assert_close(served, uploaded, 1e-9)


@pytest.mark.parametrize("pair", PAIRS, ids=" + ".join)
def test_a_pair_gives_the_definitions_numbers_everywhere(client, dataset, pair):
    frame, options = table(), combined(*pair)
    if pair in REFUSED_FITS:
        with pytest.raises(zscale.InvalidOption, match=REFUSED_FITS[pair]):
            fit_day_by_day(client, dataset.id, frame, options)
        return
    stored = fit_day_by_day(client, dataset.id, frame, options)
    due, sent = expected_outputs(frame, options, stored), as_sent(frame, options)
    assert_served_and_monitored(client, dataset.id, sent, due)

    scaler = client.pull(dataset.id)
    for use, refuses in USES.items():
        if refuses.isdisjoint(pair):
            assert_close(np.array(use(scaler, frame, options), float), due, 1e-9)
        else:
            with pytest.raises(zscale.InvalidOption):
                use(scaler, frame, options)


def on_spark(spark, frame, options):
    return spark.createDataFrame(as_sent(frame, options)).coalesce(2)


def fit_on_spark(client, dataset_id, rows, options):
    """Partitions are fitted apart, and pushed."""
    fold = {name: options[name] for name in ("window", "half_life") if name in options}
    fit = {name: options[name] for name in options.keys() - {"partition", *fold}}
    if "partition" not in options:
        return client.push(dataset_id, zscale.spark.fit(rows, **fit))
    for day in (1, 2, 3):
        scaler = zscale.spark.fit(rows.where(rows["day"] == day), **fit)
        stored = client.push(dataset_id, scaler, partition=str(day), **fold)
    return stored


@pytest.mark.parametrize("names", ON_SPARK, ids=" + ".join)
def test_spark_fits_and_scales_to_the_definitions_numbers(spark, client, dataset, names):
    frame, options = table(), combined(*GO_WITH_ALL, *names)
    rows = on_spark(spark, frame, options)
    stored = fit_on_spark(client, dataset.id, rows, options)
    due = expected_outputs(frame, options, stored)
    scaled = zscale.spark.transform(rows, client.pull(dataset.id), passthrough=False).collect()
    assert_close(np.array(scaled, float), due, 1e-9)
    assert_served_and_monitored(client, dataset.id, as_sent(frame, options), due)


@pytest.mark.parametrize("pair", REFUSED_ON_SPARK, ids=" + ".join)
def test_spark_refuses_a_pair_that_cannot_work(spark, client, dataset, pair):
    options, (error, word) = combined(*pair), REFUSED_ON_SPARK[pair]
    with pytest.raises(error, match=word):
        fit_on_spark(client, dataset.id, on_spark(spark, table(), options), options)
