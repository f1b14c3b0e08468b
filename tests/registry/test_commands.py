import typer
from typer.testing import CliRunner

from tests.registry.steps import publish
from zscale.cli import admin
from zscale.errors import NotFound

app = typer.Typer()
app.add_typer(admin.keys_app, name="keys")
app.command()(admin.backup)
app.command()(admin.restore)


def run(database, *words):
    return CliRunner().invoke(app, list(map(str, words)), env={"ZSCALE_DATABASE": database})


def test_a_key_is_printed_alone_then_listed_without_its_secret_and_revoked(registry, database):
    made = run(database, "keys", "create", "risk", "--write", "risk.*", "--write", "[red]x")
    (secret,) = made.stdout.splitlines()
    assert registry.keys.authenticate(secret).write == ("risk.*", "[red]x")
    _, line = run(database, "keys", "list").stdout.splitlines()
    assert line.split()[:4] == ["risk", "no", "risk.*", "[red]x"]
    assert secret not in line
    assert run(database, "keys", "revoke", "risk").exit_code == 0
    assert isinstance(run(database, "keys", "revoke", "risk").exception, NotFound)


def test_backup_and_restore_move_a_live_database(registry, database, new_database, tmp_path):
    publish(registry)
    registry.keys.create("risk", admin=True)
    target = new_database("sqlite")
    assert run(database, "backup", tmp_path / "backup").exit_code == 0
    assert run(database, "restore", tmp_path / "backup", "--database", target).exit_code == 0
    assert "risk" in run(target, "keys", "list").stdout
