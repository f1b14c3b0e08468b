"""The client for asyncio: a method for each operation."""

import re
from collections.abc import Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar, Unpack, overload

import httpx

from zscale.client.connection import AsyncConnection, Progress
from zscale.client.keywords import ServiceTransformKeywords
from zscale.client.messages import Operation, Version
from zscale.client.operations import catalogue, document_method, monitoring, scaling
from zscale.local import keywords as kw
from zscale.local.data import Data, FilePath

Arguments = ParamSpec("Arguments")
T = TypeVar("T")

_EXAMPLE = re.compile(r"\n\n *Example:\n.*?(?=\n\n|\Z)", re.DOTALL)


def awaitable(
    operation: Callable[Arguments, Operation[T]],
) -> Callable[Concatenate["AsyncClient", Arguments], Coroutine[Any, Any, T]]:
    """Turn an operation into a method of `AsyncClient`. Its blocking example is left out."""

    async def method(
        self: "AsyncClient", /, *arguments: Arguments.args, **keywords: Arguments.kwargs
    ) -> T:
        return await self._connection.run(partial(operation, *arguments, **keywords))

    document_method(method, operation, "AsyncClient", _EXAMPLE.sub("", operation.__doc__ or ""))
    return method


class AsyncClient:
    """Calls a zscale service from asyncio. Use it in an `async with`, or call `aclose`.

    It has the arguments and the methods of `Client`, and each method is awaited. Data is encoded
    and decoded in threads, so the event loop stays free. Tasks of one loop may share a client,
    which sends up to 20 requests at a time and queues the others.

    Example:
        >>> import asyncio
        >>> async def scale(income):
        ...     async with zscale.AsyncClient() as client:
        ...         await client.fit("risk.cards", {"income": [50, 54]})
        ...         return await client.transform("risk.cards", {"income": income})
        >>> asyncio.run(scale(56))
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
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._connection = AsyncConnection(url, api_key, timeout, retries, progress, transport)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __repr__(self) -> str:
        return f"AsyncClient({self._connection.url!r})"

    async def aclose(self) -> None:
        """Close the client's connections. It cannot be used afterwards."""
        await self._connection.aclose()

    fit = awaitable(scaling.fit)
    drift = awaitable(scaling.drift)

    if TYPE_CHECKING:  # the result's type depends on the data's, which takes overloads to say

        @overload
        async def transform(
            self,
            dataset_id: str,
            data: FilePath,
            *,
            output: FilePath,
            version: Version = None,
            **options: Unpack[ServiceTransformKeywords],
        ) -> Path: ...
        @overload
        async def transform(
            self,
            dataset_id: str,
            data: Data,
            *,
            version: Version = None,
            **options: Unpack[ServiceTransformKeywords],
        ) -> Data: ...
        async def transform(self, dataset_id: str, data: Any, **options: Any) -> Any: ...

        @overload
        async def inverse(
            self,
            dataset_id: str,
            data: FilePath,
            *,
            output: FilePath,
            version: Version = None,
            **options: Unpack[kw.InverseKeywords],
        ) -> Path: ...
        @overload
        async def inverse(
            self,
            dataset_id: str,
            data: Data,
            *,
            version: Version = None,
            **options: Unpack[kw.InverseKeywords],
        ) -> Data: ...
        async def inverse(self, dataset_id: str, data: Any, **options: Any) -> Any: ...

    else:
        transform = awaitable(scaling.transform)
        inverse = awaitable(scaling.inverse)

    normalize = awaitable(scaling.normalize)
    denormalize = awaitable(scaling.denormalize)

    describe = awaitable(catalogue.describe)
    pull = awaitable(catalogue.pull)
    export = awaitable(catalogue.export)
    push = awaitable(catalogue.push)
    add_version = awaitable(catalogue.add_version)

    datasets = awaitable(catalogue.datasets)
    versions = awaitable(catalogue.versions)
    history = awaitable(catalogue.history)
    diff = awaitable(catalogue.diff)
    set_alias = awaitable(catalogue.set_alias)
    rollback = awaitable(catalogue.rollback)
    delete_alias = awaitable(catalogue.delete_alias)
    delete_version = awaitable(catalogue.delete_version)
    delete_dataset = awaitable(catalogue.delete_dataset)
    prune = awaitable(catalogue.prune)

    delete_partition = awaitable(catalogue.delete_partition)
    partitions = awaitable(catalogue.partitions)

    usage = awaitable(monitoring.usage)
    traffic = awaitable(monitoring.traffic)
    report = awaitable(monitoring.report)
    monitor = awaitable(monitoring.monitor)
    set_monitor = awaitable(monitoring.set_monitor)
    delete_monitor = awaitable(monitoring.delete_monitor)

    health = awaitable(monitoring.health)
    readiness = awaitable(monitoring.readiness)
    metrics = awaitable(monitoring.metrics)
