"""The operations on what a service stores: datasets, versions, aliases and partitions."""

import json
from collections.abc import Sequence
from typing import Unpack

from zscale.client import bodies
from zscale.client.bodies import explicit_options, serialize_options
from zscale.client.keywords import (
    DeriveAndPublishKeywords,
    ExportKeywords,
    PublishKeywords,
    PushKeywords,
    split_publishing,
)
from zscale.client.messages import (
    Json,
    Operation,
    ServiceRequest,
    Version,
    get_items,
    get_json,
    json_with_warnings,
    url_path,
)
from zscale.client.reporting import Reporter
from zscale.errors import InvalidOption
from zscale.local.docstrings import lists_options
from zscale.local.scaler import Scaler
from zscale.options import DeriveOptions
from zscale.options.export import ExportOptions
from zscale.options.service import PartitionRangeOptions, PublishOptions, PushOptions


def describe(dataset_id: str, version: Version = None, *, brief: bool = False) -> Operation[Json]:
    """Get a version's description.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        version: A number, a digest, an alias or `latest`. By default the alias `default`, else
            `latest`.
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


def pull(
    dataset_id: str,
    version: Version = None,
    *,
    since: str | None = None,
    until: str | None = None,
    report: bool = False,
) -> Operation[Scaler]:
    """Download a version, to use it in this process.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        version: A number, a digest, an alias or `latest`. By default the alias `default`, else
            `latest`.
        since: Merge only the version's partitions from this name on.
        until: Merge only those up to this name, and including it, as for a backtest.
        report: Count the scaler's calls as usage, and send summaries of what it transforms to the
            dataset's monitor. That happens in the background, at `Scaler.close` and at exit.

    Returns:
        A `Scaler` that gives the same results as the service, and has `dataset_id` and `version`.
        A range of partitions is not a stored version, so its `version` is None.

    Raises:
        NotFound: There is no such dataset, version or alias.
        InvalidOption: The version has no partition in the range.

    Example:
        >>> stored = client.fit("clinic.weights", [60, 80])
        >>> client.pull("clinic.weights").transform([85])
        [1.5]
    """
    partition_range = PartitionRangeOptions.parse({"since": since, "until": until})
    if report and partition_range.has_range:
        raise InvalidOption("Only a stored version can 'report'. Leave out 'since' and 'until'.")
    query = serialize_options({"version": version, **explicit_options(partition_range)})
    response = yield ServiceRequest("GET", url_path("datasets", dataset_id, "export"), query)
    fitted = Scaler.from_json(bytes(response.content))._fitted
    if not report:
        return Scaler(fitted, dataset_id, None if partition_range.has_range else response.version)
    if response.connect is None:
        raise InvalidOption(
            "'report' sends from a thread, which cannot use an asynchronous 'transport'. Pull "
            "with a zscale.Client."
        )
    # A proxy may have dropped the header that has the number.
    number = response.version or (yield from describe(dataset_id, fitted.digest))["version"]
    return Scaler(
        fitted, dataset_id, number, Reporter(fitted, dataset_id, number, response.connect)
    )


@lists_options(ExportOptions)
def export(
    dataset_id: str,
    version: Version = None,
    *,
    since: str | None = None,
    until: str | None = None,
    **options: Unpack[ExportKeywords],
) -> Operation[bytes]:
    """Download a version as the content of a file.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        version: A number, a digest, an alias or `latest`. By default the alias `default`, else
            `latest`.
        since: Merge only the version's partitions from this name on.
        until: Merge only those up to this name, and including it.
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
    chosen = {"version": version, "since": since, "until": until}
    query = serialize_options(chosen | explicit_options(ExportOptions.parse(options, chosen)))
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
        InvalidOption: `scaler` is not a `Scaler`, or an option is wrong.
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
    publishing, derive_keywords = split_publishing(options)
    other_keywords = ["from_version", *PublishKeywords.__annotations__]
    derived = explicit_options(DeriveOptions.parse(derive_keywords, other_keywords))
    return _post_version(dataset_id, {"from_version": from_version, **publishing, **derived})


def _post_version(dataset_id: str, fields: Json) -> Operation[Json]:
    """Create a version from JSON fields, and return its description."""
    key = fields.pop("idempotency_key", None)
    path, body = url_path("datasets", dataset_id, "versions"), bodies.of_json(fields)
    response = yield ServiceRequest.write("POST", path, body=body, idempotency_key=key)
    return json_with_warnings(response)


def datasets(prefix: str | None = None, *, limit: int | None = None) -> Operation[list[Json]]:
    """List the datasets that the key may read, in the order of their ids.

    Args:
        prefix: List only ids that start with this.
        limit: The most items to return. By default, all.

    Returns:
        A dict for each dataset, with its `dataset_id`, `latest_version`, `aliases` and more.

    Example:
        >>> stored = client.fit("farm.yields", [1, 3])
        >>> [item["dataset_id"] for item in client.datasets("farm.")]
        ['farm.yields']
    """
    return get_items("/datasets", limit, prefix=prefix)


def versions(dataset_id: str, *, limit: int | None = None) -> Operation[list[Json]]:
    """List a dataset's versions, newest first.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        limit: The most items to return. By default, all.

    Returns:
        A dict for each version, with its `version`, `n_samples`, `aliases` and more.

    Raises:
        NotFound: There is no such dataset.

    Example:
        >>> for data in ([1, 3], [1, 2, 3]):
        ...     stored = client.fit("lab.doses", data)
        >>> [item["version"] for item in client.versions("lab.doses")]
        [2, 1]
    """
    return get_items(url_path("datasets", dataset_id, "versions"), limit)


def history(dataset_id: str, *, limit: int | None = None) -> Operation[list[Json]]:
    """List who stored or deleted a version or changed an alias, newest first.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        limit: The most items to return. By default, all.

    Returns:
        A dict for each change, with its `action`, `version`, `created_at` and `created_by`, and
        the `alias`, `note` or `partition` that it concerns.

    Raises:
        NotFound: There is no such dataset.

    Example:
        >>> stored = client.fit("lab.levels", [1, 3])
        >>> [item["action"] for item in client.history("lab.levels")]
        ['fit']
    """
    return get_items(url_path("datasets", dataset_id, "history"), limit)


def diff(dataset_id: str, base: int | str, version: int | str = "latest") -> Operation[Json]:
    """Measure how far results move if `version` replaces `base`.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        base: The version in use: a number, a digest, an alias or `latest`.
        version: The version that would replace it, in the same forms.

    Returns:
        A dict with `max_change`, the largest difference of results over the base's typical values,
        which is None if the outputs differ. It has that of each feature under `features`, and
        `added`, `removed`, `reordered`, `options` and `groups`.

    Raises:
        NotFound: There is no such dataset, version or alias.

    Example:
        >>> for data in ([0, 4], [1, 5]):
        ...     stored = client.fit("lab.speeds", data)
        >>> client.diff("lab.speeds", 1, 2)["max_change"]
        0.5
    """
    return get_json(url_path("datasets", dataset_id, "diff"), base=base, version=version)


def set_alias(
    dataset_id: str,
    alias: str,
    version: int | str,
    *,
    expected_version: int | str | None = None,
    max_change: float | None = None,
    note: str | None = None,
    idempotency_key: str | None = None,
) -> Operation[int]:
    """Point an alias at a version.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        alias: A name that starts with a letter, and is not `latest`.
        version: A number, a digest, another alias or `latest`.
        expected_version: Refuse, unless the alias points at this version now. 0 stands for unset.
        max_change: Refuse, if the `diff` from the alias's present target has a larger one, or None.
        note: Why the alias is moved. The history keeps it.
        idempotency_key: A text of your choice, with which a repeated call counts only once.

    Returns:
        The number of the version that the alias now points at.

    Raises:
        NotFound: There is no such dataset, version or alias.
        Conflict: The alias does not point at `expected_version`, or the move fails `max_change`.

    Example:
        >>> stored = client.fit("lab.masses", [1, 3])
        >>> client.set_alias("lab.masses", "prod", "latest")
        1
    """
    conditions = {"expected_version": expected_version, "max_change": max_change}
    fields = {"version": version, "note": note, **conditions}
    return _move_alias(dataset_id, alias, fields, idempotency_key)


def rollback(
    dataset_id: str,
    alias: str,
    *,
    expected_version: int | str | None = None,
    max_change: float | None = None,
    note: str | None = None,
    idempotency_key: str | None = None,
) -> Operation[int]:
    """Undo an alias's last move. A further rollback undoes the move before that.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        alias: The alias to move back.
        expected_version: Refuse, unless the alias points at this version now. 0 stands for unset.
        max_change: Refuse, if the `diff` from the alias's present target has a larger one, or None.
        note: Why the alias is moved back. The history keeps it.
        idempotency_key: A text of your choice, with which a repeated call counts only once.

    Returns:
        The number of the version that the alias now points at.

    Raises:
        NotFound: There is no such dataset or alias.
        Conflict: The alias has no earlier target, that was deleted, or a condition fails.

    Example:
        >>> for data in ([1, 3], [1, 2, 3]):
        ...     stored = client.fit("lab.forces", data)
        ...     number = client.set_alias("lab.forces", "prod", "latest")
        >>> client.rollback("lab.forces", "prod")
        1
    """
    conditions = {"expected_version": expected_version, "max_change": max_change}
    fields = {"rollback": True, "note": note, **conditions}
    return _move_alias(dataset_id, alias, fields, idempotency_key)


def _move_alias(dataset_id: str, alias: str, fields: Json, key: str | None) -> Operation[int]:
    body = bodies.of_json({name: value for name, value in fields.items() if value is not None})
    path = url_path("datasets", dataset_id, "aliases", alias)
    response = yield ServiceRequest.write("PUT", path, body=body, idempotency_key=key)
    return int(response.json()["version"])


def delete_alias(
    dataset_id: str, alias: str, *, idempotency_key: str | None = None
) -> Operation[None]:
    """Remove an alias. The version that it pointed at stays.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        alias: The alias to remove.
        idempotency_key: A text of your choice, with which a repeated call counts only once.

    Raises:
        NotFound: There is no such dataset or alias.

    Example:
        >>> stored = client.fit("lab.volumes", [1, 3])
        >>> number = client.set_alias("lab.volumes", "trial", 1)
        >>> client.delete_alias("lab.volumes", "trial")
    """
    yield from _delete("datasets", dataset_id, "aliases", alias, key=idempotency_key)


def delete_version(
    dataset_id: str, version: int | str, *, force: bool = False, idempotency_key: str | None = None
) -> Operation[None]:
    """Delete one version. Later versions do not take its number.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        version: The version's number, or a digest that only this version has.
        force: Delete it even if another key has used it in the last 30 days.
        idempotency_key: A text of your choice, with which a repeated call counts only once.

    Raises:
        NotFound: There is no such dataset or version.
        Conflict: An alias points at the version, or another key has used it.

    Example:
        >>> for data in ([1, 3], [1, 2, 3]):
        ...     stored = client.fit("lab.times", data)
        >>> client.delete_version("lab.times", 1)
    """
    yield from _delete(
        "datasets", dataset_id, "versions", version, key=idempotency_key, force=force
    )


def delete_dataset(
    dataset_id: str, *, force: bool = False, idempotency_key: str | None = None
) -> Operation[None]:
    """Delete every version of a dataset.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        force: Delete it even if another key has used it in the last 30 days.
        idempotency_key: A text of your choice, with which a repeated call counts only once.

    Raises:
        NotFound: There is no such dataset.
        Conflict: The dataset has an alias, or another key has used it.

    Example:
        >>> stored = client.fit("lab.scratch", [1, 3])
        >>> client.delete_dataset("lab.scratch")
    """
    yield from _delete("datasets", dataset_id, key=idempotency_key, force=force)


def prune(
    dataset_id: str,
    keep: int,
    *,
    unused_days: int | None = None,
    dry_run: bool = False,
    idempotency_key: str | None = None,
) -> Operation[list[int]]:
    """Delete a dataset's old versions, except those that have an alias or were recently in use.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        keep: How many of the newest versions stay; at least 1.
        unused_days: Also spare the versions that were used or had an alias within this many days.
            By default 30, and at most 90. 0 turns it off.
        dry_run: Return the same numbers, and delete nothing.
        idempotency_key: A text of your choice, with which a repeated call counts only once.

    Returns:
        The numbers of the deleted versions.

    Raises:
        NotFound: There is no such dataset.

    Example:
        >>> for data in ([1, 3], [1, 2, 3]):
        ...     stored = client.fit("lab.daily", data)
        >>> client.prune("lab.daily", keep=1)
        [1]
    """
    path = url_path("datasets", dataset_id, "versions")
    query = serialize_options({"keep": keep, "unused_days": unused_days, "dry_run": dry_run})
    response = yield ServiceRequest.write("DELETE", path, query, idempotency_key=idempotency_key)
    return list(response.json()["deleted"])


def _delete(*segments: object, key: str | None, force: bool = False) -> Operation[None]:
    query = serialize_options({"force": force or None})
    response = yield ServiceRequest.write("DELETE", url_path(*segments), query, idempotency_key=key)
    response.json()  # raises if something other than zscale answered


def partitions(
    dataset_id: str,
    version: Version = None,
    *,
    features: Sequence[str] | None = None,
    limit: int | None = None,
) -> Operation[list[Json]]:
    """List a version's partitions, last first.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        version: A number, a digest, an alias or `latest`. By default the alias `default`, else
            `latest`.
        features: Give the statistics of these features only.
        limit: The most items to return. By default, all.

    Returns:
        A dict for each partition, with its name as `partition`, its `n_samples`, and its own
        `statistics`. The list is empty for a version that was not made of partitions.

    Raises:
        NotFound: There is no such dataset, version or alias.

    Example:
        >>> for day, wind in {"day1": [9, 11], "day2": [1048, 10]}.items():
        ...     stored = client.fit("coast.wind", wind, partition=day)
        >>> [(p["partition"], p["statistics"]["max"]) for p in client.partitions("coast.wind")]
        [('day2', [1048.0]), ('day1', [11.0])]
    """
    path = url_path("datasets", dataset_id, "partitions")
    return get_items(path, limit, version=version, features=features)


def delete_partition(
    dataset_id: str,
    name: str,
    *,
    expected_version: int | str | None = None,
    description: str | None = None,
    brief: bool = False,
    idempotency_key: str | None = None,
) -> Operation[Json]:
    """Store a new version without one of the latest version's partitions.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        name: The partition to leave out. Earlier versions keep it.
        expected_version: Refuse, unless this is the latest version.
        description: Free text for the new version. By default, that of the latest.
        brief: Give `n_groups` in place of the statistics of each group.
        idempotency_key: A text of your choice, with which a repeated call counts only once.

    Returns:
        The new version's description.

    Raises:
        NotFound: There is no such dataset, or its latest version lacks the partition.
        Conflict: It is the only partition, or `expected_version` is not the latest.

    Example:
        >>> for day, rain in {"day1": [0, 2], "day2": [70, 1]}.items():
        ...     stored = client.fit("coast.rain", rain, partition=day)
        >>> client.delete_partition("coast.rain", "day2")["statistics"]["mean"]
        [1.0]
    """
    path = url_path("datasets", dataset_id, "partitions", name)
    query = serialize_options(
        {"expected_version": expected_version, "description": description, "brief": brief or None}
    )
    response = yield ServiceRequest.write("DELETE", path, query, idempotency_key=idempotency_key)
    return json_with_warnings(response)
