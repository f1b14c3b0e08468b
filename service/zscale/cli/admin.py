"""The commands for operators, which use the database directly: serve, keys, backup and restore."""

from pathlib import Path
from typing import Annotated

import typer

from zscale.cli import terminal

_DEFAULT_DATABASE = "./zscale.db"

DatabaseOption = Annotated[
    str,
    typer.Option(
        "--database",
        envvar="ZSCALE_DATABASE",
        metavar="PATH|URL",
        help="The service's SQLite file, or its postgresql:// URL.",
    ),
]
KeyName = Annotated[str, typer.Argument(help="The key's name, shown as the author of its writes.")]

keys_app = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)


@keys_app.command("create")
def create_key(
    name: KeyName,
    read: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Datasets to read, such as 'risk.*'. Repeatable."),
    ] = None,
    fit: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Datasets to read and add versions to. Repeatable."),
    ] = None,
    write: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN",
            help="Datasets to read and change in any way: aliases, monitors and deletions too. "
            "Repeatable.",
        ),
    ] = None,
    admin: Annotated[bool, typer.Option("--admin", help="Allow everything.")] = False,
    expires_in: Annotated[
        float | None,
        typer.Option(metavar="DAYS", help="Refuse the key after this long. By default, never."),
    ] = None,
    database: DatabaseOption = _DEFAULT_DATABASE,
) -> None:
    """Print a new key, this once. From the first key on, every caller needs one."""
    from zscale.registry import Registry

    is_new_default = database == _DEFAULT_DATABASE and not Path(database).exists()
    with Registry.open(database) as registry:
        secret = registry.keys.create(
            name,
            read=read or (),
            fit=fit or (),
            write=write or (),
            admin=admin,
            expires_in_days=expires_in,
        )
        typer.echo(secret)
    if is_new_default:
        terminal.print_message(
            f"The key is in a new database, {database}. It does not protect a service that uses "
            "another one; name that with --database."
        )


@keys_app.command("list")
def list_keys(database: DatabaseOption = _DEFAULT_DATABASE) -> None:
    """Show each key's name, what it allows, and until when."""
    from rich.console import Console
    from rich.table import Column, Table

    from zscale.registry import Registry

    with Registry.open(database, create=False) as registry:
        keys = registry.keys.list()
    headers = ("name", "admin", "read", "fit", "write", "created (UTC)", "expires (UTC)")
    table = Table(*(Column(header, overflow="fold") for header in headers), box=None)
    for key in keys:
        rights = "yes" if key.admin else "no", *map(" ".join, (key.read, key.fit, key.write))
        expires = f"{key.expires_at:%Y-%m-%d %H:%M}" if key.expires_at else "never"
        table.add_row(key.name, *rights, f"{key.created_at:%Y-%m-%d %H:%M}", expires)
    console = Console(markup=False)  # a pattern may hold brackets
    if not console.is_terminal:
        console.width = 10_000  # one key a line, for grep
    console.print(table)


@keys_app.command("revoke")
def revoke_key(name: KeyName, database: DatabaseOption = _DEFAULT_DATABASE) -> None:
    """Revoke a key. Every worker refuses it within a second."""
    from zscale.registry import Registry

    with Registry.open(database, create=False) as registry:
        registry.keys.revoke(name)
    typer.echo(f"Revoked the key {name}.", err=True)


def backup(
    file: Annotated[Path, typer.Argument(help="The file to write.")],
    database: DatabaseOption = _DEFAULT_DATABASE,
) -> None:
    """Save the whole database to one file. The service may keep running."""
    from zscale import registry

    registry.backup(database, file)
    typer.echo(f"Saved the database to {typer.format_filename(file)}.", err=True)


def restore(
    file: Annotated[Path, typer.Argument(help="A file that `zscale backup` wrote.")],
    database: DatabaseOption = _DEFAULT_DATABASE,
) -> None:
    """Fill an empty database, of either kind, from a backup."""
    from zscale import registry

    registry.restore(database, file)
    typer.echo(f"Restored the database from {typer.format_filename(file)}.", err=True)


def serve(
    host: Annotated[
        str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[int | None, typer.Option(help="The port.", show_default="8000")] = None,
    workers: Annotated[
        int | None, typer.Option(help="The number of processes.", show_default="1")
    ] = None,
    database: Annotated[
        str | None,
        typer.Option(
            metavar="PATH|URL",
            help="A SQLite file, or a postgresql:// URL.",
            show_default="./zscale.db",
        ),
    ] = None,
) -> None:
    """Run the service. Each option is also a variable, such as ZSCALE_PORT."""
    from zscale.server.run import serve as server
    from zscale.server.settings import Settings

    server.serve(Settings.from_flags(host=host, port=port, workers=workers, database=database))
