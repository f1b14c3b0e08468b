"""The blocking client: a method for each operation."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar, Unpack, overload

import httpx

from zscale.client.connection import Connection, Progress
from zscale.client.keywords import ServiceTransformKeywords
from zscale.client.messages import Operation, Version
from zscale.client.operations import catalogue, document_method, monitoring, scaling
from zscale.local import keywords as kw
from zscale.local.data import Data, FilePath

Arguments = ParamSpec("Arguments")
T = TypeVar("T")


def blocking(
    operation: Callable[Arguments, Operation[T]],
) -> Callable[Concatenate["Client", Arguments], T]:
    """Turn an operation into a method of `Client`."""

    def method(self: "Client", /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> T:
        return self._connection.run(partial(operation, *arguments, **keywords))

    document_method(method, operation, "Client", operation.__doc__)
    return method


class Client:
    """Calls a zscale service. Threads may share one. Close it, or use it in a `with`.

    Besides its own errors, every method may raise `Unavailable` once the retries are used up,
    and `Unauthorized` or `Forbidden` if the service does not accept the key.

    Args:
        url: The service. By default ZSCALE_URL, or else http://localhost:8000.
        api_key: By default ZSCALE_API_KEY.
        timeout: How many seconds the service may stay silent, or None for no limit.
        retries: How often a request is sent again after a lost connection or a busy answer.
            A write counts once, however often it is sent.
        progress: Called with "send" or "receive", the bytes so far, and their total if known.
        transport: An httpx transport, for your own certificates, proxy or tests. With it, the
            environment's proxy settings are not read.

    Raises:
        InvalidOption: The URL, the key, the timeout or a proxy setting is not valid.

    Example:
        >>> with zscale.Client() as client:
        ...     stored = client.fit("risk.loans", {"income": [50, 54]})
        ...     client.transform("risk.loans", {"income": 56})
        {'income': 2.0}
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float | None = 300,
        retries: int = 4,
        progress: Progress | None = None,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._connection = Connection(url, api_key, timeout, retries, progress, transport)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self._connection.url!r})"

    def close(self) -> None:
        """Close the client's connections. It cannot be used afterwards.

        Example:
            >>> client = zscale.Client()
            >>> client.close()
        """
        self._connection.close()

    fit = blocking(scaling.fit)
    drift = blocking(scaling.drift)

    if TYPE_CHECKING:  # the result's type depends on the data's, which takes overloads to say

        @overload
        def transform(
            self,
            dataset_id: str,
            data: FilePath,
            *,
            output: FilePath,
            version: Version = None,
            **options: Unpack[ServiceTransformKeywords],
        ) -> Path: ...
        @overload
        def transform(
            self,
            dataset_id: str,
            data: Data,
            *,
            version: Version = None,
            **options: Unpack[ServiceTransformKeywords],
        ) -> Data: ...
        def transform(self, dataset_id: str, data: Any, **options: Any) -> Any: ...

        @overload
        def inverse(
            self,
            dataset_id: str,
            data: FilePath,
            *,
            output: FilePath,
            version: Version = None,
            **options: Unpack[kw.InverseKeywords],
        ) -> Path: ...
        @overload
        def inverse(
            self,
            dataset_id: str,
            data: Data,
            *,
            version: Version = None,
            **options: Unpack[kw.InverseKeywords],
        ) -> Data: ...
        def inverse(self, dataset_id: str, data: Any, **options: Any) -> Any: ...

    else:
        transform = blocking(scaling.transform)
        inverse = blocking(scaling.inverse)

    normalize = blocking(scaling.normalize)
    denormalize = blocking(scaling.denormalize)

    describe = blocking(catalogue.describe)
    pull = blocking(catalogue.pull)
    export = blocking(catalogue.export)
    push = blocking(catalogue.push)
    add_version = blocking(catalogue.add_version)

    datasets = blocking(catalogue.datasets)
    versions = blocking(catalogue.versions)
    history = blocking(catalogue.history)
    diff = blocking(catalogue.diff)
    set_alias = blocking(catalogue.set_alias)
    rollback = blocking(catalogue.rollback)
    delete_alias = blocking(catalogue.delete_alias)
    delete_version = blocking(catalogue.delete_version)
    delete_dataset = blocking(catalogue.delete_dataset)
    prune = blocking(catalogue.prune)

    delete_partition = blocking(catalogue.delete_partition)
    partitions = blocking(catalogue.partitions)

    usage = blocking(monitoring.usage)
    traffic = blocking(monitoring.traffic)
    report = blocking(monitoring.report)
    monitor = blocking(monitoring.monitor)
    set_monitor = blocking(monitoring.set_monitor)
    delete_monitor = blocking(monitoring.delete_monitor)

    health = blocking(monitoring.health)
    readiness = blocking(monitoring.readiness)
    metrics = blocking(monitoring.metrics)
