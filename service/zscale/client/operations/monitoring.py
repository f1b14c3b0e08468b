"""The operations for monitoring: a dataset's usage and traffic, and the service's health."""

from collections.abc import Sequence
from typing import Any, Unpack

from zscale.client import bodies
from zscale.client.bodies import explicit_options
from zscale.client.keywords import ReportKeywords
from zscale.client.messages import (
    Json,
    Operation,
    ServiceRequest,
    Version,
    get_items,
    get_json,
    url_path,
)
from zscale.client.operations.scaling import send_data
from zscale.local.docstrings import lists_options
from zscale.options.service import BaselineName, MonitorOptions, ReportOptions


def usage(
    dataset_id: str, *, days: int | None = None, limit: int | None = None
) -> Operation[list[Json]]:
    """List which keys called which versions, with the newest version first.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        days: How many days to look back, up to 90. By default, 30.
        limit: The most items to return. By default, all.

    Returns:
        A dict for each version and key, with `version`, `key_name`, `calls` and `last_used_at`.

    Raises:
        NotFound: There is no such dataset.

    Example:
        >>> stored = client.fit("ward.stays", [30, 50])
        >>> scaled = client.transform("ward.stays", [40])
        >>> [(item["version"], item["calls"]) for item in client.usage("ward.stays")]
        [(1, 1)]
    """
    return get_items(url_path("datasets", dataset_id, "usage"), limit, days=days)


def traffic(
    dataset_id: str,
    version: Version = None,
    *,
    features: Sequence[str] | None = None,
    limit: int | None = None,
) -> Operation[list[Json]]:
    """List the drift of the served rows, by period and version, newest first.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        version: A number, an alias or `latest`. By default, all versions.
        features: Show these features only. A period's verdict is still about them all.
        limit: The most items to return. By default, all.

    Returns:
        A dict for each period and version, with `start`, `version`, `n_samples`, `refused`,
        `drifted` and `features`. Without a monitor, the list is empty.

    Raises:
        NotFound: There is no such dataset, version or alias.

    Example:
        >>> stored = client.fit("clinic.pulses", range(50, 100))
        >>> monitor = client.set_monitor("clinic.pulses")
        >>> scaled = client.transform("clinic.pulses", list(range(500, 550)))
        >>> [(item["n_samples"], item["drifted"]) for item in client.traffic("clinic.pulses")]
        [(50, True)]
    """
    path = url_path("datasets", dataset_id, "traffic")
    return get_items(path, limit, version=version, features=features)


@lists_options(ReportOptions)
def report(
    dataset_id: str, data: Any, *, version: Version = None, **options: Unpack[ReportKeywords]
) -> Operation[Json]:
    """Record data that was served elsewhere, as traffic of a dataset that has a monitor.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        data: Anything that `drift` takes, in the data's own units.
        version: A number, an alias or `latest`. By default the alias `default`, else `latest`.
        **options: See Options below.

    Returns:
        A dict with `dataset_id`, `version`, `n_samples`, and the `start` of the period.

    Raises:
        NotFound: There is no such dataset, version or alias, or there is no monitor.
        InvalidInput: The data or an option is wrong.

    Example:
        >>> stored = client.fit("clinic.ages", range(20, 90))
        >>> monitor = client.set_monitor("clinic.ages")
        >>> client.report("clinic.ages", [35, 41, 67])["n_samples"]
        3
    """
    path = url_path("datasets", dataset_id, "traffic")
    response = yield from send_data(
        path, ReportOptions, dataset_id, version, data, options, ServiceRequest.write
    )
    return dict(response.json())


def monitor(dataset_id: str) -> Operation[Json]:
    """Get a dataset's monitor.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.

    Returns:
        A dict with `period_seconds`, `keep_periods`, `threshold` and `baseline`.

    Raises:
        NotFound: There is no such dataset, or it has no monitor.

    Example:
        >>> stored = client.fit("clinic.heights", [160, 180])
        >>> monitor = client.set_monitor("clinic.heights")
        >>> client.monitor("clinic.heights")["period_seconds"]
        3600
    """
    return get_json(url_path("datasets", dataset_id, "monitor"))


def set_monitor(
    dataset_id: str,
    *,
    period_seconds: int | None = None,
    keep_periods: int | None = None,
    threshold: float | None = None,
    baseline: BaselineName | None = None,
    force: bool = False,
    idempotency_key: str | None = None,
) -> Operation[Json]:
    """Start or change the monitoring of transformed rows. Omitted options keep their values.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        period_seconds: How long a period is; by default 3600. A change deletes the traffic so far.
        keep_periods: How many periods are kept; by default 168.
        threshold: The smallest change that counts as drift; by default 0.1.
        baseline: `auto`, the default, allows for daily and weekly cycles. `rows` and `partitions`
            judge each period by itself, as `drift` does.
        force: Make the change even if it deletes recorded traffic.
        idempotency_key: A text of your choice, with which a repeated call counts only once.

    Returns:
        The monitor, as `monitor` gives it.

    Raises:
        NotFound: There is no such dataset.
        InvalidOption: An option is wrong, or the latest version is too large to monitor.
        Conflict: The change would delete recorded traffic, and `force` is not set.

    Example:
        >>> stored = client.fit("clinic.weights", [60, 90])
        >>> client.set_monitor("clinic.weights", period_seconds=86400)["keep_periods"]
        168
    """
    options = MonitorOptions.parse(
        {
            "period_seconds": period_seconds,
            "keep_periods": keep_periods,
            "threshold": threshold,
            "baseline": baseline,
            "force": force or None,
        }
    )
    path, body = (
        url_path("datasets", dataset_id, "monitor"),
        bodies.of_json(explicit_options(options)),
    )
    response = yield ServiceRequest.write("PUT", path, body=body, idempotency_key=idempotency_key)
    return dict(response.json())


def delete_monitor(dataset_id: str, *, idempotency_key: str | None = None) -> Operation[None]:
    """Stop monitoring a dataset, and delete its traffic.

    Args:
        dataset_id: The dataset's id, such as `risk.loans`.
        idempotency_key: A text of your choice, with which a repeated call counts only once.

    Raises:
        NotFound: There is no such dataset, or it has no monitor.

    Example:
        >>> stored = client.fit("clinic.doses", [1, 3])
        >>> monitor = client.set_monitor("clinic.doses")
        >>> client.delete_monitor("clinic.doses")
    """
    path = url_path("datasets", dataset_id, "monitor")
    response = yield ServiceRequest.write("DELETE", path, idempotency_key=idempotency_key)
    response.json()  # raises if something other than zscale answered


def health() -> Operation[Json]:
    """Check that the service answers.

    Returns:
        A dict with the `status`.

    Raises:
        Unavailable: The service does not answer.

    Example:
        >>> client.health()
        {'status': 'ok'}
    """
    return get_json("/healthz")


def readiness() -> Operation[Json]:
    """Check that the service and its database answer.

    Returns:
        A dict with the `status`.

    Raises:
        Unavailable: The service or its database does not answer.

    Example:
        >>> client.readiness()
        {'status': 'ok'}
    """
    return get_json("/readyz")


def metrics() -> Operation[str]:
    """Get the service's metrics.

    Returns:
        Text in the format that Prometheus reads.

    Raises:
        Unavailable: The service does not answer.

    Example:
        >>> "# TYPE" in client.metrics()
        True
    """
    response = yield ServiceRequest("GET", "/metrics", accept="*/*")
    return response.content.decode()
