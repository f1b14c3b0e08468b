"""The commands that send files: fit, transform, inverse and drift."""

from pathlib import Path
from typing import Annotated, Any

import typer

from zscale.cli import flags, terminal
from zscale.cli.datasets import Description, ExpectedVersion, Mode, print_description
from zscale.cli.session import AsJson, Dataset, Url, Version, session

DRIFTED = 3  # 1 is a failure, and 2 a wrong command line

File = Annotated[Path, typer.Argument(help="CSV, JSON, NDJSON, Parquet, Arrow, npy or npz.")]
Output = Annotated[
    Path,
    typer.Option("--output", "-o", metavar="OUT", help="Its extension chooses the format."),
]


@flags.with_flags(flags.FIT)
def fit(
    dataset: Dataset,
    files: Annotated[list[Path], typer.Argument(help="Together they make one version.")],
    mode: Mode = "new",
    expected_version: ExpectedVersion = None,
    description: Description = None,
    url: Url = None,
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Fit statistics, and store them as a new version."""
    from zscale.cli.several_files import fit_together, latest
    from zscale.engine.options import FitOptions

    options = flags.parse(FitOptions, given)
    storing: Any = {"mode": mode, "expected_version": expected_version, "description": description}
    with session(url, moves_files=True) as client:
        if len(files) == 1:
            stored = client.fit(dataset, files[0], **storing, **options)
        else:
            base = latest(client, dataset) if mode == "append" else None
            scaler = fit_together(files, FitOptions.parse(options), base)
            stored = client.push(dataset, scaler, **storing)
    print_description(stored, as_json=as_json)


@flags.with_flags(flags.TRANSFORM)
def transform(
    dataset: Dataset,
    file: File,
    output: Output,
    version: Version = None,
    url: Url = None,
    **given: Any,
) -> None:
    """Standardize a file."""
    from zscale.engine.options import TransformOptions

    options = flags.parse(TransformOptions, given)
    with session(url, moves_files=True) as client:
        client.transform(dataset, file, output=output, version=version, **options)


@flags.with_flags(flags.INVERSE)
def inverse(
    dataset: Dataset,
    file: File,
    output: Output,
    version: Version = None,
    url: Url = None,
    **given: Any,
) -> None:
    """Bring a standardized file back to its own units."""
    from zscale.engine.options import InverseOptions

    options = flags.parse(InverseOptions, given)
    with session(url, moves_files=True) as client:
        client.inverse(dataset, file, output=output, version=version, **options)


@flags.with_flags(flags.DRIFT)
def drift(
    dataset: Dataset,
    file: File,
    version: Version = None,
    url: Url = None,
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Compare a file with what was fitted. Exits with 3 if it has drifted."""
    from zscale.engine.options import DriftOptions

    options = flags.parse(DriftOptions, given)
    with session(url, moves_files=True) as client:
        report = client.drift(dataset, file, version=version, **options)
    if as_json:
        terminal.print_json(report)
    else:
        _print_drift(report)
    if report["drifted"]:
        raise typer.Exit(DRIFTED)


def _print_drift(report: dict[str, Any]) -> None:
    verdict = "has drifted" if report["drifted"] else "has not drifted"
    terminal.print_line(
        f"The data {verdict} from {report['dataset_id']} version {report['version']}."
    )
    features = report["features"]
    measures = [
        measure
        for measure in next(iter(features.values()))
        if any(found[measure] is not None for found in features.values())
    ]
    rows = ([name, *(found[each] for each in measures)] for name, found in features.items())
    terminal.print_table(["feature", *measures], rows)
