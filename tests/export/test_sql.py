"""The SQL export's options, size and refusals. test_agreement.py has the table of its results."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import time

import duckdb
import numpy as np
import psycopg
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal

import zscale
from tests.export.sql_engines import DuckDB, Postgres, SQLite
from tests.recipes import recipe_cases
from tests.serving import ok, refused
from zscale.export.sql import to_sql
from zscale.export.sql.query import Query
from zscale.options.export import SqlOptions
from zscale.scaler.fitted import FittedScaler

pytestmark = pytest.mark.filterwarnings("ignore::zscale.DataWarning")

SCALER = zscale.fit({"x": [1, 3]})


@pytest.fixture(scope="module", params=["duckdb", "sqlite", "postgres"])
def engine(request):
    if request.param == "postgres":
        with psycopg.connect(request.getfixturevalue("postgres").url()) as connection:
            yield Postgres(connection)
    else:
        yield DuckDB() if request.param == "duckdb" else SQLite()


@settings(max_examples=15)
@given(case=recipe_cases())
def test_random_recipes_agree_with_their_definitions(engine, case):
    scaler, labels = case.fit(), {}
    if case.grouping:
        scaler, labels = scaler.derive(group_by="g"), {"g": case.groups.tolist()}

    def table(values):
        return dict(zip(scaler.features, values.T.tolist(), strict=True)) | labels

    assert_allclose(engine.apply(scaler, table(case.new)), case.expected(), 1e-9, 1e-9)
    scaled = scaler.transform(case.new, **case.grouping)
    try:
        expected = scaler.inverse(scaled, **case.grouping)
    except zscale.InvalidData:  # a bound of `clip` may lie beyond every result of a power
        assert any({"clip", "power"} <= recipe.keys() for recipe in case.per_feature.values())
        return
    assert_allclose(engine.apply(scaler, table(scaled), inverse=True), expected, 1e-12, 1e-12)


def test_a_feature_without_values_is_null(engine):
    scaler = zscale.fit({"x": [1, 3], "y": [None, None]})
    assert_array_equal(engine.apply(scaler, {"x": [4], "y": ["text"]}), [[2, np.nan]])


def test_many_categories_stay_within_sqlites_limits_on_joins_and_arguments():
    table = {f"c{index}": ["a", "b"] * 65 for index in range(70)}
    table["wide"] = [f"label {index}" for index in range(130)]
    scaler = zscale.fit(table, categorical="one_hot")
    encoded = SQLite().results(scaler, table)
    assert encoded == scaler.transform(table)
    assert SQLite().results(scaler, encoded, inverse=True) == table


def test_sqlite_does_not_take_an_absent_column_for_text():
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        SQLite().apply(SCALER, {"y": [1]})


def test_neither_the_query_nor_its_plan_grows_exponentially(postgres):
    options = {"pre_transform": "yeo_johnson", "power": 0.5, "fill": 1, "clip": 3, "gamma": 2}
    query = zscale.fit({"x": [1, 3]}, beta=1, **options).to_sql("t", dialect="postgres")
    with psycopg.connect(postgres.url()) as connection:
        _, plan = Postgres(connection).run(f"EXPLAIN VERBOSE {query}", {"x": [1.0]})
    assert len(query) < 8000
    assert len(str(plan)) < 30_000


@pytest.mark.parametrize(
    ("table", "in_sql"),
    [("zscale_1", "zscale_1"), ("risk.loans", "risk.loans"), ('risk."a.b"', 'risk."a.b"')],
)
def test_a_table_may_have_a_schema_and_any_name(table, in_sql):
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(f"ATTACH '' AS risk; CREATE TABLE {in_sql} AS SELECT 5 AS x")
        assert database.execute(SCALER.to_sql(table, dialect="sqlite")).fetchall() == [(3,)]


WIDE = zscale.Scaler.from_statistics(mean=[0] * 1601, std=1)
TIMES = zscale.fit({"g": [time(6, 0, 0, 5)] * 2, "x": [1, 3]}, group_by="g", unseen_group="pooled")
TIME_CATEGORIES = zscale.fit(
    {"t": [time(6)]}, per_feature={"t": {"categorical": "ordinal", "unseen_category": "other"}}
)


@pytest.mark.parametrize(
    ("scaler", "options", "remedy"),
    [
        (SCALER, {"dialect": "oracle"}, "'duckdb'"),
        (SCALER, {"table": "a..b"}, "another"),
        (SCALER, {"table": "a.b.c.d"}, "double quotes"),
        (SCALER, {"passthrough": "x"}, "Leave it out"),
        (SCALER, {"passthrough": "X"}, "Rename"),
        (SCALER, {"passthrough": ["a" * 63, "a" * 64], "dialect": "postgres"}, "Rename"),
        (SCALER, {"passthrough": "${env:HOME}", "dialect": "spark"}, "another"),
        (SCALER.derive(gamma=0), {"inverse": True}, "exclude"),
        (zscale.fit([1, 3], groups=["a", "a"]), {}, "group_by"),
        (zscale.fit({"x": ["1 kg", "3 kg"]}, strip="kg"), {}, "plain numbers"),
        (TIMES, {}, "unseen_group"),
        (TIME_CATEGORIES, {}, "unseen_category"),
        (zscale.fit({"s": ["m", "M"]}, categorical="one_hot"), {}, "Rename"),
        (zscale.fit({"s": ["a"]}, categorical="one_hot"), {"passthrough": "s=a"}, "Leave it out"),
        (WIDE, {"dialect": "postgres"}, "fewer features"),
    ],
)
def test_what_cannot_be_expressed_is_refused(scaler, options, remedy):
    with pytest.raises(zscale.InvalidOption, match=remedy):
        scaler.to_sql(**{"table": "t"} | options)


def test_a_scaler_that_read_formatted_text_can_be_exported_for_plain_numbers():
    scaler = zscale.fit({"x": ["$1 p", "$3 p"]}, formatted_numbers=True, strip="p")
    assert SQLite().apply(scaler.derive(formatted_numbers=False, strip=[]), {"x": [4]}) == [[2]]


def test_formatted_numbers_are_refused_only_if_a_feature_had_a_unit_or_may_have():
    fitted = zscale.fit({"x": [1, 3], "empty": [None, None]}, formatted_numbers=True)._fitted

    def export(**changes):
        first, *others = fitted.schema.columns
        schema = replace(fitted.schema, columns=(first._replace(**changes), *others))
        return to_sql(FittedScaler(schema, fitted.recipe, fitted.summary), SqlOptions(table="t"))

    assert DuckDB().run(export(), {"x": [4]})[1] == [(2, None)]
    for changes in ({"unit": "$"}, {"type": None}):
        with pytest.raises(zscale.InvalidOption, match="plain numbers"):
            export(**changes)


def test_too_many_features_are_refused_before_they_are_built(monkeypatch):
    built, column = [], Query.column
    monkeypatch.setattr(Query, "column", lambda *given: built.append(1) or column(*given))
    with pytest.raises(zscale.InvalidOption, match="terms"):
        zscale.fit(np.arange(0.5, 10_000).reshape(2, -1), method="quantile_uniform").to_sql("t")
    assert len(built) < 100


def test_the_size_of_a_query_is_bounded():
    values = np.random.default_rng(0).normal(size=(1000, 60))
    with pytest.raises(zscale.InvalidOption, match="terms"):
        zscale.fit(values, method="quantile_uniform").to_sql("t")


def test_the_service_and_the_client_export_the_same_query(service, dataset):
    dataset.fit({"x": [1, 3]})
    params = {"format": "sql", "table": "2026", "inverse": True, "passthrough": ["1", "é"]}
    answer = ok(dataset.http.get(f"{dataset.path}/export", params=params))
    with duckdb.connect() as database:
        database.execute('CREATE TABLE "2026" AS SELECT 7 AS "1", 8 AS é, 3 AS x')
        assert database.execute(answer.text).fetchall() == [(7, 8, 5)]
    with zscale.Client(service.url) as client:
        assert client.export(dataset.id, **params) == answer.content


@pytest.mark.parametrize(
    ("params", "named"),
    [
        ({"format": "sql"}, "table"),
        ({"table": "t"}, "format=sql"),
        ({"inverse": True}, "format=onnx or format=sql"),
        ({"format": "sql", "table": "t", "dtype": "float32"}, "format=onnx"),
    ],
)
def test_options_must_suit_the_format(dataset, params, named):
    dataset.fit([1, 3])
    refused(dataset.http.get(f"{dataset.path}/export", params=params), 422, "invalid_option", named)
