"""Printing for the command line. Users' text is escaped, so that it cannot control a terminal."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import typer

# Control characters, line separators, lone surrogates, and marks that reverse the text after them.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNBOUNDED_WIDTH = 100_000


def escape_controls(text: str) -> str:
    """One line, with anything that a terminal would obey spelled as an escape."""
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
    """An ISO timestamp from the service, cut to the minute."""
    return timestamp[:16].replace("T", " ")
