"""Terminal output: tables, messages, and a client that shows its progress and warnings.

Users' text is escaped, so that it cannot control a terminal.
"""

from __future__ import annotations

import json
import re
import signal
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer

from zscale.errors import DataWarning

if TYPE_CHECKING:
    from zscale.client.client import Client
    from zscale.client.connection import Progress

# Control characters, line separators, lone surrogates, and marks that reverse the text after them.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNBOUNDED_WIDTH = 100_000

CHECK_FAILED = 3  # an exit status; 1 is a failure, and 2 a wrong command line


def escape_controls(text: str) -> str:
    """Escape line breaks and control characters, so that a terminal prints them as text."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def print_message(message: str) -> None:
    """Print to standard error, so that standard output has only results."""
    typer.echo(escape_controls(message), err=True)


def print_line(text: str) -> None:
    typer.echo(escape_controls(text))


def print_json(value: Any) -> None:
    typer.echo(json.dumps(value, indent=2))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    rows = list(rows)
    columns = []
    for index, header in enumerate(headers):
        is_number = any(type(row[index]) in (int, float) for row in rows)
        columns.append(Column(header, justify="right" if is_number else "left", overflow="fold"))
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(escape_controls(cell_text(cell))) for cell in row))
    # In a pipe each row keeps to one line, for grep.
    Console(width=None if sys.stdout and sys.stdout.isatty() else _UNBOUNDED_WIDTH).print(table)


def cell_text(value: Any) -> str:
    """Format a JSON value for a table cell."""
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.6g}"
        case list():
            return ", ".join(map(cell_text, value)) or "-"
        case dict():
            return cell_text([f"{key}={cell_text(item)}" for key, item in value.items()])
    return str(value)


def short_time(timestamp: str) -> str:
    """Shorten an ISO timestamp to its date, hour and minute."""
    return timestamp[:16].replace("T", " ")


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
        print_message(f"warning: {message}")


@contextmanager
def _progress_bar(*, shown: bool) -> Iterator[Progress | None]:
    """Yield a callback that updates a progress bar, or None if no bar is shown."""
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
