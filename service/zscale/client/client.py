"""The client: a method for each route."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self, Unpack, overload

from zscale.client import bodies, narrowing, norms
from zscale.client.connection import Connection, Progress, read_bytes, read_json, route
from zscale.client.keywords import DeriveAndPublish, FitAndPublish, Publishing, split_publishing
from zscale.client.upload import Upload, as_texts, notices_in
from zscale.engine.options import (
    ApplyOptions,
    DenormalizeOptions,
    DeriveOptions,
    DriftOptions,
    FitOptions,
    InverseOptions,
    NormalizeOptions,
    Options,
    TransformOptions,
)
from zscale.errors import InvalidOption, Unavailable
from zscale.local import keywords as kw
from zscale.local.calls import warn
from zscale.local.data import Data, FilePath, Frame, InMemory, destination, take
from zscale.local.scaler import Scaler

Version = int | str | None  # a number, an alias or "latest"; None is the service's default
Json = dict[str, Any]

_PAGE = 1000


class Client:
    """Calls a zscale service. It can be shared by threads; close it, or use it in a `with`.

    `url` and `api_key` default to ZSCALE_URL and ZSCALE_API_KEY. `timeout` is the longest silence
    in seconds. `progress` is called with "send" or "receive", the bytes so far, and their total.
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
        self._connection.close()

    def fit(self, dataset_id: str, data: Any, **options: Unpack[FitAndPublish]) -> Json:
        """Fit the data as a new version, and return that version's description."""
        publishing, rest = split_publishing(options)
        taken, parsed = take(data, options), FitOptions.parse(rest)
        key = publishing.pop("idempotency_key", None)
        if isinstance(taken, Frame) and publishing.get("mode") != "append":
            narrowing.narrow_for_new_fit(taken, parsed)
        sent = {"dataset_id": dataset_id, **publishing, **_given(parsed)}
        with Upload(self._connection, taken, sent) as upload:
            return _warned(upload.written("/fit", key))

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
    def transform(self, dataset_id: str, data: Any, **options: Any) -> Any:
        """`gamma * (x - center) / scale + beta`, as the kind of data that was given."""
        return self._scale("/transform", TransformOptions, dataset_id, data, **options)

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
    def inverse(self, dataset_id: str, data: Any, **options: Any) -> Any:
        """Undo a `transform` that had the same version and options."""
        return self._scale("/inverse", InverseOptions, dataset_id, data, **options)

    def drift(
        self,
        dataset_id: str,
        data: Any,
        *,
        version: Version = None,
        **options: Unpack[kw.DriftKeywords],
    ) -> Json:
        """Report whether the data still looks like what a version was fitted on."""
        with self._upload(
            dataset_id, version, take(data, options), DriftOptions.parse(options)
        ) as upload:
            return _warned(upload.report("/drift"))

    def normalize(
        self, data: Any, *, output: FilePath | None = None, **options: Unpack[kw.NormalizeKeywords]
    ) -> Json:
        """As `zscale.normalize`."""
        taken = take(data, options)
        sent = _given(NormalizeOptions.parse(options))
        return norms.normalize(self._connection, taken, destination(taken, output), sent)

    def denormalize(
        self,
        data: Any,
        *,
        output: FilePath | None = None,
        **options: Unpack[kw.DenormalizeKeywords],
    ) -> Any:
        """As `zscale.denormalize`."""
        taken = take(data, options)
        path, sent = destination(taken, output), _given(DenormalizeOptions.parse(options))
        with Upload(self._connection, taken, sent) as upload:
            original = upload.scaled("/denormalize", path)
        warn(upload.notices)
        return original

    def pull(self, dataset_id: str, version: Version = None) -> Scaler:
        """A version as a scaler, which gives the service's results in process."""
        return Scaler.from_json(self.export(dataset_id, version))

    def push(self, dataset_id: str, scaler: Scaler, **options: Unpack[Publishing]) -> Json:
        """Store a scaler as a new version, or with `mode="append"` merge it into the latest."""
        if not isinstance(scaler, Scaler):
            raise InvalidOption("Only a Scaler can be pushed. Send data with `fit`.")
        return self._add_version(dataset_id, {**options, "scaler": json.loads(scaler.to_json())})

    def add_version(
        self, dataset_id: str, *, from_version: Version = None, **options: Unpack[DeriveAndPublish]
    ) -> Json:
        """Store another version's statistics with new options, or a known `mean` and `std`."""
        publishing, rest = split_publishing(options)
        fields = {"from_version": from_version, **publishing, **_given(DeriveOptions.parse(rest))}
        return self._add_version(dataset_id, fields)

    def export(
        self,
        dataset_id: str,
        version: Version = None,
        *,
        format: Literal["json", "onnx"] = "json",  # noqa: A002
    ) -> bytes:
        """A version as a scaler document, or as an ONNX model."""
        path = route("datasets", dataset_id, "export")
        query = as_texts({"version": version, "format": format})
        return bytes(self._connection.request("GET", path, read_bytes, query, accept="*/*"))

    def describe(self, dataset_id: str, version: Version = None) -> Json:
        """A version's number, options and statistics."""
        return self._get(route("datasets", dataset_id), version=version)

    def datasets(self, prefix: str | None = None, *, limit: int | None = None) -> list[Json]:
        """The datasets that the key may read, by id."""
        return self._list("/datasets", limit, prefix=prefix)

    def versions(self, dataset_id: str, *, limit: int | None = None) -> list[Json]:
        """A dataset's versions, newest first."""
        return self._list(route("datasets", dataset_id, "versions"), limit)

    def history(self, dataset_id: str, *, limit: int | None = None) -> list[Json]:
        """Who fitted, deleted or moved an alias, newest first."""
        return self._list(route("datasets", dataset_id, "history"), limit)

    def set_alias(
        self,
        dataset_id: str,
        alias: str,
        version: int | str,
        *,
        expected_version: int | None = None,
    ) -> int:
        """Point an alias at a version, and return that version's number."""
        body = bodies.of_json({"version": version, "expected_version": expected_version})
        path = route("datasets", dataset_id, "aliases", alias)
        return int(self._connection.write("PUT", path, body=body)["version"])

    def delete_alias(self, dataset_id: str, alias: str) -> None:
        self._connection.write("DELETE", route("datasets", dataset_id, "aliases", alias))

    def delete_version(self, dataset_id: str, version: int) -> None:
        """Delete a version that no alias points at."""
        self._connection.write("DELETE", route("datasets", dataset_id, "versions", version))

    def delete_dataset(self, dataset_id: str) -> None:
        """Delete every version of a dataset that has no alias."""
        self._connection.write("DELETE", route("datasets", dataset_id))

    def prune(self, dataset_id: str, keep: int) -> list[int]:
        """Delete all but the newest `keep` versions and the aliased ones. Returns what went."""
        path = route("datasets", dataset_id, "versions")
        return list(self._connection.write("DELETE", path, as_texts({"keep": keep}))["deleted"])

    def health(self) -> Json:
        """Raises `Unavailable` unless the service answers."""
        return self._get("/healthz")

    def readiness(self) -> Json:
        """Raises `Unavailable` unless its database answers too."""
        return self._get("/readyz")

    def metrics(self) -> str:
        """The service's metrics, as Prometheus reads them."""
        return self._connection.request("GET", "/metrics", read_bytes, accept="*/*").decode()

    def _scale(
        self,
        path: str,
        model: type[ApplyOptions],
        dataset_id: str,
        data: Any,
        /,
        *,
        version: Version = None,
        output: FilePath | None = None,
        **options: Any,
    ) -> Any:
        taken = take(data, options)
        target = destination(taken, output)
        with self._upload(dataset_id, version, taken, model.parse(options)) as upload:
            scaled = upload.scaled(path, target)
        warn(upload.notices)
        return scaled

    def _upload(
        self, dataset_id: str, version: Version, data: InMemory | Path, options: ApplyOptions
    ) -> Upload:
        if isinstance(data, Frame) and narrowing.is_worth_asking(data):
            path, query = route("datasets", dataset_id), as_texts({"version": version})
            # A pinned version scales data while the database is down, but has no description.
            with suppress(Unavailable):
                description = self._connection.request("GET", path, read_json, query, retry=False)
                version = description["version"]  # an alias may move before the data arrives
                narrowing.narrow_for_scaler(data, options, description)
        sent = {"dataset_id": dataset_id, "version": version, **_given(options)}
        return Upload(self._connection, data, sent)

    def _add_version(self, dataset_id: str, fields: Json) -> Json:
        key = fields.pop("idempotency_key", None)
        path, body = route("datasets", dataset_id, "versions"), bodies.of_json(fields)
        return _warned(self._connection.write("POST", path, body=body, idempotency_key=key))

    def _get(self, path: str, **query: Any) -> Json:
        return dict(self._connection.request("GET", path, read_json, as_texts(query)))

    def _list(self, path: str, limit: int | None, **query: Any) -> list[Json]:
        items: list[Json] = []
        while True:
            size = _PAGE if limit is None else min(_PAGE, limit - len(items))
            page = self._get(path, limit=size, **query)
            items += page["items"]
            query["cursor"] = page["next_cursor"]
            if page["next_cursor"] is None or len(items) == limit:
                return items


def _given(options: Options) -> Json:
    return options.given(*sorted(options.model_fields_set))


def _warned(answer: Json) -> Json:
    warn(notices_in(answer["warnings"]))
    return answer
