"""What commands that call a service share: the client, its progress bar and its warnings."""

from __future__ import annotations

import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from zscale.cli import terminal
from zscale.errors import DataWarning

if TYPE_CHECKING:
    from zscale.client.client import Client
    from zscale.client.running import Progress


@contextmanager
def open_client(url: str | None, *, show_progress: bool = False) -> Iterator[Client]:
    """A client for one command. Its warnings are printed at the end, each once."""
    from zscale.client.client import Client

    # An ordinary exit, so that a half-written file is removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with (
        warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught,
        _progress_bar(shown=show_progress and sys.stderr.isatty()) as progress,
        Client(url, progress=progress) as client,
    ):
        yield client
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        terminal.print_message(f"warning: {message}")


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
