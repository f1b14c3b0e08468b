"""Two real executors give what one process gives."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import zscale
from tests.export.sql_checks import SqlChecks
from tests.export.sql_engines import Spark

sql = pytest.importorskip("pyspark.sql", reason="pyspark is missing; install the extra 'spark'")

FEATURES = ["a.b", "net `price`", "A.B"]


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    values = random.normal([1e9, 0, 5], [1, 1e-6, 3], (600, 3))
    values[random.random(values.shape) < 0.1] = np.nan
    others = {"id": range(600), "store": np.repeat(list("abc"), 200), "w": random.random(600)}
    return pd.DataFrame(values, columns=FEATURES).assign(**others)


@pytest.fixture(scope="module")
def rows(spark, frame):
    plain = frame.set_axis([f"c{i}" for i in range(frame.shape[1])], axis=1)
    return spark.createDataFrame(plain).coalesce(4).toDF(*frame.columns)


def collected(df):
    return pd.DataFrame(map(tuple, df.collect()), columns=df.columns).sort_values("id")


def assert_same_statistics(found, expected):
    np.testing.assert_array_equal(found.pop("power", None), expected.pop("power", None))
    for name, values in expected.items():
        size = expected["std"] if name in ("mean", "center") else 0
        assert (np.abs(found[name] - values) <= 1e-12 * (np.abs(values) + size)).all(), name


@pytest.mark.parametrize(
    "options",
    [
        {"exclude": "id", "group_by": "store", "weight_column": "w", "ddof": 1},
        {"features": FEATURES, "group_by": "store", "method": "robust", "gamma": [1, 2, 3]},
    ],
    ids=["weighted groups", "robust groups"],
)
def test_executors_fit_and_scale_as_one_process_does(rows, frame, options):
    scaler, local = zscale.spark.fit(rows, **options), zscale.fit(frame, **options)
    assert (scaler.features, scaler.options) == (FEATURES, local.options)
    assert (scaler.n_samples, list(scaler.groups)) == (600, ["a", "b", "c"])
    assert_same_statistics(scaler.statistics, local.statistics)
    for label, statistics in local.groups.items():
        assert_same_statistics(scaler.groups[label], statistics)

    scaled = zscale.spark.transform(rows, scaler, beta=1)
    expected = scaler.transform(frame, beta=1)
    pd.testing.assert_frame_equal(collected(scaled), expected, check_exact=True)
    back = collected(zscale.spark.inverse(scaled, scaler, beta=1))
    pd.testing.assert_frame_equal(back, frame, rtol=1e-12, atol=1e-14)


def test_many_partitions_merge_in_one_order_and_empty_ones_count_for_nothing(spark):
    numbers = spark.range(0, 3400, 1, 34).where("id < 500 or id >= 3000")
    df = numbers.selectExpr("sqrt(id) as x")
    values = np.sqrt(np.r_[0:500, 3000:3400])
    scaler = zscale.spark.fit(df)
    assert scaler.statistics["mean"] == pytest.approx([values.mean()], rel=1e-12)
    assert scaler.statistics["var"] == pytest.approx([values.var()], rel=1e-12)
    # Partitions 32 and 33 form the tree's second branch.
    parts = [zscale.fit({"x": part}) for part in values.reshape(9, 100).tolist()]
    assert scaler.digest == (sum(parts[:7]) + sum(parts[7:])).digest


def test_features_take_any_number_type_and_other_columns_keep_theirs(spark):
    day = datetime.date(2020, 1, 1)
    schema = (
        "id int not null, d decimal(20, 2), f float, n short, spare string, "
        "day date, tags map<string, array<int>>"
    )
    data = [
        (1, Decimal("0.10"), 1.0, 10, None, day, {"k": [1]}),
        (2, Decimal("0.30"), float("nan"), None, None, None, None),
        (3, None, 3.0, 30, None, day, {}),
    ]
    df = spark.createDataFrame(data, schema).withMetadata("day", {"comment": "opened"})
    df = df.withColumn("term", sql.functions.expr("interval 2 years")).coalesce(1)
    with pytest.warns(zscale.DataWarning, match="empty_feature.*spare"):
        scaler = zscale.spark.fit(df, exclude="id")
    scaled = zscale.spark.transform(df, scaler)
    kinds = {"d": "double", "f": "float", "n": "double"}
    assert scaled.dtypes == [(name, kinds.get(name, kind)) for name, kind in df.dtypes]
    assert all(scaled.schema[name] == df.schema[name] for name in ("id", "day", "tags", "term"))
    found = [tuple(row) for row in scaled.drop("term").collect()]
    assert found == [
        (1, pytest.approx(-1), -1, -1, None, day, {"k": [1]}),
        (2, pytest.approx(1), None, None, None, None, None),
        (3, None, 1, 1, None, day, {}),
    ]
    back = zscale.spark.inverse(scaled, scaler, features="n", dtype="int16").select("n")
    assert (back.dtypes, back.collect()) == ([("n", "smallint")], [(10,), (None,), (30,)])


def test_an_absent_feature_can_count_as_missing(spark):
    scaler = zscale.fit({"x": [0, 2], "y": [0, 4]})
    scaled = zscale.spark.transform(spark.sql("select 3 as X"), scaler, absent="missing")
    assert [row.asDict() for row in scaled.collect()] == [{"X": 2, "y": None}]


@pytest.mark.filterwarnings("ignore:empty_feature")
def test_features_without_values_keep_text_and_dates_and_lose_missing_values(spark):
    cells = "-9 as n, '-9' as text, date'2020-01-01' as day, null as void, null as x, '3' as y"
    df = spark.sql(f"select {cells}")
    fitted = {name: [None, None] for name in df.columns} | {"x": [0, 2], "y": [0, 2]}
    scaled = zscale.spark.transform(df, zscale.fit(fitted, missing_values=-9))
    kinds = ["double", "string", "date", "void", "double", "double"]
    assert [kind for _, kind in scaled.dtypes] == kinds
    assert scaled.collect() == [(None, "-9", datetime.date(2020, 1, 1), None, None, 2)]


def test_scaled_frames_can_be_scaled_joined_and_cut_short(spark):
    df = spark.range(0, 400, 1, 2).selectExpr("id", "id * 2 as new")
    scaler = zscale.Scaler.from_statistics(mean={"new": 0}, std=2)
    once = zscale.spark.transform(df, scaler)
    twice = zscale.spark.transform(once, scaler).withColumnRenamed("new", "again")
    assert once.join(twice, "id").where("id = 6").collect() == [(6, 6, 3)]
    assert once.limit(2).collect() == [(0, 0), (1, 1)]


def test_the_module_offers_these_names():
    public = {name for name in dir(zscale.spark) if not name.startswith("_")}
    assert public == {"fit", "transform", "inverse"}


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (["if(id = 7, double('inf'), id) as x"], {}, "partition 1, .*'x' of row 3 holds inf"),
        (["id", "6 - id as w"], {"weight_column": "w"}, "partition 1, .*'w' of row 3 holds -1"),
    ],
)
def test_a_fit_s_error_arrives_as_itself_and_names_the_partition(spark, columns, options, message):
    with pytest.raises(zscale.InvalidData, match=message):
        zscale.spark.fit(spark.range(0, 10, 1, 2).selectExpr(*columns), **options)


def test_no_rows_are_refused_by_a_fit_and_pass_a_transform(spark):
    df = spark.range(0, 10, 1, 2).where("id * id < 0")
    with pytest.raises(zscale.InvalidData, match="no rows"):
        zscale.spark.fit(df)
    assert zscale.spark.transform(df, zscale.fit({"id": [1, 2]}, features="id")).collect() == []


def test_a_transform_is_lazy_and_a_faulty_value_fails_its_job(spark):
    with pytest.warns(zscale.DataWarning, match="empty_feature"):
        scaler = zscale.fit({"x": [0, 2], "spare": [None, None]})
    scaled = zscale.spark.transform(spark.sql("select 1 as x, 5 as spare"), scaler)
    with pytest.raises(Exception, match=r"InvalidData: In Spark partition 0, .*'spare' of row 1"):
        scaled.select("spare").collect()


@pytest.fixture
def unreadable(spark):
    """Any job on it fails, with an error of Spark's."""
    columns = ["double(raise_error('a job ran')) as x", "current_date() as day", "'a' as store"]
    return spark.range(1).selectExpr(*columns)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude": "y"}, "names 'y'"),
        ({"features": "day"}, "'day' has the type 'date'"),
        ({"weight_column": "day"}, "'day' has the type 'date'"),
        ({"weights": [1]}, "weight_column"),
        ({"gamma": {"y": 2}}, "names 'y'"),
        ({"method": "minmax", "eps": 0.1}, "'eps' only applies"),
        ({"method": "robust", "weight_column": "x"}, "cannot take weights"),
    ],
)
def test_a_fit_checks_the_schema_before_any_job(unreadable, options, message):
    with pytest.raises(zscale.InvalidInput, match=message):
        zscale.spark.fit(unreadable, **options)


@pytest.mark.parametrize(
    ("data", "fit", "options", "message"),
    [
        ({"y": [1, 2]}, {}, {}, "lacks the feature 'y'"),
        ({"day": [1, 2]}, {}, {}, "'day' has the type 'date'"),
        ({"x": [1, 2], "shop": ["a", "a"]}, {"group_by": "shop"}, {}, "the column 'shop'"),
        ({"x": [1, 2]}, {}, {"dtype": "uint8"}, "Spark has no uint8"),
        ({"x": [1, 2]}, {}, {"gamma": 0}, "no inverse"),
        ({"x": [1, 2]}, {}, {"groups": ["a"]}, "group_by"),
    ],
)
def test_scaling_checks_the_schema_before_any_job(unreadable, data, fit, options, message):
    with pytest.raises(zscale.InvalidInput, match=message):
        zscale.spark.inverse(unreadable, zscale.fit(data, **fit), **options)


def test_formatted_numbers_are_read_in_one_unit(spark):
    cells = spark.sparkContext.parallelize([("$10", "$1", [1.0]), ("$30", "€2", [2.0])], 2)
    df = spark.createDataFrame(cells, "price string, cost string, joints array<double>")
    scaler = zscale.spark.fit(df, exclude="cost")
    assert scaler.features == ["price", "joints[0]"]
    assert [row.price for row in zscale.spark.transform(df, scaler).collect()] == [-1, 1]
    with pytest.raises(zscale.InvalidData, match=r"'cost'.*unit"):
        zscale.spark.fit(df)
    with pytest.raises(zscale.InvalidOption, match="CSV"):
        zscale.spark.transform(df, scaler, escape_formulas=True)


def test_repeated_names_and_other_frames_are_refused(spark, frame):
    with pytest.raises(zscale.InvalidData, match="Several columns are named 'x'"):
        zscale.spark.fit(spark.sql("select 1 as x, 2 as x"))
    with pytest.raises(zscale.InvalidData, match=r"pyspark\.sql"):
        zscale.spark.transform(frame, zscale.fit([1, 2]))


def test_a_recipe_with_an_estimated_power_and_groups_of_two_columns(rows, frame):
    options = {
        "features": FEATURES[1:],
        "group_by": ["store", "half"],
        "fill": "median",
        "per_feature": {
            "A.B": {"pre_transform": "yeo_johnson", "clip": 2},
            FEATURES[1]: {"method": "quantile_normal"},
        },
    }
    rows, frame = rows.withColumn("half", rows["id"] % 2), frame.assign(half=frame["id"] % 2)
    scaled = collected(zscale.spark.transform(rows, zscale.spark.fit(rows, **options)))
    expected = zscale.fit(frame, **options).transform(frame)
    np.testing.assert_allclose(scaled[FEATURES[1:]], expected[FEATURES[1:]], atol=1e-9)


class TestSqlExport(SqlChecks):
    @pytest.fixture
    def engine(self, spark):
        return Spark(spark)


def test_labels_vectors_and_structs_give_what_one_process_gives(spark):
    from pyspark.ml.linalg import Vectors

    records = [
        {"id": 1, "k": "b", "ok": True, "a": [1.0, 20.0], "t": {"high": 10, "sky": "clear"}},
        {"id": 2, "k": None, "ok": False, "a": None, "t": {"high": 20, "sky": "fog"}},
        {"id": 3, "k": "a", "ok": True, "a": [3.0, 60.0], "t": {"high": 30, "sky": "rain"}},
    ]
    columns = "id long, k string, ok boolean, a array<double>, t struct<high: long, sky: string>"
    df = spark.createDataFrame(records, columns).coalesce(2)
    options = {"categorical": "one_hot", "method": "minmax"}
    scaler, local = zscale.spark.fit(df, **options), zscale.fit(records, **options)
    assert (scaler.outputs, scaler.categories) == (local.outputs, local.categories)
    scaled = zscale.spark.transform(df, scaler)
    assert [row.asDict(True) for row in scaled.collect()] == local.transform(records)
    assert [row.asDict(True) for row in zscale.spark.inverse(scaled, scaler).collect()] == records
    assert zscale.spark.transform(df, scaler, passthrough=False).columns == local.outputs

    vectors = [Vectors.dense(1, 0), Vectors.sparse(2, {1: 4}), None]
    df = spark.createDataFrame(enumerate(vectors), ["id", "e"]).coalesce(1)
    scaled = zscale.spark.transform(df, zscale.spark.fit(df))
    assert [row.e for row in scaled.collect()] == [Vectors.dense(1, -1), Vectors.dense(-1, 1), None]
