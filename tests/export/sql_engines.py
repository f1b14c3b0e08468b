"""Real SQL engines. Each runs a query on one table named `t`, given as columns of Python values.

The sessions have unusual settings, none of which may change a result.
"""

import datetime
import sqlite3
from contextlib import closing
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa


class CaseInsensitive(str):
    """Text in a column whose collation ignores case."""


_POSTGRES_SETUP = """
    SET LOCAL DateStyle = 'SQL, DMY'; SET LOCAL TimeZone = 'Asia/Kolkata';
    CREATE COLLATION pg_temp.no_case (
        provider = icu, locale = 'und-u-ks-level2', deterministic = false
    )
"""
_SPARK_SETTINGS = {
    "spark.sql.parser.escapedStringLiterals": "true",
    "spark.sql.session.timeZone": "Asia/Kolkata",
}
_POSTGRES_TYPES = {
    CaseInsensitive: "text COLLATE pg_temp.no_case",
    bool: "boolean",
    int: "bigint",
    float: "float8",
    np.float32: "real",
    Decimal: "numeric",
    str: "text",
    datetime.date: "date",
    datetime.datetime: "timestamp",
}


class Engine:
    dialect: str

    def run(self, query, columns):
        """The answer's column names, and its rows."""
        raise NotImplementedError

    def results(self, scaler, columns, inverse=False):
        """The query's columns by name, in the order of the table's rows."""
        count = len(next(iter(columns.values())))
        query = scaler.to_sql("t", dialect=self.dialect, inverse=inverse, passthrough="row")
        names, rows = self.run(query, {"row": list(range(count)), **columns})
        assert names == ["row", *(scaler.features if inverse else scaler.outputs)]
        numbers, *results = zip(*sorted(rows, key=lambda row: row[0]), strict=True)
        assert numbers == tuple(range(count))
        return dict(zip(names[1:], map(list, results), strict=True))

    def apply(self, scaler, columns, inverse=False):
        """The scaler's results for each row and output, with NaN for NULL."""
        results = list(self.results(scaler, columns, inverse).values())
        for cell in (cell for column in results for cell in column):
            assert cell is None or (type(cell) is float and np.isfinite(cell)), cell
        return np.array(results, np.float64).T


class DuckDB(Engine):
    dialect = "duckdb"

    def run(self, query, columns):
        with duckdb.connect(config={"threads": 1}) as database:
            names = ", ".join(map(_quoted, columns))
            database.register("cells", pa.table(columns))
            database.execute("SET TimeZone = 'Asia/Kolkata'; SET default_collation = 'noaccent'")
            database.execute(f"CREATE TABLE t({names}) AS SELECT {_collated(columns)} FROM cells")
            return _fetched(database.execute(query))


class SQLite(Engine):
    dialect = "sqlite"

    def run(self, query, columns):
        def stored(cell):
            if isinstance(cell, datetime.date):
                return str(cell)
            return float(cell) if isinstance(cell, Decimal | np.float32) else cell

        rows = [[stored(cell) for cell in row] for row in zip(*columns.values(), strict=True)]
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute(f"CREATE TABLE t ({_collated(columns)})")
            database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(columns))})", rows)
            return _fetched(database.execute(query))


class Postgres(Engine):
    dialect = "postgres"

    def __init__(self, connection):
        self._connection = connection

    def run(self, query, columns):
        types = [f"{_quoted(name)} {_postgres_type(cells)}" for name, cells in columns.items()]
        with self._connection.transaction(force_rollback=True), self._connection.cursor() as cursor:
            cursor.execute(_POSTGRES_SETUP)
            cursor.execute(f"CREATE TEMPORARY TABLE t ({', '.join(types)})")
            with cursor.copy("COPY t FROM STDIN") as copy:
                for row in zip(*columns.values(), strict=True):
                    copy.write_row(row)
            return _fetched(cursor.execute(query, binary=True))  # psycopg parses only ISO dates


class Spark(Engine):
    dialect = "spark"

    def __init__(self, session):
        self._session = session.newSession()
        for name, value in _SPARK_SETTINGS.items():
            self._session.conf.set(name, value)

    def run(self, query, columns):
        table = pa.table(list(columns.values()), [f"c{i}" for i in range(len(columns))])
        # A table in memory would be computed while planning, without Spark's generated code.
        frame = self._session.createDataFrame(table).repartition(1)
        for index, cells in enumerate(columns.values()):
            if isinstance(cells[0], CaseInsensitive):
                frame = frame.withColumn(
                    f"c{index}", frame[index].cast("STRING COLLATE UTF8_LCASE")
                )
        frame.toDF(*columns).createOrReplaceTempView("t")
        answer = self._session.sql(query).toArrow()  # `collect` would drop time zones
        return answer.column_names, list(zip(*answer.to_pydict().values(), strict=True))


def _fetched(cursor):
    return [column[0] for column in cursor.description], cursor.fetchall()


def _collated(columns):
    return ", ".join(
        _quoted(name) + " COLLATE NOCASE" * isinstance(cells[0], CaseInsensitive)
        for name, cells in columns.items()
    )


def _postgres_type(cells):
    cell = next(cell for cell in [*cells, ""] if cell is not None)
    return "timestamptz" if getattr(cell, "tzinfo", None) else _POSTGRES_TYPES[type(cell)]


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'
