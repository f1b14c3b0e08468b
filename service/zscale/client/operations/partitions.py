"""The operations that list a version's partitions, and take one out."""

from collections.abc import Sequence

from zscale.client.encoding.options import as_texts
from zscale.client.messages import Json, Operation, ServiceRequest, Version, url_path
from zscale.client.operations.common import get_items, json_with_warnings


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
        version: A number, an alias or `latest`. By default the alias `default`, else `latest`.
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
    expected_version: int | None = None,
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
        >>> for day, rain in {"day1": [0, 2], "day2": [-999, 1]}.items():
        ...     stored = client.fit("coast.rain", rain, partition=day)
        >>> client.delete_partition("coast.rain", "day2")["statistics"]["mean"]
        [1.0]
    """
    path = url_path("datasets", dataset_id, "partitions", name)
    query = as_texts(
        {"expected_version": expected_version, "description": description, "brief": brief or None}
    )
    response = yield ServiceRequest.write("DELETE", path, query, idempotency_key=idempotency_key)
    return json_with_warnings(response)
