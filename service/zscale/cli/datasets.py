"""The commands that list, show, compare, point at, export and delete what a service holds."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from zscale.cli import terminal
from zscale.cli.arguments import (
    AsJson,
    Dataset,
    Description,
    ExpectedVersion,
    IdempotencyKey,
    Limit,
    Mode,
    Url,
    Version,
)
from zscale.cli.terminal import open_client

_STATISTICS = ("count", "missing", "mean", "std", "min", "max", "center", "scale")
# The columns of each printed list: a header, and the field of an item that it shows.
_CREATION = {"made (UTC)": "created_at", "by": "created_by"}
_VERSION_DETAILS = {
    "aliases": "aliases",
    "samples": "n_samples",
    "features": "n_features",
    **_CREATION,
    "description": "description",
}
_DATASETS = {"dataset": "dataset_id", "latest": "latest_version", **_VERSION_DETAILS}
_VERSIONS = {"version": "version", **_VERSION_DETAILS}
_PARTITIONS = {"partition": "partition", "samples": "n_samples", **_CREATION}
_HISTORY = {
    **_CREATION,
    "action": "action",
    "version": "version",
    "alias": "alias",
    "was": "previous_version",
    "partition": "partition",
    "change": "partition_change",
    "note": "note",
}
_ANY_VERSION = "A number, a digest, an alias or 'latest'."


def list_datasets(
    dataset: Annotated[str | None, typer.Argument(help="List this dataset's versions.")] = None,
    prefix: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Only ids that start with this.")
    ] = None,
    limit: Limit = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List the datasets, or the versions of one."""
    if dataset is not None and prefix is not None:
        raise typer.BadParameter("give DATASET or --prefix, not both.")
    with open_client(url) as client:
        if dataset is None:
            _print_items(client.datasets(prefix, limit=limit), _DATASETS, as_json=as_json)
        else:
            _print_items(client.versions(dataset, limit=limit), _VERSIONS, as_json=as_json)


def show(
    dataset: Dataset,
    version: Version = None,
    brief: Annotated[bool, typer.Option("--brief", help="Only count the groups.")] = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Show a version's statistics."""
    with open_client(url) as client:
        description = client.describe(dataset, version, brief=brief)
    print_description(description, as_json=as_json)
    for warning in description["warnings"]:
        terminal.print_message(f"warning: {warning['code']}: {warning['message']}")


def history(
    dataset: Dataset, limit: Limit = None, url: Url = None, as_json: AsJson = False
) -> None:
    """List who changed a dataset, and when."""
    with open_client(url) as client:
        _print_items(client.history(dataset, limit=limit), _HISTORY, as_json=as_json)


def partitions(
    dataset: Dataset,
    version: Version = None,
    limit: Limit = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List a version's partitions, last first. --json has their statistics."""
    with open_client(url) as client:
        _print_items(client.partitions(dataset, version, limit=limit), _PARTITIONS, as_json=as_json)


def diff(
    dataset: Dataset,
    base: Annotated[str, typer.Argument(help=f"The version in use. {_ANY_VERSION}")],
    version: Annotated[str, typer.Argument(help="The version that would replace it.")] = "latest",
    max_change: Annotated[
        float | None,
        typer.Option(
            min=0, metavar="NUMBER", help="Exit with 3 if results move by more, or outputs differ."
        ),
    ] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Show how far results move if a version replaces another."""
    with open_client(url) as client:
        found = client.diff(dataset, base, version)
    if as_json:
        terminal.print_json(found)
    else:
        _print_diff(dataset, found)
    change = found["max_change"]
    if max_change is not None and not (change is not None and change <= max_change):
        raise typer.Exit(terminal.CHECK_FAILED)


def _print_diff(dataset: str, found: dict[str, Any]) -> None:
    change, text = found["max_change"], terminal.cell_text
    verdict = "are not comparable" if change is None else f"move by up to {text(change)}"
    terminal.print_line(
        f"From version {found['base']} to {found['version']} of {dataset}, results {verdict}."
    )
    details = {f"outputs {kind}": found[kind] for kind in ("added", "removed", "reordered")}
    details |= {f"groups {kind}": labels for kind, labels in found["groups"].items()}
    for name, values in found["options"].items():
        details[name] = f"{text(values['base'])} -> {text(values['version'])}"
    for name, detail in details.items():
        if detail:
            terminal.print_line(f"{name}: {text(detail)}")
    features = found["features"]
    has_groups = any(feature["group"] for feature in features.values())
    columns = ["max_change", "group"] if has_groups else ["max_change"]
    rows = ([name, *(feature[key] for key in columns)] for name, feature in features.items())
    terminal.print_table(["feature", *columns], rows)


def alias(
    dataset: Dataset,
    name: Annotated[str, typer.Argument(help="The alias, such as 'prod'.")],
    version: Annotated[str | None, typer.Argument(help=_ANY_VERSION)] = None,
    rollback: Annotated[bool, typer.Option("--rollback", help="Undo its last move.")] = False,
    remove: Annotated[bool, typer.Option("--delete", help="Remove the alias.")] = False,
    expected_version: ExpectedVersion = None,
    max_change: Annotated[
        float | None,
        typer.Option(min=0, metavar="NUMBER", help="Refuse, if results would move by more."),
    ] = None,
    note: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Why it is moved, for the history.")
    ] = None,
    idempotency_key: IdempotencyKey = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Point an alias at a version, or roll it back. Without either, show where it points."""
    move: dict[str, Any] = {
        "expected_version": expected_version,
        "max_change": max_change,
        "note": note,
    }
    if (version is not None) + rollback + remove > 1:
        raise typer.BadParameter("give only one of VERSION, --rollback and --delete.")
    if version is None and not rollback and any(value is not None for value in move.values()):
        raise typer.BadParameter(
            "--expected-version, --max-change and --note need a VERSION or --rollback."
        )
    with open_client(url) as client:
        if remove:
            client.delete_alias(dataset, name, idempotency_key=idempotency_key)
            number = None
        elif rollback:
            number = client.rollback(dataset, name, idempotency_key=idempotency_key, **move)
        elif version is None:
            number = client.describe(dataset, name, brief=True)["version"]
        else:
            number = client.set_alias(
                dataset, name, version, idempotency_key=idempotency_key, **move
            )
    if as_json:
        terminal.print_json({"dataset_id": dataset, "alias": name, "version": number})
    else:
        state = "is removed" if number is None else f"points to version {number}"
        terminal.print_line(f"The alias {name} of {dataset} {state}.")


def export(
    dataset: Dataset,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="OUT", help="By default, standard output."),
    ] = None,
    kind: Annotated[
        Literal["json", "onnx", "sql"] | None,
        typer.Option("--format", help="By default OUT's extension, or json."),
    ] = None,
    version: Version = None,
    url: Url = None,
    **options: Any,
) -> None:
    """Save a version as a scaler document, an ONNX model or a SQL query."""
    from zscale.local.files import open_output

    kind = kind or ("json" if output is None else _export_format(output))
    if output is None and kind == "onnx" and sys.stdout.isatty():
        raise typer.BadParameter("a model is binary, so name a file with -o.")
    with open_client(url) as client:
        content = client.export(dataset, version, format=kind, **options)
    if output is not None:
        with open_output(output) as file:
            file.write(content)
    elif sys.stdout.isatty():
        for line in content.decode().split("\n"):
            terminal.print_line(line)
    else:
        typer.echo(content, nl=kind != "onnx")


def _export_format(output: Path) -> Literal["json", "onnx", "sql"]:
    """The export format that the file's extension names."""
    for kind in ("json", "onnx", "sql"):
        if output.name.lower().removesuffix(".gz").endswith(f".{kind}"):
            return kind
    raise typer.BadParameter("end OUT in .json, .onnx or .sql, or give --format.")


def import_scaler(
    dataset: Dataset,
    file: Annotated[Path, typer.Argument(help="What `zscale export` saved.")],
    mode: Mode = None,
    expected_version: ExpectedVersion = None,
    description: Description = None,
    idempotency_key: IdempotencyKey = None,
    url: Url = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Store a scaler document as a new version."""
    from zscale.local.files import read_content
    from zscale.local.scaler import Scaler

    scaler = Scaler.from_json(read_content(file))
    with open_client(url) as client:
        stored = client.push(
            dataset,
            scaler,
            mode=mode,
            expected_version=expected_version,
            description=description,
            idempotency_key=idempotency_key,
            **options,
        )
    print_description(stored, as_json=as_json)


def delete(
    dataset: Dataset,
    version: Annotated[
        str | None, typer.Option(metavar="NUMBER|DIGEST", help="Delete only this version.")
    ] = None,
    keep: Annotated[
        int | None,
        typer.Option(metavar="NUMBER", help="Keep this many of the newest, and all with an alias."),
    ] = None,
    unused_days: Annotated[
        int | None,
        typer.Option(
            metavar="NUMBER",
            help="With --keep: also keep those that were used or had an alias in this many days. "
            "By default 30; 0 turns it off.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="With --keep: only say what would be deleted.")
    ] = False,
    partition: Annotated[
        str | None, typer.Option(metavar="NAME", help="Make a version without this partition.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Delete what another key has used in the last 30 days.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask at a terminal.")] = False,
    idempotency_key: IdempotencyKey = None,
    url: Url = None,
) -> None:
    """Delete a dataset, one version, the old versions, or a partition."""
    if sum(flag is not None for flag in (version, keep, partition)) > 1:
        raise typer.BadParameter("give only one of --version, --keep and --partition.")
    if keep is None and (dry_run or unused_days is not None):
        raise typer.BadParameter("--unused-days and --dry-run need --keep.")
    if force and (keep is not None or partition is not None):
        raise typer.BadParameter(
            "--force is for a version or a dataset. With --keep, see --unused-days."
        )
    with open_client(url) as client:
        if partition is not None:
            stored = client.delete_partition(
                dataset, partition, brief=True, idempotency_key=idempotency_key
            )
            print_description(stored, as_json=False)
            return
        if version is not None:
            client.delete_version(dataset, version, force=force, idempotency_key=idempotency_key)
            deleted = f"version {version}"
        elif keep is not None:
            numbers = client.prune(
                dataset,
                keep,
                unused_days=unused_days,
                dry_run=dry_run,
                idempotency_key=idempotency_key,
            )
            deleted = f"version {terminal.cell_text(numbers)}" if numbers else "no version"
        else:
            if sys.stdin.isatty() and not yes:
                question = terminal.escape_controls(f"Delete every version of {dataset}?")
                typer.confirm(question, abort=True, err=True)
            client.delete_dataset(dataset, force=force, idempotency_key=idempotency_key)
            deleted = "every version"
    terminal.print_line(f"{'Would delete' if dry_run else 'Deleted'} {deleted} of {dataset}.")


def print_description(described: dict[str, Any], *, as_json: bool) -> None:
    """Print a version's details and a table of its statistics."""
    if as_json:
        terminal.print_json(described)
        return
    n_samples = described["n_samples"]
    basis = "known statistics" if n_samples is None else f"{n_samples:,} samples"
    version = "(dry run)" if described["version"] is None else f"version {described['version']}"
    terminal.print_line(
        f"{described['dataset_id']} {version}: {described['options']['method']}, from {basis}"
    )
    details = {name: described[name] for name in ("description", "aliases", "ignored")}
    details["partitions"] = described.get("n_partitions")
    details["groups"] = described.get("n_groups", len(described.get("groups", ())))
    for name, detail in details.items():
        if detail:
            terminal.print_line(f"{name}: {terminal.cell_text(detail)}")
    statistics = described["statistics"]
    scales_by_mean_and_std = (statistics["center"], statistics["scale"]) == (
        statistics["mean"],
        statistics["std"],
    )
    shown = _STATISTICS[:-2] if scales_by_mean_and_std else _STATISTICS
    rows = zip(described["features"], *(statistics[name] for name in shown), strict=True)
    terminal.print_table(["feature", *shown], rows)


def _print_items(items: list[dict[str, Any]], columns: dict[str, str], *, as_json: bool) -> None:
    """Print items as JSON or as a table. `columns` maps each header to a field."""
    if as_json:
        terminal.print_json(items)
        return
    shown = (item | {"created_at": terminal.short_time(item["created_at"])} for item in items)
    terminal.print_table(list(columns), ([item[key] for key in columns.values()] for item in shown))
