"""What every call in process does around its operation: open the data, and return the answer."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from zscale.errors import DataWarning, InvalidOption, Notice
from zscale.io.batch import Result
from zscale.io.formats import ONLY_FOR_CSV, by_extension
from zscale.io.source import AnswerContext, Source, notices_as_json
from zscale.limits import UNLIMITED
from zscale.local import files
from zscale.local.data import FilePath, FrameData, InMemoryData, output_path, wrap_data
from zscale.ops.traffic import Recording
from zscale.ops.transform import Transformation
from zscale.options import InverseOptions, TransformOptions
from zscale.options.service import PublishOptions
from zscale.scaler.fitted import FittedScaler

# A file may be a whole request or answer, with fields that only mean something to a service.
_SERVICE_FIELDS = ("dataset_id", "version", *PublishOptions.model_fields)
_NOT_RECORDED = nullcontext()


class Reporter(Protocol):
    """Takes the usage and traffic of a scaler that was pulled with `report=True`."""

    def recording(self) -> Recording | None: ...
    def count_use(self) -> None: ...
    def close(self) -> None: ...


def scale(
    fitted: FittedScaler,
    reporter: Reporter | None,
    model: type[TransformOptions | InverseOptions],
    data: Any,
    output: FilePath | None,
    keywords: Mapping[str, Any],
) -> Any:
    """Transform or invert the data, as the options' `model` says."""
    wrapped = wrap_for(fitted, data, keywords)
    path = output_path(wrapped, output)
    recording = reporter.recording() if reporter and model is TransformOptions else None
    with recording or _NOT_RECORDED, open_data(wrapped) as source:
        options = model.parse(with_file_options(source, keywords), ["output"])
        call = Transformation(fitted, options)

        def fields() -> dict[str, Any]:
            return {**call.echo(), "warnings": notices_as_json(call.notices)}

        results, escape = call.results(source, UNLIMITED, recording), options.escape_formulas
        answer = deliver(wrapped, source, results, fields, path, escape_formulas=escape)
    if reporter and not (recording and recording.is_recorded):  # rows count their own call
        reporter.count_use()
    warn(call.notices)
    return answer


def open_data(data: InMemoryData | Path) -> AbstractContextManager[Source]:
    """Open the data as a source of batches. A file is closed afterwards."""
    return files.open_source(data) if isinstance(data, Path) else nullcontext(data.source)


def wrap_for(fitted: FittedScaler, data: Any, options: Mapping[str, Any]) -> InMemoryData | Path:
    """Wrap data as `wrap_data` does, and match a frame to the scaler's columns."""
    wrapped = wrap_data(data, options)
    if isinstance(wrapped, FrameData) and wrapped.depends_on_fit:
        wrapped.match_fit(fitted.schema.names, fitted.recipe.group_columns)
    return wrapped


def with_file_options(source: Source, keywords: Mapping[str, Any]) -> Mapping[str, Any]:
    """Merge the call's options with those stored in a JSON or npz file."""
    if not source.options:
        return keywords
    file_options = {
        name: value for name, value in source.options.items() if name not in _SERVICE_FIELDS
    }
    call_options = {name: value for name, value in keywords.items() if value is not None}
    for name in file_options.keys() & call_options.keys():
        if not np.array_equal(
            np.asarray(file_options[name], object), np.asarray(call_options[name], object)
        ):
            raise InvalidOption(
                f"The option {name!r} has one value in the file and another in the call. "
                "Give it once."
            )
    return file_options | call_options


def deliver(
    data: InMemoryData | Path,
    source: Source,
    results: Iterable[Result],
    fields: Callable[[], Mapping[str, Any]],
    output: Path | None,
    *,
    escape_formulas: bool | None,
) -> Any:
    """Return the results as the caller's kind of data, or write them to `output` and return that.

    `fields` gives what a JSON or npz file holds beside the data.
    """
    if not isinstance(data, Path):
        if escape_formulas:
            raise InvalidOption(ONLY_FOR_CSV)
        return data.from_results(results)
    assert output is not None
    write = by_extension(output).write
    with files.open_output(output) as file:
        write(results, AnswerContext(source, fields, escape_formulas=escape_formulas), file)
    return output


def warn(notices: Iterable[Notice]) -> None:
    """Issue each notice as a `DataWarning` "code: message", attributed to the caller's line."""
    for code, message in notices:
        level, frame = 1, inspect.currentframe()
        while frame and frame.f_globals.get("__name__", "").startswith("zscale."):
            level, frame = level + 1, frame.f_back
        warnings.warn(f"{code}: {message}", DataWarning, stacklevel=level)
