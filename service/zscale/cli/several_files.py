"""Several files as one version: they are summarized here, and only their summary is sent."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any

from rich.console import Console
from rich.progress import track

from zscale.client.client import Client
from zscale.errors import NotFound
from zscale.io.chain import Part
from zscale.io.files import chain_files
from zscale.limits import UNLIMITED
from zscale.local.calls import warn, with_file_options
from zscale.local.files import DataFiles
from zscale.local.scaler import Scaler
from zscale.ops.fit import fit_source
from zscale.options import FitOptions
from zscale.scaler.fitted import FittedScaler


def pull_latest(client: Client, dataset_id: str) -> FittedScaler | None:
    """Download a dataset's latest version, or return None if it has none."""
    try:
        return client.pull(dataset_id, "latest")._fitted
    except NotFound:
        return None


def fit_together(
    files: DataFiles, keywords: Mapping[str, Any], base: FittedScaler | None
) -> Scaler:
    """Fit a scaler on these files alone. For an append, read them with the options of `base`."""

    def parts() -> Iterator[Part]:
        console, hidden = Console(stderr=True), not sys.stderr.isatty()
        yield from track(
            files.parts(),
            "Reading",
            len(files.entries),
            console=console,
            transient=True,
            disable=hidden,
        )

    source = chain_files(parts)
    options = FitOptions.parse(with_file_options(source, keywords))
    fitted, notices, _ = fit_source(source, options, UNLIMITED, base)
    warn([*files.notices, *notices])
    return Scaler(fitted.validated())
