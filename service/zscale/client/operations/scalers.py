"""The operations that fetch or store one version, without data."""

import json
from typing import Unpack

from zscale.client.encoding import bodies
from zscale.client.encoding.options import as_texts, given_options
from zscale.client.keywords import (
    DeriveAndPublishKeywords,
    ExportKeywords,
    PublishKeywords,
    PushKeywords,
    split_publishing,
)
from zscale.client.messages import Json, Operation, ServiceRequest, Version, url_path
from zscale.client.operations.common import get_json, json_with_warnings
from zscale.errors import InvalidOption
from zscale.local.docstrings import lists_options
from zscale.local.scaler import Scaler
from zscale.options import DeriveOptions
from zscale.options.export import ExportOptions
from zscale.options.service import PublishOptions, PushOptions


def describe(dataset_id: str, version: Version = None, *, brief: bool = False) -> Operation[Json]:
    """Get a version's description.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        version: A number, an alias or `latest`. By default the alias `default`, else `latest`.
        brief: Give `n_groups` in place of the statistics of each group.

    Returns:
        A dict with `version`, `features`, `n_samples`, `options`, `statistics` and more.

    Raises:
        NotFound: There is no such dataset, version or alias.

    Example:
        >>> stored = client.fit("clinic.ages", {"age": [30, 50]})
        >>> client.describe("clinic.ages")["statistics"]["mean"]
        [40.0]
    """
    return get_json(url_path("datasets", dataset_id), version=version, brief=brief or None)


def pull(dataset_id: str, version: Version = None) -> Operation[Scaler]:
    """Download a version, to use it in this process.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        version: A number, an alias or `latest`. By default the alias `default`, else `latest`.

    Returns:
        A `Scaler` that gives the same results as the service, and has `dataset_id` and `version`.

    Raises:
        NotFound: There is no such dataset, version or alias.

    Example:
        >>> stored = client.fit("clinic.weights", [60, 80])
        >>> client.pull("clinic.weights").transform([85])
        [1.5]
    """
    path, query = url_path("datasets", dataset_id, "export"), as_texts({"version": version})
    response = yield ServiceRequest("GET", path, query)
    fitted = Scaler.from_json(bytes(response.content))._fitted
    return Scaler(fitted, dataset_id, response.version)


@lists_options(ExportOptions)
def export(
    dataset_id: str, version: Version = None, **options: Unpack[ExportKeywords]
) -> Operation[bytes]:
    """Download a version as the content of a file.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        version: A number, an alias or `latest`. By default the alias `default`, else `latest`.
        **options: See Options below.

    Returns:
        The bytes of the document, of the model, or of the query in UTF-8.

    Raises:
        NotFound: There is no such dataset, version or alias.
        InvalidInput: The format cannot express this version.

    Example:
        >>> stored = client.fit("clinic.pulses", [60, 80])
        >>> zscale.Scaler.from_json(client.export("clinic.pulses")).n_samples
        2
    """
    path = url_path("datasets", dataset_id, "export")
    query = as_texts({"version": version, **given_options(ExportOptions.parse(options))})
    response = yield ServiceRequest("GET", path, query, accept="*/*")
    return bytes(response.content)


@lists_options(PushOptions)
def push(dataset_id: str, scaler: Scaler, **options: Unpack[PushKeywords]) -> Operation[Json]:
    """Store a scaler as a new version, or with `mode="append"` merge it into the latest.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`. Its first version creates it.
        scaler: The scaler to store. Only its document is sent.
        **options: See Options below. Also `idempotency_key`, a text of your choice with
            which a repeated call is stored only once.

    Returns:
        The new version's description.

    Raises:
        InvalidOption: `scaler` is no `Scaler`, or an option is wrong.
        Conflict: `expected_version` is not the latest, or an append does not fit the latest.

    Example:
        >>> client.push("clinic.heights", zscale.fit([170, 180]))["version"]
        1
    """
    if not isinstance(scaler, Scaler):
        raise InvalidOption("Only a Scaler can be pushed. Send data with `fit`.")
    return _post_version(dataset_id, {**options, "scaler": json.loads(scaler.to_json())})


@lists_options(DeriveOptions, PublishOptions)
def add_version(
    dataset_id: str, *, from_version: Version = None, **options: Unpack[DeriveAndPublishKeywords]
) -> Operation[Json]:
    """Store a new version from another one's statistics, or from a known `mean` and `std`.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        from_version: The version whose statistics, and options not given here, are kept.
        **options: See Options below. Also `idempotency_key`, a text of your choice with
            which a repeated call is stored only once.

    Returns:
        The new version's description.

    Raises:
        NotFound: `from_version` does not exist.
        InvalidOption: An option is wrong, or cannot be changed without the data.
        Conflict: `expected_version` is not the latest.

    Example:
        >>> stored = client.add_version("clinic.scores", mean=[100], std=[15])
        >>> client.add_version("clinic.scores", from_version=1, gamma=10)["version"]
        2
    """
    publishing, rest = split_publishing(options)
    beside = ["from_version", *PublishKeywords.__annotations__]
    derived = given_options(DeriveOptions.parse(rest, beside))
    return _post_version(dataset_id, {"from_version": from_version, **publishing, **derived})


def _post_version(dataset_id: str, fields: Json) -> Operation[Json]:
    key = fields.pop("idempotency_key", None)
    path, body = url_path("datasets", dataset_id, "versions"), bodies.of_json(fields)
    response = yield ServiceRequest.write("POST", path, body=body, idempotency_key=key)
    return json_with_warnings(response)
