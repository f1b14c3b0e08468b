"""The blocking client: a method for each operation."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    ParamSpec,
    Self,
    TypeVar,
    Unpack,
    get_args,
    overload,
)

from zscale.client.connection import Connection, Progress
from zscale.client.messages import Operation
from zscale.client.messages import Version as Version
from zscale.client.operations import catalogue, norms, scalers, scaling, status
from zscale.local import keywords as kw
from zscale.local.data import Data, FilePath

Arguments = ParamSpec("Arguments")
T = TypeVar("T")


def _blocking(
    operation: Callable[Arguments, Operation[T]],
) -> Callable[Concatenate["Client", Arguments], T]:
    """Make a method that runs the operation, and has its arguments and its docstring."""

    @functools.wraps(operation, assigned=("__name__", "__doc__"))
    def method(self: "Client", /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> T:
        return self._connection.run(operation(*arguments, **keywords))

    signature = inspect.signature(operation)
    instance = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    *_, result = get_args(signature.return_annotation)
    method.__qualname__ = f"Client.{operation.__name__}"
    method.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [instance, *signature.parameters.values()], return_annotation=result
    )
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
    ) -> None:
        self._connection = Connection(url, api_key, timeout, retries, progress)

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

    fit = _blocking(scaling.fit)
    drift = _blocking(scaling.drift)

    if TYPE_CHECKING:  # the result's type depends on the data's, which takes overloads to say

        @overload
        def transform(
            self,
            dataset_id: str,
            data: FilePath,
            *,
            output: FilePath,
            version: Version = None,
            **options: Unpack[kw.TransformKeywords],
        ) -> Path: ...
        @overload
        def transform(
            self,
            dataset_id: str,
            data: Data,
            *,
            version: Version = None,
            **options: Unpack[kw.TransformKeywords],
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
        transform = _blocking(scaling.transform)
        inverse = _blocking(scaling.inverse)

    normalize = _blocking(norms.normalize)
    denormalize = _blocking(norms.denormalize)

    describe = _blocking(scalers.describe)
    pull = _blocking(scalers.pull)
    export = _blocking(scalers.export)
    push = _blocking(scalers.push)
    add_version = _blocking(scalers.add_version)

    datasets = _blocking(catalogue.datasets)
    versions = _blocking(catalogue.versions)
    history = _blocking(catalogue.history)
    set_alias = _blocking(catalogue.set_alias)
    delete_alias = _blocking(catalogue.delete_alias)
    delete_version = _blocking(catalogue.delete_version)
    delete_dataset = _blocking(catalogue.delete_dataset)
    prune = _blocking(catalogue.prune)

    health = _blocking(status.health)
    readiness = _blocking(status.readiness)
    metrics = _blocking(status.metrics)
