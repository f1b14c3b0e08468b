"""A pytest plugin: fresh databases of both kinds, as the strings that `--database` takes."""

import itertools

import pytest

from tests.postgres import running_postgres

KINDS = ["sqlite", "postgresql"]


@pytest.fixture(scope="session")
def postgres():
    """One server for the whole run. A test that stops it must start it again."""
    with running_postgres() as server:
        yield server


@pytest.fixture
def new_database(request, tmp_path):
    """Makes an empty database of the kind that it is called with."""
    numbers = itertools.count(1)

    def make(kind):
        if kind == "sqlite":
            return str(tmp_path / f"zscale-{next(numbers)}.db")
        assert request.node.get_closest_marker("slow"), "A test on PostgreSQL needs the mark `slow`"
        server = request.getfixturevalue("postgres")
        url = server.create_database()
        name = url.rpartition("/")[2]
        request.addfinalizer(lambda: server.execute(f"DROP DATABASE {name} WITH (FORCE)"))
        return url

    return make


@pytest.fixture(params=KINDS)
def database(request, new_database):
    return new_database(request.param)
