"""Several files as one version: each is summarized here, and only their sum is sent."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from zscale.client.client import Client
from zscale.engine.fit.build import build_scaler
from zscale.engine.fit.summarize import SummarizedData, summarize
from zscale.engine.options import FitOptions, MethodOptions, ReadOptions
from zscale.engine.scaler.fitted import FittedScaler
from zscale.errors import Error, InvalidData, InvalidOption, NotFound, Notice, listed
from zscale.limits import UNLIMITED
from zscale.local.calls import warn, with_file_options
from zscale.local.files import open_source
from zscale.local.scaler import Scaler

_PER_SAMPLE = ("mask", "groups", "weights")
_READING = ReadOptions.model_fields.keys() - {"features"}


def latest(client: Client, dataset_id: str) -> FittedScaler | None:
    try:
        return client.pull(dataset_id, "latest")._fitted
    except NotFound:
        return None


def fit_together(paths: Sequence[Path], options: FitOptions, base: FittedScaler | None) -> Scaler:
    """The scaler of these files' rows alone; read as `base` was, if they are to be added to it."""
    _check(paths, options)
    total = _summarize_file(paths[0], options, base)
    lacking = {paths[0]: ~total.types.seen}
    # The features are chosen after the last file. Until then, any column of the first may be one.
    with _naming(paths[0]):
        layout = replace(total.layout, source=None)  # its marks say nothing of another file's
        like = base or FittedScaler.of_summary(total.recipe, layout, total.summary)
    reading = options if base else FitOptions.parse(options.given(*_READING))
    for path in paths[1:]:
        found = _summarize_file(path, reading, like)
        lacking[path] = ~found.types.seen
        total += found
    fitted, notices = build_scaler(total, options, UNLIMITED, base)
    filled = {name for name, c in zip(fitted.features, fitted.center[0], strict=True) if c == c}
    for path, flags in lacking.items():
        if names := [n for i in np.flatnonzero(flags) if (n := like.features[i]) in filled]:
            raise InvalidData(
                f"{path}: It lacks the feature {listed(names)}. Give every file every feature."
            )
    about_statistics = fitted.notices()  # the service tells those, of the version that results
    warn(notice for notice in notices if notice not in about_statistics)
    if base is None:
        return Scaler(fitted)
    return Scaler(FittedScaler.of_summary(base.recipe, base.layout, total.summary))


def _check(paths: Sequence[Path], options: FitOptions) -> None:
    for name in options.given(*_PER_SAMPLE):
        raise InvalidOption(
            f"{name!r} has an entry for each sample of one file. With several files, use columns "
            "with --group-by and --weight-column, or append the files one by one."
        )
    seen = set()
    for path in paths:
        if path.resolve() in seen:
            raise InvalidOption(
                f"{path} is named twice, so its rows would count twice. Name it once."
            )
        seen.add(path.resolve())


def _summarize_file(path: Path, options: FitOptions, base: FittedScaler | None) -> SummarizedData:
    with _naming(path), open_source(path) as source:
        for name in sorted(source.options.keys() & MethodOptions.model_fields.keys()):
            raise InvalidOption(
                f"It holds the option {name!r}, which concerns all the files. Make that a flag."
            )
        keywords = with_file_options(source, options.given(*options.model_fields_set))
        found = summarize(source, FitOptions.parse(keywords), UNLIMITED, base)
        if not found.summary.n_samples:
            raise InvalidData("It has no rows. Leave it out.")
    found.types.reword_notes(lambda note: f"{path}: {note}")
    found.notices = [Notice(code, f"{path}: {message}") for code, message in found.notices]
    return found


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise type(error)(f"{path}: {error}") from None
