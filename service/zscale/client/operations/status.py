"""The operations that ask how the service is doing."""

from zscale.client.messages import Json, Operation, ServiceRequest
from zscale.client.operations.common import get_json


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
