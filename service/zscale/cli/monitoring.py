"""The commands that tell who uses a dataset, and on what data: usage, monitor, traffic, report."""

from typing import Annotated, Any

import typer

from zscale.cli import terminal
from zscale.cli.arguments import AsJson, Dataset, Files, IdempotencyKey, Limit, Url, Version
from zscale.cli.scaling import path_or_paths
from zscale.cli.terminal import open_client


def usage(
    dataset: Dataset,
    days: Annotated[
        int | None, typer.Option(metavar="NUMBER", help="How far to look back. By default, 30.")
    ] = None,
    limit: Limit = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List which keys called which versions."""
    with open_client(url) as client:
        items = client.usage(dataset, days=days, limit=limit)
    if as_json:
        terminal.print_json(items)
        return
    rows = (
        [
            item["version"],
            item["key_name"],
            item["calls"],
            terminal.short_time(item["last_used_at"]),
        ]
        for item in items
    )
    terminal.print_table(["version", "key", "calls", "last used (UTC)"], rows)


def monitor(
    dataset: Dataset,
    start: Annotated[
        bool, typer.Option("--start", help="Start monitoring, unless that is done.")
    ] = False,
    remove: Annotated[
        bool, typer.Option("--delete", help="Stop monitoring, and delete the traffic.")
    ] = False,
    idempotency_key: IdempotencyKey = None,
    url: Url = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Show a dataset's monitor. An option starts or changes it, and leaves the others alone."""
    if remove and (start or options):
        raise typer.BadParameter("--delete takes no other option.")
    settings: dict[str, Any] | None = None
    with open_client(url) as client:
        if remove:
            client.delete_monitor(dataset, idempotency_key=idempotency_key)
        elif start or options:
            settings = client.set_monitor(dataset, idempotency_key=idempotency_key, **options)
        else:
            settings = client.monitor(dataset)
    if as_json:
        terminal.print_json(settings)
    else:
        state = (
            "no monitor now" if settings is None else f"a monitor: {terminal.cell_text(settings)}"
        )
        terminal.print_line(f"{dataset} has {state}.")


def traffic(
    dataset: Dataset,
    version: Annotated[
        str | None, typer.Option("--version", metavar="VERSION", help="This version only.")
    ] = None,
    features: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="These features only. Repeatable.")
    ] = None,
    limit: Limit = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List the drift of the served rows, by period. --json has each feature's measures."""
    with open_client(url) as client:
        items = client.traffic(dataset, version, features=features, limit=limit)
    if as_json:
        terminal.print_json(items)
        return
    rows = (
        [
            terminal.short_time(item["start"]),
            *(item[field] for field in ("version", "n_samples", "refused", "drifted")),
            [name for name, feature in item["features"].items() if feature["drifted"]],
        ]
        for item in items
    )
    titles = ["start (UTC)", "version", "samples", "refused", "drifted", "drifted features"]
    terminal.print_table(titles, rows)


def report(
    dataset: Dataset,
    files: Files,
    version: Version = None,
    url: Url = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Record data that was served elsewhere, as a monitor's traffic."""
    with open_client(url, show_progress=True) as client:
        answer = client.report(dataset, path_or_paths(files), version=version, **options)
    if as_json:
        terminal.print_json(answer)
    else:
        terminal.print_line(
            f"Recorded {answer['n_samples']:,} samples for {dataset} version {answer['version']}, "
            f"in the period from {terminal.short_time(answer['start'])} UTC."
        )
