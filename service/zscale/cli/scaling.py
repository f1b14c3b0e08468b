"""The commands that send files: fit, transform, inverse and drift.

Each gets its `**options`, parsed, from the flags that `arguments.add_command` gives it.
"""

from pathlib import Path
from typing import Annotated, Any

import typer

from zscale.cli import terminal
from zscale.cli.arguments import (
    AsJson,
    Dataset,
    Description,
    ExpectedVersion,
    Files,
    IdempotencyKey,
    Mode,
    Url,
    Version,
)
from zscale.cli.datasets import print_description
from zscale.cli.terminal import open_client

File = Annotated[Path, typer.Argument(help="CSV, Excel, JSON, NDJSON, Parquet, Arrow or NumPy.")]
Output = Annotated[
    Path,
    typer.Option("--output", "-o", metavar="OUT", help="Its extension chooses the format."),
]


def fit(
    dataset: Dataset,
    files: Annotated[list[Path], typer.Argument(help="Files or folders, for one version.")],
    mode: Mode = None,
    expected_version: ExpectedVersion = None,
    description: Description = None,
    idempotency_key: IdempotencyKey = None,
    url: Url = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Fit statistics, and store them as a new version."""
    from zscale.cli.several_files import fit_together, pull_latest
    from zscale.client.keywords import split_publishing
    from zscale.local.files import find_files
    from zscale.options.service import PublishOptions

    publishing, options = split_publishing(options)
    publishing |= {"mode": mode, "expected_version": expected_version, "description": description}
    publishing["idempotency_key"] = idempotency_key
    is_one_file = len(files) == 1 and not files[0].is_dir()
    # A summary cannot add features or inherit options, so the service must read the data for that.
    sends_data = is_one_file or mode == "refit" or options.get("new_features") == "add"
    with open_client(url, show_progress=sends_data) as client:
        if sends_data:
            stored = client.fit(dataset, path_or_paths(files), **publishing, **options)
        else:
            appends = PublishOptions(mode=mode, partition=publishing.get("partition")).appends
            base = pull_latest(client, dataset) if appends else None
            scaler = fit_together(find_files(files), options, base)
            stored = client.push(dataset, scaler, **publishing)
    print_description(stored, as_json=as_json)


def transform(
    dataset: Dataset,
    file: File,
    output: Output,
    version: Version = None,
    url: Url = None,
    **options: Any,
) -> None:
    """Standardize a file."""
    with open_client(url, show_progress=True) as client:
        client.transform(dataset, file, output=output, version=version, **options)


def inverse(
    dataset: Dataset,
    file: File,
    output: Output,
    version: Annotated[
        str | None,
        typer.Option(
            "--version",
            metavar="VERSION",
            help="The version that scaled the file. It is needed unless the alias 'default' is "
            "set, or all versions give the same results.",
        ),
    ] = None,
    url: Url = None,
    **options: Any,
) -> None:
    """Bring a standardized file back to its own units."""
    with open_client(url, show_progress=True) as client:
        client.inverse(dataset, file, output=output, version=version, **options)


def drift(
    dataset: Dataset,
    files: Files,
    version: Version = None,
    url: Url = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Compare files or folders with what was fitted. Exits with 3 if it has drifted."""
    with open_client(url, show_progress=True) as client:
        report = client.drift(dataset, path_or_paths(files), version=version, **options)
    if as_json:
        terminal.print_json(report)
    else:
        _print_drift(report)
    if report["drifted"]:
        raise typer.Exit(terminal.CHECK_FAILED)


def path_or_paths(files: list[Path]) -> Path | list[Path]:
    """Unwrap a single path, so that one file is sent directly and not in an archive."""
    return files[0] if len(files) == 1 else files


def _print_drift(report: dict[str, Any]) -> None:
    verdict = "has drifted" if report["drifted"] else "has not drifted"
    terminal.print_line(
        f"The data {verdict} from {report['dataset_id']} version {report['version']}."
    )
    features = report["features"]
    measures = [
        measure
        for measure in next(iter(features.values()))
        if any(feature[measure] is not None for feature in features.values())
    ]
    rows = (
        [name, *(feature[measure] for measure in measures)] for name, feature in features.items()
    )
    terminal.print_table(["feature", *measures], rows)
