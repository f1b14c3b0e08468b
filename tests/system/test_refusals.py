"""A service that cannot start says why in one line."""

import os
import shutil
import socket
import sqlite3
from contextlib import closing

import pytest

from tests.system.processes import zscale
from zscale.registry import Registry


@pytest.fixture
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        yield holder.getsockname()[1]


@pytest.fixture
def refusal(tmp_path, taken_port):
    """The line with which `serve` gives up. As its port is taken, it can never start by mistake."""

    def serve(*flags, **settings):
        settings = {"database": tmp_path / "zscale.db", "port": taken_port} | settings
        ran = zscale("serve", *flags, **settings)
        assert (ran.returncode, ran.stdout) == (1, "")
        [line] = ran.stderr.splitlines()
        assert line.startswith("zscale: ")
        return line

    return serve


@pytest.mark.parametrize("workers", [1, 2])
def test_a_taken_port_is_named(refusal, taken_port, workers):
    line = refusal(workers=workers)
    assert f"port {taken_port}" in line
    assert "--port" in line


def test_an_unwritable_database_is_named(refusal, tmp_path):
    (folder := tmp_path / "locked").mkdir(0o555)
    prefix = ()
    if os.geteuid() == 0:  # permissions bind root only without this capability
        if not shutil.which("setpriv"):
            pytest.skip("setpriv is not installed, and root may write anywhere")
        prefix = ("setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override")
    line = refusal(database=folder / "zscale.db", prefix=prefix)
    assert str(folder) in line
    assert "not writable" in line


@pytest.mark.parametrize(
    ("name", "value"),
    [("workers", "many"), ("allow_anonymous", "perhaps"), ("spool_directory", "/no/such/folder")],
)
def test_a_wrong_setting_is_named(refusal, name, value):
    assert f"ZSCALE_{name.upper()}" in refusal(**{name: value})


def test_a_wrong_flag_is_named(refusal):
    assert "--workers" in refusal("--workers", "0")


def test_without_a_key_another_address_than_loopback_is_refused_before_binding(refusal):
    line = refusal(host="0.0.0.0")  # an attempt to bind would complain of the taken port instead
    assert "loopback" in line
    assert "ZSCALE_ALLOW_ANONYMOUS" in line


def test_a_database_from_a_newer_release_is_refused_untouched(refusal, tmp_path):
    path = tmp_path / "newer.db"
    Registry.open(str(path)).close()
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    before = path.read_bytes()
    assert "newer release" in refusal(database=path)
    assert path.read_bytes() == before
