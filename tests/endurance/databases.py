"""The databases that a long run goes through, one after the other."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.databases import KINDS
from tests.postgres import running_postgres


def add_database_option(parser):
    parser.add_argument("--database", choices=KINDS, nargs="+", default=KINDS, dest="kinds")


@contextmanager
def fresh_database(kind):
    """A new database of this kind, and a temporary folder."""
    with tempfile.TemporaryDirectory() as folder:
        if kind == "sqlite":
            yield str(Path(folder, "zscale.db")), Path(folder)
        else:
            with running_postgres() as server:
                yield server.create_database(), Path(folder)
