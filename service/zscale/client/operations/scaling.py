"""The operations that send data: fit, transform, inverse, drift, normalize and denormalize."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from zscale.client import encoding
from zscale.client.bodies import explicit_options, serialize_options
from zscale.client.encoding import encode, encode_any_data
from zscale.client.keywords import (
    FitAndPublishKeywords,
    PublishKeywords,
    ServiceDriftKeywords,
    ServiceTransformKeywords,
    split_publishing,
)
from zscale.client.messages import (
    Json,
    Operation,
    ServiceRequest,
    ServiceResponse,
    Version,
    get_json,
    json_with_warnings,
    url_path,
    warn,
)
from zscale.errors import NotFound, Unavailable
from zscale.local import keywords as kw
from zscale.local.data import ArrayData, FilePath, FrameData, ListData, output_path, wrap_data
from zscale.local.docstrings import lists_options
from zscale.local.keywords import DenormalizeKeywords, NormalizeKeywords
from zscale.local.several import as_parts
from zscale.options import (
    ApplyOptions,
    DenormalizeOptions,
    FitOptions,
    InverseOptions,
    NormalizeOptions,
)
from zscale.options.service import PublishOptions, ServiceDriftOptions, ServiceTransformOptions
from zscale.options.types import as_names


@lists_options(FitOptions, PublishOptions)
def fit(dataset_id: str, data: Any, **options: Unpack[FitAndPublishKeywords]) -> Operation[Json]:
    """Learn the statistics of each feature, and store them as a dataset's new version.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`. Its first version creates it.
        data: Lists or dicts, an array, a pandas, Polars or Arrow table, or a file's path.
            Or data in parts: a folder, a list of pathlib paths, a Polars LazyFrame, an Arrow
            stream such as DuckDB's, a DataLoader, or an iterator of batches.
        **options: See Options below. Also `idempotency_key`, a text of your choice with
            which a repeated call is stored only once.

    Returns:
        The new version's description, as `describe` gives it.

    Raises:
        InvalidInput: The data or an option is wrong.
        Conflict: `expected_version` is not the latest, or an append does not fit the latest.

    Example:
        >>> client.fit("shop.sales", {"price": [10, 30]})["version"]
        1
        >>> client.fit("shop.sales", {"price": [20]}, mode="append")["n_samples"]
        3
    """
    publishing, fit_keywords = split_publishing(options)
    wrapped = as_parts(data, options) or wrap_data(data, options)
    parsed = FitOptions.parse(fit_keywords, PublishKeywords.__annotations__)
    key = publishing.pop("idempotency_key", None)
    if isinstance(wrapped, FrameData):
        appends = PublishOptions.parse(publishing).appends
        if appends and wrapped.depends_on_fit:
            with suppress(NotFound):  # then the append makes the first version
                latest = yield from get_json(url_path("datasets", dataset_id), version="latest")
                _match_fit(wrapped, latest)
        wrapped.label_totals()
        if not appends:
            encoding.keep_fit_columns(wrapped, parsed)
    request_options = {"dataset_id": dataset_id, **publishing, **explicit_options(parsed)}
    with encode_any_data(wrapped, request_options) as (query, body):
        response = yield ServiceRequest.write("POST", "/fit", query, body, key)
    return json_with_warnings(response)


@lists_options(ServiceTransformOptions)
def transform(
    dataset_id: str,
    data: Any,
    *,
    output: FilePath | None = None,
    version: Version = None,
    **options: Unpack[ServiceTransformKeywords],
) -> Operation[Any]:
    """Standardize data with a stored version: `gamma * (x - center) / scale + beta`.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        data: Lists or dicts, an array, a pandas, Polars or Arrow table, or a file's path.
        output: The file to write, if `data` is a file. Its extension chooses the format.
        version: A number, an alias or `latest`. By default the alias `default`, else `latest`.
        **options: See Options below. Those that the version stores, such as `gamma`,
            default to the stored value.

    Returns:
        New data of the same kind as `data`; for a file, the path of `output`.

    Raises:
        NotFound: There is no such dataset, version or alias.
        InvalidInput: The data or an option is wrong.

    Example:
        >>> stored = client.fit("shop.prices", {"price": [10, 30]})
        >>> client.transform("shop.prices", {"item": "tea", "price": 35})
        {'item': 'tea', 'price': 1.5}
    """
    return _scale("/transform", ServiceTransformOptions, dataset_id, version, data, output, options)


@lists_options(InverseOptions)
def inverse(
    dataset_id: str,
    data: Any,
    *,
    output: FilePath | None = None,
    version: Version = None,
    **options: Unpack[kw.InverseKeywords],
) -> Operation[Any]:
    """Bring standardized data back to its original units.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        data: Lists or dicts, an array, a pandas, Polars or Arrow table, or a file's path.
        output: The file to write, if `data` is a file. Its extension chooses the format.
        version: The version that scaled the data: a number, an alias or `latest`. By default the
            alias `default`, or any version if all give the same results.
        **options: See Options below. Those that the version stores, such as `gamma`,
            default to the stored value. Give the same ones as to `transform`.

    Returns:
        New data of the same kind as `data`; for a file, the path of `output`.

    Raises:
        NotFound: There is no such dataset, version or alias.
        Conflict: `version` is needed, because the dataset's versions give different results.
        InvalidInput: The data or an option is wrong.

    Example:
        >>> stored = client.fit("shop.forecasts", [10, 30])
        >>> client.inverse("shop.forecasts", [0, 1.5], version=1)
        [20.0, 35.0]
    """
    return _scale("/inverse", InverseOptions, dataset_id, version, data, output, options)


@lists_options(ServiceDriftOptions)
def drift(
    dataset_id: str, data: Any, *, version: Version = None, **options: Unpack[ServiceDriftKeywords]
) -> Operation[Json]:
    """Report whether the data still looks like what a version was fitted on.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        data: Lists or dicts, an array, a pandas, Polars or Arrow table, or a file's path.
            Or data in parts: a folder, a list of pathlib paths, a Polars LazyFrame, an Arrow
            stream such as DuckDB's, a DataLoader, or an iterator of batches.
        version: A number, an alias or `latest`. By default the alias `default`, else `latest`.
        **options: See Options below.

    Returns:
        A dict with the verdict `drifted`, and each feature's measures under `features`.

    Raises:
        NotFound: There is no such dataset, version or alias.
        InvalidInput: The data or an option is wrong.

    Example:
        >>> stored = client.fit("shop.visits", range(100))
        >>> client.drift("shop.visits", range(50, 150))["drifted"]
        True
    """
    response = yield from send_data(
        "/drift", ServiceDriftOptions, dataset_id, version, data, options
    )
    return json_with_warnings(response)


def send_data(
    path: str,
    model: type[ApplyOptions],
    dataset_id: str,
    version: Version,
    data: Any,
    options: Mapping[str, Any],
    request: Callable[..., ServiceRequest] = ServiceRequest,
) -> Operation[ServiceResponse]:
    """Post any kind of data that is to be compared with a version."""
    wrapped = as_parts(data, options) or wrap_data(data, options)
    parsed = model.parse(options, ["version"])
    version = yield from _prepare_frame(dataset_id, version, wrapped, parsed)
    request_options = {"dataset_id": dataset_id, "version": version, **explicit_options(parsed)}
    with encode_any_data(wrapped, request_options) as (query, body):
        return (yield request("POST", path, query, body))


def _scale(
    path: str,
    model: type[ApplyOptions],
    dataset_id: str,
    version: Version,
    data: Any,
    output: FilePath | None,
    options: Mapping[str, Any],
) -> Operation[Any]:
    """Send a transform or an inverse request, and return the resulting data."""
    wrapped = wrap_data(data, options)
    target, parsed = output_path(wrapped, output), model.parse(options, ["version", "output"])
    pinned = yield from _prepare_frame(dataset_id, version, wrapped, parsed)
    # Pinning would hide from the service that the caller of an inverse named no version.
    version = None if version is None and model is InverseOptions else pinned
    request_options = {"dataset_id": dataset_id, "version": version, **explicit_options(parsed)}
    with encode(wrapped, request_options) as encoded:
        scaled = yield from encoded.post_for_data(path, target)
    warn(encoded.notices)
    return scaled


def _prepare_frame(
    dataset_id: str, version: Version, data: object, options: ApplyOptions
) -> Operation[Version]:
    """Find the version's columns in a frame, and drop the others if it is large.

    Returns the version to use.
    """
    if isinstance(data, FrameData) and (data.depends_on_fit or encoding.is_large_frame(data)):
        path, query = url_path("datasets", dataset_id), serialize_options({"version": version})
        # A pinned version scales data while the database is down, but has no description.
        with suppress(Unavailable):
            description = (yield ServiceRequest("GET", path, query, may_retry=False)).json()
            version = description["version"]  # an alias may move before the data arrives
            _match_fit(data, description)
            encoding.keep_version_columns(data, options, description)
    return version


def _match_fit(frame: FrameData, description: Json) -> None:
    """Match a frame's index levels or a series' name to the described version's columns."""
    stored = description["options"]
    roles = [*as_names(stored["group_by"]), *as_names(stored["weight_column"])]
    frame.match_fit([*description["features"], *description["ignored"]], roles)


_ARRAY_FIELDS = {"center": float, "scale": float, "gamma": float, "beta": float, "mask": bool}


@lists_options(NormalizeOptions)
def normalize(
    data: Any, *, output: FilePath | None = None, **options: Unpack[NormalizeKeywords]
) -> Operation[Json]:
    """Scale data by its own statistics, as `zscale.normalize` does without a service.

    Args:
        data: Lists or dicts, an array, a pandas, Polars or Arrow table, or a file's path.
        output: The file to write, if `data` is a file. Its extension chooses the format.
        **options: See Options below. `dtype` is required.

    Returns:
        A dict with `data`, `center`, `scale` and the options, which `denormalize` takes as it is.

    Raises:
        InvalidInput: The data or an option is wrong.

    Example:
        >>> client.normalize([[1, 3], [10, 30]], kind="layer", eps=0)["data"]
        [[-1.0, 1.0], [-1.0, 1.0]]
    """
    wrapped, request_options = (
        wrap_data(data, options),
        explicit_options(NormalizeOptions.parse(options)),
    )
    target = output_path(wrapped, output)
    with encode(wrapped, request_options) as encoded:
        if isinstance(wrapped, ArrayData | ListData):
            fields = yield from encoded.post_for_fields("/normalize")
            scaled = encoded.decode_data_field(fields["data"])
        else:
            scaled = yield from encoded.post_for_data("/normalize", target)
    if isinstance(wrapped, FrameData | Path):  # table formats cannot hold the statistics
        if isinstance(wrapped, FrameData):
            request_options = {"features": wrapped.rewritten, **request_options}
            encoding.keep_columns(wrapped, wrapped.rewritten)
        with encode(wrapped, request_options) as statistics_request:
            fields = yield from statistics_request.post_for_fields("/normalize")
    warn(encoded.notices)
    del fields["warnings"]
    arrays = {
        name: np.array(fields[name], dtype)
        for name, dtype in _ARRAY_FIELDS.items()
        if name in fields
    }
    echoed = {
        name: request_options[name] for name in ("columns", "index") if name in request_options
    }
    return fields | arrays | echoed | {"data": scaled}


@lists_options(DenormalizeOptions)
def denormalize(
    data: Any, *, output: FilePath | None = None, **options: Unpack[DenormalizeKeywords]
) -> Operation[Any]:
    """Undo `normalize`, as `zscale.denormalize` does without a service.

    Args:
        data: The `data` that `normalize` returned, or other data of its shape.
        output: The file to write, if `data` is a file. Its extension chooses the format.
        **options: See Options below. They are the other fields that `normalize` returned.

    Returns:
        The data in its original units, of the same kind as `data`.

    Raises:
        InvalidInput: The data or an option is wrong.

    Example:
        >>> answer = client.normalize([[1, 3], [10, 30]], kind="layer", eps=0)
        >>> client.denormalize(**answer)
        [[1.0, 3.0], [10.0, 30.0]]
    """
    wrapped = wrap_data(data, options)
    target = output_path(wrapped, output)
    with encode(wrapped, explicit_options(DenormalizeOptions.parse(options))) as encoded:
        original = yield from encoded.post_for_data("/denormalize", target)
    warn(encoded.notices)
    return original
