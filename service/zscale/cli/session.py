"""What commands that call a service share: the client, its progress bar and its warnings."""

from __future__ import annotations

import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from zscale.cli import terminal
from zscale.errors import DataWarning

if TYPE_CHECKING:
    from zscale.client.client import Client
    from zscale.client.connection import Progress

Dataset = Annotated[str, typer.Argument(help="The dataset's id.")]
Url = Annotated[
    str | None,
    typer.Option(
        "--url",
        metavar="URL",
        help="The service. By default ZSCALE_URL, or http://localhost:8000. "
        "A key is read from ZSCALE_API_KEY.",
    ),
]
Version = Annotated[
    str | None,
    typer.Option(
        "--version",
        metavar="VERSION",
        help="A number, an alias or 'latest'. By default the alias 'default', or else 'latest'.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]


@contextmanager
def session(url: str | None, *, moves_files: bool = False) -> Iterator[Client]:
    from zscale.client.client import Client

    # An ordinary exit, so that a half-written file is removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with (
        warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught,
        _progress_bar(shown=moves_files and sys.stderr.isatty()) as progress,
        Client(url, progress=progress) as client,
    ):
        yield client
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        terminal.tell(f"warning: {message}")


@contextmanager
def _progress_bar(*, shown: bool) -> Iterator[Progress | None]:
    if not shown:
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = "{task.description}", progress.BarColumn(), progress.DownloadColumn()
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=None)

        def update(direction: str, done: int, total: int | None) -> None:
            sending = "Working" if done == total else "Sending"
            stage = sending if direction == "send" else "Receiving"
            bar.update(task, description=stage, completed=done, total=total)

        yield update
