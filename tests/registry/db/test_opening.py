import os
import socket
import sys
import traceback
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from tests.registry.steps import publish, sql
from zscale.errors import InvalidOption, Unavailable
from zscale.registry import Registry
from zscale.registry.db import migrate, tables
from zscale.registry.db.postgres import PostgreSQL


def contents(database):
    if database.startswith("postgresql://"):
        return sql(database, "SELECT relname, xmin::text FROM pg_class ORDER BY oid")
    return {file.name: file.read_bytes() for file in Path(database).parent.iterdir()}


def refusal(database, kind=Unavailable, **options):
    with pytest.raises(kind) as caught:
        Registry.open(str(database), **options)
    assert "\n" not in str(caught.value)
    return caught.value


def test_the_migrations_build_the_tables_that_the_code_uses(registry, database):
    url = database if "://" in database else f"sqlite:///{database}"
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
    scripts = ScriptDirectory(Path(migrate.__file__).with_name("migrations")).walk_revisions()
    assert tuple(script.revision for script in scripts)[::-1] == migrate.REVISIONS


def test_a_database_from_a_newer_release_is_refused_untouched(database):
    Registry.open(database).close()
    sql(database, "UPDATE alembic_version SET version_num = '9999'")
    before = contents(database)
    assert "newer release" in str(refusal(database))
    assert contents(database) == before


@pytest.mark.parametrize("table", ["invoices", "alembic_version"])
def test_another_programs_database_is_refused_untouched(database, table):
    sql(database, f"CREATE TABLE {table} (version_num TEXT)")
    before = contents(database)
    assert table in str(refusal(database))
    assert contents(database) == before


@pytest.mark.parametrize(
    "spoil",
    [
        lambda whole: b"x",
        lambda whole: b"a,b\n1,2\n" * 500,
        lambda whole: whole[: len(whole) // 2],
        lambda whole: whole[:-8192] + b"\xff" * 8192,
    ],
    ids=["one byte", "text", "cut off", "overwritten"],
)
def test_a_damaged_or_foreign_file_is_refused_untouched(tmp_path, spoil):
    path = tmp_path / "z.db"
    with Registry.open(str(path)) as registry:
        publish(registry)
    path.write_bytes(spoil(path.read_bytes()))
    before = contents(str(path))
    assert str(path) in str(refusal(path))
    assert contents(str(path)) == before


def test_a_path_that_cannot_hold_a_database_is_named(tmp_path, monkeypatch):
    assert "folder does not exist" in str(refusal(tmp_path / "no" / "z.db"))
    assert str(tmp_path) in str(refusal(tmp_path))
    monkeypatch.setattr(os, "access", lambda *_: False)  # permissions do not stop root
    assert "not writable" in str(refusal(tmp_path / "z.db"))


def test_a_path_may_hold_the_characters_of_a_url(tmp_path):
    path = tmp_path / "a b?mode=ro#%41é.db"
    with Registry.open(str(path)) as registry:
        publish(registry)
    assert {file.name.removeprefix(path.name) for file in tmp_path.iterdir()} == {
        "",
        "-lock",
        "-reserve",
    }


def test_a_mistyped_database_is_not_created_by_those_who_only_read(database):
    refusal(database, create=False)
    assert not os.path.lexists(database)


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://me:hunter2@{place}/z",
        "postgres://me@{place}/z?password=hunter2",
        "postgresql://me:x@hunter2@{place}/z",
        "postgresql://me:x/hunter2@{place}/z",
        "postgresql://me:1/hunter2@{place}/z",
        "postgresql://me:hunter2%zz@{place}/z",
        "postgresql://me:hunter2@{place}/z?colour=red",
        "postgresql:/me:hunter2@{place}/z",
        "mysql://me:hunter2@{place}/z",
        "host=127.0.0.1 password=hunter2",
    ],
)
def test_a_refusal_never_shows_the_password(form):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        error = refusal(
            form.format(place=f"127.0.0.1:{deaf.getsockname()[1]}"), (InvalidOption, Unavailable)
        )
    assert "hunter2" not in "".join(traceback.format_exception(error))


def test_an_unknown_database_on_a_server_is_named(postgres):
    assert '"absent" does not exist' in str(refusal(postgres.url("absent")))


def test_a_missing_driver_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    error = refusal("postgresql:///z", InvalidOption)
    assert "'postgres' extra" in str(error)


@pytest.mark.slow
@pytest.mark.parametrize(
    "statements",
    [
        ["CREATE TABLE spatial (n INT)", "ALTER EXTENSION plpgsql ADD TABLE spatial"],
        [
            "CREATE SCHEMA theirs",
            "CREATE TABLE theirs.alembic_version AS SELECT 'abc' AS version_num",
            "CREATE TABLE theirs.versions (n INT)",
        ],
    ],
)
def test_tables_of_extensions_and_other_schemas_are_left_alone(
    new_database, monkeypatch, statements
):
    database = new_database("postgresql")
    monkeypatch.setenv("PGOPTIONS", "-c search_path=public,theirs")
    for statement in statements:
        sql(database, statement)
    for number in (1, 2):
        with Registry.open(database) as registry:
            assert publish(registry).number == number


def test_libpq_s_variable_sets_the_connect_timeout(monkeypatch):
    monkeypatch.setenv("PGCONNECT_TIMEOUT", "17")
    assert PostgreSQL("host=127.0.0.1")._parameters["connect_timeout"] == "17"
    assert PostgreSQL("host=127.0.0.1 connect_timeout=5")._parameters["connect_timeout"] == "5"
