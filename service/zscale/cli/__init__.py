"""The command line."""

import sys

import typer

from zscale.cli import admin
from zscale.cli.serve import serve
from zscale.errors import Error

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (serve, admin.backup, admin.restore):
    app.command()(command)
app.add_typer(admin.keys_app, name="keys")


def main() -> None:
    try:
        app()
    except Error as error:
        sys.exit(f"zscale: {error}")
