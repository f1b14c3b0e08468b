"""The command that runs the service."""

from typing import Annotated

import typer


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
