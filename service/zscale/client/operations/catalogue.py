"""The operations that list what a service holds, set aliases, and delete."""

from zscale.client.encoding import bodies
from zscale.client.encoding.options import as_texts
from zscale.client.messages import Json, Operation, ServiceRequest, url_path
from zscale.client.operations.common import get_items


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
        A dict for each change, with its `action`, `version`, `created_at` and `created_by`.

    Raises:
        NotFound: There is no such dataset.

    Example:
        >>> stored = client.fit("lab.levels", [1, 3])
        >>> [item["action"] for item in client.history("lab.levels")]
        ['fit']
    """
    return get_items(url_path("datasets", dataset_id, "history"), limit)


def set_alias(
    dataset_id: str,
    alias: str,
    version: int | str,
    *,
    expected_version: int | None = None,
    idempotency_key: str | None = None,
) -> Operation[int]:
    """Point an alias at a version.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        alias: A name that starts with a letter, and is not `latest`.
        version: A number, another alias or `latest`.
        expected_version: Refuse, unless the alias points at this version now. 0 stands for unset.
        idempotency_key: A text of your choice, with which a repeated call counts only once.

    Returns:
        The number of the version that the alias now points at.

    Raises:
        NotFound: There is no such dataset, version or alias.
        Conflict: The alias does not point at `expected_version`.

    Example:
        >>> stored = client.fit("lab.masses", [1, 3])
        >>> client.set_alias("lab.masses", "prod", "latest")
        1
    """
    body = bodies.of_json({"version": version, "expected_version": expected_version})
    path = url_path("datasets", dataset_id, "aliases", alias)
    response = yield ServiceRequest.write("PUT", path, body=body, idempotency_key=idempotency_key)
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
    dataset_id: str, version: int, *, force: bool = False, idempotency_key: str | None = None
) -> Operation[None]:
    """Delete one version. Its number is not used again.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        version: The version's number.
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
    query = as_texts({"keep": keep, "unused_days": unused_days, "dry_run": dry_run})
    response = yield ServiceRequest.write("DELETE", path, query, idempotency_key=idempotency_key)
    return list(response.json()["deleted"])


def _delete(*segments: object, key: str | None, force: bool = False) -> Operation[None]:
    query = as_texts({"force": force or None})
    response = yield ServiceRequest.write("DELETE", url_path(*segments), query, idempotency_key=key)
    response.json()  # raises if something other than zscale answered
